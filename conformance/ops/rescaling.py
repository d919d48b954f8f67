"""Normalisation by something other than the input's own mean and variance."""

import math
from collections.abc import Sequence

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t
from .windows import images, misdeclared, sides


@valid("lrn")
def lrn(d: Draw, op_type: str) -> Sequence[Variable]:
    layout = d.choice("NCHW", "NHWC")
    x = images(d, d.choice(3, 1, 7), sides(d), layout)
    numbers = d.choice(1.0, 2.0), d.choice(0.5, 1e-4), d.choice(0.75, 0.5, 1.0)
    out = L.lrn(x, d.choice(3, 5, 1), *numbers, data_format=layout)
    return [out, *map(x.block.var, x.block.ops[-1].output("MidOut") if d.flag() else [])]


@invalid(ShapeError, "lrn")
def an_axis_is_missing(d: Draw, op_type: str) -> Variable:
    return L.lrn(misdeclared(d, [2, 2], [1, 2, 2]))


@valid("spectral_norm")
def spectral_norm(d: Draw, op_type: str) -> Sequence[Variable]:
    shape, rounds = d.shape(2, 3), d.choice(1, 2, 0, 3)
    dim = d.integer(0, len(shape) - 1)
    # The estimate is divided by, so it must not be a sum that cancels.
    low, sizes = -2 if rounds > 1 else 0.5, (shape[dim], math.prod(shape) // shape[dim])
    u, v = (d.floats(size, low=0.5, grad=False) for size in sizes)
    inputs = {"Weight": d.fixed(d.floats(*shape, low=low)), "U": u, "V": v}
    return d.op(op_type, inputs, dim=dim, power_iters=rounds, eps=d.choice(1e-12, 0.1))


@invalid(ShapeError, "spectral_norm")
def rows_differ(d: Draw, op_type: str) -> Variable:
    return L.spectral_norm(t.declared(d.floats(d.small(), 2), 5, 2))


@valid("data_norm")
def data_norm(d: Draw, op_type: str) -> Sequence[Variable]:
    width, lengths = d.size(), d.lengths(d.choice(0, 1))
    values = d.values([sum(lengths[-1]) if lengths else d.rows(), width])
    slot_dim, shifts = d.choice(-1, 2, -1, 3), d.flag()
    if slot_dim > 0 and d.flavour != "smooth":  # an empty slot is a jump
        values[d.rng.random(values.shape) < 0.3] = 0
    # The totals' gradients are by definition not derivatives, so they too need another flavour.
    trains = d.flavour != "smooth" and d.flag()
    inputs = {
        "X": d.given(values, lengths=lengths),
        "BatchSize": d.floats(width, low=1, high=9, grad=trains),
        "BatchSum": d.floats(width, grad=trains),
        "BatchSquareSum": d.floats(width, low=1, high=9, grad=trains),
    }
    inputs |= {"scale_w": d.floats(width), "bias": d.floats(width)} if shifts else {}
    attrs = {"epsilon": d.choice(1e-4, 0.1), "slot_dim": slot_dim, "enable_scale_and_shift": shifts}
    y, means, scales = d.op(op_type, inputs, "Y Means Scales", **attrs)
    means.stop_gradient = scales.stop_gradient = True
    return [y, means, scales] if d.flag() else [y]


@invalid(ShapeError, "data_norm")
def widths_differ(d: Draw, op_type: str) -> Variable:
    return L.data_norm(misdeclared(d, [3], [2]))


@invalid(DTypeError, "data_norm", "spectral_norm")
def integers(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(t.declared(t.integers_declared_as_floats(d, 2, 3), 2, 3))
