"""Ops that copy, convert, scale or add up whole tensors."""

from typing import Any

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import VarType, as_dtype
from ..core.values import Array, Gradient, LoDTensor, Value
from .checks import fits, require_same_dtype


class PassesGradient:
    """For ops whose output moves exactly as their one input does."""

    def grad(self, d_out: Gradient) -> Gradient:
        return d_out

    def grad_grad(self, dd_x: Gradient) -> tuple[None, Gradient]:
        return None, dd_x


@op("assign", "X~")
class Assign(PassesGradient):
    """Give Out the value of X, which may be of any kind."""

    def infer(self, x: VarType) -> VarType:
        return x

    def forward(self, x: Value) -> Value:
        return x


@op("cast")
class Cast(PassesGradient):
    """Convert to `out_dtype`, keeping the LoD. Floats become integers by dropping the fraction."""

    out_dtype: int
    in_dtype: int = -1

    def infer(self, x: VarType) -> VarType:
        return x.but(dtype=as_dtype(self.out_dtype))

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(x.data.astype(as_dtype(self.out_dtype)))


@op("increment")
class Increment(PassesGradient):
    """x + step, for an X of one element. For an integer X, the step's fraction is dropped."""

    step: float = 1.0

    def infer(self, x: VarType) -> VarType:
        if not fits(x.shape, (1,) * x.rank):
            raise ShapeError("increment needs a single element.", fix="write x + step instead.")
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(x.data + x.dtype.type(self.step))


@op("scale", overrides={"ScaleTensor": "scale"})
class Scale:
    """scale * x + bias, or scale * (x + bias) without `bias_after_scale`. Keeps the LoD.

    Both numbers are first converted to X's dtype.
    """

    scale: float = 1.0
    bias: float = 0.0
    bias_after_scale: bool = True

    def infer(self, x: VarType) -> VarType:
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        scale, bias = x.dtype.type(self.scale), x.dtype.type(self.bias)
        return x.with_data(
            scale * x.data + bias if self.bias_after_scale else scale * (x.data + bias)
        )

    def grad(self, d_out: Array) -> Array:
        return self.scale * d_out

    def grad_grad(self, dd_x: Array) -> tuple[None, Array]:
        return None, self.scale * dd_x


@op("sum", "X*")
class Sum:
    """Add up tensors of one shape and dtype. The result has the first one's LoD."""

    def infer(self, x: list[VarType]) -> VarType:
        if not all(fits(term.shape, x[0].shape) for term in x):
            raise ShapeError(
                "the terms of a sum must have one shape.",
                fix="use elementwise_add to repeat a smaller term.",
            )
        return VarType(x[0].dtype, x[0].shape, x[0].lod_level)

    def forward(self, x: list[LoDTensor]) -> LoDTensor:
        require_same_dtype(x=x)
        return x[0].with_data(sum((term.data for term in x[1:]), x[0].data))

    def grad(self, x: list[LoDTensor], d_out: Array) -> list[Array]:
        return [d_out] * len(x)

    def grad_grad(self, dd_x: list[Array]) -> tuple[None, Any]:
        return None, np.sum(dd_x, axis=0)
