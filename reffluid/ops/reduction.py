"""Ops that combine the elements along some axes: into one, or into running sums."""

import math

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op, with_attributes
from ..core.types import BOOL, VarType, as_dtype
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis, require_float, require_numbers
from .linear import LinearInX

Axes = tuple[int, ...]


@with_attributes
class Reduction:
    """Combine along the axes `dim`, or along all with `reduce_all`.

    Those axes are removed, or left with size 1 by `keep_dim`. Removing all gives shape [1].
    The LoD is kept unless axis 0 is among them. An `out_dtype` other than -1 converts X first;
    Fluid's `in_dtype` has no effect.
    """

    dim: tuple[int, ...] = (0,)
    keep_dim: bool = False
    reduce_all: bool = False
    out_dtype: int = -1

    def combine(self, x: Array, axes: Axes) -> Array:
        raise NotImplementedError

    def require_dtype(self, x: LoDTensor) -> None:
        """Any will do, unless a subclass says otherwise."""

    def axes(self, rank: int) -> Axes:
        chosen = range(rank) if self.reduce_all else [positive_axis(d, rank) for d in self.dim]
        return tuple(sorted(set(chosen)))

    def infer(self, x: VarType) -> VarType:
        axes = self.axes(x.rank)
        sizes = [(axis in axes, size) for axis, size in enumerate(x.shape)]
        shape = tuple(1 if gone else size for gone, size in sizes if self.keep_dim or not gone)
        dtype = x.dtype if self.out_dtype == -1 else as_dtype(self.out_dtype)
        return VarType(dtype, shape or (1,), 0 if 0 in axes else x.lod_level)

    def forward(self, x: LoDTensor) -> LoDTensor:
        axes = self.axes(x.data.ndim)
        result = self.infer(x.type)
        elements = np.asarray(x.data, result.dtype)
        self.require_dtype(dense(elements))
        combined = self.combine(elements, axes)
        out = np.asarray(combined, result.dtype).reshape(result.shape)
        return dense(out) if 0 in axes else x.with_data(out)

    def spread(self, reduced: Array, x: LoDTensor) -> Array:
        """Something of the result's shape, repeated to X's."""
        axes = self.axes(x.data.ndim)
        kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return np.broadcast_to(reduced.reshape(kept), x.shape)


@op("reduce_sum")
class ReduceSum(Reduction):
    """The sum."""

    def require_dtype(self, x: LoDTensor) -> None:
        require_numbers(x=x)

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
    """The mean of all elements, which must be floats, with shape [1]."""

    reduce_all: bool = True

    def require_dtype(self, x: LoDTensor) -> None:
        require_float(x=x)


class Extreme(Reduction):
    """Picks one of the elements. On a tie, each of them gets the whole gradient.

    NaN wins over any number. To pick from no elements is an error.
    """

    def infer(self, x: VarType) -> VarType:
        out = super().infer(x)
        if 0 not in out.shape and any(x.shape[axis] == 0 for axis in self.axes(x.rank)):
            raise ShapeError(
                "there is no largest or smallest of no elements.",
                fix="keep the axes that are reduced from being empty.",
            )
        return out

    def grad(self, x: LoDTensor, out: LoDTensor, d_out: Array) -> Array:
        return self.spread(d_out, x) * (x.data == self.spread(out.data, x))

    def grad_grad(self, x: LoDTensor, out: LoDTensor, dd_x: Array) -> tuple[None, Array]:
        picked = dd_x * (x.data == self.spread(out.data, x))
        return None, picked.sum(self.axes(dd_x.ndim)).reshape(out.shape)


@op("reduce_max")
class ReduceMax(Extreme):
    """The largest element."""

    def combine(self, x: Array, axes: Axes) -> Array:
        return x.max(axes) if x.size else x.sum(axes)


@op("reduce_min")
class ReduceMin(Extreme):
    """The smallest element."""

    def combine(self, x: Array, axes: Axes) -> Array:
        return x.min(axes) if x.size else x.sum(axes)


@op("reduce_prod")
class ReduceProd(Reduction):
    """The product, which is 1 for no elements.

    The gradient by a factor is the product of the others, also at a zero.

    >>> ReduceProd().grad(dense([0.0, 2.0, 3.0]), np.ones(1)).tolist()
    [6.0, 0.0, 0.0]
    """

    def combine(self, x: Array, axes: Axes) -> Array:
        return x.prod(axes)

    def grad(self, x: LoDTensor, d_out: Array) -> Array:
        return self.spread(d_out, x) * self._others(x.data, np.zeros_like(x.data))[0]

    def grad_grad(
        self, x: LoDTensor, out: LoDTensor, d_out: Array, dd_x: Array
    ) -> tuple[Array, Array]:
        others, change = self._others(x.data, dd_x)
        by_d_out = (dd_x * others).sum(self.axes(dd_x.ndim)).reshape(out.shape)
        return self.spread(d_out, x) * change, by_d_out

    def _others(self, x: Array, direction: Array) -> tuple[Array, Array]:
        """For each factor, the product of the others, and its derivative along `direction`."""
        axes = self.axes(x.ndim)
        front = tuple(range(len(axes)))
        moved = np.moveaxis(x, axes, front)
        flat = (math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])
        factors, steps = moved.reshape(flat), np.moveaxis(direction, axes, front).reshape(flat)
        before, d_before = _products_before(factors, steps)
        after, d_after = (part[::-1] for part in _products_before(factors[::-1], steps[::-1]))
        others, change = before * after, d_before * after + before * d_after
        return (
            np.moveaxis(others.reshape(moved.shape), front, axes),
            np.moveaxis(change.reshape(moved.shape), front, axes),
        )


def _products_before(factors: Array, steps: Array) -> tuple[Array, Array]:
    """The product of all earlier rows for each row, and its derivative along `steps`."""
    products, changes = np.ones_like(factors), np.zeros_like(factors)
    for k in range(1, len(factors)):
        products[k] = products[k - 1] * factors[k - 1]
        changes[k] = changes[k - 1] * factors[k - 1] + products[k - 1] * steps[k - 1]
    return products, changes


class Quantifier(Reduction):
    """Reduces booleans to a boolean."""

    def infer(self, x: VarType) -> VarType:
        return super().infer(x).but(dtype=BOOL)


@op("reduce_all")
class ReduceAll(Quantifier):
    """Whether every element is true."""

    def combine(self, x: Array, axes: Axes) -> Array:
        return np.asarray(x.all(axes))


@op("reduce_any")
class ReduceAny(Quantifier):
    """Whether some element is true."""

    def combine(self, x: Array, axes: Axes) -> Array:
        return np.asarray(x.any(axes))


@op("cumsum")
class CumulativeSum(LinearInX):
    """For each element, the sum of those up to it along `axis`. Keeps the LoD.

    `exclusive` leaves the element itself out, and `reverse` sums from the far end.

    >>> CumulativeSum(exclusive=True, reverse=True).forward(dense([1, 2, 3])).data.tolist()
    [5, 3, 0]
    """

    axis: int = -1
    exclusive: bool = False
    reverse: bool = False

    def infer(self, x: VarType) -> VarType:
        positive_axis(self.axis, x.rank)
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_numbers(x=x)
        return x.with_data(self._sums(x.data, self.reverse))

    def grad(self, d_out: Array) -> Array:
        return self._sums(d_out, not self.reverse)

    def _sums(self, x: Array, reverse: bool) -> Array:
        order = slice(None, None, -1 if reverse else 1)
        terms = np.moveaxis(x, self.axis, 0)[order]
        if self.exclusive:
            terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
        return np.moveaxis(terms.cumsum(0, x.dtype)[order], 0, self.axis)
