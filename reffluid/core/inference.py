"""Build-time inference: give the outputs of a new op their types."""

from .diagnosis import explain_build_error
from .errors import ProgramError, ReffluidError
from .operator import Operator
from .record import call
from .types import VarType
from .variable import Parameter


def infer_outputs(operator: Operator) -> None:
    spec, resolve = operator.spec, operator.block._var_recursive
    for slot in spec.inputs:
        if not slot.optional and not operator.names_in(slot):
            raise ProgramError(
                f"{operator.type} got no variable for its input {slot.name}.",
                fix="pass a Variable, not None or an empty list.",
            )
    record = operator.record
    if not hasattr(record, "infer"):
        return
    types = operator.arguments(lambda name: resolve(name).var_type)
    if any(operator.input(slot) for slot in spec.overrides if slot.startswith("Ax")):
        types = operator.arguments(lambda name: _sizes_unknown(resolve(name).var_type))
    try:
        inferred = call(record.infer, types, len(spec.outputs))
    except ReffluidError as error:
        explain_build_error(error, operator)
        raise
    for name, var_type in operator.pair_outputs(inferred):
        variable = resolve(name)
        if not variable.is_data and not isinstance(variable, Parameter):
            variable.var_type = var_type


def _sizes_unknown(var_type: VarType) -> VarType:
    """When an axis comes as a tensor, only ranks can be told in advance."""
    return var_type.but(shape=(-1,) * var_type.rank)
