"""Matrix products."""

from reffluid import DTypeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


@valid("mul")
def mul(d: Draw, op_type: str) -> Variable:
    depth, width = d.size(), d.size()
    inner = d.choice([depth], [d.small(), depth])
    lengths = d.lengths(d.choice(0, 1, 2))
    leading = d.choice([], [d.small()])
    x = d.floats(*([] if lengths else [d.rows()]), *leading, *inner, lengths=lengths)
    if d.flag():
        return L.fc(x, width, 1 + len(leading), bias_attr=None if d.flag() else False)
    y = d.fixed(d.floats(*inner, *d.choice([width], [d.small(), width])))
    return L.mul(x, y, 1 + len(leading), len(inner))


@valid("matmul")
def matmul(d: Draw, op_type: str) -> Variable:
    x_rank, y_rank = d.choice(
        (2, 2), (3, 3), (3, 2), (3, 3), (4, 4), (2, 2), (2, 3), (4, 3), (1, 1), (2, 1), (1, 2)
    )
    sizes = [d.size(), d.size(), d.size()]
    if max(x_rank, y_rank) > 2:  # any three of the four sizes are large enough to cost much
        sizes.insert(d.integer(0, 3), d.small())
    *batch, rows, depth, width = sizes
    if batch and d.scale == "large":
        batch, rows, depth, width = [batch[0] // 8 + 1], rows // 4 + 1, depth // 4 + 1, width
    batch = [*batch, d.choice(2, 1)][: max(x_rank, y_rank, 2) - 2]
    flip_x, flip_y = x_rank > 1 and d.flag(), y_rank > 1 and d.flag()
    x_shape = [*batch, *([depth, rows] if flip_x else [rows, depth])][-x_rank:]
    y_shape = [*batch, *([width, depth] if flip_y else [depth, width])][-y_rank:]
    if y_rank > 2 and d.integer(0, 4) == 2:
        y_shape[0] = 1
    lengths = [[x_shape[0] - 1, 1]] if d.integer(0, 3) == 2 else []
    x, y = t.numbers(d, x_shape, lengths), d.floats(*(y_shape if y_rank > 1 else [depth]))
    y = d.fixed(y) if y_rank < 3 and d.integer(0, 3) != 2 else y
    return L.matmul(x, y, flip_x, flip_y, d.choice(1.0, -0.5))


@invalid(ShapeError, "mul", "matmul")
def depths_differ(d: Draw, op_type: str) -> Variable:
    depth = d.size()
    x, y = d.floats(d.rows(1), depth + 1), d.fixed(d.floats(depth, d.size()))
    return getattr(L, op_type)(t.declared(x, -1, depth), y)


@invalid(ShapeError, "matmul")
def batches_differ(d: Draw, op_type: str) -> Variable:
    batch = 1 + d.size()
    return L.matmul(*(t.declared(d.floats(n, 2, 2), -1, 2, 2) for n in (batch, batch + 1)))


@invalid(DTypeError, "mul", "matmul")
def dtypes_differ(d: Draw, op_type: str) -> Variable:
    depth = d.size()
    y = t.declared(t.numbers(d, [depth, 2], (), "float64"), depth, 2, dtype=d.dtype)
    return getattr(L, op_type)(d.floats(d.rows(1), depth), y)
