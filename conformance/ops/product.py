"""Matrix products."""

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid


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


@invalid(ShapeError, "mul")
def depths_differ(d: Draw, op_type: str) -> Variable:
    depth = d.size()
    x, y = d.floats(d.rows(1), depth + 1), d.fixed(d.floats(depth, d.size()))
    x.var_type = x.var_type.but(shape=(-1, depth))  # so that only the run can tell
    return L.mul(x, y)


@valid("matmul")
def matmul(d: Draw, op_type: str) -> Variable:
    rows, depth, width = d.size(), d.size(), d.size()
    batch = [d.small()] if d.scale != "large" else [2]
    x_rank, y_rank = d.choice((2, 2), (3, 2), (2, 2), (3, 3), (2, 3), (1, 1), (2, 1), (1, 2))
    flip_x, flip_y = x_rank > 1 and d.flag(), y_rank > 1 and d.flag()
    x_shape = [*batch, *([depth, rows] if flip_x else [rows, depth])][-x_rank:]
    y_shape = [*batch, *([width, depth] if flip_y else [depth, width])][-y_rank:]
    x, y = d.floats(*x_shape), d.floats(*(y_shape if y_rank > 1 else [depth]))
    return L.matmul(x, d.fixed(y), flip_x, flip_y, d.choice(1.0, -0.5))
