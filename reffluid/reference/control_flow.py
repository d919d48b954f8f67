"""Ops that steer a run. Their records have `run` in place of `forward`, and no gradient rule."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from ..core import dataflow
from ..core.block import Block
from ..core.errors import ProgramError, ShapeError
from ..core.operator import Operator
from ..core.record import op
from ..core.types import TypeCode, VarType
from ..core.values import LoDTensor, dense
from ..ops.checks import indices_below
from ..ops.rank_table import count_items, no_rows
from .frame import Binding, Frame
from .moves import Copy, Stack, Unstack
from .printing import Print

if TYPE_CHECKING:
    from .interpreter import Interpreter

__all__ = ["ConditionalBlock", "Print", "Recurrent", "SelectInput", "SelectOutput", "While"]


@op("while", inputs="Condition X*?", outputs="Out*")
class While:
    """Run `sub_block` for as long as Condition is true, testing before each turn.

    Variables declared in the body are new on each turn; only writes to outer variables last.
    X and Out list the outer variables that the body reads and writes.
    """

    sub_block: Block
    is_test: bool = False

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        [condition] = operator.input("Condition")
        for step in itertools.count():
            if not _truth(interpreter.read(frame, condition).value, "condition"):
                return
            if step == 1 and condition not in dataflow.outer_writes(self.sub_block):
                raise ProgramError(
                    f"this While would never end: its body does not write {condition}.",
                    fix="update it at the end of the body, as in less_than(i, n, cond=condition).",
                )
            with interpreter.at_step(operator, step):
                interpreter.run_block(Frame(self.sub_block, frame))
            interpreter.forget_passed_slots(operator, frame)


@op("conditional_block", inputs="Cond Input*?", outputs="Out*")
class ConditionalBlock:
    """Run `sub_block` once or not at all. Input and Out list what it reads and writes outside.

    With `is_scalar_condition` it runs if Cond, one boolean, is true. Otherwise it is a branch of
    IfElse, and runs unless a tensor of Input holds no items. If such a branch is skipped, each
    tensor of Out that has no value yet gets one without rows.
    """

    sub_block: Block
    is_scalar_condition: bool = False

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        if self._is_taken(interpreter, operator, frame):
            interpreter.run_block(Frame(self.sub_block, frame))
        elif not self.is_scalar_condition:
            for name in operator.output("Out"):
                variable = frame.block._var_recursive(name)
                is_local_tensor = variable.type == TypeCode.LOD_TENSOR and not variable.persistable
                if is_local_tensor and interpreter.find(frame, name) is None:
                    interpreter.write(frame, name, no_rows(variable.var_type))

    def _is_taken(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> bool:
        if self.is_scalar_condition:
            return _truth(interpreter.read(frame, operator.input("Cond")[0]).value, "cond")
        found = (interpreter.find(frame, name) for name in operator.input("Input"))
        values = (binding.value for binding in found if binding is not None)
        return all(count_items(v) for v in values if isinstance(v, LoDTensor) and v.shape)


@op("conditional_block_infer", inputs="Cond Input*?", outputs="Out*")
class ConditionalBlockInfer(ConditionalBlock):
    """The name that Fluid gives `conditional_block` when it optimises a model for inference."""


@op("select_input", inputs="X* Mask")
class SelectInput:
    """Out is the entry of X that Mask, one integer, numbers. The others need not have a value."""

    def infer(self, x: list[VarType]) -> VarType:
        return x[0]

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        source = _selected(interpreter, operator, frame, operator.input("X"))
        _copy(interpreter, interpreter.read(frame, source), frame, operator.output("Out")[0])

    def links(self, operator: Operator, links: dataflow.Links) -> None:
        for name in operator.output("Out"):
            links[name].update(operator.input("X"))


@op("select_output", inputs="X Mask", outputs="Out*")
class SelectOutput:
    """Give X to the entry of Out that Mask, one integer, numbers. The others are left alone."""

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        target = _selected(interpreter, operator, frame, operator.output("Out"))
        _copy(interpreter, interpreter.read(frame, operator.input("X")[0]), frame, target)

    links = SelectInput.links


@op("recurrent", inputs="inputs* initial_states*? parameters*?", outputs="outputs*")
class Recurrent:
    """StaticRNN: run `sub_block` once for each index along axis 0 of the `inputs`.

    The body declares its own variable under the name of each input, which holds that step's
    slice, and under the name of each output, whose values are stacked along a new axis 0.
    The body's variable `ex_states[k]` starts as `initial_states[k]`, and from then on is what
    `states[k]` was at the end of the step before. `reverse` starts from the last index, and
    leaves each output at its input's index. Slices and outputs have no LoD.
    """

    sub_block: Block
    ex_states: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    reverse: bool = False

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        inputs = {name: interpreter.read(frame, name) for name in operator.input("inputs")}
        count = _count_steps([binding.value for binding in inputs.values()])
        slices = {name: _unstack(interpreter, whole, name) for name, whole in inputs.items()}
        states = [interpreter.read(frame, name) for name in operator.input("initial_states")]
        collected: dict[str, list[Binding]] = {name: [] for name in operator.output("outputs")}
        direction = -1 if self.reverse else 1
        for step in range(count)[::direction]:
            body = Frame(self.sub_block, frame)
            for name, parts in slices.items():
                _copy(interpreter, parts[step], body, name)
            for name, state in zip(self.ex_states, states, strict=True):
                _copy(interpreter, state, body, name)
            with interpreter.at_step(operator, step):
                interpreter.run_block(body)
            states = [interpreter.read(body, name) for name in self.states]
            for name, parts in collected.items():
                parts.append(interpreter.read(body, name))
        for name, parts in collected.items():
            _stack(interpreter, parts[::direction], frame, name)

    def links(self, operator: Operator, links: dataflow.Links) -> None:
        """Inputs and outputs need none: they have the same names inside and outside."""
        first_values = operator.input("initial_states")
        for name, *sources in zip(self.ex_states, first_values, self.states, strict=True):
            links[name].update(sources)


def _truth(condition: LoDTensor, blame: str) -> bool:
    if condition.data.size != 1:
        raise ShapeError(
            f"a condition must be one boolean, but this one has {condition.data.size} elements.",
            blame=blame,
            fix="combine them with reduce_all or reduce_any.",
        )
    return bool(condition.data.item())


def _selected(
    interpreter: "Interpreter", operator: Operator, frame: Frame, names: list[str]
) -> str:
    mask = interpreter.read(frame, operator.input("Mask")[0]).value
    if mask.data.size != 1:
        raise ShapeError("the mask must be one integer.", blame="mask", fix="give it shape [1].")
    return names[indices_below(len(names), "choices", mask=mask).item()]


def _copy(interpreter: "Interpreter", source: Binding, frame: Frame, name: str) -> None:
    copy = interpreter.write(frame, name, source.value)
    if interpreter.tape.follows([name]):
        interpreter.tape.record(Copy([source], [copy]))


def _count_steps(inputs: list[LoDTensor]) -> int:
    counts = {tensor.shape[:1] for tensor in inputs}
    if len(counts) != 1 or () in counts:
        raise ShapeError(
            "the step inputs of a StaticRNN must all have the same number of steps on axis 0.",
            blame="inputs",
            fix="make each of them [steps, batch, ...]; transpose one that has the batch first.",
        )
    return inputs[0].shape[0]


def _unstack(interpreter: "Interpreter", whole: Binding, name: str) -> list[Binding]:
    parts = [Binding(None, dense(np.atleast_1d(part))) for part in whole.value.data]
    if interpreter.tape.follows([name]):
        interpreter.tape.record(Unstack([whole], parts))
    return parts


def _stack(interpreter: "Interpreter", parts: list[Binding], frame: Frame, name: str) -> None:
    shapes = list(dict.fromkeys(part.value.shape for part in parts))
    if len(shapes) > 1:
        raise ShapeError(
            f"a StaticRNN output must keep its shape from step to step, but {name} was "
            f"{list(shapes[0])} and then {list(shapes[1])}.",
            fix="use a While and a tensor array for values that change in size.",
        )
    if parts:
        value = dense(np.stack([part.value.data for part in parts]))
    else:
        value = no_rows(frame.block._var_recursive(name).var_type)
    whole = interpreter.write(frame, name, value)
    if interpreter.tape.follows([name]):
        interpreter.tape.record(Stack(parts, [whole]))
