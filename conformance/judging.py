"""When two outcomes count as the same. Each aspect is judged apart, under one tolerance table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from reffluid.core import dataflow
from reffluid.core import lod as lods
from reffluid.core.program import Program
from reffluid.core.remembering import remembered
from reffluid.core.values import LoDTensor, TensorArray, Value
from reffluid.debug.tolerances import wrong_elements

from .case import Case, Outcome, UnclassifiedError


@dataclass(frozen=True)
class Difference:
    aspect: str
    """One of "error", "dtype", "shape", "lod", "value", "gradient" and "stored"."""
    variable: str
    detail: str

    def __str__(self) -> str:
        return f"{self.aspect}{self.variable and f' of {self.variable}'}: {self.detail}"


class Mismatch(AssertionError):
    """A check failed. Running its `case`, if any, on the backend's `variant` shows it again."""

    def __init__(
        self,
        differences: Sequence[Difference],
        case: Case | None = None,
        expected: Sequence[Outcome] = (),
        variant: str = "",
        got: Sequence[Outcome] = (),
    ) -> None:
        super().__init__("\n".join([*map(str, differences), *([f"on {variant}"] * bool(variant))]))
        self.differences, self.case = differences, case
        self.expected, self.variant, self.got = expected, variant, got


def compare(case: Case, got: Sequence[Outcome], want: Sequence[Outcome]) -> list[Difference]:
    """The differences in the first run that has any. Later runs would only repeat them."""
    for number, (ours, theirs) in enumerate(zip(got, want, strict=True), 1):
        where = f", in run {number} of {len(want)}" if len(want) > 1 else ""
        if found := list(_compare_run(case, ours, theirs)):
            return [Difference(d.aspect, d.variable, d.detail + where) for d in found]
    return []


def _compare_run(case: Case, got: Outcome, want: Outcome) -> Iterator[Difference]:
    if got.error != want.error and not (want.error and got.error == UnclassifiedError.__name__):
        raised = f"{got.error} ({got.message.partition(chr(10))[0]})" if got.error else "no error"
        yield Difference("error", "", f"got {raised}, expected {want.error or 'none'}")
        return
    gradients = case.gradients()
    single = remembered(case.program, _computed_in_float32, _computed_in_float32)
    yield from _compare_all(*_rounded(got.fetched, want.fetched, single), gradients, "value")
    yield from _compare_all(*_rounded(got.stored, want.stored, single), {}, "stored")


def _computed_in_float32(program: Program) -> set[str]:
    """What follows from float32 arithmetic is no more precise for being cast to float64."""
    operators, starts = program.global_block().ops, []
    for op in dataflow.walk(operators):
        if op.type == "scale" or op.type.startswith("elementwise_"):
            results = map(op.block._var_recursive, op.output_arg_names)
            starts += [result.name for result in results if result.var_type.dtype == np.float32]
    return dataflow.reachable(starts, dataflow.reversed_links(dataflow.data_links(operators)))


def _rounded(
    got: Mapping[str, Value], want: Mapping[str, Value], names: set[str]
) -> tuple[dict[str, Value], dict[str, Value]]:
    sides = dict(got), dict(want)
    for name in names & got.keys() & want.keys():
        pair = [x for x in (got[name], want[name]) if isinstance(x, LoDTensor)]
        if [x.dtype for x in pair] == [np.float64] * 2:
            for side, x in zip(sides, pair, strict=True):
                side[name] = x.with_data(x.data.astype(np.float32))
    return sides


def _compare_all(
    got: Mapping[str, Value], want: Mapping[str, Value], gradients: Mapping[str, str], aspect: str
) -> Iterator[Difference]:
    for name, value in want.items():
        if name not in got:
            yield Difference(aspect, name, "it is missing")
        elif name in gradients:
            for found in compare_values(name, got[name], value, "gradient"):
                what = "" if found.aspect == "gradient" else f"its {found.aspect}: "
                yield Difference("gradient", gradients[name], what + found.detail)
        else:
            yield from compare_values(name, got[name], value, aspect)


def compare_values(
    name: str, got: Value, want: Value, aspect: str = "value"
) -> Iterator[Difference]:
    if isinstance(got, TensorArray) and isinstance(want, TensorArray):
        ours, theirs = dict(got.items()), dict(want.items())
        if (len(got), ours.keys()) != (len(want), theirs.keys()):
            yield Difference("shape", name, f"got {got}, expected {want}")
            return
        for slot, value in theirs.items():
            yield from compare_values(f"{name}[{slot}]", ours[slot], value, aspect)
        return
    if not isinstance(got, LoDTensor) or not isinstance(want, LoDTensor):
        yield Difference("dtype", name, f"got {got}, expected {want}")
        return
    if got.dtype != want.dtype:
        yield Difference("dtype", name, f"got {got.dtype}, expected {want.dtype}")
    if got.lod != want.lod:
        yield Difference(
            "lod", name, f"got {lods.describe(got.lod)}, expected {lods.describe(want.lod)}"
        )
    if got.shape != want.shape:
        yield Difference("shape", name, f"got {list(got.shape)}, expected {list(want.shape)}")
    elif (wrong := wrong_elements(got.data, want.data, aspect)).any():
        at = tuple(np.argwhere(wrong)[0].tolist())
        yield Difference(
            aspect,
            name,
            f"{wrong.sum()} of {wrong.size} elements differ; at {list(at)}, "
            f"got {got.data[at]}, expected {want.data[at]}",
        )
