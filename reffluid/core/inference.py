"""Build-time inference: give the outputs of a new op their types."""

from .diagnosis import explain_build_error
from .errors import ProgramError, ReffluidError
from .operator import Operator
from .record import Slot, call
from .types import TypeCode, VarType
from .values import LoDTensor, SparseRows
from .variable import Parameter

_Table = LoDTensor | SparseRows
_TENSORS = (LoDTensor, LoDTensor | None, list[LoDTensor], _Table, list[_Table])


def infer_outputs(operator: Operator) -> None:
    spec, resolve = operator.spec, operator.block._var_recursive
    for slot in spec.inputs:
        _require_filled(operator, slot)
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
            variable.var_type = _as_far_as_known(operator, var_type)


def _require_filled(operator: Operator, slot: Slot) -> None:
    """The slot must hold as many variables as it takes, and no array in place of a tensor."""
    names = operator.names_in(slot)
    if not names and not slot.optional:
        raise ProgramError(
            f"{operator.type} got no variable for its input {slot.name}.",
            fix="pass a Variable, not None or an empty list.",
        )
    if len(names) > 1 and not slot.variadic:
        raise ProgramError(
            f"{operator.type} takes one variable for {slot.name}, but got {', '.join(names)}.",
            fix="pick one; some layers, such as dynamic_lstm and topk, return several results.",
        )
    for name in names:
        is_array = operator.block._var_recursive(name).type == TypeCode.LOD_TENSOR_ARRAY
        if is_array and _takes_only_tensors(operator, slot):
            raise ProgramError(
                f"{operator.type} needs a tensor for {slot.name}, but {name} is a tensor array.",
                fix="use array_read for one slot, tensor_array_to_tensor for all, or array_length.",
            )


def _takes_only_tensors(operator: Operator, slot: Slot) -> bool:
    """As the annotations of the record's `forward` say."""
    forward = getattr(operator.spec.record_class, "forward", None)
    return getattr(forward, "__annotations__", {}).get(slot.argument) in _TENSORS


def _type_as_seen(operator: Operator, name: str) -> VarType:
    """The type of an input, as the op's record will meet it."""
    spec, var_type = operator.spec, operator.block._var_recursive(name).var_type
    takes_sparse = any(s.takes_sparse and name in operator.names_in(s) for s in spec.inputs)
    if var_type.kind == TypeCode.SELECTED_ROWS and not takes_sparse:
        var_type = var_type.but(kind=TypeCode.LOD_TENSOR)
    return _as_far_as_known(operator, var_type)


def _as_far_as_known(operator: Operator, var_type: VarType) -> VarType:
    """When an axis comes as a tensor, only ranks can be told in advance."""
    if any(operator.input(slot) for slot in operator.spec.overrides if slot.startswith("Ax")):
        return var_type.but(shape=(-1,) * var_type.rank)
    return var_type
