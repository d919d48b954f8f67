"""The op record: one class that says everything about an op type.

Its docstring is the op's specification, and its fields are the op's attributes. Its methods are
pure functions, and ask for what they need by parameter name: the slot `HiddenPrev` is
`hidden_prev`, and the gradient of the slot `Out` is `d_out`.

- `infer` maps input types to output types and rejects shapes that do not fit. It runs when the op
  is added, where a size may be -1, and again before each `forward`, on the values' own types. So
  each check is written once, and `forward` can rely on it.
- `forward` maps input values to output values.
- `grad`, if the op has one, gives the gradient of each differentiable input. It may ask for any
  input, any output, and the gradient of any output.
- `grad_grad`, if the op has one, is the gradient of `grad`. It may also ask for `dd_x`, the
  gradient of what `grad` gave for `x`. It gives the gradient of each differentiable input, through
  the outputs too, and then that of each output gradient that `grad` asked for.

Several results are returned as a tuple in the order of the slots, and None is a zero gradient.
"""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, dataclass_transform, get_args, get_origin

import numpy as np

from .errors import ProgramError, UnsupportedError

Record = Any
"""An instance of a class decorated with `op`."""

_Class = TypeVar("_Class", bound=type)


@dataclass(frozen=True)
class Slot:
    """A named input or output of an op, which holds variables."""

    name: str
    argument: str
    optional: bool
    variadic: bool
    takes_sparse: bool

    @classmethod
    def parse(cls, text: str) -> "Slot":
        name = text.rstrip("?*~")
        argument = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("LoD", "Lod")).lower()
        return cls(name, argument, "?" in text, "*" in text, "~" in text)


PREVIOUS = Slot.parse("Previous")


@dataclass(frozen=True)
class OpSpec:
    """How the slots and attributes of an op in a program reach its record."""

    type: str
    record_class: Any
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    differentiable: tuple[Slot, ...]
    overrides: Mapping[str, str]
    updates: str | None

    @functools.cached_property
    def attributes(self) -> dict[str, dataclasses.Field[Any]]:
        """The record's fields by attribute name. The field `lambda_` is the attribute `lambda`."""
        return {f.name.removesuffix("_"): f for f in dataclasses.fields(self.record_class)}

    def counts_with(self, attribute: str) -> bool:
        """Whether the attribute holds integers, as a tensor that overrides it then must."""
        return self.attributes[attribute].type in (int, tuple[int, ...])

    def make_record(self, attrs: Mapping[str, Any]) -> Record:
        """Attributes that are not fields only tune Fluid's own kernels, and are ignored."""
        values = {}
        for name, field in self.attributes.items():
            value = attrs.get(name)
            value = field.default if value is None else value
            if value is dataclasses.MISSING:
                raise ProgramError(f"{self.type} needs the attribute {name}.", fix="set it.")
            values[field.name] = self._convert(name, field.type, value)
        return self.record_class(**values)

    def _convert(self, name: str, annotation: Any, value: Any) -> Any:
        if get_origin(annotation) is Literal and value not in get_args(annotation):
            raise ProgramError(
                f"{self.type} does not know {name}={value!r}.",
                fix=f"use one of {', '.join(map(repr, get_args(annotation)))}.",
            )
        try:
            if get_origin(annotation) is tuple:
                return tuple(self._convert(name, get_args(annotation)[0], item) for item in value)
            if annotation is float:
                with np.errstate(over="ignore"):
                    return float(np.float32(float(value)))  # all that a saved program can hold
            return annotation(value) if annotation in (int, bool) else value
        except (TypeError, ValueError):
            raise ProgramError(
                f"{self.type} cannot take {name}={value!r}.",
                fix=f"give {name} as a plain Python {annotation.__name__}.",
            ) from None


REGISTRY: dict[str, OpSpec] = {}


@dataclass_transform(frozen_default=True)
def with_attributes(cls: _Class) -> _Class:
    """For a base of records. Only mypy keeps its fields frozen, which saves import time."""
    dataclass(eq=False, repr=False)(cls)
    return cls


@dataclass_transform(frozen_default=True)
def op(
    type: str,
    inputs: str = "X",
    outputs: str = "Out",
    *,
    differentiable: str | None = None,
    overrides: Mapping[str, str] | None = None,
    updates: str | None = None,
) -> Callable[[_Class], _Class]:
    """Make a class into a dataclass, and register it as the record of the op `type`.

    inputs, outputs: Fluid's slot names. `X*` holds a list, and `X?` may be absent (None). `X~`
        takes sparse rows as they are; any other slot gets them as a dense tensor. Output slots
        that are not named here are scratch space for Fluid's kernels, and stay without a value.
    differentiable: the inputs that `grad` answers for; all of them by default.
    overrides: input slots whose value, when they are present, replaces the named attribute.
    updates: an output slot whose earlier value is a last input, called `previous`.
    """

    def register(cls: _Class) -> _Class:
        with_attributes(cls)
        slots = tuple(map(Slot.parse, inputs.split())) + ((PREVIOUS,) if updates else ())
        chosen = [s for s in slots if differentiable is None or s.name in differentiable.split()]
        REGISTRY[type] = OpSpec(
            type,
            cls,
            slots,
            tuple(map(Slot.parse, outputs.split())),
            tuple(chosen) if hasattr(cls, "grad") else (),
            overrides or {},
            updates,
        )
        return cls

    return register


def spec_of(type: str) -> OpSpec:
    if type not in REGISTRY:
        raise UnsupportedError(
            f"there is no op of type {type!r}.",
            fix="check the spelling, or build the same computation from other layers.",
        )
    return REGISTRY[type]


@functools.cache
def parameters_of(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)[1:]


def call(method: Any, available: Mapping[str, Any], results: int) -> Sequence[Any]:
    """Call a record's method with the arguments that it names, and return its `results`."""
    names = parameters_of(method.__func__)
    answer = method(**{name: available[name] for name in names if name in available})
    return [answer] if results == 1 else answer or ()
