"""Ops that draw random integers. With a seed, every backend must draw the same."""

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _seed(d: Draw) -> int:
    return d.choice(1, 12345, 2**31 - 1, -3)


@valid("randint")
def randint(d: Draw, op_type: str) -> Variable:
    low, high = d.choice((0, 10), (-3, -2), (5, 2**30), (-(2**31), 2**31 - 1))
    shape = t.maybe_sizes(d, [d.rows(), d.small()])
    return L.randint(low, high, shape, dtype=t.integer_dtype(d), seed=_seed(d))


@invalid(ShapeError, "randint")
def negative_size(d: Draw, op_type: str) -> Variable:
    return L.randint(5, shape=[d.size(), t.scalar(d, -2)], seed=1)


@valid("randperm")
def randperm(d: Draw, op_type: str) -> Variable:
    return L.randperm(d.size(), dtype=t.integer_dtype(d), seed=_seed(d))
