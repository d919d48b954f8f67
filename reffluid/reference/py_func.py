"""The `py_func` op, which calls a user's Python function, and another for the gradient."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import dataflow
from ..core.conversion import as_array
from ..core.errors import ProgramError, ReffluidError, ShapeError, UnsupportedError, raised_in
from ..core.operator import Operator
from ..core.record import op
from ..core.scope import Tensor
from ..core.values import Gradient, LoDTensor, SparseRows, Value
from .frame import Binding, Frame
from .tape import Gradients, Step

if TYPE_CHECKING:
    from .interpreter import Interpreter

Function = Callable[..., Any]

NO_FUNCTION = -1
_functions: list[Function] = []


def number_for(function: Function) -> int:
    """A program holds only this number, which means the function until the process ends."""
    _functions.append(function)
    return len(_functions) - 1


def name_of(function: Function) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)


@op("py_func", inputs="X*?", outputs="Out*")
class PyFunc:
    """Call a Python function with a copy of each of X, once each time that the op runs.

    It returns an array or a LoDTensor for each of Out, which takes that value whatever it was
    declared as. Only a returned LoDTensor has LoD.

    Gradient: there is none without a backward function. That is called with X, Out and then the
    gradient of each of Out, less the variables in `backward_skip_vars`. It returns the gradient of
    each of X, or None for zeros.

    The functions are known by their numbers in this process. `callable_names` is reffluid's own:
    it keeps a program that another process saved from calling a function of another name.
    """

    forward_callable_id: int
    backward_callable_id: int = NO_FUNCTION
    backward_skip_vars: tuple[str, ...] = ()
    callable_names: tuple[str, ...] = ()

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        inputs = [interpreter.read(frame, name) for name in operator.input("X")]
        names = operator.output("Out")
        results = _call(self.function(is_backward=False), [x.value for x in inputs], len(names))
        outputs = []
        for name, result in zip(names, results, strict=True):
            if result is None:
                raise ProgramError(
                    f"py_func's function returned None for {name}.",
                    fix="return an array for each variable of out, or pass out=None.",
                )
            outputs.append(interpreter.write(frame, name, result))
        if self.backward_callable_id != NO_FUNCTION and interpreter.tape.follows(names):
            interpreter.tape.record(_Called(operator, inputs, outputs))

    def links(self, operator: Operator, links: dataflow.Links) -> None:
        for name in operator.output("Out") if self.backward_callable_id != NO_FUNCTION else ():
            links[name].update(operator.input("X"))

    def function(self, is_backward: bool) -> Function:
        number = self.backward_callable_id if is_backward else self.forward_callable_id
        name = (*self.callable_names, "", "")[is_backward]
        if not 0 <= number < len(_functions) or name not in ("", name_of(_functions[number])):
            raise ProgramError(
                f"py_func needs the Python function {name or number}, which a saved program "
                "does not hold.",
                fix="build the network with its layers first, as the process that saved it did.",
            )
        return _functions[number]


class _Called(Step):
    def __init__(
        self, operator: Operator, inputs: Sequence[Binding], outputs: Sequence[Binding]
    ) -> None:
        self.operator, self.inputs, self.outputs = operator, inputs, outputs

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        record, names = self.operator.record, self.operator.input("X")
        seen = zip(names + self.operator.output("Out"), [*self.inputs, *self.outputs], strict=True)
        arguments = [held.value for name, held in seen if name not in record.backward_skip_vars]
        pairs = zip(self.outputs, d_outputs, strict=True)
        arguments += [out.value.with_data(d_out) for out, d_out in pairs]
        try:
            results = _call(record.function(is_backward=True), arguments, len(names))
            return list(map(_as_gradient, names, self.inputs, results))
        except ReffluidError as error:
            raise self._located(error) from None

    def pull_again(self, d_outputs: Sequence[Gradient], dd_inputs: Sequence[Gradient]) -> Gradients:
        raise self._located(
            UnsupportedError(
                "py_func has no second-order gradient.",
                fix="set stop_gradient=True on the first gradient, or add an op with a grad_grad.",
            )
        )

    def _located(self, error: ReffluidError) -> ReffluidError:
        error.op_type, error.site = self.operator.type, self.operator.site
        error.context = ["in the backward pass"]
        return error


def _as_gradient(name: str, source: Binding, result: LoDTensor | None) -> Gradient | None:
    wanted = source.value.type
    if result is None or wanted.dtype.kind != "f":
        return None
    if result.shape != wanted.shape:
        raise ShapeError(
            f"py_func's backward function gave a gradient of shape {list(result.shape)} for "
            f"{name}, whose shape is {list(wanted.shape)}.",
            fix="return one gradient for each variable of x, in order and in its shape.",
        )
    return result.data.astype(wanted.dtype)


def _call(function: Function, arguments: Sequence[Value], count: int) -> list[LoDTensor | None]:
    """The function's `count` results. It shares no memory with the run, and so may keep any."""
    tensors, name = list(map(_handed_over, arguments)), name_of(function)
    try:
        returned = function(*tensors)
    except Exception as error:
        fix = "mend the function. It is given LoDTensors, which np.array turns into arrays."
        raise raised_in(f"py_func's function {name}", error, fix) from error
    results = returned if isinstance(returned, list | tuple) else [returned]
    if count and len(results) != count:
        raise ProgramError(
            f"py_func needs {count} results from {name}, which returned {len(results)}.",
            fix="return one array for each variable; a list or tuple counts as several results.",
        )
    return [None if result is None else _taken(name, result) for result in results[:count]]


def _handed_over(value: Value) -> Tensor:
    if isinstance(value, SparseRows):
        return Tensor(LoDTensor(value.to_dense()))
    if not isinstance(value, LoDTensor):
        raise ProgramError(
            f"py_func passes tensors to its function, not {value}.",
            fix="use array_read for one slot of an array, or tensor_array_to_tensor for all.",
        )
    return Tensor(value.with_data(value.data.copy()))


def _taken(name: str, result: Any) -> LoDTensor:
    if isinstance(result, Tensor):
        return result._held().with_data(np.array(result))
    if not hasattr(result, "__array__") and not isinstance(result, int | float | list | tuple):
        raise ProgramError(
            f"py_func's function {name} returned a {type(result).__name__}.",
            fix="return a NumPy array or a LoDTensor. Layers cannot be called during a run.",
        )
    return LoDTensor(as_array(result, copy=True))
