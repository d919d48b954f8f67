"""Turn an op's bare complaint into a message about the user's program."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence

from . import dataflow
from .errors import DTypeError, LoDError, ReffluidError, ShapeError
from .operator import Operator
from .source import Site
from .values import LoDTensor, RankTable, SparseRows, Value
from .variable import Parameter, Variable

Position = Sequence[tuple[Operator, int]]
"""The loops that are running, outermost first, each with its step, counted from 0."""


def explain_build_error(error: ReffluidError, operator: Operator) -> None:
    error.op_type = operator.type
    error.context = [f"while adding {operator.type}"]
    error.facts += [
        f"{label} = {variable.name}  {variable.var_type}: {_origin(variable, operator)}"
        for label, variable in _blamed(error, operator)
    ]


def explain_run_error(
    error: ReffluidError,
    operator: Operator,
    position: Position,
    value_of: Callable[[str], Value | None],
    feeds: Mapping[str, Value],
) -> None:
    error.op_type, error.site = operator.type, operator.site
    error.context = [
        f"at step {step} of the {loop_kind(loop)} opened on {_where(loop.site, operator)}"
        for loop, step in reversed(position)
    ]
    blamed = list(_blamed(error, operator))
    values = {v.name: value for _, v in blamed if (value := value_of(v.name)) is not None}
    behind = _fed_behind(operator, [variable.name for _, variable in blamed], feeds)
    if isinstance(error, DTypeError):
        held = {value.type.dtype for value in values.values()}
        behind = [(v, fed) for v, fed in behind if v.var_type.dtype != fed.type.dtype in held]
        if behind:  # then the weights that it met are not at fault
            error.cause = f"the feed {behind[-1][0].name} has the wrong dtype: {error.cause}"
            blamed = [(label, v) for label, v in blamed if not isinstance(v, Parameter)]
    for label, variable in blamed:
        if (value := values.get(variable.name)) is not None:
            origin = _origin_in_loop(variable, operator, position, value_of)
            # How many rows a sparse value lists depends on the backend.
            shown = f"{value.type}, sparse" if isinstance(value, SparseRows) else value
            error.facts.append(f"{label} = {variable.name}  {shown}: {origin}")
    if isinstance(error, ShapeError | LoDError):
        _suggest_static_input(error, blamed, position, value_of)
    _trace_to_stored(error, operator, values, feeds)
    _trace_to_feeds(error, operator, behind)


def loop_kind(loop: Operator) -> str:
    if loop.type == "recurrent":
        return "StaticRNN"
    writers = (loop.block._var_recursive(name).op for name in loop.input("X"))
    ranked = any(writer is not None and writer.type == "max_sequence_len" for writer in writers)
    return "DynamicRNN" if ranked else "While"


def _blamed(error: ReffluidError, operator: Operator) -> Iterator[tuple[str, Variable]]:
    """The inputs that the error names, or all of them if it names none."""
    for slot in operator.spec.inputs:
        if slot.argument in error.blame or (not error.blame and operator.sub_block is None):
            for index, name in enumerate(operator.names_in(slot)):
                label = f"{slot.argument}[{index}]" if slot.variadic else slot.argument
                yield label, operator.block._var_recursive(name)
    for slot_name, attribute in operator.spec.overrides.items():
        if attribute in error.blame or not error.blame:
            for name in operator.input(slot_name):
                yield attribute, operator.block._var_recursive(name)


def _where(site: Site, operator: Operator) -> str:
    return f"line {site.line}" if site.file == operator.site.file else str(site)


def _origin(variable: Variable, operator: Operator) -> str:
    where = _where(variable.site, operator)
    if variable.is_data:
        return f"a feed ({where})"
    if isinstance(variable, Parameter):
        return f"a parameter ({where})"
    if variable.op is None:
        return f"declared on {where}"
    return f"from {variable.op.type} ({_where(variable.op.site, operator)})"


def _origin_in_loop(
    variable: Variable,
    operator: Operator,
    position: Position,
    value_of: Callable[[str], Value | None],
) -> str:
    maker, where = variable.op, _where(variable.site, operator)
    if maker is not None and maker.type == "shrink_rnn_memory":
        source = maker.block._var_recursive(maker.input("X")[0]).op
        is_memory = source is not None and source.type == "read_from_array"
        origin = f"a {'memory' if is_memory else 'static input'} ({where})"
        table, step = value_of(maker.input("RankTable")[0]), value_of(maker.input("I")[0])
        if isinstance(table, RankTable) and isinstance(step, LoDTensor):
            running = len(table.running(step.data.item()))
            if running < len(table.order):
                item, length = table.order[running], table.lengths[running]
                origin += f", which shrank when batch item {item} ended after {length} steps"
        return origin
    if _is_outside_rnn(variable, position):
        return f"made outside the loop ({where}), so it never shrinks"
    return _origin(variable, operator)


def _is_outside_rnn(variable: Variable, position: Position) -> bool:
    """Whether a user's batch-sized variable comes from outside the innermost DynamicRNN."""
    rnns = [loop for loop, _ in position if loop_kind(loop) == "DynamicRNN"]
    if not rnns or variable.persistable or variable.shape[:1] != (-1,):
        return False
    made_for_rnn = variable.op is not None and variable.op.input("RankTable")
    return variable.block.idx <= rnns[-1].block.idx and not made_for_rnn


def _suggest_static_input(
    error: ReffluidError,
    blamed: Sequence[tuple[str, Variable]],
    position: Position,
    value_of: Callable[[str], Value | None],
) -> None:
    for label, variable in blamed:
        source = _computed_from(variable, position)
        is_tensor = isinstance(value_of(source.name), LoDTensor)
        if len(blamed) > 1 and is_tensor and _is_outside_rnn(source, position):
            where = f"as {label}" if source is variable else f"in place of {source.name}"
            error.fix = (
                f"inside the block, pass rnn.static_input({source.name}) {where}: "
                "it is reordered and shrunk along with the memories."
            )


def _computed_from(variable: Variable, position: Position) -> Variable:
    """Go back through the innermost loop's ops, while each has one input that is not stored."""
    for operator in reversed(list(dataflow.walk([loop for loop, _ in position[-1:]]))[1:]):
        if variable.op is operator:
            inputs = map(operator.block._var_recursive, set(operator.input_arg_names))
            varying = [source for source in inputs if not source.persistable]
            variable = varying[0] if len(varying) == 1 else variable
    return variable


def _fed_behind(
    operator: Operator, names: Sequence[str], feeds: Mapping[str, Value]
) -> list[tuple[Variable, Value]]:
    top = operator.block.program.global_block()
    reached = dataflow.reachable(names, dataflow.data_links(top.ops))
    return [(top.var(name), feeds[name]) for name in sorted(reached & feeds.keys())]


def _trace_to_stored(
    error: ReffluidError, operator: Operator, values: Mapping[str, Value], fed: Container[str]
) -> None:
    """Point at a parameter that someone has set to a value of another shape or dtype."""
    for name, value in values.items():
        variable, held = operator.block._var_recursive(name), value.type
        if isinstance(variable, Parameter) and name not in fed:
            declared = variable.var_type
            if (isinstance(error, ShapeError) and held.shape != declared.shape) or (
                isinstance(error, DTypeError) and held.dtype != declared.dtype
            ):
                error.fix = f"set {name} to an array of {declared}: the scope holds {held}."


def _trace_to_feeds(
    error: ReffluidError, operator: Operator, feeds: Sequence[tuple[Variable, Value]]
) -> None:
    """Point at each feed that differs from its declaration in the failing way."""
    for variable, value in feeds:
        name, declared, fed = variable.name, variable.var_type, value.type
        fits = declared.rank == fed.rank and all(
            want in (-1, got) for want, got in zip(declared.shape, fed.shape, strict=True)
        )
        if isinstance(error, ShapeError) and not fits:
            fix = f"feed {name} with shape {list(declared.shape)}, or declare what varies as -1."
        elif isinstance(error, DTypeError) and declared.dtype != fed.dtype:
            fix = f"feed {name} as {declared.dtype}, for example with .astype('{declared.dtype}')."
        elif isinstance(error, LoDError) and declared.lod_level > fed.lod_level:
            fix = f"feed {name} as fluid.create_lod_tensor(rows, lengths, place)."
        else:
            continue
        error.fix = fix
        error.facts.append(
            f"This goes back to the feed {name}: declared as {declared} on "
            f"{_where(variable.site, operator)}, but fed as {value}."
        )
