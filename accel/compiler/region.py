"""A region: consecutive ops compiled into one plan, which the tape sees as a single step."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

from reffluid.core import dataflow
from reffluid.core.operator import Operator
from reffluid.core.types import BOOL
from reffluid.core.values import Gradient, LoDTensor, Value
from reffluid.reference.frame import Binding
from reffluid.reference.tape import Gradients, Step

from . import interrupts
from . import primitives as p
from .emit import emit
from .exports import Export, exports_of, has_lod
from .graph import Graph, Node, active_upstream
from .host import HostProgram
from .listing import Listing
from .lowering import Lowering
from .passes import optimize
from .repeats import RememberingHostProgram
from .resident import Memory, memory_of
from .rules.training import gradient_of, objective_of
from .runtime import BadData, Costs, Executable, Launch, Runtime
from .symbolic import Tensor
from .weights import pack_weights, split_off_lasting


class Region:
    """The ops of `lowering`, from its start up to `stop`."""

    def __init__(
        self, lowering: Lowering, stop: int, runtime: Runtime, disabled: Container[str]
    ) -> None:
        analysis, block = lowering.analysis, lowering.block
        self.operators: list[Operator] = block.ops[lowering.start : stop]
        covered = analysis.covered.intersection(dataflow.walk(self.operators))
        self.differentiated = set(filter(analysis.passes_gradient, covered))
        live = {n: v for n, v in lowering.written.items() if analysis.is_live(n, block, stop)}
        self.exports, outputs = exports_of(live, block)
        self.exported = live.keys()
        self.new_arrays = {name for name, value in live.items() if isinstance(value, Tensor)}
        self.gives_lod = {name for name, value in live.items() if has_lod(value)}

        # Unless the backward op is in here too, the tape will ask for this region's gradient.
        targets = {n: v.node for n, v in live.items() if isinstance(v, Tensor) and v.node.active}
        self.targets = list(targets) if lowering.differentiating else []
        seeds = [targets[name].like(p.Seed(k)) for k, name in enumerate(self.targets)]
        reached = active_upstream(targets[name] for name in self.targets)
        sources = [name for name, x in lowering.inputs.items() if x.node in reached]
        objective = objective_of(list(targets.values()), seeds)
        self.gradients, gradients = exports_of(
            {name: gradient_of(lowering, name, objective) for name in sources}, block
        )

        self.may_be_unreached = lowering.has_loops
        """Whether the last gradient outputs say, for each source, if a gradient came to it."""
        for name in sources if self.may_be_unreached else ():
            gradients.append(Node(p.Reached(), [lowering.inputs[name].node, objective], 1, 1, BOOL))

        self.inputs = list(lowering.inputs)
        number_of = {name: k for k, name in enumerate(self.inputs)}
        updates = {
            export.first: number_of[export.name]
            for export in self.exports
            if _is_update(lowering, export)
        }
        steady = {k for k, name in enumerate(self.inputs) if lowering.is_steady(name)}
        steady = set() if "keep_weights" in disabled else steady
        graph = Graph([*outputs, *gradients, *lowering.checks])
        optimize(graph, disabled)
        pack_weights(graph, steady)
        lasting = split_off_lasting(graph, steady, len(self.inputs))
        self.weights = [node.op.index for node in lasting.nodes() if isinstance(node.op, p.Input)]
        """The inputs from which something is worked out that lasts between runs."""
        self.lasting = Lasting(lasting, runtime, disabled) if lasting.roots else None
        self.plan = emit(graph, len(outputs), len(gradients), updates, disabled)
        self.executable = runtime.load(self.plan)
        self.kernels = self.executable.kernels.union(self.lasting.kernels if self.lasting else ())
        self.overwritten = {self.inputs[index]: index for index in self.plan.overwrites.values()}
        """The persistables that can be updated in place, with their numbers as inputs."""

        wanted = [*lowering.guards, *self.executable.needs]
        self._for_runtime = slice(len(lowering.guards), len(wanted))
        self._for_export = []
        for export in self.exports:
            self._for_export.append(slice(len(wanted), len(wanted) + len(export.needs)))
            wanted += export.needs
        self._host = RememberingHostProgram(wanted)
        self._moved = [
            (export, part)
            for export, part in zip(self.exports, self._for_export, strict=True)
            if export.name not in self.overwritten
        ]
        # What takes no memory to assemble comes first, and with it all that the scope must get.
        self._moved.sort(key=lambda pair: not isinstance(pair[0].value, Tensor))

    def prepare(self, inputs: Sequence[LoDTensor]) -> list[Any]:
        """Work out this run's sizes and tables. Raises GuardFailed if they do not fit."""
        return self._host.evaluate(inputs, self.executable.lanes)

    def run(
        self,
        inputs: Sequence[LoDTensor],
        versions: object,
        needed: list[Any],
        overwrite: bool,
        costs: Costs | None,
        executable: Executable | None = None,
    ) -> tuple[Launch, Iterator[tuple[str, Value]]]:
        """The launch, and each exported value, except those that overwrote their input.

        `versions` must differ whenever one of the `weights` has changed, or else be None.
        """
        arrays = list(map(memory_of, inputs))
        if self.lasting is not None:
            arrays += self.lasting.arrays(arrays, versions)
        executable = executable or self.executable
        try:
            launch = executable.launch(arrays, needed[self._for_runtime], overwrite, costs)
        except BadData:
            interrupts.release()  # the replay on the reference may be long
            raise
        pairs = self._moved if overwrite else zip(self.exports, self._for_export, strict=True)
        return launch, (
            (export.name, export.assemble(launch, launch.outputs, needed[part]))
            for export, part in pairs
        )

    def listing(self) -> str:
        outputs = [export.name for export in self.exports for _ in export.nodes]
        outputs += [f"{export.name}@GRAD" for export in self.gradients for _ in export.nodes]
        outputs += [f"reached({export.name})" for export in self.gradients]
        lines, kept = [], []
        if self.lasting is not None:
            kept = [f"kept{k}" for k in range(len(self.lasting.plan.outputs))]
            lines = ["whenever a weight has changed:"]
            lines += [
                "    " + line for line in Listing(self.lasting.plan, self.inputs, kept).lines()
            ]
        lines += Listing(self.plan, self.inputs + kept, outputs).lines()
        head = f"Compiled, from {self.operators[0].site} to {self.operators[-1].site}:"
        return "\n  ".join([head, *(lines or ["only constants"])])


class Lasting:
    """What a region works out from weights that its program never writes, such as their packing."""

    def __init__(self, graph: Graph, runtime: Runtime, disabled: Container[str]) -> None:
        self.plan = emit(graph, len(graph.roots), 0, {}, disabled)
        self._executable = runtime.load(self.plan)
        self.kernels = self._executable.kernels
        self._sizes = HostProgram(self._executable.needs).evaluate((), self._executable.lanes)
        self._kept: tuple[object, list[Memory]] = (None, [])

    def arrays(self, inputs: Sequence[Memory], versions: object) -> list[Memory]:
        """They are worked out again unless `versions` equals what it was last time."""
        known, arrays = self._kept
        if versions is None or versions != known:
            arrays = self._executable.launch(inputs, self._sizes, False, None).outputs
            self._kept = versions, arrays
        return arrays


def _is_update(lowering: Lowering, export: Export) -> bool:
    """Whether the export is a persistable input's new value, of the same type."""
    old, new = lowering.inputs.get(export.name), export.value
    if old is None or not isinstance(new, Tensor) or old.lod or new.lod:
        return False
    is_persistable = lowering.block._var_recursive(export.name).persistable
    return is_persistable and (old.shape, old.dtype) == (new.shape, new.dtype)


class RegionStep(Step):
    """A region that has run, on the reference's tape."""

    def __init__(
        self, region: Region, launch: Launch, inputs: Sequence[Binding], outputs: Sequence[Binding]
    ) -> None:
        self.region, self.launch, self.inputs, self.outputs = region, launch, inputs, outputs

    def pull(self, d_outputs: Sequence[Gradient]) -> Gradients:
        seeds = [
            np.asarray(d, out.value.dtype) for d, out in zip(d_outputs, self.outputs, strict=True)
        ]
        arrays = self.launch.gradient(seeds)
        pulled: list[Any] = [
            np.asarray(arrays[export.first]).reshape(binding.value.shape)
            if isinstance(export.value, Tensor)
            else export.assemble(self.launch, arrays, ())
            for export, binding in zip(self.region.gradients, self.inputs, strict=True)
        ]
        flags = arrays[-len(pulled) :] if self.region.may_be_unreached else [True] * len(pulled)
        return [d if np.asarray(flag) else None for d, flag in zip(pulled, flags, strict=True)]
