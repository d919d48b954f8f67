"""Runs plans on an OpenCL device: finds memory for them, and enqueues their steps."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reffluid import BackendError
from reffluid.core.scope import Scope
from reffluid.core.types import INT32
from reffluid.core.values import Array

from ..compiler import interrupts
from ..compiler.algorithms import images, layout
from ..compiler.graph import ADDRESS
from ..compiler.kernels import all_kernels, kernels_of
from ..compiler.plan import Loop, Plan, Role, Scan, instructions_in, walk
from ..compiler.resident import Memory
from ..compiler.runtime import Costs
from . import discovery, scans
from .arrays import Slots
from .calls import readers_of
from .device import Device, DeviceBuffer
from .launching import Binder
from .library import Library
from .residence import DeviceArray, DeviceScope
from .state import State, Step
from .steps import Assembler
from .tuning import Tuning
from .workspace import (
    STAGED_BYTES,
    STATUS,
    CheckedWorkspace,
    Numbering,
    Workspace,
    poisoned,
    temporary,
)

SHAPES_VARIABLE, MODE_VARIABLE = "REFFLUID_OPENCL_SHAPES", "REFFLUID_OPENCL_MODE"

EFFORT_WORTH_COMPILING = 1000
"""A plan gets its own kernels once they would have saved about this many launches."""

_NO_FAILURE = np.zeros(2, INT32)

_HELPERS = {
    *("interpret", "multiply_column", "multiply_own_rows", "multiply_few_rows", "multiply_blocks"),
    *("multiply_large", "multiply_small", "add_parts", "send_rows", "find_firsts", "fill_rows"),
    *("move_slots", "clear_items", "unfold", "fold", "count_beams"),
}
"""Primitives of the library that are reported under the names of those they serve."""

_COMPOSED = {
    *("mat_mul", "scatter_add", "replace_rows", "merge_rows", "error_clip", "convolve"),
    *("convolve_back", "correlate", "new_array", "array_length", "store_slots", "load_slots"),
}


def _setting(variable: str, choices: Sequence[str]) -> set[str]:
    chosen = set(filter(None, os.environ.get(variable, "").replace(" ", "").split(",")))
    if unknown := chosen.difference(choices):
        raise BackendError(
            f"{variable} has {min(unknown)!r}, which is no setting.",
            fix=f"unset it, or use {' or '.join(choices)}.",
        )
    return chosen


class OpenCLRuntime:
    def __init__(self, device: Device, shapes: str = "", modes: Sequence[str] = ()) -> None:
        """`shapes` is gpu, small (for a weak GPU) or cpu, by default as the device is.

        The mode `generated` compiles a plan's kernels before its first run. With `checked`, each
        buffer has its exact size, and is full of NaN before a plan gets it.
        """
        own = "cpu" if device.found.type == discovery.cl.device_type.CPU else "gpu"
        self.shapes = shapes or max(_setting(SHAPES_VARIABLE, ["gpu", "small", "cpu"]), default=own)
        self.modes = {*modes, *_setting(MODE_VARIABLE, ["generated", "checked"])}
        self.device, self.tuning = device, Tuning.of(device.found, self.shapes)
        self.library, self.has_float64 = Library(self.tuning), self.tuning.has_float64
        is_checked = "checked" in self.modes
        self.allocate = functools.partial(poisoned, device) if is_checked else device.allocate
        self.workspace = CheckedWorkspace if is_checked else Workspace
        self._scratch: tuple[int, DeviceBuffer] = 0, None

    def load(self, plan: Plan) -> "OpenCLExecutable":
        return OpenCLExecutable(self, plan)

    def view_of(self, scope: Scope) -> Scope:
        return DeviceScope(scope, self.device)

    def kernels(self) -> frozenset[tuple[str, str]]:
        signatures = self.library.signatures.items()
        names = {name for name, x in signatures if self.has_float64 or x.family != "likelihoods"}
        return all_kernels(
            names - _HELPERS | _COMPOSED, ["float32", "float64"][: 1 + self.has_float64]
        )

    def variants(self) -> dict[str, "OpenCLRuntime"]:
        return {
            f"{shapes} shapes, checked": OpenCLRuntime(self.device, shapes, ["checked"])
            for shapes in dict.fromkeys([self.shapes, "gpu"])
        }

    def scratch(self, size: int) -> DeviceBuffer:
        """No step leaves anything in it, so all plans share it."""
        if size > self._scratch[0]:
            self._scratch = size, self.allocate(size)
        return self._scratch[1]


@dataclass(frozen=True)
class _Form:
    """A plan's steps, for one choice of kernels."""

    forward: list[Step]
    gradient: list[Step]
    scratch: set[tuple[int, int, int]]

    def scratch_bytes(self, sizes: Sequence[int]) -> int:
        return max((min(sizes[n], most) * each for n, each, most in self.scratch), default=0)


class OpenCLExecutable:
    def __init__(self, runtime: OpenCLRuntime, plan: Plan) -> None:
        self.runtime, self.plan = runtime, plan
        self.numbering = numbering = Numbering(plan, runtime.device)
        items = [*plan.forward, *plan.gradient]
        instructions = list(instructions_in(items))
        self.kernels = frozenset().union(*map(kernels_of, instructions))
        self._scans = [item for item in walk(items) if isinstance(item, Scan)]
        self._weighed = [
            (id(scan), scan.weight_bytes, numbering.size(scan.packing.part("running")))
            for scan in self._scans
        ]
        self._reads_scalars = any(isinstance(item, Loop) for item in walk(items)) or any(
            each.used or any(b.dtype == ADDRESS for b in each.buffers()) for each in instructions
        )
        self._number_everything(items)
        self.output_rows = [numbering.size(buffer.rows) for buffer in plan.outputs]
        self.output_numbers = list(map(numbering.number, plan.outputs))
        self.scratch_number = numbering.number(temporary(0, 1).buffer)
        self.needs = [*numbering.sizes, *(source for _, source in numbering.by_role[Role.TABLE])]
        self.first_update = plan.first_update()
        self.size_count = len(numbering.sizes)
        self.effort = EFFORT_WORTH_COMPILING if "generated" in runtime.modes else 0.0
        self._forms: dict[tuple[Any, ...], _Form] = {}

    def _number_everything(self, items: Sequence[Any]) -> None:
        """The host must be told now of all that any form of the plan will need."""
        numbering = self.numbering
        for item in walk(items):
            dims, buffers = [], []
            if isinstance(item, Scan):
                buffers = [
                    scans.table(item.packing.part("starts")),
                    *map(scans.segments_of, item.body),
                ]
            elif isinstance(item, Loop):
                dims = [buffer.rows for buffer in item.saved or ()]
                buffers = [x.buffer for x in (item.turns, item.condition) if x]
            else:
                dims, buffers = [1, item.rows, item.depth], [*item.buffers()]
                if isinstance(item.op, layout.BatchedMatMul):
                    dims += item.op.sizes
                if isinstance(
                    item.op, images.WindowMaxGrad | images.WindowSpread | images.ConvolveBack
                ):
                    buffers.append(readers_of(item).buffer)
            list(map(numbering.size, dims))
            list(map(numbering.number, buffers))

    def lanes(self, sequences: int) -> int:
        """A team picks its sequences by their rank within each step."""
        return 1

    def holding(self, inputs: Mapping[int, Memory]) -> "OpenCLExecutable":
        return self

    def form(self, sizes: Sequence[int], is_timed: bool) -> _Form:
        runtime, hot = self.runtime, self.effort >= EFFORT_WORTH_COMPILING
        keeps = runtime.tuning.keeps_sequences
        keeping = tuple(scan for scan, size, count in self._weighed if keeps(size, sizes[count]))
        if (key := (hot, keeping, is_timed)) not in self._forms:
            binder = Binder(runtime.device, runtime.library, self.numbering, hot)
            assembler = Assembler(binder, keeping, is_timed, self._reads_scalars)
            stages = assembler.steps(self.plan.forward), assembler.steps(self.plan.gradient)
            binder.generator.compile()
            self._forms[key] = _Form(*stages, binder.scratch)
        return self._forms[key]

    def launch(
        self, inputs: Sequence[Memory], needed: Sequence[Any], overwrite: bool, costs: Costs | None
    ) -> "OpenCLLaunch":
        with self.runtime.device:
            return OpenCLLaunch(
                self, inputs, needed, self.plan.overwrites if overwrite else {}, costs
            )


class OpenCLLaunch:
    """One run of a plan. It holds its workspace for as long as the tape may ask for a gradient."""

    def __init__(
        self,
        executable: OpenCLExecutable,
        inputs: Sequence[Memory],
        needed: Sequence[Any],
        overwrites: Mapping[int, int],
        costs: Costs | None,
    ) -> None:
        runtime, numbering = executable.runtime, executable.numbering
        self._executable, self._costs, self._device = executable, costs, runtime.device
        idle = self._device.idle.pop(numbering, None)
        self._workspace: Workspace | None = None
        workspace = idle or runtime.workspace(self._device, numbering)
        sizes, tables = needed[: executable.size_count], needed[executable.size_count :]
        self._state = state = State(self._device, sizes, runtime.allocate)
        self._form = executable.form(sizes, costs is not None)
        state.given = {
            n: x for (n, _), x in zip(numbering.by_role[Role.TABLE], tables, strict=True)
        }
        resident = {}
        for number, index in numbering.by_role[Role.INPUT]:
            if isinstance(given := inputs[index], DeviceArray):
                resident[number] = given.buffer()
            else:
                state.given[number] = given
        small = {n: x for n, x in state.given.items() if x.nbytes <= STAGED_BYTES}
        large = {n: self._device.upload(x) for n, x in state.given.items() if n not in small}
        workspace.make_room(sizes)
        workspace.send({STATUS: _NO_FAILURE, **small})
        self._workspace = workspace  # not before, as Ctrl-C could leave it half made
        state.memory = {**numbering.constants, **workspace.memory, **large, **resident}
        in_place = {index: inputs[k] for index, k in overwrites.items()}
        self.outputs = self._run(
            self._form.forward, range(executable.plan.forward_outputs), in_place
        )

    def gradient(self, seeds: Sequence[Array]) -> list[Memory]:
        plan, memory = self._executable.plan, self._state.memory
        with self._device:
            for number, index in self._executable.numbering.by_role[Role.SEED]:
                memory[number] = self._device.upload(seeds[index])
            return self._run(
                self._form.gradient, range(plan.forward_outputs, len(plan.outputs)), {}
            )

    def _run(
        self, steps: list[Step], indices: range, in_place: dict[int, DeviceArray]
    ) -> list[Memory]:
        executable, state = self._executable, self._state
        outputs: dict[int, Memory] = {}
        for index in indices:
            buffer, array = executable.plan.outputs[index], in_place.get(index)
            if array is None and buffer.dtype != ADDRESS:
                size = state.sizes[executable.output_rows[index]] * buffer.width
                array = DeviceArray(self._device, size, buffer.dtype)
                array.on_device = state.allocate(size * buffer.dtype.itemsize)
            state.memory[executable.output_numbers[index]] = array and array.buffer()
            outputs[index] = array
        scratch = executable.runtime.scratch(self._form.scratch_bytes(state.sizes))
        state.memory[executable.scratch_number] = scratch
        for array in in_place.values():
            array.on_host = None
        for at, step in enumerate(steps):
            if in_place and at == executable.first_update:
                interrupts.hold()
            step(state)
        state.require_success()
        executable.effort, state.effort = executable.effort + state.effort, 0
        while self._costs and state.timings:
            instruction = next(iter(state.timings))
            self._costs(instruction, *state.timings.pop(instruction))
        return [x or state.memory[executable.output_numbers[k]] for k, x in outputs.items()]

    def filled_slots(self, address: Slots) -> list[int]:
        return sorted(address.parts[0].filled) if 0 in address.parts else []

    def read(self, address: Slots, slot: int, part: int, size: int, dtype: np.dtype) -> Array:
        held = address.parts[part]
        return self._device.download(held.buffer, size, dtype, slot * held.size)

    def __del__(self) -> None:
        if self._workspace and "checked" not in self._executable.runtime.modes:
            self._device.keep(self._executable.numbering, self._workspace)
