"""Build-time inference: give the outputs of a new op their types."""

from .diagnosis import explain_build_error
from .errors import ProgramError, ReffluidError
from .operator import Operator
from .record import call
from .types import TypeCode, VarType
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
    types = operator.arguments(lambda name: _type_as_seen(operator, name))
    try:
        inferred = call(record.infer, types, len(spec.outputs))
    except ReffluidError as error:
        explain_build_error(error, operator)
        raise
    for name, var_type in operator.pair_outputs(inferred):
        variable = resolve(name)
        if not variable.is_data and not isinstance(variable, Parameter):
            variable.var_type = var_type


def _type_as_seen(operator: Operator, name: str) -> VarType:
    """The type of an input, as the op's record will meet it."""
    spec, var_type = operator.spec, operator.block._var_recursive(name).var_type
    takes_sparse = any(s.takes_sparse and name in operator.names_in(s) for s in spec.inputs)
    if var_type.kind == TypeCode.SELECTED_ROWS and not takes_sparse:
        var_type = var_type.but(kind=TypeCode.LOD_TENSOR)
    if any(operator.input(slot) for slot in spec.overrides if slot.startswith("Ax")):
        # When an axis comes as a tensor, only ranks can be told in advance.
        var_type = var_type.but(shape=(-1,) * var_type.rank)
    return var_type
