"""Runs plans through the C library: finds memory for them, and calls it once per stage."""

import copy
import os
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reffluid import BackendError
from reffluid.core.scope import Scope
from reffluid.core.values import Array

from ..compiler import interrupts
from ..compiler import primitives as p
from ..compiler.kernels import all_kernels
from ..compiler.plan import Instruction, Plan, Role, Scan, walk
from ..compiler.runtime import BadData, Costs
from .encode import KERNEL_NUMBER, Encoding
from .library import ffi, lib, raise_interrupt

LEVEL_VARIABLE = "REFFLUID_SIMD"
LEVELS = ("baseline", "avx2", "avx512")

CACHED_WEIGHT_BYTES = 1 << 20
"""Up to this size, a loop's weights are cheap for every thread to read at every step."""

ROWS_THAT_PAY_FOR_WEIGHTS = 8
"""With this many rows in its lane, a thread computes for longer than it waits for any weights."""

POOLED_BYTES = 1 << 16
"""Workspaces from this size are kept: fresh pages cost more to touch than most plans to run."""

ALIGNED_ELEMENTS = 1 << 12
"""Arrays from this size start on a cache line, since they may be kept as packed weights."""

_IS_SANITIZED = bool(lib.rf_is_sanitized())
"""Then every array ends where its allocation does, so that an overrun shows."""

_CHARS, _BYTE = ffi.typeof("char[]"), np.dtype(np.uint8)


def available_levels() -> tuple[str, ...]:
    return LEVELS[: lib.rf_best_level() + 1]


class CpuRuntime:
    has_float64 = True

    def __init__(self, level: str = "", threads: int = 0, poisoned: bool = False) -> None:
        """`poisoned` fills memory with NaN before a plan gets it, to expose any read of it."""
        self._threads, self.poisoned = threads, poisoned
        name = level or os.environ.get(LEVEL_VARIABLE) or available_levels()[-1]
        if name not in available_levels():
            raise BackendError(
                f"{LEVEL_VARIABLE} is {name!r}, which this processor cannot run.",
                fix=f"unset it, or use one of {', '.join(available_levels())}.",
            )
        self.level = LEVELS.index(name)
        self.idle_workspaces: deque[Any] = deque(maxlen=4)
        self._per_thread = threading.local()

    def load(self, plan: Plan) -> "CpuExecutable":
        return CpuExecutable(self, plan)

    def view_of(self, scope: Scope) -> Scope:
        return scope

    def kernels(self) -> frozenset[tuple[str, str]]:
        return all_kernels(KERNEL_NUMBER, ("float32", "float64"))

    def variants(self) -> dict[str, "CpuRuntime"]:
        return {
            f"{level} on {threads} threads": CpuRuntime(level, threads, poisoned=True)
            for level in available_levels()
            for threads in (1, 3)
        }

    def threads(self) -> int:
        return lib.rf_thread_count(self._threads)

    def empty(self, size: int, dtype: np.dtype) -> Array:
        if size < ALIGNED_ELEMENTS or _IS_SANITIZED:
            array = np.empty(size, dtype)
        else:
            room = np.empty(size * dtype.itemsize + 64, np.uint8)
            array = room[-room.ctypes.data % 64 :][: size * dtype.itemsize].view(dtype)
        if self.poisoned:
            array.view(np.uint8).fill(0xFF)
        return array

    def workspace(self, size: int) -> Any:
        try:
            idle = self.idle_workspaces.pop() if size >= POOLED_BYTES and not self.poisoned else ()
        except IndexError:
            idle = ()
        return idle if len(idle) >= size else _pointer(self.empty(size + size // 4, _BYTE))

    def scratch(self, threads: int) -> Any:
        size = threads * lib.rf_scratch_bytes()
        if len(getattr(self._per_thread, "scratch", ())) < size:
            self._per_thread.scratch = _pointer(np.zeros(size, np.uint8))
        return self._per_thread.scratch


def _pointer(array: Array) -> Any:
    """The array's memory, which the result keeps alive."""
    return ffi.from_buffer(_CHARS, array)


def _readable(array: Array) -> Any:
    if _IS_SANITIZED and array.nbytes != getattr(array.base, "nbytes", array.nbytes):
        array = array.copy()
    return ffi.from_buffer(_CHARS, np.ascontiguousarray(array))


class CpuExecutable:
    def __init__(self, runtime: CpuRuntime, plan: Plan) -> None:
        self.runtime, self.plan, self.encoding = runtime, plan, Encoding(plan)
        self.kernels = frozenset(self.encoding.kernels)
        self.pointers: list[Any] = [ffi.NULL] * (len(plan.slots) + len(self.encoding.buffers))
        self.numbers: dict[Role, list[tuple[int, Any]]] = {role: [] for role in Role}
        for (role, source, dtype), number in self.encoding.buffers.items():
            self.numbers[role].append((number, source))
            if role == Role.CONSTANT:
                with np.errstate(over="ignore"):
                    self.pointers[number] = _pointer(np.array([source], dtype))
        self.needs = [*self.encoding.sizes, *(table for _, table in self.numbers[Role.TABLE])]
        self.in_place: dict[int, Array] = {}
        self.output_number = {index: number for number, index in self.numbers[Role.OUTPUT]}
        loops = [item for item in walk(plan.forward) if isinstance(item, Scan)]
        self.weight_bytes = max((loop.weight_bytes for loop in loops), default=0)

    def lanes(self, sequences: int) -> int:
        threads = self.runtime.threads()
        if self.weight_bytes <= CACHED_WEIGHT_BYTES:
            return min(threads, sequences)
        return threads if sequences >= ROWS_THAT_PAY_FOR_WEIGHTS * threads else 1

    def holding(self, inputs: Mapping[int, Array]) -> "CpuExecutable":
        twin = copy.copy(self)
        twin.pointers, twin.numbers = self.pointers.copy(), self.numbers.copy()
        twin.numbers[Role.INPUT] = [(n, k) for n, k in self.numbers[Role.INPUT] if k not in inputs]
        twin.in_place = {index: inputs[k] for index, k in self.plan.overwrites.items()}
        for number, index in self.numbers[Role.INPUT]:
            twin.pointers[number] = _readable(inputs[index]) if index in inputs else ffi.NULL
        for index, array in twin.in_place.items():
            twin.pointers[self.output_number[index]] = _pointer(array)
        return twin

    def launch(
        self, inputs: Sequence[Array], needed: Sequence[Any], overwrite: bool, costs: Costs | None
    ) -> "CpuLaunch":
        return CpuLaunch(self, inputs, needed, self.plan.overwrites if overwrite else {}, costs)


class CpuLaunch:
    """One run of a plan. It holds its workspace for as long as the tape may ask for a gradient."""

    def __init__(
        self,
        executable: CpuExecutable,
        inputs: Sequence[Array],
        needed: Sequence[Any],
        overwrites: dict[int, int],
        costs: Costs | None,
    ) -> None:
        self.executable, self.costs, encoding = executable, costs, executable.encoding
        self.workspace: Any = ()
        self.state = state = ffi.new("rf_launch *")
        self.sizes, tables = needed[: len(encoding.sizes)], needed[len(encoding.sizes) :]
        state.instructions, state.level = encoding.instructions, executable.runtime.level
        state.is_interrupted = lib.rf_is_interrupted
        state.sizes = self._sizes = ffi.new("int64_t[]", self.sizes)
        self.pointers = pointers = executable.pointers.copy()
        for number, index in executable.numbers[Role.INPUT]:
            pointers[number] = _readable(inputs[index])
        for (number, _), table in zip(executable.numbers[Role.TABLE], tables, strict=True):
            pointers[number] = _readable(table)
        in_place = executable.in_place
        self.outputs = [
            in_place[index]
            if index in in_place
            else self._output(index, inputs[overwrites[index]] if index in overwrites else None)
            for index in range(executable.plan.forward_outputs)
        ]
        if overwrites:
            interrupts.hold()  # the library still delivers it, until the first update
        self._run(0, encoding.forward_end)

    def gradient(self, seeds: Sequence[Array]) -> list[Array]:
        executable = self.executable
        for number, index in executable.numbers[Role.SEED]:
            self.pointers[number] = _readable(seeds[index])
        indices = range(executable.plan.forward_outputs, len(executable.plan.outputs))
        outputs = [self._output(index, None) for index in indices]
        self._run(executable.encoding.forward_end, executable.encoding.end)
        return outputs

    def _output(self, index: int, array: Array | None) -> Array:
        if array is None:
            buffer = self.executable.plan.outputs[index]
            rows = self.sizes[self.executable.encoding.output_rows[index]]
            array = self.executable.runtime.empty(rows * buffer.width, buffer.dtype)
        self.pointers[self.executable.output_number[index]] = _pointer(array)
        return array

    def _run(self, first: int, last: int) -> None:
        runtime, encoding, state = self.executable.runtime, self.executable.encoding, self.state
        state.buffers = self._buffers = ffi.new("char *[]", self.pointers)
        if not len(self.workspace):
            self.workspace = runtime.workspace(lib.rf_lay_out(encoding.slots, state, ffi.NULL))
        lib.rf_lay_out(encoding.slots, state, self.workspace)
        state.threads = threads = runtime.threads()
        state.scratch = runtime.scratch(threads)
        if self.costs is not None:
            state.timings = timings = ffi.new("rf_timing[]", encoding.end)
        status = lib.rf_run(state, first, last)
        if status:
            lib.rf_release(state)  # now, since a traceback may keep this launch for long
        if status == lib.RF_OUT_OF_MEMORY:
            raise MemoryError("There is no room for its values, tensor arrays or saved turns")
        if status == lib.RF_INTERRUPTED:
            raise_interrupt()
        if status:
            raise BadData
        for at in range(first, last) if self.costs is not None else ():
            if self.costs and isinstance(item := encoding.items[at], Instruction):
                size = timings[at].rows * item.width * self.sizes[encoding.instructions[at].depth]
                self.costs(item, timings[at].seconds, 2 * size * isinstance(item.op, p.MatMul))

    def filled_slots(self, address: Array) -> list[int]:
        array = ffi.cast("rf_array *", address.item())
        return [index for index in range(array.length) if array.slots[index].parts[0]]

    def read(self, address: Array, slot: int, part: int, size: int, dtype: np.dtype) -> Array:
        memory = ffi.cast("rf_array *", address.item()).slots[slot].parts[part]
        return np.frombuffer(ffi.buffer(memory, size * dtype.itemsize), dtype).copy()

    def __del__(self) -> None:
        if self.state.heap:
            lib.rf_release(self.state)
        if len(self.workspace) >= POOLED_BYTES:
            self.executable.runtime.idle_workspaces.append(self.workspace)
