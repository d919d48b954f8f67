"""Ops that cut a regular part out of a tensor."""

from ..core.errors import RangeError, ShapeError
from ..core.record import op, with_attributes
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor, Patch
from .checks import positive_axis

BOUNDS_FROM_TENSORS = {
    "StartsTensorList": "starts",
    "StartsTensor": "starts",
    "EndsTensorList": "ends",
    "EndsTensor": "ends",
}


@with_attributes
class Slicing:
    """Along each of `axes`, keep what a Python slice keeps. The result may be empty.

    An axis in `decrease_axis` is indexed by its start instead, and removed; removing all gives
    shape [1]. `infer_flags` has -1 for each axis with a bound that comes as a tensor.
    """

    axes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    ends: tuple[int, ...] = ()
    decrease_axis: tuple[int, ...] = ()
    infer_flags: tuple[int, ...] = ()

    def cuts(self) -> list[slice]:
        """The slice along each of `axes`."""
        raise NotImplementedError

    def bounds(self) -> tuple[tuple[int, ...], ...]:
        return self.starts, self.ends

    def may_keep_lod(self, rank: int) -> bool:
        """Whether a result with as many rows as the input has its LoD."""
        return 0 not in self.decrease_axis

    def key(self, shape: Shape) -> tuple[slice, ...]:
        """The slice along every axis of an input of this shape."""
        if any(len(listed) != len(self.axes) for listed in self.bounds()):
            counts = " and ".join(str(len(listed)) for listed in self.bounds())
            raise ShapeError(
                f"{len(self.axes)} axes are sliced, but the lists of bounds have {counts} entries.",
                fix="give one entry in each list for each axis.",
            )
        key = [slice(None)] * len(shape)
        for axis, cut in zip(self._sliced(len(shape)), self.cuts(), strict=True):
            key[axis] = _element(cut.start, shape[axis]) if axis in self.decrease_axis else cut
        return tuple(key)

    def infer(self, input: VarType) -> VarType:
        axes, sizes = self._sliced(input.rank), list(input.shape)
        unknown = [axis for axis, flag in zip(axes, self.infer_flags, strict=False) if flag == -1]
        if not all(self.bounds()):  # a whole list comes as one tensor
            unknown = axes
        sizes = [-1 if axis in unknown else size for axis, size in enumerate(sizes)]
        if unknown != axes:
            cuts = zip(sizes, self.key(tuple(sizes)), strict=True)
            sizes = [-1 if size == -1 else len(range(size)[cut]) for size, cut in cuts]
        rows = {*sizes[:1], *input.shape[:1]} - {-1}
        lod_level = input.lod_level if self.may_keep_lod(input.rank) and len(rows) < 2 else 0
        return VarType(input.dtype, self._decreased(sizes), lod_level)

    def forward(self, input: LoDTensor) -> LoDTensor:
        part = input.data[self.key(input.shape)]
        lod = input.with_data(part).lod if self.may_keep_lod(part.ndim) else ()
        return LoDTensor(part.reshape(self._decreased(list(part.shape))), lod)

    def grad(self, input: LoDTensor, d_out: Array) -> Patch:
        key = self.key(input.shape)
        return Patch(input.data, key, d_out.reshape(input.data[key].shape))

    def grad_grad(self, dd_input: Array) -> tuple[None, Array]:
        return None, self.forward(LoDTensor(dd_input)).data

    def _sliced(self, rank: int) -> list[int]:
        axes = [positive_axis(axis, rank) for axis in self.axes]
        if len(set(axes)) != len(axes):
            raise ShapeError(
                f"the axes {list(self.axes)} name one axis twice.", fix="list each axis once."
            )
        return axes

    def _decreased(self, sizes: list[int]) -> Shape:
        return tuple(n for axis, n in enumerate(sizes) if axis not in self.decrease_axis) or (1,)


def _element(index: int, size: int) -> slice:
    if size != -1 and not -size <= index < size:
        raise RangeError(
            f"index {index} is outside an axis of size {size}.",
            fix=f"use an index from {-size} to {size - 1}.",
        )
    return slice(index, index + 1 or None)


@op("slice", "Input", overrides=BOUNDS_FROM_TENSORS)
class Slice(Slicing):
    """Input[start:end] along each of `axes`. Negative bounds count from the end.

    Keeps the LoD, unless axis 0 is removed or comes first in `axes`.

    >>> Slice((1,), (1,), (99,)).forward(dense([[1, 2, 3], [4, 5, 6]])).data.tolist()
    [[2, 3], [5, 6]]
    """

    def may_keep_lod(self, rank: int) -> bool:
        return super().may_keep_lod(rank) and self._sliced(rank)[:1] != [0]

    def cuts(self) -> list[slice]:
        return list(map(slice, self.starts, self.ends))


@op(
    "strided_slice",
    "Input",
    overrides={**BOUNDS_FROM_TENSORS, "StridesTensorList": "strides", "StridesTensor": "strides"},
)
class StridedSlice(Slicing):
    """Input[start:end:stride] along each of `axes`.

    Unlike in Python, an end of -1 with a negative stride goes on to the first element.
    Keeps the LoD, unless axis 0 is removed.

    >>> StridedSlice((0,), (2,), (-1,), strides=(-1,)).forward(dense([1, 2, 3, 4])).data.tolist()
    [3, 2, 1]
    """

    strides: tuple[int, ...] = ()

    def bounds(self) -> tuple[tuple[int, ...], ...]:
        return self.starts, self.ends, self.strides

    def cuts(self) -> list[slice]:
        if 0 in self.strides:
            raise RangeError("a stride cannot be 0.", fix="use 1 to keep every element.")
        return [
            slice(start, None if stride < 0 and end == -1 else end, stride)
            for start, end, stride in zip(*self.bounds(), strict=True)
        ]
