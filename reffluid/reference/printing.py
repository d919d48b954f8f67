"""The `print` op, which shows a value as it passes, and its gradient as that passes back."""

import time
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..core.errors import ProgramError
from ..core.operator import Operator
from ..core.record import op
from ..core.values import Gradient, LoDTensor, densified
from ..core.variable import GRAD_SUFFIX
from ..ops.linear import PassesGradient
from .frame import Binding, Frame
from .moves import Copy
from .tape import Gradients

if TYPE_CHECKING:
    from .interpreter import Interpreter

_TYPE_LETTERS = {"float32": "f", "float64": "d", "int32": "i", "int64": "l", "bool": "b"}
_times_run: weakref.WeakKeyDictionary[Operator, int] = weakref.WeakKeyDictionary()


@op("print", inputs="In")
class Print(PassesGradient):
    """Out is In. The value, its gradient or both are written to standard output on the way.

    `summarize` limits the elements shown, and -1 shows all. A positive `first_n` limits how often
    the op prints, counted over all runs of its program.
    """

    first_n: int = -1
    message: str = ""
    summarize: int = 20
    print_tensor_name: bool = True
    print_tensor_type: bool = True
    print_tensor_shape: bool = True
    print_tensor_lod: bool = True
    print_phase: Literal["FORWARD", "BACKWARD", "BOTH"] = "BOTH"

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        [name], [out_name] = operator.input("In"), operator.output("Out")
        source = interpreter.read(frame, name)
        value = source.value
        tensor = densified(value)
        if not isinstance(tensor, LoDTensor):
            raise ProgramError(
                f"Print shows tensors, but {name} is {tensor}.",
                fix="print one slot of an array, from array_read.",
            )
        _times_run[operator] = _times_run.get(operator, 0) + 1
        is_due = self.first_n <= 0 or _times_run[operator] <= self.first_n
        if is_due and self.print_phase != "BACKWARD":
            print(self.text(name, tensor))

        def show_gradient(gradient: Gradient) -> None:
            if is_due and self.print_phase != "FORWARD":
                print(self.text(out_name + GRAD_SUFFIX, tensor.with_data(np.asarray(gradient))))

        out = interpreter.write(frame, out_name, value)
        if interpreter.tape.follows([out_name]):
            interpreter.tape.record(_WatchedCopy(source, out, show_gradient))

    def text(self, name: str, tensor: LoDTensor) -> str:
        lines = [f"{int(time.time())}\t{self.message}\tThe place is:CPUPlace"]
        if self.print_tensor_name:
            lines.append(f"Tensor[{name}]")
        if self.print_tensor_shape:
            lines.append(f"\tshape: [{_listed(tensor.shape)}]")
        if self.print_tensor_type:
            lines.append(f"\tdtype: {_TYPE_LETTERS.get(tensor.dtype.name, tensor.dtype)}")
        if self.print_tensor_lod and tensor.lod:
            lines.append(f"\tLoD: [{''.join(f'[ {_listed(level)} ]' for level in tensor.lod)}]")
        shown = tensor.data.ravel()[: None if self.summarize < 0 else self.summarize]
        return "\n".join([*lines, f"\tdata: {_listed(shown.tolist())}"])


def _listed(numbers: Sequence[float]) -> str:
    return "".join(f"{n:g}," if isinstance(n, float) else f"{n:d}," for n in numbers)


class _WatchedCopy(Copy):
    def __init__(self, source: Binding, out: Binding, watch: Callable[[Gradient], None]) -> None:
        super().__init__([source], [out])
        self.watch = watch

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        self.watch(d_outputs[0])
        return d_outputs
