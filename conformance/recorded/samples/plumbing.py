"""Python functions, tensors in files, and the rows of sparse gradients."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from ..files import file_with
from ..kit import IN_FLUID, L, Maker, Outputs, Variable, fluid, sample

# float32 [2, 3] in two sequences of one row
RECORD = struct.pack("<IQ4QIi", 0, 1, 24, 0, 1, 2, 0, 6) + bytes.fromhex("080510021003")
RECORD += struct.pack("<6f", 0.1, 0.2, 0.5, -1, 2, 1000.1)


def _declared(name: str, dtype: str, *shape: int) -> Variable:
    block = fluid.default_main_program().current_block()
    return block.create_var(name=name, dtype=dtype, shape=shape)


@sample
def python_functions(m: Maker) -> Outputs:
    """Fluid refuses a function that has annotations."""
    x, y = m.floats(2, lengths=[[1, 2]]), m.floats(2, rows=3)
    product, copy, sines = (
        _declared(name, m.dtype, -1, 2) for name in ("product", "copy", "sines")
    )
    L.py_func(
        lambda a, b: (np.multiply(a, b), a),
        [x, y],
        [product, copy],
        lambda a, b, copy, d, d_copy: (np.multiply(d, b) + np.array(d_copy), np.multiply(d, a)),
        product,
    )
    L.py_func(lambda rows: np.sin(np.array(rows)), m.floats(2, rows=3, grad=False), sines)
    L.py_func(lambda rows: None, product, None)
    return product * sines, copy


@sample(fluid_wrong={"shapes": "Fluid declares as many rows as the table has"})
def listed_rows(m: Maker) -> Outputs:
    words = L.embedding(m.given([[3], [0], [3]], "int64"), [5, 2], True, dtype=m.dtype)
    loss = L.reduce_sum(words * m.floats(3, 2, grad=False))
    _, [(_, gradient)] = fluid.optimizer.SGD(0.1).minimize(loss)
    merged = L.merge_selected_rows(gradient)
    return L.get_tensor_from_selected_rows(gradient), L.get_tensor_from_selected_rows(merged)


def _load(out: Variable, **attrs: Any) -> Variable:
    if IN_FLUID:  # its layer forgets the output
        out.block.append_op(type="load", outputs={"Out": out}, attrs=attrs)
    else:
        L.load(out, **attrs)
    return out


@sample
def load(m: Maker) -> Outputs:
    path = file_with(RECORD)
    halved = _load(_declared("halved", "float16", 2, 3), file_path=path, load_as_fp16=True)
    return _load(_declared("whole", "float32", 2, 3), file_path=path), L.cast(halved, "float32")
