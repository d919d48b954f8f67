"""Ops that combine the elements along some axes into one."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis

Axes = tuple[int, ...]


@dataclass(frozen=True)
class Reduction:
    """Combine along the axes `dim`, or along all with `reduce_all`.

    Those axes are removed, or left with size 1 by `keep_dim`. Removing all gives shape [1].
    The LoD is kept unless axis 0 is among them.
    """

    dim: tuple[int, ...] = (0,)
    keep_dim: bool = False
    reduce_all: bool = False

    def combine(self, x: Array, axes: Axes) -> Array:
        raise NotImplementedError

    def axes(self, rank: int) -> Axes:
        chosen = range(rank) if self.reduce_all else [positive_axis(d, rank) for d in self.dim]
        return tuple(sorted(set(chosen)))

    def infer(self, x: VarType) -> VarType:
        axes = self.axes(x.rank)
        sizes = [(axis in axes, size) for axis, size in enumerate(x.shape)]
        shape = tuple(1 if gone else size for gone, size in sizes if self.keep_dim or not gone)
        return VarType(x.dtype, shape or (1,), 0 if 0 in axes else x.lod_level)

    def forward(self, x: LoDTensor) -> LoDTensor:
        axes = self.axes(x.data.ndim)
        out = np.asarray(self.combine(x.data, axes), x.dtype).reshape(self.infer(x.type).shape)
        return dense(out) if 0 in axes else x.with_data(out)

    def spread(self, reduced: Array, x: LoDTensor) -> Array:
        """Something of the result's shape, repeated to X's."""
        axes = self.axes(x.data.ndim)
        kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return np.broadcast_to(reduced.reshape(kept), x.shape)


@op("reduce_sum")
class ReduceSum(Reduction):
    """The sum."""

    def combine(self, x: Array, axes: Axes) -> Array:
        return x.sum(axes)

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        return self.spread(d_out, x)

    def grad_grad(self, dd_x: Array) -> tuple[None, Array]:
        return None, self.forward(dense(dd_x)).data


@op("reduce_mean")
class ReduceMean(ReduceSum):
    """The mean; NaN where there is nothing to average."""

    def combine(self, x: Array, axes: Axes) -> Array:
        return x.sum(axes) / math.prod(x.shape[axis] for axis in axes)

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        return self.spread(d_out, x) / math.prod(x.shape[a] for a in self.axes(x.data.ndim))


@op("mean")
class Mean(ReduceMean):
    """The mean of all elements, with shape [1]."""

    reduce_all: bool = True
