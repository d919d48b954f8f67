"""Add an op of your own, with one record. docs/adding-an-op.md shows how.

A user's record means what a built-in one does. It is only trusted less: its methods are checked
when it is registered, and what they return whenever they run.
"""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, dataclass_transform

import numpy as np

from .core import lod as lods
from .core import record
from .core.conversion import as_array
from .core.errors import ProgramError, ReffluidError, ShapeError, raised_in
from .core.record import REGISTRY, OpSpec, Slot, parameters_of, spec_of
from .core.types import VarType
from .core.values import LoDTensor, SparseRows
from .fluid._builder import Builder, current_block, layer_for

__all__ = ["LoDTensor", "SparseRows", "VarType", "layer", "op"]

_Class = TypeVar("_Class", bound=type)

_METHODS = ("infer", "forward", "grad", "grad_grad")
_added: set[str] = set()


@dataclass_transform(frozen_default=True)
def op(
    type: str, inputs: str = "X", outputs: str = "Out", *, differentiable: str | None = None
) -> Callable[[_Class], _Class]:
    """Register a class as the record of a new op `type`. Doing so again replaces the record.

    inputs: slot names. `X*` holds a list, `X?` may be absent, and `X~` takes sparse rows.
    outputs: slot names, each of which holds one tensor.
    differentiable: the inputs that `grad` answers for; all of them by default.
    """
    if not isinstance(type, str) or not type.isidentifier() or type.endswith("_grad"):
        raise ProgramError(
            f"{type!r} cannot be an op's type.", fix='write @op("my_op"), with no _grad at its end.'
        )
    if type in REGISTRY and type not in _added:
        raise ProgramError(f"there is an op {type} already.", fix="choose another name.")

    def register(cls: _Class) -> _Class:
        given = list(map(Slot.parse, inputs.split()))
        _require_slots(given, outputs.split(), (differentiable or "").split())
        _require_methods(cls, given, list(map(Slot.parse, outputs.split())))
        record.op(type, inputs, outputs, differentiable=differentiable)(cls)
        _added.add(type)
        REGISTRY[type] = _with_guards(REGISTRY[type])
        return cls

    return register


def layer(type: str) -> Callable[..., Any]:
    """A layer function for an op. It takes the inputs, then the attributes, and then `name`.

    It returns the op's one output, or a tuple of them all.
    """
    spec, parameter = spec_of(type), inspect.Parameter
    defaults: dict[str, Any] = {
        s.argument: None if s.optional else parameter.empty for s in spec.inputs
    }
    for field in spec.attributes.values():
        is_required = field.default is dataclasses.MISSING
        defaults[field.name] = parameter.empty if is_required else field.default
    names = sorted(defaults, key=lambda name: defaults[name] is not parameter.empty)
    signature = inspect.Signature(
        [parameter(n, parameter.POSITIONAL_OR_KEYWORD, default=defaults[n]) for n in names]
        + [parameter("name", parameter.POSITIONAL_OR_KEYWORD, default=None)]
    )

    def add(*arguments: Any, **options: Any) -> Any:
        given = signature.bind(*arguments, **options).arguments
        builder = Builder(type, given.get("name"))
        inputs = {slot.name: given.get(slot.argument) for slot in spec.inputs}
        outputs = {slot.name: builder.temporary() for slot in spec.outputs}
        attrs = {name: given[f.name] for name, f in spec.attributes.items() if f.name in given}
        current_block().append_op(type, inputs, outputs, attrs)
        return tuple(outputs.values()) if len(outputs) > 1 else outputs[spec.outputs[0].name]

    vars(add)["__signature__"] = signature
    return layer_for(type, add)


def _require_slots(inputs: Sequence[Slot], outputs: list[str], differentiable: list[str]) -> None:
    if not outputs or not all(map(str.isidentifier, outputs)):
        raise ProgramError(
            f"the outputs cannot be {' '.join(outputs)!r}.",
            fix="name at least one, and give each slot one tensor.",
        )
    if strangers := set(differentiable) - {slot.name for slot in inputs}:
        raise ProgramError(
            f"{min(strangers)} is listed as differentiable, but is not an input.",
            fix=f"choose among {', '.join(slot.name for slot in inputs)}.",
        )


def _require_methods(cls: type, inputs: Sequence[Slot], outputs: Sequence[Slot]) -> None:
    given, made = [slot.argument for slot in inputs], [slot.argument for slot in outputs]
    for_grad = given + made + [f"d_{name}" for name in made]
    offers = given, given, for_grad, for_grad + [f"dd_{name}" for name in given]
    for method, offered in zip(_METHODS, offers, strict=True):
        if not hasattr(cls, method):
            if method in _METHODS[:2]:
                raise ProgramError(
                    f"{cls.__name__} has no method {method}.",
                    fix="give it `infer`, for the types of its outputs, and `forward`, for values.",
                )
        elif unknown := [n for n in parameters_of(getattr(cls, method)) if n not in offered]:
            raise ProgramError(
                f"{cls.__name__}.{method} asks for {unknown[0]}, which nothing can give it.",
                fix=f"after self, name its parameters from: {', '.join(offered)}.",
            )
    seeds = [f"d_{name}" for name in made]
    if hasattr(cls, "grad") and set(seeds).isdisjoint(parameters_of(cls.grad)):
        raise ProgramError(
            f"{cls.__name__}.grad asks for no output's gradient.",
            fix=f"give it a parameter {seeds[0]}, and multiply the derivative by that.",
        )


def _with_guards(spec: OpSpec) -> OpSpec:
    """With a subclass as its record, so that the user's own class stays as it was written."""
    cls = spec.record_class
    members: dict[str, Any] = {m: _guarded(spec, m) for m in _METHODS if hasattr(cls, m)}
    members |= {"__doc__": cls.__doc__ or "", "__module__": cls.__module__}
    return dataclasses.replace(spec, record_class=type(cls.__name__, (cls,), members))


def _guarded(spec: OpSpec, method: str) -> Callable[..., Any]:
    function, title = getattr(spec.record_class, method), f"{spec.record_class.__name__}.{method}"
    asked, answered = parameters_of(function), _answered(spec, method)

    def guarded(self: Any, **available: Any) -> Any:
        own = spec.record_class(**{f.name: getattr(self, f.name) for f in spec.attributes.values()})
        try:
            returned = function(own, **{name: _read_only(available[name]) for name in asked})
        except ReffluidError:
            raise
        except Exception as error:
            raise raised_in(title, error, "mend the method.") from error
        results = returned if len(answered) > 1 else [returned]
        if not isinstance(results, tuple | list) or len(results) != len(answered):
            raise ProgramError(
                f"{title} must return {len(answered)} results.",
                fix=f"return a tuple with one for each of {', '.join(answered)}.",
            )
        checked = [
            _checked_gradient(title, name, result, available[name])
            if method.startswith("grad")
            else _checked_output(title, name, result, VarType if method == "infer" else LoDTensor)
            for name, result in zip(answered, results, strict=True)
        ]
        return checked if len(answered) > 1 else checked[0]

    names = dict.fromkeys(["self", *asked, *(answered if method.startswith("grad") else ())])
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    vars(guarded)["__signature__"] = inspect.Signature([inspect.Parameter(n, kind) for n in names])
    guarded.__annotations__ = function.__annotations__
    return guarded


def _answered(spec: OpSpec, method: str) -> list[str]:
    """What the method returns a result for."""
    if not method.startswith("grad"):
        return [slot.argument for slot in spec.outputs]
    seeds = [f"d_{slot.argument}" for slot in spec.outputs if method == "grad_grad"]
    asked = parameters_of(spec.record_class.grad)
    return [slot.argument for slot in spec.differentiable] + [d for d in seeds if d in asked]


def _read_only(value: Any) -> Any:
    """Values never change: an array may be a parameter's own, or be needed for a gradient."""
    if isinstance(value, list):
        return list(map(_read_only, value))
    if isinstance(value, LoDTensor):
        return LoDTensor(_read_only(value.data), value.lod)
    if isinstance(value, SparseRows):
        return SparseRows(_read_only(value.ids), _read_only(value.rows), value.height)
    return np.broadcast_to(value, value.shape) if isinstance(value, np.ndarray) else value


def _checked_output(title: str, name: str, result: Any, kind: type) -> Any:
    if not isinstance(result, kind):
        example = "x.but(shape=...)" if kind is VarType else "x.with_data(array)"
        raise ProgramError(
            f"{title} gave a {type(result).__name__} for {name}, not a {kind.__name__}.",
            fix=f"return {example}, or make a new {kind.__name__}.",
        )
    if isinstance(result, VarType):
        return result.but(dtype=np.dtype(result.dtype), shape=tuple(result.shape))
    assert isinstance(result, LoDTensor)
    data = as_array(result.data)
    lods.check(result.lod, (*data.shape, 0)[0])
    return LoDTensor(data, result.lod)


def _checked_gradient(title: str, name: str, result: Any, source: Any) -> Any:
    if result is None or source is None:
        return None
    if isinstance(source, list) and isinstance(result, list | tuple) and len(result) == len(source):
        return [_checked_gradient(title, name, *pair) for pair in zip(result, source, strict=True)]
    if isinstance(source, list) or not isinstance(result, np.ndarray | SparseRows):
        raise ProgramError(
            f"{title} gave a {type(result).__name__} as the gradient of {name}.",
            fix="return a NumPy array, or None for zeros; for a list of inputs, one for each.",
        )
    got, wanted = _shape(result), _shape(source)
    if got != wanted:
        raise ShapeError(
            f"{title} gave {name} a gradient of shape {list(got)}, not {list(wanted)}.",
            fix="sum it over the axes along which the input was broadcast.",
        )
    return result


def _shape(value: Any) -> tuple[int, ...]:
    return value.type.shape if isinstance(value, SparseRows) else value.shape
