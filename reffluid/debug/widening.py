"""A user's model in float64, so that finite differences can be taken of it."""

from dataclasses import replace

import numpy as np

from ..core import dataflow
from ..core.backend import Run
from ..core.operator import Operator
from ..core.program import Program
from ..core.types import FLOAT32, FLOAT64, TypeCode
from .events import Event
from .recorder import Recorder
from .repeating import in_own_scope, with_fixed_seeds, with_values


def in_float64(run: Run) -> Run:
    """The same model in float64, with fixed draws, and with gradients that are derivatives."""
    program = with_fixed_seeds(run.program)
    _widen(program)
    for operator in list(dataflow.walk(program.global_block().ops)):
        if operator.type == "error_clip":
            operator._set_attr("min", -np.inf)
            operator._set_attr("max", np.inf)
        elif operator.type == "warpctc":
            operator._set_attr("norm_by_times", False)
        elif operator.type == "py_func":
            _widen_results(operator)
    widened = with_values(run, lambda name, data: data.astype(FLOAT64))
    return replace(widened, program=program, fetches_must_be_dense=False)


def functions_in_float32(run: Run) -> set[Operator]:
    """The `py_func` ops of a widened run that return float32 all the same."""
    found = set()

    def note(event: Event) -> None:
        dtypes = (seen.value.type.dtype for seen in event.outputs)
        if event.type == "py_func" and FLOAT32 in dtypes:
            found.add(event.operator)

    if any(op.type == "py_func" for op in dataflow.walk(run.program.global_block().ops)):
        Recorder(in_own_scope(run), note).execute()
    return found


def _widen(program: Program) -> None:
    for variable in program.list_vars():
        if variable.var_type.dtype == FLOAT32:
            variable.var_type = variable.var_type.but(dtype=FLOAT64)
    for operator in dataflow.walk(program.global_block().ops):
        for name in _attributes_naming_float32(operator):
            operator._set_attr(name, TypeCode.FP64)


def _attributes_naming_float32(operator: Operator) -> list[str]:
    names = [name for name in operator.spec.attributes if name.endswith("dtype")]
    return [name for name in names if operator.attr(name) == TypeCode.FP32]


def _widen_results(operator: Operator) -> None:
    """A Python function may return float32 whatever it is given."""
    for result in map(operator.block._var_recursive, operator.output_arg_names):
        if result.var_type.dtype == FLOAT64:
            slots = {"X": result}, {"Out": result}, {"out_dtype": TypeCode.FP64}
            operator.block._insert_op(operator.idx + 1, "cast", *slots).site = operator.site
