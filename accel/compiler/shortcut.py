"""Repeats a run that was one plan from end to end, with no interpreter around it."""

from reffluid import Report, Run
from reffluid.core.values import LoDTensor, Value

from .host import GuardFailed
from .region import Region
from .resident import memory_of
from .runtime import BadData
from .signature import Signature


class Shortcut:
    """For runs like `run`: the same feed names, and the very same values in the scope.

    The plan updates those in place, if at all, so they stay the same from step to step.
    """

    def __init__(self, run: Run, signature: Signature, region: Region) -> None:
        top = run.program.global_block()
        self._region, self._fed, self._dense = region, set(run.feeds), run.fetches_must_be_dense
        self._signature = signature.only(self._fed)
        unfed = [name for name in signature.names() if name not in self._fed]
        self._stored = [name for name in unfed if top.var(name).persistable]
        self._values = list(map(run.scope.read, self._stored))
        self._value_of = dict(zip(self._stored, self._values, strict=True))
        self._arrays = {id(memory_of(value)) for value in self._values if value}
        self._inputs: list[LoDTensor] = [self._value_of.get(name) for name in region.inputs]  # type: ignore[misc]
        self._feeds = [(k, name) for k, name in enumerate(region.inputs) if name in self._fed]
        held = {k: memory_of(value) for k, value in enumerate(self._inputs) if value}
        self._executable = region.executable.holding(held)
        self._weights = [region.inputs[k] for k in region.weights]

    @staticmethod
    def is_possible(run: Run, region: Region) -> bool:
        top, moved = run.program.global_block(), region.exported - region.overwritten.keys()
        touched = [*run.feeds, *moved]
        is_fetched = all(name in moved or name in region.overwritten for name in run.fetches)
        is_plain = all(map(top.has_var, region.inputs))
        return is_plain and is_fetched and not any(top.var(name).persistable for name in touched)

    def satisfies(self, report: Report | None) -> bool:
        """Whether the report needs nothing more from a run like this."""
        return not report or (report.costs is None and self._region.operators[0] in report.native)

    def run(self, run: Run) -> list[Value] | None:
        """The fetches, or None if this run needs the interpreter. Nothing has changed then."""
        region, feeds, scope = self._region, run.feeds, run.scope
        if feeds.keys() != self._fed or run.fetches_must_be_dense > self._dense:
            return None
        if list(map(scope.read, self._stored)) != self._values:
            return None
        if not self._signature.matches(feeds.get):
            return None
        inputs = self._inputs.copy()
        for index, name in self._feeds:
            inputs[index] = value = feeds[name]  # type: ignore[assignment]
            if id(value.data) in self._arrays:  # type: ignore[union-attr]
                return None
        tensors = [found.get_tensor() for found in map(scope.find_var, self._weights) if found]
        versions = [(tensor, tensor.version) for tensor in tensors]
        try:
            needed = region.prepare(inputs)
            _, exported = region.run(inputs, versions, needed, True, None, self._executable)
        except (GuardFailed, BadData):
            return None
        for name in region.overwritten:
            scope.commit(name, self._value_of[name])  # type: ignore[arg-type]
        values = dict(exported)
        return [values[name] if name in values else self._value_of[name] for name in run.fetches]  # type: ignore[misc]
