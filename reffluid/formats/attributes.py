"""Op attributes in a program file, where each has one of twelve types."""

import enum
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np

from ..core.block import Block
from ..core.errors import UnsupportedError
from ..core.operator import Operator
from ..core.program import Program
from . import schema
from .schema import Message


class AttrType(enum.IntEnum):
    INT = 0
    FLOAT = 1
    STRING = 2
    INTS = 3
    FLOATS = 4
    STRINGS = 5
    BOOLEAN = 6
    BOOLEANS = 7
    BLOCK = 8
    LONG = 9
    BLOCKS = 10
    LONGS = 11

    @property
    def field(self) -> str:
        """The field of an Attr message that holds a value of this type."""
        return _FIELDS[self]

    @property
    def is_list(self) -> bool:
        return self.name.endswith("S")


_FIELDS = (
    *("i", "f", "s", "ints", "floats", "strings"),
    *("b", "bools", "block_idx", "l", "blocks_idx", "longs"),
)
_ELEMENTS = {bool: "BOOLEAN", int: "INT", float: "FLOAT", str: "STRING", Block: "BLOCK"}

# The integer attributes that Fluid declares as 64 bits wide, however small their values.
_WIDE = {
    "adam": "min_row_size_to_use_multithread",
    "arg_max": "axis",
    "arg_min": "axis",
    "assign_value": "int64_values",
    "average_accumulates": "max_average_window min_average_window",
    "eye": "num_rows num_columns",
    "fill_constant": "shape",
    "gaussian_random": "shape",
    "hash": "mod_by",
    "lookup_table": "padding_idx",
    "lookup_table_v2": "padding_idx",
    "randint": "shape",
    "roll": "shifts dims",
    "space_to_depth": "blocksize",
    "uniform_random": "shape",
}

_CALL_STACK = b"op_callstack"  # holds the paths of the machine that built the program


def encode(operator: Operator) -> Iterator[Message]:
    """The op's attributes, with its record's defaults spelt out and in its record's types."""
    fields = operator.spec.attributes if operator.is_known else {}
    annotations = {name: field.type for name, field in fields.items()}
    for name, value in operator.all_attrs().items():
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        if value is None or name.encode() == _CALL_STACK:
            continue
        if name not in operator.attrs and value == []:  # Fluid's default may be [1, 1]
            continue
        if (kind := _type_of(operator, name, value, annotations.get(name))) is not None:
            stored = list(map(_stored, value)) if kind.is_list else _stored(value)
            yield schema.new("Attr", name=name.encode(), type=kind, **{kind.field: stored})


def _type_of(operator: Operator, name: str, value: Any, annotation: Any) -> AttrType | None:
    """None for an empty list of no known type, which is every such attribute's default."""
    is_list = isinstance(value, list)
    items = [_plain(item) for item in (value if is_list else [value])]
    examples = items or [kind() for kind in get_args(annotation) if kind in (int, float, str, bool)]
    if not examples:
        return None
    for python_type, element in _ELEMENTS.items():
        accepted = (int, float) if python_type is float else python_type
        if all(isinstance(item, accepted) for item in examples):
            declared_wide = name in _WIDE.get(operator.type, "").split()
            if element == "INT" and (declared_wide or not _fit(items, 32)):
                element = "LONG"
            if element != "LONG" or _fit(items, 64):
                return AttrType[element + "S" * is_list]
    raise UnsupportedError(
        f"{operator.type}, added at {operator.site}, cannot be saved: "
        f"a program file cannot hold its attribute {name}={value!r}.",
        fix="save targets that do not depend on this op, or save the parameters alone.",
    )


def _fit(numbers: list[int], bits: int) -> bool:
    return all(-(2 ** (bits - 1)) <= number < 2 ** (bits - 1) for number in numbers)


def _plain(item: Any) -> Any:
    return item.item() if isinstance(item, np.generic) else item


def _stored(item: Any) -> Any:
    if isinstance(item, str):
        return item.encode()
    return item.idx if isinstance(item, Block) else _plain(item)


def decode(op_desc: Message, program: Program) -> dict[str, Any]:
    """An OpDesc's attributes. Raises ValueError for an unknown type or a missing block."""
    attrs = {}
    for attr in op_desc.attrs:
        if attr.name != _CALL_STACK:
            kind = AttrType(attr.type)
            stored = getattr(attr, kind.field)
            items = [
                _loaded(item, kind, program) for item in (stored if kind.is_list else [stored])
            ]
            attrs[attr.name.decode()] = items if kind.is_list else items[0]
    return attrs


def _loaded(item: Any, kind: AttrType, program: Program) -> Any:
    if kind in (AttrType.BLOCK, AttrType.BLOCKS):
        if not 0 < item < program.num_blocks:
            raise ValueError(f"an op runs block {item}, which is not there")
        return program.block(item)
    return item.decode() if isinstance(item, bytes) else item
