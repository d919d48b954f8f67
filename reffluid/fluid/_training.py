"""Small pieces that schedules, clips and optimizers share."""

import numbers
from collections.abc import Sequence
from typing import Any

from ..core import unique_name
from ..core.types import as_code
from ..core.variable import Variable
from ._builder import state_variable
from .framework import default_main_program


def is_number(value: Any) -> bool:
    """Whether this is a Python or NumPy scalar."""
    return isinstance(value, numbers.Real)


def converted(x: Variable, dtype: Any) -> Variable:
    """`x` in this dtype, with no op if it has it already."""
    return x if x.dtype == as_code(dtype) else x.astype(dtype)


def choose(flag: Variable, if_one: Variable | float, if_zero: Variable | float) -> Variable:
    """One of two finite values, exactly and without a branch. `flag` is a float, 1 or 0."""
    return flag * if_one + (1 - flag) * if_zero


def named_state(name: str, shape: Sequence[int], dtype: Any, value: float) -> Variable:
    """State under the fixed name that Fluid gives it, or a numbered one if that is taken."""
    top, chosen = default_main_program().global_block(), name
    while top.has_var(chosen):
        chosen = unique_name.generate(name)
    return state_variable(chosen, shape, dtype, value)
