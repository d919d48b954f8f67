"""Programs as `ProgramDesc` messages: the files `__model__` and `.pdmodel`.

A file says what an inference model takes and gives through `feed` and `fetch` ops. In memory
those are two lists of names instead, so no backend ever meets either op.
"""

from collections.abc import Iterator, Mapping, Sequence

from ..core import dataflow
from ..core.block import Block
from ..core.errors import ReffluidError, UnsupportedError
from ..core.operator import Operator, OpRole
from ..core.program import Program
from ..core.types import FLOAT32, INT64, TypeCode, VarType, as_dtype
from ..core.variable import Variable
from . import attributes, mistaken, schema
from .errors import damaged
from .limits import check_read, check_written
from .schema import Message
from .validation import check_blocks, check_ops

VERSION = 1_008_005  # 1.8.5, as major * 10**6 + minor * 10**3 + patch
_TOO_NEW = 1_009_000

_PORTS = {"feed": TypeCode.FEED_MINIBATCH, "fetch": TypeCode.FETCH_LIST}
_LOD_FIELDS = {TypeCode.LOD_TENSOR: "lod_tensor", TypeCode.LOD_TENSOR_ARRAY: "tensor_array"}


class SavedProgram(Program):
    """A program from a file, with the names of its feeds and fetches in their `col` order."""

    def __init__(self) -> None:
        super().__init__()
        self._is_from_file = True
        self.feed_names: list[str] = []
        self.fetch_names: list[str] = []
        self.file_version = 0  # Fluid began to write its own version in 1.6


def encode(program: Program, feeds: Sequence[str] = (), fetches: Sequence[str] = ()) -> bytes:
    top = program.global_block()
    desc = schema.new("ProgramDesc", version={"version": VERSION})
    for block in program.blocks:
        variables, operators = list(block.vars.values()), block.ops
        if block is top and (feeds or fetches):
            variables += [_port(top, name) for name in _PORTS]
            operators = [
                *(_port_op(top, "feed", "feed", name, col) for col, name in enumerate(feeds)),
                *block.ops,
                *(_port_op(top, "fetch", name, "fetch", col) for col, name in enumerate(fetches)),
            ]
        desc.blocks.add(
            idx=block.idx,
            parent_idx=block.parent_idx,
            vars=map(_encode_variable, variables),
            ops=map(_encode_op, operators),
        )
    for count, unit in _counts(desc):
        check_written("this program", count, unit)
    return desc.SerializeToString()


def _counts(desc: Message) -> Iterator[tuple[int, str]]:
    """What has a limit. Each count is quick to take if those before it are within theirs."""
    yield len(desc.blocks), "blocks"
    yield sum(len(block.ops) for block in desc.blocks), "ops"
    yield sum(len(block.vars) for block in desc.blocks), "variables"
    for block in desc.blocks:
        for variable in block.vars:
            tensor, lod_level = _declared(variable)
            yield len(tensor.dims), "axes"
            yield lod_level, "LoD levels"


def _port(top: Block, name: str) -> Variable:
    if name in top.vars:
        raise UnsupportedError(
            f"an inference model cannot have a variable called {name}: its file uses that name.",
            fix=f"rename the variable declared at {top.var(name).site}.",
        )
    return Variable(top, name, VarType(FLOAT32, kind=_PORTS[name]), persistable=True)


def _port_op(top: Block, op_type: str, source: str, target: str, col: int) -> Operator:
    attrs = {"col": col, "op_role": OpRole.Forward}
    return Operator(top, op_type, {"X": [source]}, {"Out": [target]}, attrs)


def _encode_variable(variable: Variable) -> Message:
    var_type = schema.new("VarType", type=variable.type)
    tensor = schema.new("TensorDesc", data_type=variable.dtype, dims=variable.shape)
    if variable.type in _LOD_FIELDS:
        described = getattr(var_type, _LOD_FIELDS[variable.type])
        described.tensor.CopyFrom(tensor)
        described.lod_level = variable.lod_level
    elif variable.type == TypeCode.SELECTED_ROWS:
        var_type.selected_rows.CopyFrom(tensor)
    return schema.new(
        "VarDesc",
        name=variable.name.encode(),
        type=var_type,
        persistable=bool(variable.persistable),
        need_check_feed=bool(variable.need_check_feed),
    )


def _encode_op(operator: Operator) -> Message:
    return schema.new(
        "OpDesc",
        type=operator.type.encode(),
        inputs=_encode_slots(operator.inputs),
        outputs=_encode_slots(operator.outputs),
        attrs=attributes.encode(operator),
    )


def _encode_slots(slots: Mapping[str, Sequence[str]]) -> list[Message]:
    return [
        schema.new("Slot", parameter=slot.encode(), arguments=[name.encode() for name in names])
        for slot, names in slots.items()
    ]


def decode(data: bytes, source: str) -> SavedProgram:
    """The program in `data`. It may hold ops that cannot run: see `validation.unsupported`."""
    with mistaken.expecting(mistaken.PROGRAM, source, data):
        return _checked_program(schema.parse("ProgramDesc", data, source), source)


def _checked_program(desc: Message, source: str) -> SavedProgram:
    if desc.version.version >= _TOO_NEW:
        raise UnsupportedError(
            f"{source} was written by Paddle {version_text(desc.version.version)}, "
            "and reffluid reads up to Fluid 1.8.",
            fix="load it with that version of Paddle.",
        )
    for count, unit in _counts(desc):
        check_read(source, count, unit)
    try:
        program = _decode_program(desc)
        check_blocks(program)
        check_ops(program)
    except (ReffluidError, ValueError) as error:
        why = error.cause if isinstance(error, ReffluidError) else str(error)
        raise damaged(source, why.rstrip(".")) from None
    _mark_writers_and_data(program)
    return program


def version_text(version: int) -> str:
    """
    >>> version_text(1_006_003)
    '1.6.3'
    """
    return f"{version // 10**6}.{version // 10**3 % 10**3}.{version % 10**3}"


def _decode_program(desc: Message) -> SavedProgram:
    if not desc.blocks:
        raise ValueError("it holds no block")
    program = SavedProgram()
    program.file_version = desc.version.version
    program.blocks = [Block(program, block.idx, block.parent_idx) for block in desc.blocks]
    for block, block_desc in zip(program.blocks, desc.blocks, strict=True):
        for var_desc in block_desc.vars:
            if var_desc.type.type not in _PORTS.values():
                block.add(_decode_variable(var_desc, block))
        block.ops = [_decode_op(op_desc, block) for op_desc in block_desc.ops]
    top = program.global_block()
    program.feed_names = _take_ports(top, "feed")
    program.fetch_names = _take_ports(top, "fetch")
    return program


def _declared(desc: Message) -> tuple[Message, int]:
    """A variable's TensorDesc and its LoD level."""
    if desc.type.type in _LOD_FIELDS:
        described = getattr(desc.type, _LOD_FIELDS[desc.type.type])
        return described.tensor, described.lod_level
    return desc.type.selected_rows, 0


def _decode_variable(desc: Message, block: Block) -> Variable:
    kind, (tensor, lod_level) = TypeCode(desc.type.type), _declared(desc)
    dtype = INT64 if kind == TypeCode.LOD_RANK_TABLE else FLOAT32
    # Some of Fluid's layers declare a result's kind in the place of its element type.
    if tensor.HasField("data_type") and tensor.data_type != kind:
        dtype = as_dtype(tensor.data_type)
    shape = tuple(max(size, -1) for size in tensor.dims)  # Fluid multiplies -1 like any size
    return Variable(
        block,
        desc.name.decode(),
        VarType(dtype, shape, max(lod_level, 0), kind),
        persistable=desc.persistable,
        need_check_feed=desc.need_check_feed,
    )


def _decode_op(desc: Message, block: Block) -> Operator:
    inputs, outputs = _decode_slots(desc.inputs), _decode_slots(desc.outputs)
    attrs = attributes.decode(desc, block.program)
    return Operator(block, desc.type.decode(), inputs, outputs, attrs)


def _decode_slots(slots: Sequence[Message]) -> dict[str, list[str]]:
    return {
        slot.parameter.decode(): [name.decode() for name in slot.arguments]
        for slot in slots
        if slot.arguments
    }


def _take_ports(top: Block, op_type: str) -> list[str]:
    """Remove the feed or the fetch ops, and return their variables in the order of `col`."""
    ports = [operator for operator in top.ops if operator.type == op_type]
    top.ops = [operator for operator in top.ops if operator.type != op_type]
    names = [""] * len(ports)
    for port in ports:
        col, held = (
            port.attrs.get("col"),
            port.output("Out") if op_type == "feed" else port.input("X"),
        )
        if not isinstance(col, int) or not 0 <= col < len(names) or names[col] or len(held) != 1:
            raise ValueError(f"its {op_type} ops are not one variable each, numbered from 0")
        if not held[0]:
            raise ValueError(f"one of its {op_type} ops has a variable without a name")
        names[col] = top.var(held[0]).name
    return names


def _mark_writers_and_data(program: SavedProgram) -> None:
    """Restore what a file does not say, and errors need: where each variable comes from."""
    top = program.global_block()
    for operator in dataflow.walk(top.ops):
        for name in operator.output_arg_names if operator.sub_block is None else ():
            if (variable := operator.block._find_var_recursive(name)) is not None:
                variable.op = operator
    written = {name for operator in top.ops for name in operator.output_arg_names}
    fed = set(program.feed_names)
    for name, variable in top.vars.items():
        from_outside = name not in written and variable.op is None and not variable.persistable
        if name in fed or (from_outside and variable.type == TypeCode.LOD_TENSOR):
            variable.is_data = variable.stop_gradient = True
