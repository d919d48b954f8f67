"""What a backend reports of its plans, in terms of the user's loops and lines."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..core import dataflow
from ..core.backend import Region, Report, Work
from ..core.operator import Operator
from ..core.program import Program
from ..core.pseudocode import counted, kind_of
from ..core.source import Site

_LOOPS = ("while", "recurrent")
_MOVES_ONLY = ("read_from_array", "write_to_array", "shrink_rnn_memory", "rnn_memory_helper")


def plan_lines(report: Report) -> Iterator[str]:
    for region in report.regions:
        for loop, depth in _loops(region.operators, 1):
            yield from _moved(loop, depth, region)
    everything = (work for region in report.regions for work in region.work)
    fused = [work for work in everything if work.operators[1:] or (work.operators and work.absorbs)]
    if fused:
        yield "\nFused, each into one instruction:"
    for work in fused:
        more = f", with {work.absorbs}" if work.absorbs else ""
        yield f"  {by_line(work.operators, work.gradients)}{more}"
    for listing in report.compiled:
        yield "\n" + listing


def fallback_lines(program: Program, report: Report) -> Iterator[str]:
    operators = list(dataflow.walk(program.global_block().ops))
    if not report.native and not report.fallbacks:
        yield f"\nThis backend compiles nothing; the program has {len(operators)} ops."
        return
    if report.fallbacks:
        yield "\nOn the reference:"
    for operator in filter(report.fallbacks.__contains__, operators):
        yield f"  {operator.site}  {operator.type}: {report.fallbacks[operator]}"
    yield "\n" + native_count(report)


def native_count(report: Report) -> str:
    native = len(report.native - report.fallbacks.keys())
    return (
        f"{counted(native, 'op')} ran natively, {len(report.fallbacks)} fell back to the reference."
    )


def by_line(operators: Iterable[Operator], gradients: Iterable[Operator] = ()) -> str:
    """Such as `train.py:9 mul, tanh; train.py:10 scale_grad`."""
    types: dict[Site, list[str]] = defaultdict(list)
    backward = set(gradients)
    for operator in operators:
        types[operator.site].append(operator.type + "_grad" * (operator in backward))
    return "; ".join(f"{site} {', '.join(names)}" for site, names in types.items())


def _loops(operators: Sequence[Operator], depth: int) -> Iterator[tuple[Operator, int]]:
    for operator in operators:
        if operator.type in _LOOPS:
            yield operator, depth
        if operator.sub_block is not None:
            yield from _loops(operator.sub_block.ops, depth + (operator.type in _LOOPS))


def _moved(loop: Operator, depth: int, region: Region) -> Iterator[str]:
    """Where the work of the loop's body is done. A product's parts may be in several places."""
    body = [op for op in dataflow.walk([loop]) if op is not loop and op.type not in _MOVES_ONLY]
    yield f"\nThe {kind_of(loop)} opened at {loop.site}:"
    for is_gradient in False, True:
        pieces = [(w, own) for w in region.work if (own := _own(w, body, is_gradient))]
        inside = [index for index, (work, _) in enumerate(pieces) if work.depth >= depth]
        name = "the reverse loop" if is_gradient else "the loop"
        before, within, after = f"moved before {name}", f"in {name}", f"moved after {name}"
        places: dict[str, set[Operator]] = defaultdict(set)
        for index, (_, own) in enumerate(pieces):
            if not inside:
                places[f"done without {name}, for all steps at once or unrolled"] |= own
            else:
                places[within if index in inside else before if index < inside[0] else after] |= own
        for place, operators in places.items():
            yield f"  {place}:"
            ordered = [op for op in body if op in operators]
            for site in dict.fromkeys(op.site for op in ordered):
                there = [op for op in ordered if op.site == site]
                yield f"    {by_line(there, there if is_gradient else ())}"


def _own(work: Work, body: Sequence[Operator], is_gradient: bool) -> set[Operator]:
    return {op for op in work.operators if op in body and (op in work.gradients) == is_gradient}
