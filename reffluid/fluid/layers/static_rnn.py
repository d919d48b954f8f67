"""StaticRNN: a loop over axis 0 of padded, time-major tensors."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from ...core import dataflow, unique_name
from ...core.block import Block, Slots
from ...core.errors import ProgramError, ShapeError
from ...core.types import TypeCode
from ...core.variable import Variable
from .._builder import Builder, constant_attrs, current_block
from ._control import append_control_op, require_made_before, variables_in

__all__ = ["StaticRNN"]


class StaticRNN:
    """Run the ops of `with rnn.step():` once per time step, on inputs of [steps, batch, ...].

    Calling the object after the block gives the outputs, with the steps on axis 0. Inside the
    block, a variable that was passed to `step_input` means its current slice.
    """

    def __init__(self, name: str | None = None) -> None:
        self._builder = Builder("static_rnn", name)
        self.seq_len: int | None = None
        self._outer = current_block()
        self._body: Block | None = None
        self._is_complete = False
        self._inputs: list[Variable] = []
        self._first_values: dict[Variable, Variable] = {}
        self._next_values: dict[Variable, Variable] = {}
        self._outputs: list[Variable] = []

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        if self._body is not None:
            raise ProgramError("a StaticRNN has only one block.", fix="make another StaticRNN.")
        self._outer = current_block()
        with self._outer.program.new_block() as body:
            self._body = body
            yield
            self._require_complete()
            states = [self._exported(self._next_values[memory]) for memory in self._first_values]
        self._is_complete = True
        scopes = self._outer.create_var(type=TypeCode.STEP_SCOPES)
        append_control_op(
            self._outer,
            "recurrent",
            {
                "inputs": [self._as_input(x, body) for x in self._inputs],
                "initial_states": list(self._first_values.values()),
                "parameters": dataflow.outer_reads(body),
            },
            {"outputs": self._outputs, "step_scopes": scopes},
            {
                "sub_block": body,
                "has_states": bool(states),
                "ex_states": [memory.name for memory in self._first_values],
                "states": [state.name for state in states],
            },
        )
        for output in self._outputs:
            output.var_type = output.var_type.but(shape=(self.seq_len, *output.shape[1:]))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The output, or a list if there are several."""
        if not self._is_complete or not self._outputs:
            raise ProgramError(
                "this StaticRNN has no outputs yet.",
                fix="call rnn.output(x) inside `with rnn.step():`, and rnn() after it.",
            )
        return self._outputs[0] if len(self._outputs) == 1 else list(self._outputs)

    def step_input(self, x: Variable) -> Variable:
        """This step's slice of `x`, which is [steps, ...]."""
        body = self._open_body("step_input")
        require_made_before(x, self._outer, "a step input")
        x = self._outer._var_recursive(x.name)
        steps = x.shape[0] if x.shape else -1
        if self.seq_len in (None, -1):
            self.seq_len = steps
        elif steps not in (-1, self.seq_len):
            raise ShapeError(
                f"an earlier step input has {self.seq_len} steps, but {x} has {steps}.",
                fix="make each of them [steps, batch, ...], with the same number of steps.",
            )
        if x.name not in body.vars:
            self._inputs.append(x)
        return body.create_var(x.name, x.shape[1:] or [1], x.dtype)

    def memory(
        self,
        init: Variable | None = None,
        shape: Sequence[int] | None = None,
        batch_ref: Variable | None = None,
        init_value: float = 0.0,
        init_batch_dim_idx: int = 0,
        ref_batch_dim_idx: int = 1,
    ) -> Variable:
        """A state that `update_memory` carries to the next step.

        It starts as `init`, or as `shape` filled with `init_value`. Its batch size is then that
        of `batch_ref` as seen from outside the block, where a step input still has all its steps.
        """
        body = self._open_body("memory")
        if init is None:
            if shape is None or batch_ref is None:
                raise ProgramError(
                    "a memory needs a first value.", fix="pass init=, or shape= and batch_ref=."
                )
            require_made_before(batch_ref, self._outer, "batch_ref")
            axes = {"input_dim_idx": ref_batch_dim_idx, "output_dim_idx": init_batch_dim_idx}
            attrs: dict[str, Any] = {
                "shape": shape,
                **axes,
                **constant_attrs(batch_ref.dtype, init_value),
            }
            init = self._before(
                "memory_boot", "fill_constant_batch_size_like", {"Input": batch_ref}, **attrs
            )
        require_made_before(init, self._outer, "the first value of a memory")
        memory = body.create_var(self._name("mem"), init.shape, init.dtype, init.lod_level)
        self._first_values[memory] = init
        return memory

    def update_memory(self, mem: Variable, var: Variable) -> None:
        """Make `var` the value that the memory `mem` has at the next step."""
        self._open_body("update_memory")
        variables_in([mem, var], "the arguments of update_memory")
        if mem not in self._first_values:
            raise ProgramError(
                "the first argument of update_memory is not a memory of this StaticRNN.",
                fix="pass what rnn.memory() returned first, and its new value second.",
            )
        self._next_values[mem] = var

    def step_output(self, o: Variable) -> None:
        """Collect `o` at every step."""
        self._open_body("step_output")
        variables_in([o], "an output")
        inner = self._exported(o)
        self._outputs.append(self._outer.create_var(inner.name, [-1, *inner.shape], inner.dtype))

    def output(self, *outputs: Variable) -> None:
        """Collect each of these at every step."""
        for each in outputs:
            self.step_output(each)

    def _name(self, role: str) -> str:
        return unique_name.generate(f"{self._builder.name}@{role}")

    def _before(self, role: str, op_type: str, inputs: Slots, **attrs: Any) -> Variable:
        """Add an op ahead of the loop."""
        out = self._outer.create_var(self._name(role))
        self._outer.append_op(op_type, inputs, {"Out": out}, attrs)
        return out

    def _exported(self, x: Variable) -> Variable:
        return self._builder.op("rnn_memory_helper", {"X": x}, dtype=x.dtype)

    def _as_input(self, x: Variable, body: Block) -> Variable:
        """`stop_gradient` belongs to a name, so a slice that alone is stopped needs its own."""
        if x.stop_gradient or not body.var(x.name).stop_gradient:
            return x
        stopped = self._before("input", "assign", {"X": x})
        dataflow.rename(body, x.name, stopped.name)
        return stopped

    def _open_body(self, what: str) -> Block:
        if self._body is None or self._is_complete:
            raise ProgramError(
                f"{what} was called outside the StaticRNN's block.",
                fix="call it inside `with rnn.step():`.",
            )
        return self._body

    def _require_complete(self) -> None:
        if not self._inputs:
            raise ProgramError(
                "a StaticRNN needs a step input: that is what sets the steps.",
                fix="call rnn.step_input(x) inside the block.",
            )
        for memory in self._first_values.keys() - self._next_values.keys():
            raise ProgramError(
                f"the memory {memory.name}, made at {memory.site}, has no value for the next step.",
                fix="call rnn.update_memory(memory, new_value) inside the block.",
            )
