"""Binds calls to kernels, so that a launch has little left to do."""

import struct
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from .calls import DTYPES, Call, interpreted
from .device import Device
from .generate import Generated, Generator
from .library import MOST_MEMORIES, Library
from .state import RowStep, State
from .tuning import NUMBERS
from .workspace import NOTHING, STATUS, Numbering

Launcher = Callable[[State, int, int, int, int], None]
"""Is given the first and the last row, the depth, and the number of teams."""

ELEMENTS_PER_LAUNCH, LINES_PER_LAUNCH = 20_000, 50
"""Interpreting a line for so many elements, or so many lines, wastes about the time of a launch."""

_span = struct.Struct("4q").pack


class Binder:
    def __init__(self, device: Device, library: Library, numbering: Numbering, hot: bool) -> None:
        """If `hot`, expressions get kernels of their own."""
        self.device, self.library, self.numbering, self.hot = device, library, numbering, hot
        self.tuning = library.tuning
        self.generator = Generator(device, library, numbering.number)
        self.scratch: set[tuple[int, int, int]] = set()
        """What steps need of the runtime's scratch: a size, the bytes for each, and its limit."""

    def step(self, call: Call) -> RowStep:
        launch, depth_number = self._any_launcher(call), self.numbering.size(call.depth)
        work, is_deep, teams_for = call.work * call.width, call.is_deep, self.teams_for
        lines = len(call.expression.lines) if call.expression else 0
        waste = lines * call.width / ELEMENTS_PER_LAUNCH

        def step(state: State, first: int, last: int) -> None:
            if first < last:
                depth = state.sizes[depth_number]
                teams = teams_for(work * (depth if is_deep else last - first))
                launch(state, first, last, depth, teams)
                state.effort += waste * (last - first) + lines / LINES_PER_LAUNCH

        return step

    def teams_for(self, elements: int) -> int:
        return min(self.tuning.most_teams, -(-elements // self.tuning.grain)) or 1

    def _any_launcher(self, call: Call) -> Launcher:
        if call.expression is None:
            return self.launcher(call)
        if not self.hot and (found := interpreted(call, self.numbering.number)):
            return self.launcher(*found)
        return self.generated(self.generator.expression(call), call.width, can_fail=False)

    def launcher(self, call: Call, memories: Sequence[int] = ()) -> Launcher:
        """For one of the library's primitives."""
        signature, number = self.library.signatures[call.name], self.numbering.number
        settings = [call.width, *call.numbers, *[0] * (NUMBERS - len(call.numbers))]
        pointers, operands = [], iter(call.operands)
        for kind in signature.parameters:
            if kind == "Memories":
                pointers += [*memories, *[NOTHING] * (MOST_MEMORIES - len(memories))]
            elif x := next(operands, None):
                dtype = x.buffer.dtype
                settings += [x.offset * dtype.itemsize, x.stride, x.width, DTYPES.index(dtype)]
                pointers += [number(x.buffer), *[number(x.index)] * (kind == "Indexed")]
            else:
                settings += [0] * 4
                pointers += [NOTHING] * (1 + (kind == "Indexed"))
        source = self.library.family_source(signature.family, call.real_bytes or 4)
        team = self.tuning.side**2 if signature.is_tiled else self.tuning.team
        kernel = self.device.kernel(source, f"run_{call.name}")
        return _launcher(lambda: kernel, team, settings, pointers, call.can_fail)

    def generated(self, generated: Generated, width: int, can_fail: bool) -> Launcher:
        return _launcher(generated.kernel, self.tuning.team, [width], generated.memories, can_fail)

    def launch(self, state: State, call: Call, first: int, last: int, teams: int = 0) -> None:
        """For a call that is made up during the run. Its depth must be a number."""
        assert isinstance(call.depth, int)
        teams = teams or self.teams_for(call.work * call.width * (last - first))
        self.launcher(call)(state, first, last, call.depth, teams)


def _launcher(
    find: Callable[[], Any], team: int, settings: list[int], pointers: list[int], can_fail: bool
) -> Launcher:
    fixed, local = struct.pack(f"{len(settings)}q", *settings), (team,)
    buffers, kernel = itemgetter(STATUS, *pointers), None

    def launch(state: State, first: int, last: int, depth: int, teams: int) -> None:
        nonlocal kernel
        kernel = kernel or find()
        varying = _span(first, last, depth, state.word)
        kernel(state.queue, (teams * team,), local, varying + fixed, *buffers(state.memory))
        if can_fail:
            state.after_a_check()

    return launch
