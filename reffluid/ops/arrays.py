"""Ops on tensor arrays. The gradient of an array is an array, whose unwritten slots are zero."""

import numpy as np

from ..core.errors import ProgramError, RangeError, ShapeError
from ..core.record import op
from ..core.types import INT32, INT64, TypeCode, VarType
from ..core.values import Array, LoDTensor, TensorArray, dense
from .checks import positive_axis, require_integer
from .joining import Concat
from .linear import Assign

Tensors = TensorArray[LoDTensor]
Gradients = TensorArray[Array]


def slot_number(i: LoDTensor) -> int:
    require_integer(i=i)
    if i.data.size != 1:
        raise ShapeError("an array index must be one integer.", blame="i", fix="give it shape [1].")
    if not 0 <= i.data.item() < np.iinfo(np.int64).max:  # the length must be an int64 too
        raise RangeError(
            f"an array has no slot {i.data.item()}.",
            blame="i",
            fix="count from 0; the last slot is array_length(array) - 1.",
        )
    return i.data.item()


def element_of(array: VarType) -> VarType:
    if array.kind != TypeCode.LOD_TENSOR_ARRAY:
        raise ProgramError(
            "this op needs a tensor array, but was given a tensor.",
            fix="pass the result of create_array or array_write.",
        )
    return array.but(kind=TypeCode.LOD_TENSOR)


def read_slot(array: Tensors, index: int) -> LoDTensor:
    if (value := array.read(index)) is None:
        state = "was never written" if index < len(array) else "is past its end"
        raise RangeError(
            f"slot {index} of an array of length {len(array)} {state}.",
            fix="write the slot first; check when the counter is incremented.",
        )
    return value


def as_tensors(gradients: Gradients, like: Tensors) -> Tensors:
    """An array's gradient as a value, with the slots and LoDs of the array and explicit zeros."""
    tensors = Tensors(like.element)
    for index, slot in like.items():
        part = gradients.read(index)
        tensors = tensors.write(
            index, slot.with_data(np.zeros_like(slot.data) if part is None else part)
        )
    return tensors


@op("write_to_array", "X I", updates="Out", differentiable="X Previous")
class WriteToArray:
    """The array Out with X in slot I. The array grows as needed, and skipped slots stay empty.

    Slots may differ in shape. As in Fluid, the declared sizes after the first are the last write's.
    """

    def infer(self, x: VarType, previous: VarType) -> VarType:
        earlier, shape = element_of(previous).shape, x.shape
        if len(earlier) == len(shape) and earlier[:1] != shape[:1]:
            shape = (-1, *shape[1:])
        return x.but(shape=shape, kind=TypeCode.LOD_TENSOR_ARRAY)

    def forward(self, x: LoDTensor, i: LoDTensor, previous: Tensors) -> Tensors:
        return previous.write(slot_number(i), x)

    def grad(self, i: LoDTensor, d_out: Gradients) -> tuple[Array | None, Gradients]:
        return d_out.read(slot_number(i)), d_out.write(slot_number(i), None)

    def grad_grad(
        self, i: LoDTensor, dd_x: Array, dd_previous: Gradients
    ) -> tuple[None, None, Gradients]:
        return None, None, dd_previous.write(slot_number(i), dd_x)


@op("read_from_array", "X I", differentiable="X")
class ReadFromArray:
    """What slot I of the array X holds. It is an error if the slot holds nothing."""

    def infer(self, x: VarType) -> VarType:
        return element_of(x)

    def forward(self, x: Tensors, i: LoDTensor) -> LoDTensor:
        return read_slot(x, slot_number(i))

    def grad(self, x: Tensors, i: LoDTensor, d_out: Array) -> Gradients:
        return Gradients(x.element).write(slot_number(i), d_out)

    def grad_grad(self, i: LoDTensor, dd_x: Gradients) -> tuple[None, Array | None]:
        return None, dd_x.read(slot_number(i))


@op("lod_array_length")
class ArrayLength:
    """One more than the highest slot of X that was written, as an int64 of shape [1]."""

    def infer(self, x: VarType) -> VarType:
        element_of(x)
        return VarType(INT64, (1,))

    def forward(self, x: Tensors) -> LoDTensor:
        return dense([len(x)], INT64)


@op("tensor_array_to_tensor", "X", "Out OutIndex")
class TensorArrayToTensor:
    """Concatenate all slots of X along `axis`, or with `use_stack` along a new axis there.

    OutIndex gives, as int32, each slot's own size along `axis`. An empty array gives size 0.
    Out has no LoD.
    """

    axis: int = 0
    use_stack: bool = False

    def infer(self, x: VarType) -> tuple[VarType, VarType]:
        shape = list(element_of(x).shape)
        if self.use_stack:
            shape.insert(positive_axis(self.axis, x.rank + 1), -1)
        elif shape:
            shape[positive_axis(self.axis, x.rank)] = -1
        return VarType(x.dtype, tuple(shape)), VarType(INT32, (-1,))

    def forward(self, x: Tensors) -> tuple[LoDTensor, LoDTensor]:
        slots = [read_slot(x, index) for index in range(len(x))]
        axes = [positive_axis(self.axis, self._rank(slot)) for slot in slots]
        sizes = dense([(*s.shape, 1)[axis] for s, axis in zip(slots, axes, strict=True)], INT32)
        if not slots:
            shape = [max(size, 0) for size in self.infer(x.type)[0].shape]
            return dense(np.zeros(shape, x.element.dtype)), sizes
        parts = self._parts(slots)
        Concat(self.axis).infer([part.type for part in parts])
        return Concat(self.axis).forward(parts), sizes

    def grad(self, x: Tensors, d_out: Array) -> Gradients:
        slots = [slot for _, slot in x.items()]
        d_parts = Concat(self.axis).grad(self._parts(slots), d_out)
        return Gradients(x.element, map(np.reshape, d_parts, [slot.shape for slot in slots]))

    def grad_grad(self, x: Tensors, dd_x: Gradients) -> tuple[None, Array]:
        return None, self.forward(as_tensors(dd_x, like=x))[0].data

    def _rank(self, slot: LoDTensor) -> int:
        return max(slot.data.ndim + self.use_stack, 1)

    def _parts(self, slots: list[LoDTensor]) -> list[LoDTensor]:
        return [
            dense(np.expand_dims(s.data, self.axis) if self.use_stack else s.data) for s in slots
        ]


@op("rnn_memory_helper")
class RnnMemoryHelper(Assign):
    """Out is X. StaticRNN uses it to give each of its states and outputs a name of its own."""
