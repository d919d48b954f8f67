"""The `backward` op, which `append_backward` and `gradients` add."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from ..core import dataflow
from ..core.errors import ShapeError
from ..core.operator import Operator
from ..core.record import op
from ..core.types import TypeCode
from ..core.values import Gradient, LoDTensor, SparseRows, Value
from ..core.variable import Variable
from ..ops.checks import require_float
from .frame import Binding, Frame
from .tape import Sum, dense_gradient, total

if TYPE_CHECKING:
    from .interpreter import Interpreter


@op("backward", inputs="Targets* Seeds*?", outputs="Gradients*")
class Backward:
    """Give each of Gradients the derivative of the sum of Targets by one of `sources`.

    Targets whose positions are in `seeded` are first multiplied by their entry of Seeds.
    Gradient flows only through the variables in `path`, which was fixed when the op was added.
    A source that this run's gradient did not reach gets zeros. A source that had several
    values takes the gradient of the earliest reached. A persistable one adds those of the later
    values, but for any that was computed from an earlier one, and so is counted there already.

    This op is reffluid's own. Fluid generates a gradient op for each forward op instead.
    """

    sources: tuple[str, ...] = ()
    path: tuple[str, ...] = ()
    seeded: tuple[int, ...] = ()

    def run(self, interpreter: "Interpreter", operator: Operator, frame: Frame) -> None:
        tape, names = interpreter.tape, operator.output("Gradients")
        differentiated = tape.follows(names)
        note = tape.record if differentiated else lambda step: None
        seeds = self._seeds(interpreter, operator, frame)
        gradient_of = tape.gradients(seeds, set(self.path), differentiated)

        reached: dict[int, list[Binding]] = defaultdict(list)
        for binding in sorted(gradient_of, key=lambda binding: binding.serial):
            reached[id(binding.variable)].append(binding)
        for source, name in zip(self.sources, names, strict=True):
            variable, result = frame.block._var_recursive(source), frame.block.var(name)
            bindings = reached[id(variable)][: None if variable.persistable else 1]
            if len(bindings) > 1:
                counted = tape.computed_from(set(bindings), within=gradient_of)
                bindings = [binding for binding in bindings if binding not in counted]
            if bindings:
                gradient = total([gradient_of[binding] for binding in bindings], note)
                value = _as_declared(gradient.value, bindings[0].value, result)
                note(Sum([gradient], interpreter.write(frame, name, value)))
            elif current := interpreter.find(frame, source):
                interpreter.write(frame, name, _as_declared(None, current.value, result))

    def _seeds(
        self, interpreter: "Interpreter", operator: Operator, frame: Frame
    ) -> list[tuple[Binding, Binding]]:
        given = dict(zip(self.seeded, operator.input("Seeds"), strict=True))
        seeds = []
        for position, name in enumerate(operator.input("Targets")):
            target = interpreter.read(frame, name)
            if frame.block._var_recursive(name).var_type.dtype.kind == "f":
                require_float(targets=target.value)  # a feed may not be what it is declared as
            if position in given:
                weights = interpreter.read(frame, given[position])
                if weights.value.shape != target.value.shape:
                    raise ShapeError(
                        "each target gradient must have the shape of its target.",
                        fix="reshape or expand the target gradient.",
                    )
                seed = Binding(None, weights.value.data.astype(target.value.dtype))
                interpreter.tape.record(Sum([weights], seed))
            else:
                seed = Binding(None, np.ones_like(target.value.data))
            seeds.append((target, seed))
        return seeds

    def links(self, operator: Operator, links: dataflow.Links) -> None:
        """A gradient depends on every value that was used on its path."""
        seeds = operator.input("Seeds")
        used = {name for passed in self.path for name in links[passed]}
        dataflow.link_all(links, operator.output("Gradients"), [*used, *self.path, *seeds])


def _as_declared(gradient: Gradient | None, source: Value, result: Variable) -> Value:
    """A gradient, None for zeros, as a value of the kind that `result` is declared to be."""
    dtype, shape = source.type.dtype, source.type.shape
    if result.type == TypeCode.SELECTED_ROWS and gradient is None:
        return SparseRows(np.zeros(0, np.int64), np.zeros((0, *shape[1:]), dtype), shape[0])
    if result.type == TypeCode.SELECTED_ROWS and isinstance(gradient, SparseRows):
        return gradient
    data = np.zeros(shape, dtype) if gradient is None else np.asarray(dense_gradient(gradient))
    return LoDTensor(data, source.lod if isinstance(source, LoDTensor) else ())
