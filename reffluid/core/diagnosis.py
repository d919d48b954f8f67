"""Turn an op's bare complaint into a message about the user's program."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from . import dataflow
from .errors import DTypeError, LoDError, ReffluidError, ShapeError
from .operator import Operator
from .source import Site
from .values import LoDTensor, RankTable, Value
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
    for label, variable in blamed:
        if (value := value_of(variable.name)) is not None:
            origin = _origin_in_loop(variable, operator, position, value_of)
            error.facts.append(f"{label} = {variable.name}  {value}: {origin}")
    if isinstance(error, ShapeError | LoDError):
        _suggest_static_input(error, blamed, position, value_of)
    _trace_to_feeds(error, operator, [variable.name for _, variable in blamed], feeds)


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


def _trace_to_feeds(
    error: ReffluidError, operator: Operator, names: Sequence[str], feeds: Mapping[str, Value]
) -> None:
    """Point at each feed behind `names` that differs from its declaration in the failing way."""
    top = operator.block.program.global_block()
    for name in sorted(dataflow.reachable(names, dataflow.data_links(top.ops)) & feeds.keys()):
        declared, fed = top.var(name).var_type, feeds[name].type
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
            f"{_where(top.var(name).site, operator)}, but fed as {feeds[name]}."
        )
