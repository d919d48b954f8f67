"""The block interpreter: what running a program means."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from ..core import dataflow
from ..core.backend import Backend, Report, Run
from ..core.diagnosis import explain_run_error
from ..core.errors import (
    OP_FAILURES,
    FeedError,
    FetchError,
    ReffluidError,
    ShapeError,
    UnsetError,
    failure_of,
)
from ..core.operator import Operator
from ..core.record import Record, call
from ..core.remembering import remembered
from ..core.types import TypeCode
from ..core.values import LoDTensor, TensorArray, Value, densified
from ..core.variable import Variable
from ..ops.checks import require_integer
from .forgetting import passed_arrays
from .frame import Binding, Frame
from .tape import Application, Tape

MOST_ELEMENTS = 1 << 56
"""More than any machine can hold. NumPy's own counts may overflow beyond it, unchecked."""


class ReferenceBackend(Backend):
    """Runs every op as its record defines it, in NumPy."""

    def run(self, run: Run, report: Report | None = None) -> list[Value]:
        return Interpreter(run).execute()

    def describe(self) -> list[str]:
        return [f"ReferencePlace(): NumPy {np.__version__}"]


class Interpreter:
    """The state of one run."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.top = Frame(run.program.global_block())
        self.tape = Tape(run.program)
        self.loops: list[tuple[Operator, int]] = []
        self.to_commit: dict[str, Value] = {}
        self.unshared: set[LoDTensor] = set()
        """Those of them that the scope may have without a copy."""

    def execute(self) -> list[Value]:
        """Bind the feeds, run every op, read the fetches, and only then change the scope."""
        for name, value in self.run.feeds.items():
            self.write(self.top, name, value)
        with np.errstate(all="ignore"):  # NaN and infinity are values like any other
            self.run_block(self.top)
        fetched = [self.fetch(name) for name in self.run.fetches]
        self.commit()
        return fetched

    def commit(self) -> None:
        tensors = {name: x for name, x in self.to_commit.items() if isinstance(x, LoDTensor)}
        self.run.scope._commit_all(tensors, self.unshared)

    def fetch(self, name: str) -> Value:
        value = self.read(self.top, name).value
        if self.run.fetches_must_be_dense and isinstance(value, LoDTensor) and value.lod:
            raise FetchError(
                f"{name} is {value}, and a NumPy array cannot hold its LoD.",
                fix="pass return_numpy=False, and read the rows with np.array(tensor).",
            )
        return value

    def run_block(self, frame: Frame) -> None:
        for operator in frame.block.ops:
            self.run_op(operator, frame)

    def run_op(self, operator: Operator, frame: Frame) -> None:
        with self.blaming(operator, frame):
            if hasattr(operator.record, "run"):
                operator.record.run(self, operator, frame)
            else:
                self.apply(operator, frame)

    def apply(self, operator: Operator, frame: Frame) -> None:
        """Compute an op's outputs from its inputs, and bind them."""
        spec, record = operator.spec, self._with_overrides(operator, frame)
        inputs = {name: self.read(frame, name) for name in dataflow.reads(operator)}
        sparse = {n for slot in spec.inputs if slot.takes_sparse for n in operator.names_in(slot)}
        values = {
            name: binding.value if name in sparse else densified(binding.value)
            for name, binding in inputs.items()
        }
        types = operator.arguments(lambda name: values[name].type)
        for result in call(record.infer, types, len(spec.outputs)):
            if math.prod(getattr(result, "shape", ())) > MOST_ELEMENTS:
                raise MemoryError(f"Its result would be {result}")
        arguments = operator.arguments(values.__getitem__)
        results = call(record.forward, arguments, len(spec.outputs))
        outputs = {
            name: self.write(frame, name, value) for name, value in operator.pair_outputs(results)
        }
        if spec.differentiable and self.tape.follows(outputs):
            self.tape.record(Application(operator, record, arguments, results, inputs, outputs))

    def _with_overrides(self, operator: Operator, frame: Frame) -> Record:
        """The op's record, with the attributes that this run supplies as tensors."""
        record = operator.record
        for slot, attribute in operator.spec.overrides.items():
            tensors = [self.read(frame, name).value for name in operator.input(slot)]
            if tensors:
                if operator.spec.counts_with(attribute):
                    for tensor in tensors:
                        require_integer(**{attribute: tensor})
                numbers = [number for tensor in tensors for number in tensor.data.ravel().tolist()]
                is_list = isinstance(getattr(record, attribute), tuple)
                if not is_list and len(numbers) != 1:
                    raise ShapeError(
                        f"{operator.type} needs one number for {attribute}, not {len(numbers)}.",
                        fix="pass a variable of shape [1].",
                    )
                value = tuple(numbers) if is_list else numbers[0]
                record = dataclasses.replace(record, **{attribute: value})
        return record

    def find(self, frame: Frame, name: str) -> Binding | None:
        """The current binding of `name`. Persistables start from the scope, and arrays empty."""
        owner = frame.owner(name)
        if name not in owner.bindings:
            variable = owner.block.var(name)
            if variable.type == TypeCode.LOD_TENSOR_ARRAY:
                owner.bind(name, TensorArray(variable.var_type.but(kind=TypeCode.LOD_TENSOR)))
            elif variable.persistable:
                stored = self.to_commit.get(name) or self.run.scope.read(name)
                if stored is not None:
                    owner.bind(name, stored)
        return owner.bindings.get(name)

    def read(self, frame: Frame, name: str) -> Binding:
        binding = self.find(frame, name)
        if binding is None:
            raise _unset(frame.owner(name).block.var(name), list(self.run.feeds))
        return binding

    def write(self, frame: Frame, name: str, value: Value) -> Binding:
        binding = frame.bind(name, value)
        if binding.variable is not None and binding.variable.persistable:
            self.to_commit[name] = densified(value)
        return binding

    def forget_passed_slots(self, loop: Operator, frame: Frame) -> None:
        """After a turn, let go of the array slots that it has left behind for good."""
        for name, counter in remembered(self.run.program, passed_arrays, passed_arrays)[loop]:
            if name not in self.run.fetches and not self.tape.follows([name]):
                array, slot = self.read(frame, name).value, self.read(frame, counter).value.data
                if array.read(passed := slot.item() - 1) is not None:
                    frame.bind(name, array.write(passed, None))

    @contextlib.contextmanager
    def at_step(self, loop: Operator, step: int) -> Iterator[None]:
        self.loops.append((loop, step))
        try:
            yield
        finally:
            self.loops.pop()

    @contextlib.contextmanager
    def blaming(self, operator: Operator, frame: Frame) -> Iterator[None]:
        """Tie any failure to the op, unless one nested in it has taken the blame already."""
        try:
            try:
                yield
            except ReffluidError:
                raise
            except OP_FAILURES as error:
                raise failure_of(operator.type, error) from error
        except ReffluidError as error:
            if error.op_type is None:

                def value_of(name: str) -> Value | None:
                    binding = self.find(frame, name)
                    return None if binding is None else binding.value

                explain_run_error(error, operator, self.loops, value_of, self.run.feeds)
            raise


def _unset(variable: Variable, fed: list[str]) -> ReffluidError:
    name = variable.name
    if variable.is_data:
        return FeedError(
            f"{name} was not fed. The feed holds: {', '.join(fed) or 'nothing'}.",
            fix=f"add {name!r}, declared at {variable.site} as {variable.var_type}, to the feed.",
        )
    if variable.persistable:
        return UnsetError(
            f"{name} has no value in the scope.",
            fix="run the startup program first, or load the parameters, in this same scope.",
        )
    if variable.op is None and variable.block.idx == 0:
        return UnsetError(
            f"{name}, declared at {variable.site}, is read, but no op of this program writes it.",
            fix="assign to it first, or make it persistable to keep its startup value.",
        )
    return UnsetError(
        f"{name}, declared at {variable.site}, is read before anything has written it.",
        fix="give it a value that does not depend on a loop or branch having run.",
    )
