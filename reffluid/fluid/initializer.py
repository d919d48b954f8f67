"""`fluid.initializer`: each adds to the startup program the op that fills a variable."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.block import Block
from ..core.conversion import converted, naming, numbers_in
from ..core.errors import RangeError, ShapeError
from ..core.operator import Operator
from ..core.types import Shape, as_code
from ..core.values import Array
from ..core.variable import Variable

__all__ = [
    "MSRA",
    "Bilinear",
    "BilinearInitializer",
    "Constant",
    "ConstantInitializer",
    "MSRAInitializer",
    "Normal",
    "NormalInitializer",
    "NumpyArrayInitializer",
    "TruncatedNormal",
    "TruncatedNormalInitializer",
    "Uniform",
    "UniformInitializer",
    "Xavier",
    "XavierInitializer",
]

Filling = tuple[str, dict[str, Any]]
"""An op type, and its attributes other than shape and dtype."""


class Initializer:
    """A random one whose seed is 0 takes the startup program's `random_seed`."""

    def _filling(self, var: Variable) -> Filling:
        raise NotImplementedError

    def __call__(self, var: Variable, block: Block) -> Operator:
        op_type, attrs = self._filling(var)
        if attrs.get("seed") == 0:
            attrs["seed"] = block.program.random_seed
        attrs = {"shape": var.shape, "dtype": var.dtype, **attrs}
        return block._insert_op(0, op_type, {}, {"Out": var}, attrs)


@dataclass
class ConstantInitializer(Initializer):
    value: float = 0.0
    force_cpu: bool = False

    def _filling(self, var: Variable) -> Filling:
        return "fill_constant", {"value": self.value}


@dataclass
class UniformInitializer(Initializer):
    low: float = -1.0
    high: float = 1.0
    seed: int = 0
    diag_num: int = 0
    diag_step: int = 0
    diag_val: float = 1.0

    def _filling(self, var: Variable) -> Filling:
        diagonal = {name: getattr(self, name) for name in ("diag_num", "diag_step", "diag_val")}
        return "uniform_random", {"min": self.low, "max": self.high, "seed": self.seed, **diagonal}


@dataclass
class NormalInitializer(Initializer):
    loc: float = 0.0
    scale: float = 1.0
    seed: int = 0

    def _filling(self, var: Variable) -> Filling:
        return "gaussian_random", {"mean": self.loc, "std": self.scale, "seed": self.seed}


class TruncatedNormalInitializer(NormalInitializer):
    """Normal, but never further than 2 * `scale` from `loc`."""

    def _filling(self, var: Variable) -> Filling:
        return "truncated_gaussian_random", super()._filling(var)[1]


@dataclass
class XavierInitializer(Initializer):
    """Variance 2 / (fan_in + fan_out). The default for weights."""

    uniform: bool = True
    fan_in: int | None = None
    fan_out: int | None = None
    seed: int = 0

    def _filling(self, var: Variable) -> Filling:
        fan_in, fan_out = _fans(var.shape)
        fan = _given(self.fan_in, fan_in) + _given(self.fan_out, fan_out)
        return _scaled(fan, self.uniform, self.seed)._filling(var)


@dataclass
class MSRAInitializer(Initializer):
    """Variance 2 / fan_in."""

    uniform: bool = True
    fan_in: int | None = None
    seed: int = 0

    def _filling(self, var: Variable) -> Filling:
        fan = _given(self.fan_in, _fans(var.shape)[0])
        return _scaled(fan, self.uniform, self.seed)._filling(var)


@dataclass
class BilinearInitializer(Initializer):
    """Makes every square filter of a transposed convolution interpolate bilinearly."""

    def _filling(self, var: Variable) -> Filling:
        if len(var.shape) != 4 or var.shape[2] != var.shape[3]:
            raise ShapeError(
                f"Bilinear cannot fill {var.name}, whose shape is {list(var.shape)}.",
                fix="use it for filters of shape [inputs, outputs, size, size].",
            )
        factor = math.ceil(var.shape[3] / 2)
        centre = (2 * factor - 1 - factor % 2) / (2 * factor)
        tent = 1 - abs(np.arange(var.shape[3]) / factor - centre)
        return NumpyArrayInitializer(np.broadcast_to(np.outer(tent, tent), var.shape))._filling(var)


@dataclass(eq=False)
class NumpyArrayInitializer(Initializer):
    """The elements of `value`, converted to the variable's dtype."""

    value: Array

    def _filling(self, var: Variable) -> Filling:
        with naming(f"the initial value of {var.name}"):
            return "assign_value", _listed(converted(numbers_in(self.value), var.var_type.dtype))


def _listed(array: Array) -> dict[str, Any]:
    """The attributes of an `assign_value` op that gives `array`."""
    elements = array.ravel().tolist()
    if array.dtype == np.float64:
        listed = {"fp64_values": list(map(repr, elements))}
    else:
        kinds = {"float16": "fp32", "float32": "fp32", "int64": "int64", "bool": "bool"}
        listed = {f"{kinds.get(array.dtype.name, 'int32')}_values": elements}
    return {"shape": array.shape, "dtype": as_code(array.dtype), **listed}


def _fans(shape: Shape) -> tuple[int, int]:
    """Inputs and outputs per unit. Beyond two axes, the shape is that of a convolution filter."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _given(fan: int | None, from_shape: int) -> int:
    return from_shape if fan is None else fan


def _scaled(fan: int, uniform: bool, seed: int) -> Initializer:
    if fan <= 0:
        raise RangeError(f"the fans add up to {fan}.", fix="give a positive fan_in, or None.")
    if uniform:
        return UniformInitializer(-math.sqrt(6 / fan), math.sqrt(6 / fan), seed)
    return NormalInitializer(0.0, math.sqrt(2 / fan), seed)


Constant = ConstantInitializer
Uniform = UniformInitializer
Normal = NormalInitializer
TruncatedNormal = TruncatedNormalInitializer
Bilinear = BilinearInitializer
Xavier = XavierInitializer
MSRA = MSRAInitializer
