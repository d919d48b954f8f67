"""Surrounding a tensor with a constant."""

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("pad")
def pad(d: Draw, op_type: str) -> Variable:
    x = t.tensor(d, dtype=t.number_dtype(d))
    pairs = [d.choice((0, 0), (1, 2), (0, 0), (0, 1), (3, 0)) for _ in x.shape]
    return L.pad(x, [n for pair in pairs for n in pair], d.choice(0.0, -1.5))


@invalid(ShapeError, "pad")
def rank_differs(d: Draw, op_type: str) -> Variable:
    return L.pad(t.declared(d.floats(d.size(), 2), -1), [1, 1])
