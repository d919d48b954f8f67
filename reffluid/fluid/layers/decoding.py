"""Layers that score a sequence of labels, or search for the best one."""

from typing import Any

from ...core.errors import ProgramError
from ...core.variable import Variable
from .._builder import Builder
from ..framework import default_main_program
from ._arguments import shape_of
from .shaping import squeeze, topk

__all__ = [
    "beam_search",
    "beam_search_decode",
    "crf_decoding",
    "ctc_greedy_decoder",
    "linear_chain_crf",
    "warpctc",
]


def linear_chain_crf(
    input: Variable, label: Variable, param_attr: Any = None, length: Variable | None = None
) -> Variable:
    """The negative log-likelihood of each sequence's tags, under transitions that are learned.

    `input` scores each tag at each step: [rows, tags] with LoD, or padded with `length`.
    """
    builder = Builder("linear_chain_crf")
    tags = shape_of(input, "rows, tags" if length is None else "batch, steps, tags")[-1]
    transition = builder.weight(param_attr, [tags + 2, tags], input.dtype)
    inputs = {"Emission": input, "Transition": transition, "Label": label, "Length": length}
    outputs = "Alpha EmissionExps TransitionExps LogLikelihood"
    return builder.op_with_outputs("linear_chain_crf", inputs, outputs)[-1]


def crf_decoding(
    input: Variable, param_attr: Any, label: Variable | None = None, length: Variable | None = None
) -> Variable:
    """The best tags under the transitions `param_attr`; with `label`, 1 where they agree."""
    name = getattr(param_attr, "name", param_attr)
    transition = default_main_program().global_block().vars.get(name)
    if transition is None:
        raise ProgramError(
            f"crf_decoding needs existing transitions, but there is no parameter {name!r}.",
            fix="make them first, with linear_chain_crf or create_parameter, under that name.",
        )
    inputs = {"Emission": input, "Transition": transition, "Label": label, "Length": length}
    return Builder("crf_decoding").op_with_outputs("crf_decoding", inputs, "ViterbiPath")[0]


def warpctc(
    input: Variable,
    label: Variable,
    blank: int = 0,
    norm_by_times: bool = False,
    input_length: Variable | None = None,
    label_length: Variable | None = None,
) -> Variable:
    """The CTC loss of each sequence of logits, which include the class `blank`.

    With the two lengths, `input` is [steps, batch, classes] and `label` is [batch, longest].
    """
    inputs = {"Logits": input, "Label": label}
    lengths = {"LogitsLength": input_length, "LabelLength": label_length}
    return Builder("warpctc").op_with_outputs(
        "warpctc", inputs | lengths, "Loss WarpCTCGrad", blank=blank, norm_by_times=norm_by_times
    )[0]


def ctc_greedy_decoder(
    input: Variable,
    blank: int,
    input_length: Variable | None = None,
    padding_value: int = 0,
    name: str | None = None,
) -> Variable | tuple[Variable, Variable]:
    """The likeliest class of each step, with repeats merged and then blanks removed.

    With `input_length`, `input` is [batch, steps, classes], and the result is a pair: the labels,
    filled up with `padding_value`, and their lengths.
    """
    builder = Builder("ctc_greedy_decoder", name)
    shape_of(input, "rows, classes" if input_length is None else "batch, steps, classes")
    best = topk(input, 1)[1]
    attrs = {"blank": blank, "merge_repeated": True, "padding_value": padding_value}
    if input_length is None:
        return builder.op_with_outputs("ctc_align", {"Input": best}, "Output", **attrs)[0]
    inputs = {"Input": squeeze(best, [2]), "InputLength": input_length}
    labels, lengths = builder.op_with_outputs("ctc_align", inputs, "Output OutputLength", **attrs)
    return labels, lengths


def beam_search(
    pre_ids: Variable,
    pre_scores: Variable,
    ids: Variable | None,
    scores: Variable,
    beam_size: int,
    end_id: int,
    level: int = 0,
    is_accumulated: bool = True,
    name: str | None = None,
    return_parent_idx: bool = False,
) -> tuple[Variable, ...]:
    """One step of beam search. Returns the chosen ids and scores, and on request their prefixes."""
    chosen_scores, chosen_ids, parents = Builder("beam_search", name).op_with_outputs(
        "beam_search",
        {"pre_ids": pre_ids, "pre_scores": pre_scores, "ids": ids, "scores": scores},
        "selected_scores selected_ids parent_idx",
        beam_size=beam_size,
        end_id=end_id,
        level=level,
        is_accumulated=is_accumulated,
    )
    return (chosen_ids, chosen_scores, parents)[: 3 if return_parent_idx else 2]


def beam_search_decode(
    ids: Variable, scores: Variable, beam_size: int, end_id: int, name: str | None = None
) -> tuple[Variable, Variable]:
    """Whole hypotheses and their scores, from the arrays of what each step chose."""
    sentences, sentence_scores = Builder("beam_search_decode", name).op_with_outputs(
        "beam_search_decode",
        {"Ids": ids, "Scores": scores},
        "SentenceIds SentenceScores",
        beam_size=beam_size,
        end_id=end_id,
    )
    return sentences, sentence_scores
