"""Ops that make a tensor from nothing, or from another's shape alone."""

import math

import numpy as np

from ..core.errors import RangeError, ShapeError
from ..core.record import op, with_attributes
from ..core.types import INT32, INT64, Shape, TypeCode, VarType, as_dtype
from ..core.values import Array, LoDTensor, dense
from .checks import positive_axis, require_integer, require_same_dtype, require_shape

SHAPE_FROM_TENSORS = {"ShapeTensorList": "shape", "ShapeTensor": "shape"}


@with_attributes
class Filler:
    """Makes a tensor of `shape` and `dtype`, without LoD, from whatever `elements` gives."""

    shape: tuple[int, ...] = ()
    dtype: int = TypeCode.FP32

    def elements(self, shape: Shape) -> Array:
        raise NotImplementedError

    def infer(self) -> VarType:
        return VarType(as_dtype(self.dtype), self.shape)

    def forward(self) -> LoDTensor:
        return self.filled(self.shape)

    def filled(self, shape: Shape) -> LoDTensor:
        if any(size < 0 for size in shape):
            raise ShapeError(
                f"a tensor of shape {list(shape)} cannot be made: a size is negative.",
                fix="give real sizes, or follow an input with a *_batch_size_like layer.",
            )
        return dense(self.elements(shape), as_dtype(self.dtype))


@with_attributes
class BatchSizeLike(Filler):
    """A filler whose size at `output_dim_idx` is Input's size at `input_dim_idx`.

    Any further -1 in `shape` takes Input's size at that same position. Fluid refuses those.
    """

    input_dim_idx: int = 0
    output_dim_idx: int = 0

    def infer(self, input: VarType) -> VarType:  # type: ignore[override]
        return VarType(as_dtype(self.dtype), self.shape_like(input.shape))

    def forward(self, input: LoDTensor) -> LoDTensor:  # type: ignore[override]
        return self.filled(self.shape_like(input.shape))

    def shape_like(self, like: Shape) -> Shape:
        batch_axis = positive_axis(self.output_dim_idx, len(self.shape))
        batch = like[positive_axis(self.input_dim_idx, len(like))]
        return tuple(
            batch if axis == batch_axis else like[positive_axis(axis, len(like))] if n == -1 else n
            for axis, n in enumerate(self.shape)
        )


@op("fill_constant", "", overrides={**SHAPE_FROM_TENSORS, "ValueTensor": "value"})
class FillConstant(Filler):
    """Every element is one number: `str_value` if it is given, which is exact, else `value`."""

    value: float = 0.0
    str_value: str = ""

    def elements(self, shape: Shape) -> Array:
        text = self.str_value
        exact = int(text) if text.lstrip("-").isdigit() else float(text) if text else self.value
        return np.full(shape, exact, as_dtype(self.dtype))


@op("fill_constant_batch_size_like", "Input")
class FillConstantBatchSizeLike(BatchSizeLike, FillConstant):
    """`fill_constant`, sized like Input. If Input has LoD, its batch is its sequences, not rows.

    >>> print(FillConstantBatchSizeLike(shape=(-1, 3)).forward(ragged([[1, 2, 3], [4]])))
    float32[2, 3], no LoD
    """

    def infer(self, input: VarType) -> VarType:  # type: ignore[override]
        counts_sequences = input.lod_level and self.input_dim_idx == 0
        return super().infer(input.but(shape=(-1, *input.shape[1:])) if counts_sequences else input)

    def forward(self, input: LoDTensor) -> LoDTensor:  # type: ignore[override]
        if input.lod and self.input_dim_idx == 0:
            return self.filled(self.shape_like((len(input.lod[-1]) - 1, *input.shape[1:])))
        return super().forward(input)


@op("assign_value", "")
class AssignValue(Filler):
    """The listed elements, in row-major order. `fp64_values` is reffluid's own."""

    fp32_values: tuple[float, ...] = ()
    int32_values: tuple[int, ...] = ()
    int64_values: tuple[int, ...] = ()
    bool_values: tuple[int, ...] = ()
    fp64_values: tuple[str, ...] = ()  # as text, because a float attribute is only a float32

    def elements(self, shape: Shape) -> Array:
        integers = self.int32_values or self.int64_values or self.bool_values
        listed = self.fp32_values or integers or tuple(map(float, self.fp64_values))
        return np.array(listed, as_dtype(self.dtype)).reshape(shape)


@op("fill_zeros_like")
class FillZerosLike:
    """Zeros with X's shape, dtype and LoD."""

    def infer(self, x: VarType) -> VarType:
        return x

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(np.zeros_like(x.data))


@op("fill_any_like")
class FillAnyLike:
    """`value` everywhere, with X's shape and LoD, and with X's dtype if `dtype` is -1."""

    value: float = 0.0
    dtype: int = -1

    def infer(self, x: VarType) -> VarType:
        return x if self.dtype == -1 else x.but(dtype=as_dtype(self.dtype))

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(np.full(x.shape, self.value, self.infer(x.type).dtype))


@op("shape", "Input~")
class ShapeOf:
    """The size of each axis of Input, as int32. Under LoD, axis 0 counts rows."""

    def infer(self, input: VarType) -> VarType:
        return VarType(INT32, (input.rank,))

    def forward(self, input: LoDTensor) -> LoDTensor:
        return dense(input.type.shape, INT32)


@op("range", "Start End Step")
class Range:
    """Start, Start + Step, ... up to but without End. Floats are made by repeated addition.

    >>> Range().forward(dense([5]), dense([0]), dense([-2])).data.tolist()
    [5, 3, 1]
    """

    def infer(self, start: VarType, end: VarType, step: VarType) -> VarType:
        require_shape([1], "a single number", start=start, end=end, step=step)
        return VarType(start.dtype, (-1,))

    def forward(self, start: LoDTensor, end: LoDTensor, step: LoDTensor) -> LoDTensor:
        require_same_dtype(start=start, end=end, step=step)
        first, last, stride = start.data[0], end.data[0], step.data[0]
        count = (last - first) / stride if stride else math.nan
        if not 0 <= count < math.inf:
            raise RangeError(
                f"steps of {stride} never lead from {first} to {last}.",
                fix="give a step that is not 0, with the sign of end - start.",
            )
        steps = np.full(math.ceil(count), stride)
        steps[:1] = first
        return dense(steps.cumsum(dtype=start.dtype))


@op("linspace", "Start Stop Num", differentiable="Start Stop")
class Linspace:
    """Num evenly spaced numbers from Start to Stop, both included. A Num of 1 gives Start.

    Integers are worked out as floats, and lose their fraction.

    >>> Linspace().forward(dense([1.0]), dense([0.0]), dense([3])).data.tolist()
    [1.0, 0.5, 0.0]
    """

    def infer(self, start: VarType, stop: VarType, num: VarType) -> VarType:
        require_shape([1], "a single number", start=start, stop=stop, num=num)
        return VarType(start.dtype, (-1,))

    def forward(self, start: LoDTensor, stop: LoDTensor, num: LoDTensor) -> LoDTensor:
        require_same_dtype(start=start, stop=stop)
        require_integer(num=num)
        if (count := num.data[0]) < 1:
            raise RangeError(f"linspace cannot give {count} numbers.", fix="give a num above 0.")
        return dense(np.linspace(float(start.data[0]), float(stop.data[0]), count), start.dtype)

    def grad(self, d_out: Array) -> tuple[Array, Array]:
        shares = np.linspace(0, 1, len(d_out), dtype=d_out.dtype)
        return (d_out * (1 - shares)).sum(keepdims=True), (d_out * shares).sum(keepdims=True)

    def grad_grad(
        self, num: LoDTensor, dd_start: Array, dd_stop: Array
    ) -> tuple[None, None, Array]:
        return None, None, self.forward(dense(dd_start), dense(dd_stop), num).data


@op("size", "Input")
class SizeOf:
    """The number of elements of Input, as int64 [1]."""

    def infer(self) -> VarType:
        return VarType(INT64, (1,))

    def forward(self, input: LoDTensor) -> LoDTensor:
        return dense([input.data.size], INT64)
