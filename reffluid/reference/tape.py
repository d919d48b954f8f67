"""The tape: a record of what ran, which gradients follow backwards.

It holds steps from bindings to bindings, in the order in which they happened. Loops, branches and
overwritten names leave no trace in it, so they need no rules of their own.
"""

import abc
import functools
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import OP_FAILURES, ReffluidError, UnsupportedError, failure_of
from ..core.operator import Operator
from ..core.program import Program
from ..core.record import Record, Slot, call, parameters_of
from ..core.values import Array, Gradient, LoDTensor, Patch, SparseRows, TensorArray
from .frame import Binding

Gradients = Sequence[Gradient | None]


class Step(abc.ABC):
    """Something that happened, and how gradients go back through it."""

    inputs: Sequence[Binding]
    outputs: Sequence[Binding]

    @abc.abstractmethod
    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        """The gradient of each input, given that of each output."""

    def pull_again(self, d_outputs: Sequence[Gradient], dd_inputs: Sequence[Gradient]) -> Gradients:
        """The gradient of `pull`: for each input, and then for each of `d_outputs`."""
        raise UnsupportedError(
            "gradients of more than second order are not supported.",
            fix="set stop_gradient=True on the earlier gradient.",
        )


class Tape:
    def __init__(self, program: Program) -> None:
        backwards = [op for block in program.blocks for op in block.ops if op.type == "backward"]
        self.followed = frozenset(name for op in backwards for name in op.record.path)
        self.steps: list[Step] = []

    def follows(self, names: Iterable[str]) -> bool:
        """Whether some `backward` op may send a gradient through one of the names."""
        return not self.followed.isdisjoint(names)

    def record(self, step: Step) -> None:
        self.steps.append(step)

    def gradients(
        self, seeds: Iterable[tuple[Binding, Binding]], path: Container[str], record: bool
    ) -> dict[Binding, Binding]:
        """Send each seed back from its binding, through the variables in `path`.

        Returns the gradient of every binding reached. With `record`, this work goes on the tape
        too, so that a later call can differentiate it.
        """
        note = self.record if record else lambda step: None
        gradient_of: dict[Binding, Binding] = {}
        parts_of: dict[Binding, list[Binding]] = defaultdict(list)  # added up at once, when needed

        def passes(binding: Binding) -> bool:
            return binding.variable is None or binding.variable.name in path

        def add_up(binding: Binding, gradients: list[Binding]) -> None:
            earlier = [gradient_of[binding]] if binding in gradient_of else []
            gradient_of[binding] = total([*earlier, *gradients], note)

        def receive(binding: Binding, gradient: Binding) -> None:
            if not passes(binding):
                return
            if isinstance(gradient.value, Patch | SparseRows):
                parts_of[binding].append(gradient)
            elif binding in gradient_of:
                add_up(binding, [gradient])
            else:
                gradient_of[binding] = gradient

        for binding, seed in seeds:
            receive(binding, seed)
        for step in self.steps[::-1]:
            for out in filter(parts_of.__contains__, step.outputs):
                add_up(out, parts_of.pop(out))
            if any(out in gradient_of for out in step.outputs) and any(map(passes, step.inputs)):
                d_outputs = [gradient_of.get(out) or zero_gradient(out) for out in step.outputs]
                pulled = self.pull(step, d_outputs)
                pulled = list(map(spelled_out, pulled)) if record else pulled
                d_inputs = [None if value is None else Binding(None, value) for value in pulled]
                note(Pullback(step, d_outputs, d_inputs))
                for binding, gradient in zip(step.inputs, d_inputs, strict=True):
                    if gradient is not None:
                        receive(binding, gradient)
        for binding, parts in parts_of.items():
            add_up(binding, parts)
        return gradient_of

    def pull(self, step: Step, d_outputs: Sequence[Binding]) -> Gradients:
        return step.pull([dense_gradient(d.value) for d in d_outputs])

    def computed_from(self, starts: Container[Binding], within: Container[Binding]) -> set[Binding]:
        """The bindings that one or more steps lead to from `starts`, without leaving `within`."""
        found: set[Binding] = set()
        for step in self.steps:
            if any(binding in starts or binding in found for binding in step.inputs):
                found.update(binding for binding in step.outputs if binding in within)
        return found


class Application(Step):
    """An op that was applied, with the values that it saw. Its record has the rules."""

    def __init__(
        self,
        operator: Operator,
        record: Record,
        arguments: Mapping[str, Any],
        results: Sequence[Any],
        inputs: Mapping[str, Binding],
        outputs: Mapping[str, Binding],
    ) -> None:
        spec, asked = operator.spec, parameters_of(record.grad.__func__)
        self.operator, self.record = operator, record
        self.values = dict(arguments)
        self.values.update(zip((slot.argument for slot in spec.outputs), results, strict=True))
        self.sources = {
            slot: [inputs[name] for name in operator.names_in(slot)] for slot in spec.differentiable
        }
        self.results = {
            slot: [outputs[name] for name in operator.output(slot.name)]
            for slot in spec.outputs
            if f"d_{slot.argument}" in asked
        }
        self.inputs = [binding for held in self.sources.values() for binding in held]
        self.outputs = [binding for held in self.results.values() for binding in held]

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        gradients = dict(self._by_argument("d_", self.results, d_outputs))
        return self._call(self.record.grad, gradients, list(self.sources.items()))

    def pull_again(self, d_outputs: Sequence[Gradient], dd_inputs: Sequence[Gradient]) -> Gradients:
        if not hasattr(self.record, "grad_grad"):
            error = UnsupportedError(
                f"{self.operator.type} has no second-order gradient.",
                fix="set stop_gradient=True on the first gradient, or use other layers here.",
            )
            raise self._located(error)
        gradients = dict(self._by_argument("d_", self.results, d_outputs))
        gradients.update(self._by_argument("dd_", self.sources, dd_inputs))
        slots = [*self.sources.items(), *self.results.items()]
        return self._call(self.record.grad_grad, gradients, slots)

    def _by_argument(
        self, prefix: str, slots: Mapping[Slot, list[Binding]], gradients: Sequence[Gradient]
    ) -> Iterator[tuple[str, Any]]:
        remaining = iter(gradients)
        for slot, held in slots.items():
            taken = [next(remaining) for _ in held] or [zeros_like(self.values[slot.argument])]
            yield prefix + slot.argument, taken if slot.variadic else taken[0]

    def _call(
        self, rule: Any, gradients: Mapping[str, Any], slots: Sequence[tuple[Slot, list[Binding]]]
    ) -> Gradients:
        try:
            answers = call(rule, {**self.values, **gradients}, len(slots))
        except ReffluidError as error:
            raise self._located(error) from None
        except OP_FAILURES as error:
            raise self._located(failure_of(self.operator.type, error)) from error
        flat = []
        for (slot, held), answer in zip(slots, answers, strict=True):
            parts = answer if slot.variadic and answer is not None else [answer] * len(held)
            flat += [_fitted(part, b.value) for part, b in zip(parts, held, strict=True)]
        return flat

    def _located(self, error: ReffluidError) -> ReffluidError:
        error.op_type, error.site = self.operator.type, self.operator.site
        error.context = ["in the backward pass"]
        return error


class Pullback(Step):
    """A step's own `pull`, on the tape for the sake of second-order gradients."""

    def __init__(
        self, step: Step, d_outputs: Sequence[Binding], d_inputs: Sequence[Binding | None]
    ) -> None:
        self.step, self.d_outputs = step, d_outputs
        self.inputs = [*step.inputs, *d_outputs]
        self.outputs = [d or zero_gradient(x) for d, x in zip(d_inputs, step.inputs, strict=True)]

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        return self.step.pull_again([dense_gradient(d.value) for d in self.d_outputs], d_outputs)


class Sum(Step):
    """The output is the sum of the inputs; with one input, it is the same value renamed."""

    def __init__(self, inputs: Sequence[Binding], output: Binding) -> None:
        self.inputs, self.outputs = inputs, [output]

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        return [d_outputs[0]] * len(self.inputs)

    def pull_again(self, d_outputs: Sequence[Gradient], dd_inputs: Sequence[Gradient]) -> Gradients:
        return [*[None] * len(self.inputs), added(dd_inputs)]


def total(gradients: Sequence[Binding], note: Callable[[Step], None]) -> Binding:
    result = Binding(None, added([gradient.value for gradient in gradients]))
    note(Sum(gradients, result))
    return result


def added(gradients: Sequence[Any]) -> Gradient:
    """The sum. It is sparse rows only if all of its terms are."""
    first, *others = gradients
    if not others:
        return spelled_out(first)
    if isinstance(first, TensorArray):
        return functools.reduce(_added_slots, gradients)
    if all(isinstance(gradient, SparseRows) for gradient in gradients):
        ids, rows = zip(*((gradient.ids, gradient.rows) for gradient in gradients), strict=True)
        return SparseRows(np.concatenate(ids), np.concatenate(rows), first.height)
    parts = [gradient for gradient in others if isinstance(gradient, Patch | SparseRows)]
    wholes = [gradient for gradient in others if not isinstance(gradient, Patch | SparseRows)]
    result = sum(wholes, dense_gradient(first))
    result = np.array(result) if parts else result
    for part in parts:
        part.add_to(result)
    return result


def _added_slots(a: TensorArray[Array], b: TensorArray[Array]) -> TensorArray[Array]:
    fewer, more = sorted([a, b], key=TensorArray.filled)
    for index, part in fewer.items():
        earlier = more.read(index)
        more = more.write(index, part if earlier is None else earlier + part)
    return more


def spelled_out(gradient: Any) -> Any:
    return gradient.to_dense() if isinstance(gradient, Patch) else gradient


def dense_gradient(gradient: Gradient) -> Any:
    return gradient.to_dense() if isinstance(gradient, Patch | SparseRows) else gradient


def zeros_like(value: Any) -> Any:
    """The zero gradient of a value or of a gradient. For an array, unwritten slots are zero."""
    if isinstance(value, TensorArray):
        return TensorArray(value.element)
    if isinstance(value, LoDTensor | SparseRows):
        return np.zeros(value.type.shape, value.type.dtype)
    return None if value is None else np.zeros_like(value)


def zero_gradient(binding: Binding) -> Binding:
    return Binding(None, zeros_like(binding.value))


def _fitted(gradient: Any, value: Any) -> Gradient | None:
    """A rule's answer in the dtype of the value. Only floating-point values have gradients."""
    if gradient is None or isinstance(gradient, SparseRows | TensorArray):
        return gradient
    dtype = value.type.dtype
    if dtype.kind != "f":
        return None
    return gradient if isinstance(gradient, Patch) else np.asarray(gradient, dtype)
