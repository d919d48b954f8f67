"""The protocol buffer messages in Fluid's files, built at run time so that nobody needs protoc.

Enums are declared as integers and strings as bytes. Both look the same on the wire, and this way
an unknown number or a broken name reaches our own checks. Fields that are left out are skipped.
"""

import functools
import re
from typing import Any

from .errors import damaged

Message = Any

# Each field is "number type name", and a type that ends in * is repeated.
MESSAGES = {
    "ProgramDesc": "1 BlockDesc* blocks, 4 Version version",
    "Version": "1 int64 version",
    "BlockDesc": "1 int32 idx, 2 int32 parent_idx, 3 VarDesc* vars, 4 OpDesc* ops",
    "OpDesc": "1 Slot* inputs, 2 Slot* outputs, 3 bytes type, 4 Attr* attrs",
    "Slot": "1 bytes parameter, 2 bytes* arguments",
    "Attr": "1 bytes name, 2 int32 type, 3 int32 i, 4 float f, 5 bytes s, 6 int32* ints, "
    "7 float* floats, 8 bytes* strings, 10 bool b, 11 bool* bools, 12 int32 block_idx, "
    "13 int64 l, 14 int32* blocks_idx, 15 int64* longs",
    "VarDesc": "1 bytes name, 2 VarType type, 3 bool persistable, 4 bool need_check_feed",
    "VarType": "1 int32 type, 2 TensorDesc selected_rows, 3 LoDTensorDesc lod_tensor, "
    "4 LoDTensorDesc tensor_array",
    "LoDTensorDesc": "1 TensorDesc tensor, 2 int32 lod_level",
    "TensorDesc": "1 int32 data_type, 2 int64* dims",
}

_BLOCK_HEAD = re.compile(rb"\n([\x80-\xff]{0,4}[\0-\x7f])(?=\x08|\Z)")


def new(name: str, /, **fields: Any) -> Message:
    """A message of the type `name`.

    >>> new("TensorDesc", data_type=5, dims=[2, 3]).SerializeToString().hex(" ")
    '08 05 10 02 10 03'
    """
    return _classes()[name](**fields)


def parse(name: str, data: bytes, source: str) -> Message:
    from google.protobuf.message import DecodeError

    try:
        return _classes()[name].FromString(data)
    except DecodeError:
        raise damaged(source, _cut(data) or f"it holds no whole {name} message") from None


def _cut(data: bytes) -> str:
    """In words, how a program ends before one of its blocks does. Each gives its own length."""
    end = 0
    while block := _BLOCK_HEAD.match(data, end):
        end = block.end() + sum((byte & 127) << 7 * k for k, byte in enumerate(block[1]))
    return f"it is cut short, with {len(data):,} bytes of {end:,} or more" * (end > len(data))


@functools.cache
def _classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field_kinds: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="fluid.proto", syntax="proto2")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, spelling, name in map(str.split, fields.split(",")):
            kind = spelling.rstrip("*")
            label = field_kinds.LABEL_OPTIONAL if kind == spelling else field_kinds.LABEL_REPEATED
            field = message.field.add(name=name, number=int(number), label=label)
            if kind in MESSAGES:
                field.type, field.type_name = field_kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_kinds, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
