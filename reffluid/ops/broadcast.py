"""How two operands of different shapes meet, and how a gradient goes back to each."""

from typing import TypeVar

from ..core.errors import ShapeError
from ..core.record import with_attributes
from ..core.types import Shape, VarType
from ..core.values import Array, LoDTensor
from .checks import require_same_dtype

Size = TypeVar("Size")


def line_up(
    x: tuple[Size | int, ...], y: tuple[Size | int, ...], axis: int
) -> tuple[tuple[Size | int, ...], tuple[Size | int, ...]]:
    """Both shapes at one rank. The shorter, or `y` on a tie, is padded with 1s.

    With axis -1 the last axes meet, as in NumPy. Otherwise the shorter shape starts at `axis`,
    and 1s at its end may overhang. At equal ranks, `y` moves only if it then lies within `x`,
    so equal shapes meet as they are.

    >>> line_up((2, 3, 4), (4,), -1), line_up((3, 1), (2, 3), -1), line_up((2, 3), (3, 1), 1)
    (((2, 3, 4), (1, 1, 4)), ((3, 1), (2, 3)), ((2, 3), (1, 3)))
    """
    if len(x) < len(y):
        return line_up(y, x, axis)[::-1]
    start = len(x) - len(y) if axis == -1 else axis
    padded = (1,) * min(start, len(x)) + y + (1,) * len(x)
    overhangs = any(size != 1 for size in padded[len(x) :])
    widens = any(m == 1 and n != 1 for m, n in zip(x, padded, strict=False))
    if len(x) == len(y) and (start < 0 or overhangs or widens):
        return x, y
    if start < 0 or overhangs:
        raise ShapeError(
            f"shape {list(y)} does not fit into {list(x)} from axis {axis}.",
            fix="give as axis the position where the shorter shape starts, or -1.",
        )
    return x, padded[: len(x)]


def unbroadcast(gradient: Array, shape: Shape) -> Array:
    """Sum over the axes along which an operand of this shape was repeated."""
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    repeated = tuple(axis for axis, size in enumerate(padded) if size != gradient.shape[axis])
    return gradient.sum(repeated).reshape(shape) if repeated else gradient.reshape(shape)


@with_attributes
class Broadcasting:
    """X and Y are lined up by `axis`, as `line_up` says, and sizes of 1 repeat.

    The result has X's LoD.
    """

    axis: int = -1

    def infer(self, x: VarType, y: VarType) -> VarType:
        pairs = list(zip(*line_up(x.shape, y.shape, self.axis), strict=True))
        for axis, (m, n) in enumerate(pairs):
            if m != n and not {m, n} & {1, -1}:
                raise ShapeError(
                    f"x and y cannot be combined element by element: along axis {axis}, "
                    f"x has size {m} and y has size {n}.",
                    fix="make those sizes equal, or one of them 1; axis= moves the shorter shape.",
                )
        return x.but(shape=tuple(n if m == 1 else m if n == 1 else max(m, n) for m, n in pairs))

    def operands(self, x: LoDTensor, y: LoDTensor) -> tuple[Array, Array]:
        require_same_dtype(x=x, y=y)
        x_shape, y_shape = line_up(x.shape, y.shape, self.axis)
        return x.data.reshape(x_shape), y.data.reshape(y_shape)
