"""Lowering: run ops on symbolic values, so that they leave a graph of primitives behind."""

import contextlib
import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from reffluid.core import dataflow
from reffluid.core.block import Block
from reffluid.core.errors import ReffluidError
from reffluid.core.operator import Operator
from reffluid.core.record import REGISTRY, Record, call, parameters_of
from reffluid.core.types import INT64, TypeCode
from reffluid.core.values import LoDTensor, SparseRows, Value
from reffluid.core.variable import Parameter, Variable
from reffluid.reference.interpreter import MOST_ELEMENTS

from . import graph as g
from . import primitives as p
from . import tables
from .analysis import Analysis
from .graph import Node, Origin
from .host import (
    Dim,
    Host,
    Size,
    host,
    stepping,
    value_of,
)
from .inputs import DTYPES, Inputs
from .loops import Repeat, pinned
from .maps import stopped
from .padding import number
from .signature import Signature, parts_of_sparse
from .sizes import sizes_in
from .stored import Slots
from .symbolic import (
    Known,
    Machinery,
    NeverLowerable,
    NotLowerable,
    Perhaps,
    Sparse,
    Symbolic,
    Tensor,
)

DEEPEST, MOST_UNROLLED_OPS = 16, 4000
_NO_SIZES = frozenset(
    {"seed", "starts", "ends", "int64_values", "ignore_index", "ignore_value", "pad_value"}
    | {"min_average_window", "max_average_window"}
)
"""Integer attributes that are values, or are clipped before any use, and so may be of any size."""
_SPELT_OUT = frozenset({"contextLength", "num_layers", "power_iters", "win_size"})
"""Attributes for each unit of which a rule adds nodes."""
_UNDONE = ("written", "has_loops", "guards", "checks", "read_in_loops", "unrolls", "_locals")

Function = TypeVar("Function", bound=Callable[..., Any])
Condition = Callable[[list[Any]], bool]


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    as_is: frozenset[str]
    when: Condition | None
    sized: str
    computed: frozenset[str]


RULES: dict[str, list[Rule]] = {}


def rule(
    *op_types: str,
    as_is: str = "",
    when: Condition | None = None,
    sized: str = "",
    computed: str = "",
) -> Callable[[Function], Function]:
    """Register how ops lower. Like a record's methods, a rule asks for its inputs by name.

    Its first parameter is the Lowering, and it may also ask for `record` and `operator`. Inputs
    arrive as Tensors, except those named in `as_is`. The record's `infer` has accepted their types.
    A rule with `when` goes before the others, if that holds for the list of the inputs' values.
    The attribute that `sized` names may hold Sizes, none of them 0, if it comes from `shape`.
    Those that `computed` names may hold Tensors of one integer.
    An op that steers a run, such as a loop, reads and writes its variables for itself.
    """

    def register(function: Function) -> Function:
        for op_type in op_types:
            rules = RULES.setdefault(op_type, [])
            rules.append(
                Rule(function, frozenset(as_is.split()), when, sized, frozenset(computed.split()))
            )
            rules.sort(key=lambda each: each.when is None)
        return function

    return register


class Lowering:
    """The state of lowering consecutive ops of one block, for inputs like the current ones."""

    def __init__(
        self, analysis: Analysis, block: Block, start: int, look_up: Callable[[str], Value | None]
    ) -> None:
        self.analysis, self.block, self.start, self._look_up = analysis, block, start, look_up
        self.signature = Signature()
        self.inputs = Inputs()
        self.written: dict[str, Symbolic] = {}
        self.guards: list[Host] = []
        self.checks: list[Node] = []
        self.lookups: dict[Node, list[tuple[Node, Node]]] = defaultdict(list)
        """For each table with a sparse gradient, the index and the Tap of each of its lookups."""
        self.read_in_loops: set[str] = set()
        self.has_loops = False
        self._attempts = itertools.count()
        self.differentiating = block.ops[start] in analysis.covered
        self.scan: Any = None
        """The scan whose body is being lowered."""
        self.loop: Repeat | None = None
        """The innermost general loop or branch whose body is."""
        self.unrolls = False
        """Whether loops must be spelled out, as on the cycle of a scan."""
        self._locals: Mapping[str, Variable] = {}

    def snapshot(self) -> dict[str, Any]:
        """What `restore` needs to undo an attempt. The inputs stay, since they were looked at."""
        lookups = defaultdict(list, {table: list(held) for table, held in self.lookups.items()})
        state = {name: copy.copy(vars(self)[name]) for name in _UNDONE}
        return state | {"lookups": lookups, "scan": self.scan, "loop": self.loop}

    def restore(self, snapshot: dict[str, Any]) -> None:
        vars(self).update(snapshot)

    def lower(self, operator: Operator) -> None:
        if operator.type not in RULES or operator.type not in REGISTRY:
            raise NeverLowerable("there is no native form of this op")
        if (body := operator.sub_block) and self.analysis.levels_within[body.idx] > DEEPEST:
            raise NeverLowerable(f"it holds blocks that are nested over {DEEPEST} deep")
        if next(self._attempts) > MOST_UNROLLED_OPS + 4 * self.analysis.operator_count:
            raise NeverLowerable("spelling out its loops would take too many ops")
        if self.differentiating and self.analysis.contested.intersection(dataflow.writes(operator)):
            raise NotLowerable(f"a gradient passes through it, and {self.analysis.why_contested}")
        given: dict[str, Any] = {"record": self._record(operator), "operator": operator}
        _refuse_huge_numbers(given["record"])
        first_check, steers = len(self.checks), hasattr(operator.record, "run")
        if steers:
            values = {name: self.written.get(name) for name in operator.input_arg_names}
        else:
            values = {name: self.read(name) for name in dataflow.reads(operator)}
        held = list(values.values())
        chosen = next((r for r in RULES[operator.type] if not r.when or r.when(held)), None)
        if chosen is None:
            raise NotLowerable("there is no native form of this op for these inputs")
        if not steers:
            given |= self._arguments(operator, given["record"], values, chosen.as_is)
        asked = parameters_of(chosen.function)
        results = chosen.function(self, **{name: given[name] for name in asked})
        if results is not None:
            for name, value in operator.pair_outputs(
                results if len(operator.spec.outputs) > 1 else [results]
            ):
                self.write(name, value, operator)
        g.attribute(self.checks[first_check:], Origin(operator))
        for name in dataflow.writes(operator) if steers else ():
            if isinstance(value := self.written.get(name), Tensor):
                g.attribute([value.node], Origin(operator))

    def _record(self, operator: Operator) -> Record:
        """The op's record, with the attributes that it gets as tensors."""
        record = operator.record
        for slot, attribute in operator.spec.overrides.items():
            numbers: list[Any] = []
            for value in map(self.read, operator.input(slot)):
                numbers += self._numbers_in(value, attribute, RULES[operator.type])
                is_inexact = isinstance(value, Known) and value.value.dtype.kind not in "iu"
                if is_inexact and operator.spec.counts_with(attribute):
                    raise NotLowerable("its inputs do not fit it")
            is_list = isinstance(getattr(record, attribute), tuple)
            if len(numbers) > 1 and not is_list:
                raise NotLowerable("its inputs do not fit it")
            if numbers:
                record = replace(record, **{attribute: tuple(numbers) if is_list else numbers[0]})
        return record

    def _numbers_in(self, value: Symbolic, attribute: str, rules: list[Rule]) -> Sequence[Any]:
        if isinstance(value, Known):
            return value.value.data.ravel().tolist()
        sizes = sizes_in(value.node) if isinstance(value, Tensor) else None
        varying = [size for size in sizes or () if isinstance(size, Size)]
        if sizes is None or (varying and any(each.sized != attribute for each in rules)):
            is_integer = (
                isinstance(value, Tensor) and value.dtype.kind == "i" and value.shape == (1,)
            )
            if is_integer and all(attribute in each.computed for each in rules):
                return [value]
            raise NotLowerable("one of its attributes is a tensor that is not a constant")
        for size in varying:
            self.guard(tables.require_at_least, value_of(size), 1)
        return sizes

    def lower_block(self, block: Block) -> None:
        with self.within(block):
            self.lower_all(block)

    def lower_all(self, block: Block) -> None:
        for operator in block.ops:
            try:
                self.lower(operator)
            except NotLowerable as refusal:
                where = f"its body is held back by {operator.type} on line {operator.site.line}: "
                raise type(refusal)(
                    refusal if operator.sub_block else f"{where}{refusal}"
                ) from None

    @contextlib.contextmanager
    def within(self, block: Block) -> Iterator[None]:
        """The block's own variables are new inside the `with`, and gone after it."""
        if any(variable.persistable for variable in block.vars.values()):
            raise NotLowerable("its body declares a persistable variable")
        outer, self._locals = self._locals, {**self._locals, **block.vars}
        with self.standing_in(dict.fromkeys(block.vars)):
            yield
        self._locals = outer

    @contextlib.contextmanager
    def standing_in(self, values: Mapping[str, Symbolic | None]) -> Iterator[None]:
        """Give variables other values, or none, inside the `with`."""

        def put(replacements: Mapping[str, Symbolic | None]) -> None:
            for name, value in replacements.items():
                self.written.pop(name, None)
                self.written.update({} if value is None else {name: value})

        earlier = {name: self.written.get(name) for name in values}
        put(values)
        yield
        put(earlier)

    def _arguments(
        self, operator: Operator, record: Record, values: dict[str, Any], as_is: frozenset[str]
    ) -> dict[str, Any]:
        if self.analysis.useful.isdisjoint(operator.output_arg_names):
            values = {name: self._stopped(value) for name, value in values.items()}
        arguments = operator.arguments(values.__getitem__)
        plain = dict(values)
        for slot in operator.spec.inputs:
            if not slot.optional and not operator.names_in(slot):
                raise NotLowerable("its inputs do not fit it")
            if slot.argument not in as_is and arguments[slot.argument] is not None:
                tensors = {name: as_tensor(values[name]) for name in operator.names_in(slot)}
                held = [tensors[name] for name in operator.names_in(slot)]
                arguments[slot.argument] = held if slot.variadic else held[0]
                plain |= {n: x for n, x in tensors.items() if isinstance(values[n], Machinery)}
        if not any(isinstance(value, Machinery) for value in plain.values()):
            types = operator.arguments(lambda name: plain[name].type)
            try:
                infer = _as_declared(operator, record).infer
                results = call(infer, types, len(operator.spec.outputs))
            except (ReffluidError, LookupError) as error:
                raise NotLowerable("its inputs do not fit it") from error
            if any(abs(math.prod(getattr(x, "shape", ()))) > MOST_ELEMENTS for x in results):
                raise NotLowerable("its result is too large for any machine")
        return arguments

    def read(self, name: str) -> Symbolic:
        if (value := self.peek(name)) is None:
            raise NotLowerable(f"{name} has no value yet")
        return self.certain(value) if isinstance(value, Perhaps) else value

    def certain(self, value: Tensor | Perhaps) -> Tensor:
        """The run fails here unless the variable has a value."""
        if isinstance(value, Tensor):
            return value
        self.checks.append(g.require(pinned(value.is_set, self.loop)))
        return value.value.with_node(g.after(value.value.node, self.checks[-1]))

    def peek(self, name: str) -> Symbolic | None:
        if name in self.written:
            return self.written[name]
        if name in self._locals:
            return Slots({}) if self._locals[name].type == TypeCode.LOD_TENSOR_ARRAY else None
        if self.loop is not None:
            self.read_in_loops.add(name)
        if name not in self.inputs:
            if (variable := self.block._find_var_recursive(name)) is None:
                return None
            value = self._look_up(name)
            self.signature.add(variable, value)
            if value is None:
                return None
            if variable.type == TypeCode.LOD_TENSOR_ARRAY and not len(value):  # type: ignore[arg-type]
                return Slots({})
            if isinstance(value, SparseRows) and not self.differentiating:
                return self._sparse_input(name, value)
            if not isinstance(value, LoDTensor):
                raise NotLowerable(f"{name} is not a plain tensor, and was made on the reference")
            if value.lod and isinstance(variable, Parameter):
                raise NotLowerable(f"the parameter {name} has been given a LoD")
            node = self.inputs.add(name, value, self.signature.open_axes(name)).node
            node.active = self.may_vary(name, node)
        return self.inputs[name]

    def is_stored(self, name: str) -> bool:
        """Whether it is an input from the scope, as weights are."""
        variable = self.block._find_var_recursive(name)
        is_input = name in self.inputs and name not in self.written
        return is_input and variable is not None and variable.persistable

    def is_steady(self, name: str) -> bool:
        """Whether it is a stored tensor of a fixed size, which the program never writes."""
        return (
            self.is_stored(name) and name not in self.analysis.written and not self.inputs[name].lod
        )

    def may_vary(self, name: str, node: Node) -> bool:
        """Whether a gradient may pass through that value of the variable."""
        is_own = " " in name  # the compiler's own variables have no stop_gradient
        return self.differentiating and node.can_vary and (is_own or name in self.analysis.useful)

    def _sparse_input(self, name: str, value: SparseRows) -> Sparse:
        if len(shape := value.type.shape) != 2:
            raise NotLowerable(f"{name} is not the gradient of a table")
        ids, rows = (
            self.inputs.get(part) or self.inputs.add(part, held, [0])
            for part, held in parts_of_sparse(name, value).items()
        )
        index, table = self.index(ids, shape[0]), g.filled(0, shape[0], shape[1], rows.dtype)
        return Sparse(((index, self.with_rows(rows.node, index.rows)),), Tensor(table, shape))

    def write(self, name: str, value: Symbolic, operator: Operator) -> None:
        if isinstance(value, Tensor):
            if value.node.width < 1:
                raise NotLowerable("its rows have no elements")
            kind = operator.block._var_recursive(name).type
            if self.analysis.is_lazy and kind == TypeCode.SELECTED_ROWS:
                raise NotLowerable("its result must stay sparse, for an optimizer in lazy_mode")
            g.attribute([value.node], Origin(operator))
        self.bind(name, value)

    def bind(self, name: str, value: Symbolic) -> None:
        self.written[name] = value if name in self.analysis.useful else self._stopped(value)

    def _stopped(self, value: Symbolic) -> Symbolic:
        if self.differentiating and isinstance(value, Tensor) and value.node.active:
            return value.with_node(stopped(value.node))
        return value

    def guard(self, function: Callable[..., object], *arguments: Any) -> None:
        """Have each run check a condition on its sizes before the plan starts."""
        self.guards.append(host(function, *arguments))

    def require_equal(self, a: Dim, b: Dim) -> None:
        if a == b:
            return
        steps = stepping(a), stepping(b)
        if all(step and step.used for step in steps):
            self._require_same_count(a, b)
        elif all(step and step.segments for step in steps) and a.factor == b.factor:  # type: ignore[union-attr]
            self.guard(tables.require_same_offsets, *(step.segments for step in steps if step))
        elif any(steps):
            raise NotLowerable("it mixes rows that shrink with the batch and rows that do not")
        elif isinstance(a, int) and isinstance(b, int):
            raise NotLowerable("its inputs do not fit it")
        else:
            self.guard(tables.require_equal, value_of(a), value_of(b))

    def _require_same_count(self, a: Dim, b: Dim) -> None:
        if value_of(a) != value_of(b):
            raise NotLowerable("it mixes beams of different sizes")
        self.checks.append(g.require(g.compare("equal", number(a), number(b))))

    def require_same_shape(self, a: Sequence[Dim], b: Sequence[Dim]) -> None:
        if len(a) != len(b):
            raise NotLowerable("its inputs do not fit it")
        for ours, theirs in zip(a, b, strict=True):
            self.require_equal(ours, theirs)

    def single(self, x: Tensor) -> Node:
        """The one element of `x`."""
        self.require_same_shape(x.shape, (1,) * len(x.shape))
        return g.reshape(x.node, 1, 1)

    def with_rows(self, node: Node, rows: Dim) -> Node:
        """The node in another row space, which each run checks to be as large."""
        self.require_equal(node.rows, rows)
        return g.reshape(node, rows, node.width)

    def sample(self, dim: Dim) -> int | None:
        """The size in the run that is being compiled for. Any use of it needs a guard."""
        return None if stepping(dim) else self.inputs.sample(dim)

    def index(self, ids: Tensor, limit: Dim, ignored: int | None = None) -> Node:
        """The elements of `ids` as a checked index. The check stays even if nothing uses it."""
        if ids.dtype.kind != "i":
            raise NotLowerable("its indices are not integers")
        flat = ids.matrix(len(ids.shape))
        self.checks.append(Node(p.CheckIndex(limit, ignored), [flat], flat.rows, 1, INT64))
        return self.checks[-1]


def _as_declared(operator: Operator, record: Record) -> Record:
    """With -1 for each Size or Tensor among its attributes, as at build time."""

    def declared(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(declared, value))
        return -1 if isinstance(value, Size | Tensor) else value

    names = {name for each in RULES[operator.type] for name in (each.sized, *each.computed) if name}
    changes = {name: declared(getattr(record, name)) for name in names}
    return replace(record, **changes) if changes else record


def _refuse_huge_numbers(record: Record) -> None:
    """Rules and kernels add and multiply sizes in 64 bits, which must not wrap around."""
    for name, value in vars(record).items():
        numbers = () if name in _NO_SIZES else value if isinstance(value, tuple) else (value,)
        if any(isinstance(each, int) and abs(each) > 2**31 for each in numbers):
            raise NotLowerable(f"its {name} is beyond 32 bits")
        if name in _SPELT_OUT and value > MOST_UNROLLED_OPS:
            raise NotLowerable(f"its {name} would take too many steps to spell out")


def as_tensor(value: Symbolic) -> Tensor:
    match value:
        case Tensor():
            return value
        case Sparse():
            return value.to_dense()
        case Known(known) if known.dtype not in DTYPES:
            raise NotLowerable(f"it computes on {known.dtype}")
        case Known(known) if known.data.size == 1:
            return Tensor(g.constant(known.data.item(), known.dtype), known.shape)
        case Known(known):
            elements = host(np.frombuffer, known.data.tobytes(), known.dtype)
            return Tensor(g.table(p.Table(elements), known.data.size, known.dtype), known.shape)
    return value.to_tensor()


def require_floats(*tensors: Tensor | None) -> np.dtype:
    """The one floating-point dtype of the tensors."""
    dtypes: Sequence[np.dtype] = list({tensor.dtype for tensor in tensors if tensor})
    if len(dtypes) > 1 or dtypes[0].kind != "f":
        raise NotLowerable(f"it computes on {' and '.join(sorted(map(str, dtypes)))}")
    return dtypes[0]


def require_whole_batch(*tensors: Tensor) -> None:
    if any(tensor.is_stepped for tensor in tensors):
        raise NotLowerable("it is not row-wise: it mixes the rows of a step")
