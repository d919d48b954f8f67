"""Comparisons and boolean logic. Their results are booleans and have no gradient."""

import numpy as np

from ..core.record import op
from ..core.types import BOOL, VarType
from ..core.values import Array, LoDTensor, dense
from .broadcast import Broadcasting
from .checks import require_same_dtype, require_shape

EQUALITY_GAP = 1e-8


class Predicate(Broadcasting):
    """Out = holds(X, Y), for operands of one dtype."""

    def holds(self, x: Array, y: Array) -> Array:
        raise NotImplementedError

    def infer(self, x: VarType, y: VarType) -> VarType:
        return super().infer(x, y).but(dtype=BOOL)

    def forward(self, x: LoDTensor, y: LoDTensor) -> LoDTensor:
        return x.with_data(self.holds(*self.operands(x, y)))


@op("less_than", "X Y")
class LessThan(Predicate):
    """x < y."""

    def holds(self, x: Array, y: Array) -> Array:
        return x < y


@op("less_equal", "X Y")
class LessEqual(Predicate):
    """x <= y."""

    def holds(self, x: Array, y: Array) -> Array:
        return x <= y


@op("greater_than", "X Y")
class GreaterThan(Predicate):
    """x > y."""

    def holds(self, x: Array, y: Array) -> Array:
        return x > y


@op("greater_equal", "X Y")
class GreaterEqual(Predicate):
    """x >= y."""

    def holds(self, x: Array, y: Array) -> Array:
        return x >= y


@op("equal", "X Y")
class Equal(Predicate):
    """x == y. Floating-point numbers less than 1e-8 apart count as equal."""

    def holds(self, x: Array, y: Array) -> Array:
        return (x == y) | (abs(x - y) < EQUALITY_GAP) if x.dtype.kind == "f" else x == y


@op("not_equal", "X Y")
class NotEqual(Equal):
    """The opposite of `equal`."""

    def holds(self, x: Array, y: Array) -> Array:
        return ~super().holds(x, y)


@op("logical_and", "X Y")
class LogicalAnd(Predicate):
    """x and y."""

    def holds(self, x: Array, y: Array) -> Array:
        return np.logical_and(x, y)


@op("logical_or", "X Y")
class LogicalOr(Predicate):
    """x or y."""

    def holds(self, x: Array, y: Array) -> Array:
        return np.logical_or(x, y)


@op("logical_xor", "X Y")
class LogicalXor(Predicate):
    """x or y, but not both."""

    def holds(self, x: Array, y: Array) -> Array:
        return np.logical_xor(x, y)


@op("logical_not")
class LogicalNot:
    """not x, with X's shape and LoD."""

    def infer(self, x: VarType) -> VarType:
        return x.but(dtype=BOOL)

    def forward(self, x: LoDTensor) -> LoDTensor:
        return x.with_data(np.logical_not(x.data))


class Verdict:
    """One boolean, with shape [1], about the whole of X."""

    def holds(self, x: Array) -> bool:
        raise NotImplementedError

    def infer(self) -> VarType:
        return VarType(BOOL, (1,))

    def forward(self, x: LoDTensor) -> LoDTensor:
        return dense([self.holds(x.data)])


@op("is_empty")
class IsEmpty(Verdict):
    """Whether X has no elements."""

    def holds(self, x: Array) -> bool:
        return x.size == 0


@op("isfinite")
class IsFinite(Verdict):
    """Whether no element is infinite or NaN."""

    def holds(self, x: Array) -> bool:
        return bool(np.isfinite(x).all())


@op("isinf")
class HasInfinity(Verdict):
    """Whether some element is infinite."""

    def holds(self, x: Array) -> bool:
        return bool(np.isinf(x).any())


@op("isnan")
class HasNan(Verdict):
    """Whether some element is NaN."""

    def holds(self, x: Array) -> bool:
        return bool(np.isnan(x).any())


@op("allclose", "Input Other")
class AllClose:
    """Whether each element of Input is within atol + rtol * |Other| of Other's, with shape [1].

    An infinity is close only to itself, and a NaN only to a NaN and only with `equal_nan`.
    """

    rtol: float = 1e-5
    atol: float = 1e-8
    equal_nan: bool = False

    def infer(self, input: VarType, other: VarType) -> VarType:
        require_shape(input.shape, "that of input", other=other)
        return VarType(BOOL, (1,))

    def forward(self, input: LoDTensor, other: LoDTensor) -> LoDTensor:
        require_same_dtype(input=input, other=other)
        return dense([np.allclose(input.data, other.data, self.rtol, self.atol, self.equal_nan)])
