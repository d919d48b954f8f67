"""Write docs/layers.md from what each layer's samples build and run. `make docs` runs it."""

import contextlib
import inspect
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reffluid_conformance.case import observe
from reffluid_conformance.checks.recorded import case_of
from reffluid_conformance.checks.recorded_arguments import fluids_layers
from reffluid_conformance.recorded.calls import Call, Log
from reffluid_conformance.recorded.kit import HERE, Built, families, samples_of

from reffluid import ReffluidWarning, Report, UnsupportedError, fluid
from reffluid.core.backend import load_backend
from reffluid.core.operator import Operator

PAGE = Path(__file__).parent / "layers.md"
NATIVE, REFERENCE, OUT_OF_SCOPE = "native", "reference only", "out of scope"

INTRODUCTION = """\
<!-- Made from the recorded samples by `make docs`. Edit those, not this page. -->

# Layers

Every name in Fluid 1.8.5's `fluid.layers.__all__`. Those in scope have Fluid's signatures, and
[the conformance suite](conformance.md) compares their arguments with recordings of Fluid,
wherever Fluid can run them. The rows come from running each layer's samples on `cpu`.

| Status | Layers | Meaning |
|---|---|---|
| native | {} | All its ops were compiled in some sample, or it adds none. Other dtypes or arguments can still [fall back](c-backend.md#what-falls-back) |
| reference only | {} | It works on every backend, but some of its ops run in NumPy, and split a compiled loop |
| out of scope | {} | Object detection. Using it raises an error that says so |

The last column names the [op types](ops/README.md) that keep a layer on the reference, or for a
native layer those that some of its arguments add. `reffluid explain` does the same for a program.

| Layer | Status | On the reference |
|---|---|---|"""  # noqa: E501


@dataclass
class Seen:
    """What one layer's uses have shown. A use is a call, or for a class all calls in a sample."""

    native: set[str] = field(default_factory=set)
    fallbacks: list[set[str]] = field(default_factory=list)
    """The op types that were not native, for each use that added ops."""

    def add(self, operators: list[Operator], report: Report) -> None:
        native = {op for op in operators if op in report.native and op not in report.fallbacks}
        self.native |= {op.type for op in native}
        if operators:
            self.fallbacks.append({op.type for op in operators if op not in native})

    def is_open(self, operators: list[Operator]) -> bool:
        """Whether running these ops could still change the layer's row."""
        is_news = set() not in self.fallbacks or {op.type for op in operators} - self.native
        return bool(operators and is_news)

    def cells(self) -> tuple[str, set[str]]:
        fewest = min(self.fallbacks, key=len, default=set())
        return REFERENCE if fewest else NATIVE, fewest.union(*self.fallbacks) - self.native | fewest


class Owners(Log):
    """Gives each op to the innermost call under way when it was added."""

    def __init__(self) -> None:
        super().__init__()
        self.of: dict[Operator, Call | None] = {}
        self._stack: list[Call | None] = [None]

    def make(self, call: Call, function: Callable[..., Any]) -> Any:
        with self._within(call):
            result = super().make(call, function)
        is_block = isinstance(result, contextlib.AbstractContextManager)
        return self._block(call, result) if is_block else result

    @contextlib.contextmanager
    def _block(self, call: Call, block: Any) -> Iterator[Any]:
        """A `with` statement adds ops of its own before and after those of its body."""
        with self._within(call), block as entered, self._within(None):
            yield entered

    @contextlib.contextmanager
    def _within(self, call: Call | None) -> Iterator[None]:
        self._hand_out()
        self._stack.append(call)
        yield
        self._hand_out()
        self._stack.pop()

    def _hand_out(self) -> None:
        for block in fluid.default_main_program().blocks:
            for operator in block.ops:
                self.of.setdefault(operator, self._stack[-1])


def uses(owners: Owners) -> list[tuple[str, list[Operator]]]:
    def key(call: Call) -> tuple[str, int]:
        layer = call.layer.partition(".")[0]
        return layer, 0 if inspect.isclass(getattr(fluid.layers, layer)) else id(call)

    added: dict[tuple[str, int], list[Operator]] = {key(call): [] for call in owners.calls}
    for operator, call in owners.of.items():
        is_the_samples = operator.site.file.startswith(str(HERE / "samples"))  # as `x + y` is
        if call and not is_the_samples:
            added[key(call)].append(operator)
    return [(layer, operators) for (layer, _), operators in added.items()]


def survey() -> dict[str, Seen]:
    seen: dict[str, Seen] = defaultdict(Seen)
    for sample in (sample for family in families() for sample in samples_of(family).values()):
        owners, report = Owners(), Report()
        built = Built(sample, gradients=False, place=fluid.ReferencePlace(), log=owners)
        if open_uses := [(layer, ops) for layer, ops in uses(owners) if seen[layer].is_open(ops)]:
            observe(case_of(built), load_backend("cpu"), report)
        for layer, operators in open_uses:
            seen[layer].add(operators, report)
    return dict(seen)


def cells(layer: str, seen: dict[str, Seen]) -> tuple[str, set[str]]:
    try:
        found = getattr(fluid.layers, layer)
    except UnsupportedError as error:
        if "out of reffluid's scope" not in error.cause:
            raise
        return OUT_OF_SCOPE, set()
    is_interface = inspect.isclass(found) and found.__init__ is object.__init__
    if layer not in seen and not is_interface:
        raise LookupError(f"no sample calls {layer}")
    return seen.get(layer, Seen()).cells()


def page() -> str:
    with warnings.catch_warnings(action="ignore", category=ReffluidWarning):
        seen = survey()
    rows = {layer: cells(layer, seen) for layer in sorted(fluids_layers(), key=str.lower)}
    statuses = [status for status, _ in rows.values()]
    lines = [INTRODUCTION.format(*map(statuses.count, (NATIVE, REFERENCE, OUT_OF_SCOPE)))]
    for layer, (status, op_types) in rows.items():
        lines.append(f"| `{layer}` | {status} | {', '.join(f'`{t}`' for t in sorted(op_types))} |")
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
