"""Layers that reach values in their stored forms: tensors in files, and sparse rows."""

import os

from ...core.types import as_dtype
from ...core.variable import Variable
from .._builder import Builder

__all__ = ["get_tensor_from_selected_rows", "load", "merge_selected_rows"]


def load(
    out: Variable, file_path: str | os.PathLike[str], load_as_fp16: bool | None = None
) -> None:
    """Have each run read `out` from a file with one variable, as `save_params` writes them."""
    path = os.fsdecode(file_path)
    Builder("load").op("load", {}, out=out, file_path=path, load_as_fp16=load_as_fp16)
    if load_as_fp16:
        out.var_type = out.var_type.but(dtype=as_dtype("float16"))


def merge_selected_rows(x: Variable, name: str | None = None) -> Variable:
    """A sparse gradient with its repeated rows added up, and the rows in ascending order."""
    return Builder("merge_selected_rows", name).op("merge_selected_rows", {"X": x})


def get_tensor_from_selected_rows(x: Variable, name: str | None = None) -> Variable:
    """The rows that a sparse gradient lists, as a tensor."""
    op_type = "get_tensor_from_selected_rows"
    return Builder(op_type, name).op(op_type, {"X": x})
