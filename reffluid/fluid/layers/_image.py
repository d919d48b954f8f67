"""What the layers over images share: their input's axes, and arguments with a size per axis."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from ...core.errors import ProgramError, ShapeError
from ...core.types import Shape
from ...core.variable import Variable
from ...ops.windows import padding_pairs
from .._builder import Builder
from ..initializer import Normal
from ._arguments import shape_of

PerAxis = int | Sequence[int]
Padding = str | int | Sequence[int] | Sequence[Sequence[int]]

_FORMATS = {2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
_AXIS_NAMES = {"N": "batch", "C": "channels", "D": "depth", "H": "height", "W": "width"}


class Image:
    """A layer's input, with what its `data_format` says of the axes."""

    def __init__(self, variable: Variable, dimensions: int, data_format: str) -> None:
        if data_format not in _FORMATS[dimensions]:
            raise ProgramError(
                f"there is no data_format {data_format!r} here.",
                fix=f"use {' or '.join(map(repr, _FORMATS[dimensions]))}.",
            )
        shape = shape_of(variable, ", ".join(_AXIS_NAMES[letter] for letter in data_format))
        self.variable, self.dimensions, self.data_format = variable, dimensions, data_format
        self.channel_axis = data_format.index("C")
        self.channels = shape[self.channel_axis]
        self.sizes = tuple(self._spatial(shape))

    def filter_shape(self, num_filters: int, filter_size: PerAxis, groups: int | None) -> Shape:
        groups = 1 if groups is None else groups
        if min(self.channels, groups) < 1 or self.channels % groups or num_filters % groups:
            raise ShapeError(
                f"{self.channels} channels and {num_filters} filters cannot make {groups} groups.",
                fix="declare the input's channels as a number, and choose groups to divide both.",
            )
        window = per_axis(filter_size, self.dimensions, "filter_size")
        return (num_filters, self.channels // groups, *window)

    def transposed_filter_shape(
        self,
        num_filters: int,
        output_size: PerAxis | None,
        filter_size: PerAxis | None,
        attrs: dict[str, Any],
    ) -> Shape:
        """This also puts `output_size` into `attrs`."""
        count, groups = self.dimensions, attrs["groups"]
        wanted = [] if output_size is None else per_axis(output_size, count, "output_size")
        attrs["output_size"] = wanted
        size = _filter_size_for(self.sizes, attrs) if filter_size is None else filter_size
        _, _, *window = self.filter_shape(num_filters, size, groups)
        return (self.channels, num_filters // groups, *window)

    def conv_attrs(
        self, stride: PerAxis, padding: Padding, dilation: PerAxis, groups: int | None
    ) -> dict[str, Any]:
        dilations = per_axis(dilation, self.dimensions, "dilation")
        groups = 1 if groups is None else groups
        return self._placement(stride, padding) | {"dilations": dilations, "groups": groups}

    def convolved(
        self,
        op_type: str,
        filter_shape: Shape,
        attrs: dict[str, Any],
        param_attr: Any,
        bias_attr: Any,
        act: str | None,
        name: str | None,
    ) -> Variable:
        builder, fan_in = Builder(op_type, name), self.channels * math.prod(filter_shape[2:])
        default = None if "transpose" in op_type else Normal(0.0, math.sqrt(2 / max(fan_in, 1)))
        filter = builder.weight(param_attr, filter_shape, self.variable.dtype, default)
        inputs = {"Input": self.variable, "Filter": filter}
        [out] = builder.op_with_outputs(op_type, inputs, "Output", **attrs)
        biased = builder.add_bias(out, bias_attr, self.channel_axis, self.channel_axis + 1)
        return builder.activate(biased, act)

    def pooled(
        self, size: PerAxis, stride: PerAxis, padding: Padding, name: str | None, **attrs: Any
    ) -> Variable:
        op_type, ksize = f"pool{self.dimensions}d", per_axis(size, self.dimensions, "pool_size")
        attrs |= self._placement(stride, padding)
        return Builder(op_type, name).op(op_type, {"X": self.variable}, ksize=ksize, **attrs)

    def pooled_to(
        self, size: PerAxis, pool_type: str, require_index: bool, name: str | None
    ) -> Variable | tuple[Variable, Variable]:
        if pool_type != "max":
            if require_index:
                raise ProgramError(
                    f"require_index needs pool_type 'max', not {pool_type!r}.",
                    fix="leave it out; only a maximum comes from one place.",
                )
            return self.pooled(size, 1, 0, name, pooling_type=pool_type, adaptive=True)
        count, op_type = self.dimensions, f"max_pool{self.dimensions}d_with_index"
        attrs = {"ksize": per_axis(size, count, "pool_size"), "adaptive": True}
        attrs |= {"strides": [1] * count, "paddings": [0] * count}
        builder, inputs = Builder(op_type, name), {"X": self.variable}
        out, mask = builder.op_with_outputs(op_type, inputs, "Out Mask", **attrs)
        return (out, mask) if require_index else out

    def _placement(self, stride: PerAxis, padding: Padding) -> dict[str, Any]:
        return {
            "strides": per_axis(stride, self.dimensions, "stride"),
            "paddings": self._paddings(0 if isinstance(padding, str) else padding),
            "padding_algorithm": padding.upper() if isinstance(padding, str) else "EXPLICIT",
            "data_format": self.data_format,
        }

    def _paddings(self, padding: Any) -> list[int]:
        """One number per axis where that is enough, and else two."""
        listed = list(padding) if isinstance(padding, Sequence) else []
        if listed and all(isinstance(pair, Sequence) for pair in listed):
            if len(listed) != self.dimensions + 2 or any([*listed[0], *listed[self.channel_axis]]):
                raise ProgramError(
                    f"the padding cannot be {padding}.",
                    fix=f"give a pair for each axis of {self.data_format}, with zeros for N and C.",
                )
            listed = [number for pair in self._spatial(listed) for number in pair]
        if len(listed) != 2 * self.dimensions:
            return per_axis(padding, self.dimensions, "padding")
        both = per_axis(listed, len(listed), "padding")
        return both[::2] if both[::2] == both[1::2] else both

    def _spatial(self, items: Sequence[Any]) -> list[Any]:
        return [item for axis, item in enumerate(items) if axis not in (0, self.channel_axis)]


def per_axis(value: Any, count: int, name: str) -> list[int]:
    numbers = list(value) if isinstance(value, Sequence) else [value] * count
    if len(numbers) != count or not all(hasattr(number, "__index__") for number in numbers):
        raise ProgramError(
            f"{name} cannot be {value!r}.", fix=f"give one whole number, or a list of {count}."
        )
    return [operator.index(number) for number in numbers]


def four_sides(padding: PerAxis, name: str) -> list[int]:
    four = isinstance(padding, Sequence) and len(padding) == 4
    return per_axis(padding, 4, name) if four else per_axis(padding, 2, name) * 2


def _filter_size_for(sizes: Shape, attrs: dict[str, Any]) -> list[int]:
    """The largest filter with which a transposed convolution stays within its `output_size`."""
    if not attrs["output_size"] or -1 in sizes or min(attrs["dilations"]) < 1:
        raise ProgramError(
            "a transposed convolution cannot tell the size of its filter.",
            fix="give filter_size; or output_size, for an input whose sizes are declared.",
        )
    pads = padding_pairs(attrs["paddings"], len(sizes))
    axes = zip(sizes, attrs["output_size"], attrs["strides"], attrs["dilations"], pads, strict=True)
    return [
        (wanted + sum(pad) - (size - 1) * stride - 1) // dilation + 1
        for size, wanted, stride, dilation, pad in axes
    ]
