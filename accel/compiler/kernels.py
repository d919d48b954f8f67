"""The names and dtypes under which every runtime reports its kernels."""

from collections.abc import Iterable

from . import maps
from . import primitives as p
from .plan import Expression, Instruction

Kernel = tuple[str, str]

_WITHOUT_FLOATS = {
    *("exact_map", "exact_fold", "copy_rows", "check_index", "require", "count_chunks"),
    *("new_array", "array_length", "sequence_of_row", "kept_candidates", "candidate_offsets"),
}


def kernel_name(op: p.Primitive | Expression) -> str:
    """On floats, a Gather or a Map is part of an Expression."""
    match op:
        case Expression():
            return "map"
        case p.Gather():
            return "copy_rows"
        case p.Map():
            return "exact_map"
    return op.name


def precision_of(instruction: Instruction) -> str | None:
    """The dtype of its first operand that holds floats."""
    for operand in (*instruction.outputs, *instruction.inputs):
        if (dtype := operand.buffer.dtype).kind == "f":
            return "float64" if dtype.itemsize == 8 else "float32"
    return None


def kernels_of(instruction: Instruction) -> set[Kernel]:
    """Each function of an expression counts as a kernel."""
    op, precision = instruction.op, precision_of(instruction) or "float32"
    names = [line[0] for line in op.lines] if isinstance(op, Expression) else [kernel_name(op)]
    return {_labelled(name, precision) for name in names}


def all_kernels(names: Iterable[str], precisions: Iterable[str]) -> frozenset[Kernel]:
    kept = {*names, *maps.FUNCTIONS} - {"map"}
    return frozenset(_labelled(name, precision) for precision in precisions for name in kept)


def _labelled(name: str, precision: str) -> Kernel:
    return name, "int64" if name in _WITHOUT_FLOATS else precision
