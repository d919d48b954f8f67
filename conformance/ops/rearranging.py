"""Ops that move or repeat the elements of one tensor."""

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("transpose2", "transpose")
def transpose(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, d.choice(2, 3, 1), t.any_dtype(d))
    left = list(range(len(x.shape)))
    order = [left.pop(-1 - d.integer(0, len(left) - 1)) for _ in x.shape]
    if op_type == "transpose":
        return d.op(op_type, {"X": x}, axis=order)[0]
    return L.transpose(x, order)


@invalid(ShapeError, "transpose2")
def rank_differs(d: Draw, op_type: str) -> Variable:
    return L.transpose(t.declared(d.floats(d.size(), 2, 2), -1, 4), [1, 0])


@valid("reverse")
def reverse(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.any_dtype(d))
    return L.reverse(x, [axis for axis in range(len(x.shape)) if d.flag()] or -1)


@valid("expand")
def expand(d: Draw, op_type: str) -> Variable:
    shape, lengths = t.layout(d, most_rank=3)
    times = [d.choice(1, 2, 1, 3) for _ in shape]
    for axis in range(bool(lengths), len(shape)):
        if times[axis] > 1 and (d.flag() or d.scale == "large"):
            shape[axis], times[axis] = 1, shape[axis] or 1
    return L.expand(t.numbers(d, shape, lengths, t.any_dtype(d)), t.maybe_sizes(d, times))


@invalid(ShapeError, "expand")
def counts_do_not_fit(d: Draw, op_type: str) -> Variable:
    return L.expand(d.floats(d.size(), 2), d.given(d.choice([2], [1, -2]), "int32"))


@valid("diag")
def diag(d: Draw, op_type: str) -> Variable:
    out = L.diag(t.numbers(d, [d.rows()], (), t.number_dtype(d)))
    out.stop_gradient = False
    return out


@invalid(ShapeError, "diag")
def not_a_vector(d: Draw, op_type: str) -> Variable:
    return L.diag(t.declared(d.floats(d.size(), 2), -1))
