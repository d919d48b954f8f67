"""Layers that measure predictions against labels."""

from collections.abc import Sequence

from ...core import unique_name
from ...core.errors import ProgramError, UnsupportedError
from ...core.variable import Variable
from .._builder import Builder, current_block, state_variable
from .shaping import topk as top_k

__all__ = ["accuracy", "auc", "chunk_eval", "edit_distance"]


def accuracy(
    input: Variable,
    label: Variable,
    k: int = 1,
    correct: Variable | None = None,
    total: Variable | None = None,
) -> Variable:
    """The share of rows whose label is among their `k` best classes.

    `correct` and `total`, if given, receive the number of those rows and of all rows.
    """
    builder = Builder("accuracy")
    values, indices = top_k(input, k)
    outputs = {
        "Accuracy": builder.temporary(),
        "Correct": builder.temporary() if correct is None else correct,
        "Total": builder.temporary() if total is None else total,
    }
    current_block().append_op(
        "accuracy", {"Out": values, "Indices": indices, "Label": label}, outputs
    )
    return outputs["Accuracy"]


def auc(
    input: Variable,
    label: Variable,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
) -> tuple[Variable, Variable, list[Variable]]:
    """The area under the "ROC" or "PR" curve over all runs so far, and over the last `slide_steps`.

    The third result lists the counts behind them: recent positives and negatives, then all
    positives and negatives. Set them to zeros to start again.
    """
    if topk != 1:
        raise UnsupportedError(
            f"auc has no topk={topk}: it rates two classes.", fix="leave it at 1."
        )
    if num_thresholds < 1 or slide_steps < 0:
        raise ProgramError(
            f"auc cannot take num_thresholds={num_thresholds} with slide_steps={slide_steps}.",
            fix="give at least one threshold, and slide_steps of 0 or more.",
        )
    builder, states = Builder("auc"), []
    overall, recent = builder.temporary(), builder.temporary()
    for area, steps in (recent, slide_steps), (overall, 0):
        buckets = num_thresholds + 1
        shape = [(steps + 1) * buckets + 1] if steps else [1, buckets]
        positives, negatives = (
            state_variable(unique_name.generate("_generated_var"), shape, "int64", 0)
            for _ in range(2)
        )
        current_block().append_op(
            "auc",
            {"Predict": input, "Label": label, "StatPos": positives, "StatNeg": negatives},
            {"AUC": area, "StatPosOut": positives, "StatNegOut": negatives},
            {"curve": curve, "num_thresholds": num_thresholds, "slide_steps": steps},
        )
        states += [positives, negatives]
    return overall, recent, states


def chunk_eval(
    input: Variable,
    label: Variable,
    chunk_scheme: str,
    num_chunk_types: int,
    excluded_chunk_types: Sequence[int] | None = None,
    seq_length: Variable | None = None,
) -> tuple[Variable, ...]:
    """Precision, recall and F1 of tagged chunks, then the inferred, labelled and correct counts.

    `chunk_scheme` is "IOB", "IOE", "IOBES" or "plain". Padded tags come with `seq_length`.
    """
    results = Builder("chunk_eval").op_with_outputs(
        "chunk_eval",
        {"Inference": input, "Label": label, "SeqLength": seq_length},
        "Precision Recall F1-Score NumInferChunks NumLabelChunks NumCorrectChunks",
        num_chunk_types=num_chunk_types,
        chunk_scheme=chunk_scheme,
        excluded_chunk_types=excluded_chunk_types or [],
    )
    return tuple(results)


def edit_distance(
    input: Variable,
    label: Variable,
    normalized: bool = True,
    ignored_tokens: Sequence[int] | None = None,
    input_length: Variable | None = None,
    label_length: Variable | None = None,
) -> tuple[Variable, Variable]:
    """The edit distance of each sequence from its label, and the number of sequences.

    `normalized` divides by the label's length. Padded tokens come with both lengths.
    """
    builder = Builder("edit_distance")
    if ignored_tokens is not None and len(ignored_tokens):
        if input_length is not None:
            raise UnsupportedError(
                "edit_distance cannot remove ignored_tokens from padded input.",
                fix="turn both inputs into sequences with sequence_unpad first.",
            )
        input = builder.op("sequence_erase", {"X": input}, tokens=list(ignored_tokens))
        label = builder.op("sequence_erase", {"X": label}, tokens=list(ignored_tokens))
    inputs = {"Hyps": input, "Refs": label, "HypsLength": input_length, "RefsLength": label_length}
    distances, count = builder.op_with_outputs(
        "edit_distance", inputs, "Out SequenceNum", normalized=normalized
    )
    return distances, count
