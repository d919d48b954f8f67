"""Tensors in files, and the rows that a sparse gradient lists."""

from reffluid import FileError, fluid
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L
from reffluid.formats import records

from ..draw import Draw
from ..recorded.files import file_with
from ..strategy import invalid, valid
from . import _tensors as t
from .update import linear_loss


@valid("merge_selected_rows", "get_tensor_from_selected_rows")
def listed_rows(d: Draw, op_type: str) -> Variable:
    loss = linear_loss(d, sparse=d.integer(0, 4) != 2)
    [(_, gradient)] = fluid.backward.append_backward(loss)
    gradient = L.clip(gradient, -1, 1) if d.integer(0, 3) == 2 else gradient
    if op_type == "merge_selected_rows" or d.flag():
        gradient = L.merge_selected_rows(gradient)
    return L.get_tensor_from_selected_rows(gradient)


def _loaded(like: Variable, record: bytes, as_float16: bool = False) -> Variable:
    out = like.block.create_var(None, like.shape, like.dtype, like.lod_level)
    L.load(out, file_with(record), as_float16)
    return out


@valid("load", is_portable=False)
def load(d: Draw, op_type: str) -> Variable:
    x, as_float16 = t.tensor(d, dtype=t.any_dtype(d)), d.integer(0, 3) == 2
    out = _loaded(x, b"".join(records.encode(d.feeds[x.name])), as_float16)
    return L.cast(out, d.dtype)


@invalid(FileError, "load", is_portable=False)
def file_has_another_length(d: Draw, op_type: str) -> Variable:
    x = d.floats(d.size())
    record = b"".join(records.encode(d.feeds[x.name]))
    return _loaded(x, d.choice(record[:-1], record + b"\0", b""))
