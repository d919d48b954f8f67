"""Reads a pickle as plain data, in time and memory that are in proportion to its length.

A pickle is a program, and may call whatever it names. Python's unpickler can be kept from that,
but a few bytes still make it allocate gigabytes, hash for ever, or overflow the C stack. Here a
call is only noted, and nothing is hashed but strings.
"""

import codecs
import io
import pickletools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from .errors import damaged, too_new
from .limits import LIMITS

NEWEST_PROTOCOL = 5
MOST_INSTRUCTIONS = 50 * LIMITS["arrays"]
"""An array takes about 40."""

_OPCODES = {opcode.code.encode("latin1"): opcode for opcode in pickletools.opcodes}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT"}
    | {"STRING", "BINSTRING", "SHORT_BINSTRING"}  # Python 2's, which arrive as Latin-1 text
    | {"UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
    | {"BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"}
)
_ORDERED_DICT = "collections.OrderedDict"


@dataclass(slots=True, eq=False, repr=False)
class Call:
    """A function that the pickle names, with the arguments and the state that it gives it."""

    function: str
    arguments: tuple[Any, ...] = ()
    state: Any = None


def parse(data: bytes, source: str, functions: Collection[str]) -> Any:
    """The pickled value. It may name no functions but these."""
    machine = _Machine({*functions, _ORDERED_DICT})
    try:
        for name, argument in _instructions(data):
            if name == "PROTO" and argument > NEWEST_PROTOCOL:
                break
            machine.step(name, argument)
        else:
            [value] = machine.stack
            return value
    except _Refused as error:
        raise damaged(source, str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError):
        raise damaged(source, "it is no pickle of a dict of arrays") from None
    raise too_new(source, f"{argument} of pickle", NEWEST_PROTOCOL)


class _Refused(Exception):
    pass


def _instructions(data: bytes) -> Iterator[tuple[str, Any]]:
    stream = io.BytesIO(data)  # it gives what there is, whatever length is asked for
    for _ in range(MOST_INSTRUCTIONS):
        try:
            opcode = _OPCODES[stream.read(1)]
            argument = _argument(opcode, stream)
        except (KeyError, ValueError):
            if stream.tell() == len(data):
                raise _Refused(f"it is cut short, after {len(data):,} bytes") from None
            raise
        if opcode.name == "STOP":
            if surplus := len(data) - stream.tell():
                raise _Refused(f"it goes on for {surplus:,} bytes after its end")
            return
        yield opcode.name, argument
    raise _Refused(f"it is longer than the limit of {MOST_INSTRUCTIONS:,} instructions")


def _argument(opcode: pickletools.OpcodeInfo, stream: io.BytesIO) -> Any:
    if opcode.name == "STRING":  # pickletools takes only ASCII here
        quoted = pickletools.read_stringnl(stream, decode=False)
        return codecs.escape_decode(quoted)[0].decode("latin1")
    if opcode.name == "GLOBAL":
        lines = (pickletools.read_stringnl(stream, False, False) for _ in range(2))
        return b".".join(lines).decode("latin1")  # type: ignore[arg-type]
    return None if opcode.arg is None else opcode.arg.reader(stream)


class _Machine:
    def __init__(self, functions: Collection[str]) -> None:
        self.stack: list[Any] = []
        self._functions = functions
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        match name:
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                key = len(self._memo) if argument is None else argument
                if not 0 <= key <= MOST_INSTRUCTIONS:
                    raise _Refused(f"it asks for room for over {MOST_INSTRUCTIONS:,} items")
                self._memo[key] = self.stack[-1]
            case "MARK":
                self._below_marks.append(self.stack)
                self.stack = []
            case "SETITEM" | "SETITEMS":
                items = self._pop(2) if name == "SETITEM" else self._pop_to_mark()
                _fill(self.stack[-1], items)
            case "APPEND" | "APPENDS":
                items = self._pop(1) if name == "APPEND" else self._pop_to_mark()
                list.extend(self.stack[-1], items)
            case "BUILD":
                state = self.stack.pop()
                if not isinstance(self.stack[-1], dict):  # an OrderedDict may carry attributes
                    self.stack[-1].state = state
            case "PROTO" | "FRAME":
                pass
            case _:
                value = self._made(name, argument)
                self.stack.append(value)

    def _made(self, name: str, argument: Any) -> Any:
        if name in _LITERALS:
            return argument
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        match name:
            case "GET" | "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._pop(int(name[-1])))
            case "TUPLE":
                return tuple(self._pop_to_mark())
            case "LIST" | "EMPTY_LIST":
                return self._pop_to_mark() if name == "LIST" else []
            case "DICT" | "EMPTY_DICT":
                return _fill({}, self._pop_to_mark() if name == "DICT" else [])
            case "GLOBAL" | "STACK_GLOBAL":
                function = argument if name == "GLOBAL" else ".".join(self._pop(2))
                if function not in self._functions:
                    raise _Refused(
                        f"it refers to {function:.80}, and only NumPy arrays are allowed"
                    )
                return Call(function)
            case "REDUCE":
                return _noted(*self._pop(2))
        raise ValueError(name)

    def _pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _pop_to_mark(self) -> list[Any]:
        items, self.stack = self.stack, self._below_marks.pop()
        return items


def _noted(callee: Call, arguments: tuple[Any, ...]) -> Any:
    if callee.function != _ORDERED_DICT:
        return Call(callee.function, arguments)
    pairs = arguments[0] if arguments else []  # Python 2 lists them here
    items = [item for name, value in pairs for item in (name, value)]
    list.clear(pairs)  # or each further few bytes could copy them all again
    return _fill({}, items)


def _fill(target: dict[str, Any], items: list[Any]) -> dict[str, Any]:
    if not all(isinstance(key, str) for key in items[::2]):
        raise _Refused("it has a key that is no name")
    dict.update(target, zip(items[::2], items[1::2], strict=True))
    return target
