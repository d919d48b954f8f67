"""Layers that search for the best sequence."""

from typing import Any

from ...core.errors import ProgramError
from ...core.variable import Variable
from .._builder import Builder
from ..framework import default_main_program

__all__ = ["beam_search", "beam_search_decode", "crf_decoding"]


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
