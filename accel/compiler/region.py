"""A region: consecutive ops compiled into one plan, which the tape sees as a single step."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reffluid.core import dataflow
from reffluid.core.operator import Operator
from reffluid.core.values import Array, Gradient, LoDTensor, SparseRows, Value
from reffluid.reference.frame import Binding
from reffluid.reference.tape import Gradients, Step

from . import primitives as p
from .emit import emit
from .graph import Graph, Node, active_upstream
from .host import Host, HostProgram, value_of
from .listing import Listing
from .lowering import Lowering
from .passes import optimize
from .rules.training import gradient_of
from .runtime import Launch, Runtime
from .symbolic import Known, Sparse, Symbolic, Tensor


@dataclass(frozen=True)
class Export:
    """How to make a variable's value from the plan's outputs, starting at number `first`."""

    name: str
    value: Symbolic
    first: int

    @property
    def nodes(self) -> list[Node]:
        if isinstance(self.value, Sparse):
            return [node for part in self.value.parts for node in part]
        return [self.value.node] if isinstance(self.value, Tensor) else []

    @property
    def needs(self) -> list[Host]:
        """Its sizes, and then its offsets."""
        if not isinstance(self.value, Tensor):
            return []
        return [*map(value_of, self.value.shape), *(level.offsets for level in self.value.lod)]

    def assemble(self, outputs: Sequence[Array], needed: Sequence[Any]) -> Value:
        value = self.value
        if isinstance(value, Tensor):
            shape, lod = needed[: len(value.shape)], needed[len(value.shape) :]
            data = outputs[self.first].reshape(shape)
            return LoDTensor(data, tuple(tuple(offsets.tolist()) for offsets in lod))
        if isinstance(value, Sparse):
            (height, width), dtype = value.type.shape, value.type.dtype
            parts = outputs[self.first : self.first + 2 * len(value.parts)]
            ids = np.concatenate([np.zeros(0, np.int64), *parts[0::2]])
            rows = np.concatenate([np.zeros(0, dtype), *parts[1::2]]).reshape(-1, width)
            return SparseRows(ids[ids >= 0], rows[ids >= 0], height)
        assert isinstance(value, Known)
        return value.value


def _exports(values: dict[str, Any]) -> tuple[list[Export], list[Node]]:
    exports, nodes = [], list[Node]()
    for name, value in values.items():
        exports.append(Export(name, value, len(nodes)))
        nodes += exports[-1].nodes
    return exports, nodes


class Region:
    """The ops of `lowering`, from its start up to `stop`."""

    def __init__(
        self, lowering: Lowering, stop: int, runtime: Runtime, disabled: Container[str]
    ) -> None:
        analysis, block = lowering.analysis, lowering.block
        self.operators: list[Operator] = block.ops[lowering.start : stop]
        self.inputs = list(lowering.inputs)
        live = {n: v for n, v in lowering.written.items() if analysis.is_live(n, block, stop)}
        self.exports, outputs = _exports(live)
        self.exported = live.keys()
        self.gives_lod = {name for name, v in live.items() if isinstance(v, Tensor) and v.lod}

        # Unless the backward op is in here too, the tape will ask for this region's gradient.
        targets = {n: v.node for n, v in live.items() if isinstance(v, Tensor) and v.node.active}
        self.targets = list(targets) if lowering.differentiating else []
        seeds = [targets[name].like(p.Seed(k)) for k, name in enumerate(self.targets)]
        reached = active_upstream(targets[name] for name in self.targets)
        sources = [name for name, x in lowering.inputs.items() if x.node in reached]
        self.gradients, gradients = _exports(
            {name: gradient_of(lowering, name, list(targets.values()), seeds) for name in sources}
        )

        updates = {
            export.first: self.inputs.index(export.name)
            for export in self.exports
            if _is_update(lowering, export)
        }
        covered = analysis.covered.intersection(dataflow.walk(self.operators))
        self.differentiated = set(filter(analysis.passes_gradient, covered))
        graph = Graph([*outputs, *gradients, *lowering.checks])
        optimize(graph, disabled)
        self.plan = emit(graph, len(outputs), len(gradients), updates, disabled)
        self.executable = runtime.load(self.plan)
        self.overwritten = {self.inputs[index]: index for index in self.plan.overwrites.values()}
        """The persistables that can be updated in place, with their numbers as inputs."""

        wanted = [*lowering.guards, *self.executable.needs]
        self._for_runtime = slice(len(lowering.guards), len(wanted))
        self._for_export = []
        for export in self.exports:
            self._for_export.append(slice(len(wanted), len(wanted) + len(export.needs)))
            wanted += export.needs
        self._host = HostProgram(wanted)

    def prepare(self, inputs: Sequence[LoDTensor]) -> list[Any]:
        """Work out this run's sizes and tables. Raises GuardFailed if they do not fit."""
        return self._host.evaluate(inputs, self.executable.lanes)

    def run(
        self, inputs: Sequence[LoDTensor], needed: list[Any], overwrite: bool
    ) -> tuple[Launch, Iterator[tuple[str, Value]]]:
        """The launch, and each exported value, except those that overwrote their input."""
        arrays = [value.data for value in inputs]
        launch = self.executable.launch(arrays, needed[self._for_runtime], overwrite)
        return launch, (
            (export.name, export.assemble(launch.outputs, needed[part]))
            for export, part in zip(self.exports, self._for_export, strict=True)
            if not (overwrite and export.name in self.overwritten)
        )

    def listing(self) -> str:
        outputs = [export.name for export in self.exports for _ in export.nodes]
        outputs += [f"{export.name}@GRAD" for export in self.gradients for _ in export.nodes]
        head = f"Compiled, from {self.operators[0].site} to {self.operators[-1].site}:"
        lines = list(Listing(self.plan, self.inputs, outputs).lines())
        return "\n  ".join([head, *(lines or ["only constants"])])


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
        return [
            arrays[export.first].reshape(binding.value.shape)
            if isinstance(export.value, Tensor)
            else export.assemble(arrays, ())  # type: ignore[misc]
            for export, binding in zip(self.region.gradients, self.inputs, strict=True)
        ]
