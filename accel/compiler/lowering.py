"""Lowering: run ops on symbolic values, so that they leave a graph of primitives behind."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from reffluid.core import dataflow
from reffluid.core.errors import ReffluidError
from reffluid.core.operator import Operator
from reffluid.core.program import Block
from reffluid.core.record import REGISTRY, call, parameters_of
from reffluid.core.types import FLOAT32, FLOAT64, INT32, INT64, TypeCode
from reffluid.core.values import LoDTensor, Value
from reffluid.core.variable import Variable

from . import graph as g
from . import primitives as p
from . import tables
from .analysis import Analysis
from .graph import Node, Origin
from .host import (
    INPUTS,
    Dim,
    GuardFailed,
    Host,
    HostProgram,
    host,
    open_size,
    product,
    stepping,
    value_of,
)
from .signature import Signature
from .symbolic import Known, Level, Machinery, NotLowerable, Sparse, Symbolic, Tensor

Rule = TypeVar("Rule", bound=Callable[..., Any])
RULES: dict[str, tuple[Callable[..., Any], frozenset[str]]] = {}


def rule(*op_types: str, as_is: str = "") -> Callable[[Rule], Rule]:
    """Register how ops lower. Like a record's methods, a rule asks for its inputs by name.

    Its first parameter is the Lowering, and it may also ask for `record` and `operator`. Inputs
    arrive as Tensors, except those named in `as_is`. The record's `infer` has accepted their types.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(op_types, (function, frozenset(as_is.split()))))
        return function

    return register


class EmptyArray(Machinery):
    """A tensor array that nothing has written yet."""


class Lowering:
    """The state of lowering consecutive ops of one block, for inputs like the current ones."""

    def __init__(
        self, analysis: Analysis, block: Block, start: int, look_up: Callable[[str], Value | None]
    ) -> None:
        self.analysis, self.block, self.start, self._look_up = analysis, block, start, look_up
        self.signature = Signature()
        self.inputs: dict[str, Tensor] = {}
        self.written: dict[str, Symbolic] = {}
        self.guards: list[Host] = []
        self.checks: list[Node] = []
        self.lookups: dict[Node, list[tuple[Node, Node]]] = defaultdict(list)
        """For each table with a sparse gradient, the index and the Tap of each of its lookups."""
        self.differentiating = block.ops[start] in analysis.covered
        self.scan: Any = None
        """The scan whose body is being lowered."""
        self._samples: list[LoDTensor] = []

    def lower(self, operator: Operator) -> None:
        if operator.type not in RULES or operator.type not in REGISTRY:
            raise NotLowerable("there is no native form of this op")
        if self.differentiating and self.analysis.contested.intersection(dataflow.writes(operator)):
            raise NotLowerable(f"a gradient passes through it, and {self.analysis.why_contested}")
        if any(operator.input(slot) for slot in operator.spec.overrides):
            raise NotLowerable("one of its attributes is given as a tensor")
        function, as_is = RULES[operator.type]
        asked = parameters_of(function)
        given: dict[str, Any] = {"record": operator.record, "operator": operator}
        if operator.sub_block is None and operator.type != "backward":
            given |= self._arguments(operator, as_is)
        results = function(self, **{name: given[name] for name in asked})
        if results is not None:
            for name, value in operator.pair_outputs(
                results if len(operator.spec.outputs) > 1 else [results]
            ):
                self.write(name, value, operator)
        g.attribute(self.checks[-1:], Origin(operator))

    def _arguments(self, operator: Operator, as_is: frozenset[str]) -> dict[str, Any]:
        values = {name: self.read(name) for name in dataflow.reads(operator)}
        if self.analysis.useful.isdisjoint(operator.output_arg_names):
            values = {name: self._stopped(value) for name, value in values.items()}
        if not any(isinstance(value, Machinery) for value in values.values()):
            types = operator.arguments(lambda name: values[name].type)  # type: ignore[union-attr]
            try:
                call(operator.record.infer, types, len(operator.spec.outputs))
            except (ReffluidError, LookupError) as error:
                raise NotLowerable("its inputs do not fit it") from error
        arguments = operator.arguments(values.__getitem__)
        for name, held in arguments.items():
            if name not in as_is and held is not None:
                is_list = isinstance(held, list)
                arguments[name] = list(map(as_tensor, held)) if is_list else as_tensor(held)
        return arguments

    def read(self, name: str) -> Symbolic:
        if name in self.written:
            return self.written[name]
        if name not in self.inputs:
            variable, value = self.block._find_var_recursive(name), None
            if variable is not None:
                value = self._look_up(name)
                self.signature.add(variable, value)
            if variable is None or value is None:
                raise NotLowerable(f"{name} has no value yet")
            if variable.type == TypeCode.LOD_TENSOR_ARRAY and not len(value):  # type: ignore[arg-type]
                return EmptyArray()
            self.inputs[name] = self._input(variable, value)
        return self.inputs[name]

    def _input(self, variable: Variable, value: Value) -> Tensor:
        name, index = variable.name, len(self.inputs)
        if not isinstance(value, LoDTensor):
            raise NotLowerable(f"{name} is not a plain tensor, and was made on the reference")
        if value.dtype not in (FLOAT32, FLOAT64, INT32, INT64):
            raise NotLowerable(f"{name} is {value.dtype}")
        shape: list[Dim] = list(value.shape)
        open_axes = self.signature.open_axes(name)
        for axis in open_axes:
            label = f"rows({name})" if axis == 0 else f"size({name}, {axis})"
            shape[axis] = open_size(host(tables.input_size, INPUTS, index, axis), label)
        if 0 in shape:
            raise NotLowerable(f"{name} has no elements")
        lod = []
        for level in range(len(value.lod)):
            offsets = host(tables.input_offsets, INPUTS, index, level)
            count = open_size(host(tables.count_sequences, offsets), f"sequences({name})")
            lod.append(Level(offsets, count))
        row_axes = max(open_axes[-1] + 1 if open_axes else 0, len(shape) - 1)
        width = product(shape[row_axes:])
        assert isinstance(width, int)
        node = Node(p.Input(index), (), product(shape[:row_axes]), width, value.dtype)
        node.active = self.differentiating and node.is_float and name in self.analysis.useful
        self._samples.append(value)
        return Tensor(node, tuple(shape), tuple(lod))

    def write(self, name: str, value: Symbolic, operator: Operator) -> None:
        if isinstance(value, Tensor):
            kind = operator.block._var_recursive(name).type
            if self.analysis.is_lazy and kind == TypeCode.SELECTED_ROWS:
                raise NotLowerable("its result must stay sparse, for an optimizer in lazy_mode")
            g.attribute([value.node], Origin(operator))
        self.written[name] = value if name in self.analysis.useful else self._stopped(value)

    def _stopped(self, value: Symbolic) -> Symbolic:
        if self.differentiating and isinstance(value, Tensor) and value.node.active:
            return value.with_node(value.node.like(p.Stop(), value.node))
        return value

    def guard(self, function: Callable[..., object], *arguments: Any) -> None:
        """Have each run check a condition on its sizes before the plan starts."""
        self.guards.append(host(function, *arguments))

    def require_equal(self, a: Dim, b: Dim) -> None:
        if a == b:
            return
        steps = stepping(a), stepping(b)
        if all(step and step.segments for step in steps) and a.factor == b.factor:  # type: ignore[union-attr]
            self.guard(tables.require_same_offsets, *(step.segments for step in steps if step))
        elif any(steps):
            raise NotLowerable("it mixes rows that shrink with the batch and rows that do not")
        elif isinstance(a, int) and isinstance(b, int):
            raise NotLowerable("its inputs do not fit it")
        else:
            self.guard(tables.require_equal, value_of(a), value_of(b))

    def with_rows(self, node: Node, rows: Dim) -> Node:
        """The node in another row space, which each run checks to be as large."""
        self.require_equal(node.rows, rows)
        return g.reshape(node, rows, node.width)

    def sample(self, dim: Dim) -> int | None:
        """The size in the run that is being compiled for. Any use of it needs a guard."""
        try:
            return HostProgram([value_of(dim)]).evaluate(self._samples, lambda sequences: 1)[0]
        except (GuardFailed, IndexError, ValueError):
            return None

    def index(self, ids: Tensor, limit: Dim, ignored: int | None = None) -> Node:
        """The elements of `ids` as a checked index. The check stays even if nothing uses it."""
        if ids.node.is_float:
            raise NotLowerable("its indices are not integers")
        flat = ids.matrix(len(ids.shape))
        self.checks.append(Node(p.CheckIndex(limit, ignored), [flat], flat.rows, 1, INT64))
        return self.checks[-1]


def as_tensor(value: Symbolic) -> Tensor:
    match value:
        case Tensor():
            return value
        case Sparse():
            return value.to_dense()
        case Known(known) if known.dtype in (INT32, INT64):
            elements = host(np.array, tuple(known.data.ravel().tolist()), known.dtype)
            return Tensor(g.table(p.Table(elements), known.data.size, known.dtype), known.shape)
    raise NotLowerable("it reads a loop's counter, condition, rank table or array")


def require_floats(*tensors: Tensor | None) -> np.dtype:
    """The one floating-point dtype of the tensors."""
    dtypes: Sequence[np.dtype] = list({tensor.dtype for tensor in tensors if tensor})
    if len(dtypes) > 1 or dtypes[0].kind != "f":
        raise NotLowerable(f"it computes on {' and '.join(sorted(map(str, dtypes)))}")
    return dtypes[0]


def require_whole_batch(*tensors: Tensor) -> None:
    if any(tensor.is_stepped for tensor in tensors):
        raise NotLowerable("it is not row-wise: it mixes the rows of a step")
