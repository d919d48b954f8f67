"""Python functions that a program calls."""

from typing import Any

import numpy as np

from reffluid import ProgramError, ReffluidError, fluid
from reffluid.core.values import Array
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from . import _tensors as t


def _product_and_copy(x: fluid.LoDTensor, y: fluid.LoDTensor) -> tuple[Array, fluid.LoDTensor]:
    return np.multiply(x, y), x


def _pull(x: Any, y: Any, *results_and_gradients: Any) -> tuple[Array, Array]:
    d_product, d_copy = results_and_gradients[-2:]
    return np.multiply(d_product, y) + np.array(d_copy), np.multiply(d_product, x)


def _like(x: Variable) -> Variable:
    return x.block.create_var(shape=x.shape, dtype=x.dtype)


@valid("py_func", is_portable=False)
def py_func(d: Draw, op_type: str) -> list[Variable]:
    """The ops around it may be compiled."""
    x = t.tensor(d)
    inputs, outputs = [L.tanh(x), d.like(x, grad=d.flag())], [_like(x), _like(x)]
    L.py_func(_product_and_copy, inputs, outputs, _pull, outputs[: d.integer(0, 2)])
    return [L.sigmoid(outputs[0]), outputs[1]][: d.integer(1, 2)]


@invalid(ReffluidError, "py_func", is_portable=False)
def function_raises(d: Draw, op_type: str) -> Variable:
    x = d.floats(d.size())
    return L.py_func(_product_and_copy, L.tanh(x), _like(x))


@invalid(ProgramError, "py_func", is_portable=False)
def too_many_results(d: Draw, op_type: str) -> Variable:
    x = d.floats(d.size())
    return L.py_func(_product_and_copy, [x, x], _like(x))
