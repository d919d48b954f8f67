"""The ops around IfElse's branches."""

from reffluid import DTypeError, LoDError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid

MERGES = ("merge_lod_tensor", "merge_lod_tensor_infer")


def _mask(d: Draw, count: int) -> Variable:
    """Sometimes every item goes the same way."""
    return d.given(d.rng.random((count, 1)) < d.choice(0.5, 0.5, 1, 0), "bool")


def _merged(
    d: Draw, op_type: str, true: Variable, false: Variable, x: Variable, mask: Variable, level: int
) -> Variable:
    inputs = {"InTrue": true, "InFalse": false, "X": x, "Mask": mask}
    return d.op(op_type if op_type in MERGES else MERGES[0], inputs, level=level)[0]


@valid("split_lod_tensor", *MERGES)
def split_and_merged(d: Draw, op_type: str) -> list[Variable]:
    lengths, row = d.lengths(d.choice(0, 1, 0, 2)), [*[d.small()] * d.flag(), d.size()]
    level = d.integer(0, max(len(lengths) - 1, 0))
    count = len(lengths[level]) if lengths else d.rows()
    x, mask = d.floats(*[count] * (not lengths), *row, lengths=lengths), _mask(d, count)
    true, false = L.split_lod_tensor(x, mask, level)
    merged = _merged(d, op_type, true * 2.0, L.tanh(false), x, mask, level)
    return [merged, true, false] if op_type == "split_lod_tensor" else [merged]


def _routed(d: Draw, op_type: str, x: Variable, mask: Variable, level: int = 0) -> Variable:
    if op_type in MERGES:
        return _merged(d, op_type, x, x, x, mask, level)
    return L.split_lod_tensor(x, mask, level)[0]


@invalid(ShapeError, "split_lod_tensor", *MERGES)
def mask_counts_other_items(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return _routed(d, op_type, d.floats(rows, d.size()), d.given([[True]] * (rows + 1), "bool"))


@invalid(DTypeError, "split_lod_tensor", *MERGES)
def mask_is_not_boolean(d: Draw, op_type: str) -> Variable:
    rows = d.size()
    return _routed(d, op_type, d.floats(rows, d.size()), d.ints(2, rows, 1))


@invalid(LoDError, "split_lod_tensor", *MERGES)
def no_such_level(d: Draw, op_type: str) -> Variable:
    lengths = d.lengths()
    return _routed(d, op_type, d.floats(d.size(), lengths=lengths), _mask(d, len(lengths[0])), 1)


@invalid(LoDError, *MERGES)
def only_one_side_has_sequences(d: Draw, op_type: str) -> Variable:
    width, mask = d.size(), d.given([[True], [False]], "bool")
    true, false = d.floats(width, lengths=d.lengths(1, 1, 1)), d.floats(1, width)
    return _merged(d, op_type, true, false, mask, mask, 0)
