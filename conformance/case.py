"""A case: a program with its inputs, and what is seen when a backend runs it. It is all data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reffluid import Backend, ReffluidError, Report, Run
from reffluid.core.program import Program
from reffluid.core.scope import Scope
from reffluid.core.values import LoDTensor, Value, densified


class UnclassifiedError(ReffluidError):
    """From a backend that cannot tell our classes of error apart. It stands for any of them."""


@dataclass(frozen=True)
class Batch:
    """One run. The runs of a case share a scope, so a backend may keep things between them."""

    feeds: Mapping[str, LoDTensor]
    stored: Mapping[str, LoDTensor] = field(default_factory=dict)
    """What is set in the scope before this run."""


@dataclass(frozen=True, repr=False)
class Case:
    program: Program
    fetches: tuple[str, ...]
    batches: tuple[Batch, ...]
    source: str = ""
    """Python that builds the program, where it was generated from some."""
    is_smooth: bool = True
    """Whether finite differences apply: the inputs hold no deliberate ties, NaN or infinity."""

    def gradients(self) -> dict[str, str]:
        """Each fetched gradient's name, with that of its source."""
        backwards = [op for op in self.program.global_block().ops if op.type == "backward"]
        return {
            name: source
            for op in backwards
            for name, source in zip(op.output("Gradients"), op.record.sources, strict=True)
            if name in self.fetches
        }

    def persistables(self) -> list[str]:
        return sorted({name for batch in self.batches for name in batch.stored})


@dataclass(frozen=True)
class Outcome:
    """What one run gave. A run that failed fetched nothing, and must have left the scope alone."""

    fetched: Mapping[str, Value]
    stored: Mapping[str, LoDTensor]
    error: str | None = None
    """The name of the error's class."""
    message: str = ""


def observe(case: Case, backend: Backend, report: Report | None = None) -> Sequence[Outcome]:
    """Run each batch. The backend gets copies, so one that writes to its feeds shows."""
    scope, outcomes = Scope(), []
    for batch in case.batches:
        for name, value in batch.stored.items():
            scope.commit(name, value)
        feeds = {name: _copied(value) for name, value in batch.feeds.items()}
        error, fetched = None, {}
        try:
            values = backend.run(Run(case.program, feeds, case.fetches, scope), report)
            fetched = dict(zip(case.fetches, (_copied(densified(v)) for v in values), strict=True))
        except ReffluidError as raised:
            error = raised
        for name, value in feeds.items():
            if value.data.tobytes() != batch.feeds[name].data.tobytes():
                raise AssertionError(f"the backend changed the feed {name}")
        stored = {n: _copied(kept) for n in case.persistables() if (kept := scope.read(n))}
        failure = (type(error).__name__, str(error)) if error else ()
        outcomes.append(Outcome(fetched, stored, *failure))
    return outcomes


def _copied(value: Value | None) -> LoDTensor:
    is_tensor = isinstance(value, LoDTensor)
    return LoDTensor(value.data.copy(), value.lod) if is_tensor else value  # type: ignore[union-attr,return-value]
