"""Ops that copy, convert, scale or add up whole tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.errors import ProgramError, ShapeError
from ..core.record import op
from ..core.types import TypeCode, VarType, as_dtype
from ..core.values import Array, Gradient, LoDTensor, SparseRows, TensorArray, Value, densified
from .checks import fits, require_numbers, require_same_dtype

Table = LoDTensor | SparseRows
"""What a slot that takes sparse rows holds."""


class LinearInX:
    """For ops that are linear in their one input X: the gradient of `grad` is `forward` again."""

    def forward(self, x: LoDTensor) -> LoDTensor:
        raise NotImplementedError

    def grad_grad(self, dd_x: Array) -> tuple[None, Array]:
        return None, self.forward(LoDTensor(dd_x)).data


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
    """x + step, for an X of one element. Keeps the LoD.

    For an integer X, the step's fraction is dropped.
    """

    step: float = 1.0

    def infer(self, x: VarType) -> VarType:
        if not fits(x.shape, (1,) * x.rank):
            raise ShapeError("increment needs a single element.", fix="write x + step instead.")
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        require_numbers(x=x)
        return x.with_data(x.data + x.dtype.type(self.step))


@op("scale", "X~", overrides={"ScaleTensor": "scale"})
class Scale:
    """scale * x + bias, or scale * (x + bias) without `bias_after_scale`. Keeps the LoD.

    Both numbers are first converted to X's dtype. Without a bias, sparse rows stay sparse.
    """

    scale: float = 1.0
    bias: float = 0.0
    bias_after_scale: bool = True

    def infer(self, x: VarType) -> VarType:
        return x.but(kind=TypeCode.LOD_TENSOR) if self.bias else x

    def forward(self, x: Table) -> Table:
        if isinstance(x, SparseRows) and not self.bias:
            return SparseRows(x.ids, self.scale * x.rows, x.height)
        x = densified(x)
        require_numbers(x=x)
        scale, bias = x.dtype.type(self.scale), x.dtype.type(self.bias)
        return x.with_data(
            scale * x.data + bias if self.bias_after_scale else scale * (x.data + bias)
        )

    def grad(self, d_out: Array) -> Array:
        return self.scale * d_out

    def grad_grad(self, dd_x: Array) -> tuple[None, Array]:
        return None, self.scale * dd_x


def slot_by_slot(
    combine: Callable[[list[Any]], Any], arrays: list[TensorArray[Any]]
) -> TensorArray[Any]:
    result: TensorArray[Any] = TensorArray(arrays[0].element)
    for index in range(max(map(len, arrays))):
        held = [slot for array in arrays if (slot := array.read(index)) is not None]
        result = result.write(index, combine(held) if held else None)
    return result


@op("sum", "X*~")
class Sum:
    """Add up tensors of one shape and dtype. The result has the first one's LoD.

    It is sparse if all of them are. Tensor arrays are added slot by slot: each slot of the result
    is the sum of the arrays that have it.
    """

    def infer(self, x: list[VarType]) -> VarType:
        are_arrays = {term.kind == TypeCode.LOD_TENSOR_ARRAY for term in x}
        if are_arrays == {True}:
            return x[0]
        if True in are_arrays:
            raise ProgramError(
                "a sum cannot mix tensors with tensor arrays.",
                fix="use array_read for one slot, or tensor_array_to_tensor for all.",
            )
        if not all(fits(term.shape, x[0].shape) for term in x):
            raise ShapeError(
                "the terms of a sum must have one shape.",
                fix="use elementwise_add to repeat a smaller term.",
            )
        sparse = all(term.kind == TypeCode.SELECTED_ROWS for term in x)
        return x[0] if sparse else x[0].but(kind=TypeCode.LOD_TENSOR)

    def forward(self, x: list[Any]) -> Value:
        return slot_by_slot(self._of_slots, x) if isinstance(x[0], TensorArray) else self._total(x)

    def _of_slots(self, slots: list[Table]) -> Table:
        self.infer([slot.type for slot in slots])
        return self._total(slots)

    def _total(self, x: list[Table]) -> Table:
        sparse = [term for term in x if isinstance(term, SparseRows)]
        if len(sparse) == len(x):
            require_same_dtype(x=[LoDTensor(term.rows) for term in sparse])
            ids, rows = zip(*((term.ids, term.rows) for term in sparse), strict=True)
            return SparseRows(np.concatenate(ids), np.concatenate(rows), sparse[0].height)
        first, *others = terms = list(map(densified, x))
        require_same_dtype(x=terms)
        require_numbers(x=first)
        return first.with_data(sum((term.data for term in others), first.data))

    def grad(self, x: list[Value], d_out: Gradient) -> list[Gradient]:
        return [d_out] * len(x)

    def grad_grad(self, dd_x: list[Any]) -> tuple[None, Any]:
        return None, slot_by_slot(sum, dd_x) if isinstance(dd_x[0], TensorArray) else sum(dd_x)
