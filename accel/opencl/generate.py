"""Source for the kernels of one plan: one for each expression, and one for each scan's steps."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..compiler.plan import Buffer, Operand
from .calls import DTYPES, Call
from .device import Device
from .library import Library, kernel_text

SETTINGS = 5
"""A generated kernel's layouts are part of its source, so it takes only the first settings."""


@dataclass(frozen=True)
class InScan:
    """A call, and how its rows follow from those of a step."""

    call: Call
    segments: Buffer | None
    factor: int


@dataclass
class _Program:
    families: set[str] = field(default_factory=lambda: {"functions"})
    kernels: dict[tuple[Any, ...], str] = field(default_factory=dict)
    """The name of each, by its number of pointers and its body."""


@dataclass(frozen=True)
class Generated:
    kernel: Callable[[], Any]
    """Call it only once all the plan's kernels are written."""
    memories: list[int]


class Generator:
    """Kernels of one precision share a program, since each program is slow to compile."""

    def __init__(self, device: Device, library: Library, number: Callable[[Buffer], int]) -> None:
        self._device, self._library, self._number = device, library, number
        self._programs: dict[int, _Program] = defaultdict(_Program)
        self._sources: dict[int, str] = {}
        self._pointers: dict[int, str] = {}

    def expression(self, call: Call) -> Generated:
        """If all its operands are whole, one kernel serves every width."""
        whole = {(call.width, call.width), (0, call.width), (0, 1)}
        is_plain = all(x and (x.stride, x.width) in whole for x in call.operands)
        free = call.width if is_plain and call.width > 1 else None
        body = [f"t.width = {call.width};"] * (free is None) + self._map(call, free)
        return self._add(body, call.real_bytes)

    def steps(self, parts: Sequence[InScan], starts: Buffer, reverse: bool) -> Generated:
        """Its rows are steps. Each team takes `depth` sequences through them, by itself."""
        real_bytes = max(4, *(part.call.real_bytes for part in parts))
        step, table = "s.v[0] + stop - 1 - turn" if reverse else "turn", self._table(starts)
        body = [
            "const long seat = t.team * t.depth;",
            f"const long stop = end_of_seat({table}, seat, s.v[0], s.v[1]);",
            "t.team = 0, t.teams = 1;",
            "for (long turn = s.v[0]; turn < stop; turn++) {",
            f"const long end = {table}[{step} + 1];",
            f"const long first = min({table}[{step}] + seat, end);",
            "const long last = min(first + s.v[2], end);",
        ]
        for part in parts:
            call, offsets = part.call, part.segments and self._table(part.segments)
            first, last = (f"{offsets}[{row}]" if offsets else row for row in ("first", "last"))
            body.append(f"t.first = {first} * {part.factor}, t.last = {last} * {part.factor};")
            body.append(f"t.width = {call.width}, t.depth = {call.depth};")
            body += [f"t.numbers[{k}] = {int(n)}L;" for k, n in enumerate(call.numbers)]
            body += self._map(call, None) if call.expression else [self._call(call, real_bytes)]
            body.append("MEET();")
        return self._add([*body, "}"], real_bytes)

    def _pointer(self, buffer: Buffer) -> str:
        return self._pointers.setdefault(self._number(buffer), f"m{len(self._pointers)}")

    def _table(self, buffer: Buffer) -> str:
        return f"((global const long *){self._pointer(buffer)})"

    def _view(self, x: Operand | None, free: int | None = None) -> str:
        if x is None:
            return "(View){0, 0, 0, 0, 0}"
        data = f"{self._pointer(x.buffer)} + {x.offset * x.buffer.dtype.itemsize}"
        stride, width = ("t.width" if size == free else size for size in (x.stride, x.width))
        index = self._table(x.index) if x.index else "0"
        return f"(View){{{data}, {index}, {stride}, {width}, {DTYPES.index(x.buffer.dtype)}}}"

    def _call(self, call: Call, real_bytes: int) -> str:
        signature = self._library.signatures[call.name]
        self._programs[real_bytes].families.add(signature.family)
        operands = [*call.operands, *[None] * (len(signature.parameters) - len(call.operands))]
        return f"{call.name}(t, {', '.join(map(self._view, operands))});"

    def _map(self, call: Call, free: int | None) -> list[str]:
        """Everything is read before anything is written, and the indices first of all."""
        assert call.expression is not None
        operands = [x for x in call.operands if x]
        indices = dict.fromkeys(self._table(x.index) for x in operands if x.index)
        rows = {table: f"row{k}" for k, table in enumerate(indices)}
        lines = [f"vec {', '.join(f'r{k}' for k in range(call.expression.registers))};"]
        lines += [f"const long {row} = {table}[row];" for table, row in rows.items()]
        for k, x in list(enumerate(operands))[call.outputs :]:
            row = rows[self._table(x.index)] if x.index else "row"
            lines.append(f"r{k} = elements({self._view(x, free)}, {row}, j);")
        for function, result, *arguments in call.expression.lines:
            a, b, c = (f"r{k}" for k in (arguments * 3)[:3])
            lines.append(f"r{result} = apply_{function}({a}, {b}, {c});")
        for k, x in enumerate(operands[: call.outputs]):
            lines.append(f"store_some(row_of({self._view(x, free)}, row) + j, r{k}, t.width - j);")
        return ["EACH_VECTOR(row, j, t.width) {", *(f"    {line}" for line in lines), "}"]

    def _add(self, body: list[str], real_bytes: int) -> Generated:
        kernels, memories = self._programs[real_bytes].kernels, list(self._pointers)
        name = kernels.setdefault((len(memories), *body), f"generated_{len(kernels)}")
        self._pointers = {}
        return Generated(lambda: self._device.kernel(self._source(real_bytes), name), memories)

    def compile(self) -> None:
        """Now, since a driver's failure in the middle of a run would leave half an update."""
        for real_bytes in self._programs:
            self._device.program(self._source(real_bytes))

    def _source(self, real_bytes: int) -> str:
        if real_bytes not in self._sources:
            program = self._programs[real_bytes]
            texts = [
                kernel_text(name, SETTINGS, pointers, body, tiled=False)
                for (pointers, *body), name in program.kernels.items()
            ]
            self._sources[real_bytes] = self._library.source(program.families, texts, real_bytes)
        return self._sources[real_bytes]
