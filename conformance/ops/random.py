"""Ops that draw random tensors. With a seed, every backend must draw the same."""

from collections.abc import Sequence
from typing import Any

from reffluid import DTypeError, ShapeError
from reffluid.core.types import as_code
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as


def _settings(d: Draw, op_type: str) -> dict[str, Any]:
    seed = d.choice(1, 12345, 2**31 - 1, -3)
    if op_type.startswith("uniform"):
        return {"seed": seed, "min": d.choice(-1.0, 0.25), "max": d.choice(1.0, 30.0)}
    return {"seed": seed, "mean": d.choice(0.0, -3.0), "std": d.choice(1.0, 0.1)}


def _shape(d: Draw) -> list[int]:
    """The reference takes a while over each normal number."""
    return [d.rows(), d.small()] if d.scale == "large" else d.shape(most_rank=3)


@valid("uniform_random", "gaussian_random")
def sized(d: Draw, op_type: str) -> Variable | Sequence[Variable]:
    shape, settings = _shape(d), _settings(d, op_type)
    form = d.choice("list", "tensor", "list of tensors", "diagonal")
    if form == "diagonal" and op_type == "uniform_random":
        n = d.small()
        diagonal: dict[str, Any] = {"diag_num": n, "diag_step": n, "diag_val": 5.0}
        return d.op(op_type, {}, shape=[n, n], dtype=as_code(d.dtype), **settings, **diagonal)
    sizes: Any = shape
    if form == "tensor":
        sizes = d.fixed(d.given(shape, "int64"))
    if form == "list of tensors":
        sizes = [d.fixed(d.given(shape[:1], "int32")), *shape[1:]]
    return getattr(L, op_type)(sizes, dtype=d.dtype, **settings)


@invalid(ShapeError, "uniform_random", "gaussian_random")
def negative_size(d: Draw, op_type: str) -> Variable:
    return getattr(L, op_type)(d.fixed(d.given([2, -2], "int64")), seed=1)


@valid("truncated_gaussian_random")
def truncated(d: Draw, op_type: str) -> Sequence[Variable]:
    return d.op(op_type, {}, shape=_shape(d), dtype=as_code(d.dtype), **_settings(d, op_type))


@valid("uniform_random_batch_size_like", "gaussian_random_batch_size_like")
def sized_like(d: Draw, op_type: str) -> Variable:
    like = d.floats(2, lengths=d.lengths()) if d.flag() else d.floats(d.rows(), d.small())
    source, target = d.choice((0, 0), (1, 0), (0, 1))
    shape = [d.small(), d.small()]
    shape[target] = -1
    axes = {"input_dim_idx": source, "output_dim_idx": target}
    return getattr(L, op_type)(like, shape, dtype=d.dtype, **axes, **_settings(d, op_type))


@valid("sampling_id")
def sampling_id(d: Draw, op_type: str) -> Variable:
    classes = d.size()
    shape, lengths = d.choice(([d.rows()], ()), ([], d.lengths()))
    x = d.floats(*shape, classes, lengths=lengths, low=0, high=2 / classes)
    return L.sampling_id(x, d.choice(0.0, 0.25), d.choice(1.0, 0.5), d.choice(1, 99))


@invalid(ShapeError, "sampling_id")
def not_a_matrix(d: Draw, op_type: str) -> Variable:
    return L.sampling_id(declared_as(d.floats(d.rows(1)), -1, 2), seed=1)


@invalid(DTypeError, "sampling_id")
def integers(d: Draw, op_type: str) -> Variable:
    return L.sampling_id(d.ints(2, d.rows(1), d.size()), seed=1)
