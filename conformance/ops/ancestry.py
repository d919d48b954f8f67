"""The histories of a dense beam search."""

from reffluid import RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid


@valid("gather_tree")
def gather_tree(d: Draw, op_type: str) -> Variable:
    shape, dtype = (d.size(), d.small(), d.size()), d.choice("int64", "int32")
    return L.gather_tree(d.ints(50, *shape, dtype=dtype), d.ints(shape[2], *shape, dtype=dtype))


@invalid(RangeError, "gather_tree")
def no_such_parent(d: Draw, op_type: str) -> Variable:
    shape = (d.size(), d.small(), d.small())
    parents = d.rng.integers(0, shape[2], shape)
    parents.flat[d.rng.integers(parents.size)] = d.choice(shape[2], -1)
    return L.gather_tree(d.ints(50, *shape), d.given(parents, "int64"))


@invalid(ShapeError, "gather_tree")
def fewer_parents_than_ids(d: Draw, op_type: str) -> Variable:
    steps, batch, beams = d.size(), d.small(), d.small()
    parents = d.ints(beams, steps, batch, beams)
    parents.var_type = parents.var_type.but(shape=(-1, batch, beams))  # only the run can tell
    return L.gather_tree(d.ints(50, steps + 1, batch, beams), parents)
