"""`reffluid run --profile`: where the time of a script's runs went, by the script's own lines."""

import time
from collections.abc import Iterator

from ..core.backend import Backend, Cost, Report, Run
from ..core.values import Value
from ..debug.calls import Calls

MOST_ROWS = 30


class Profile:
    """Stands between the executors and their backends, and adds up what those report."""

    def __init__(self) -> None:
        self.report = Report(costs={})
        self.calls, self.seconds = Calls(), 0.0

    def __call__(self, backend: Backend, run: Run) -> list[Value]:
        self.calls.note(run)
        began = time.perf_counter()
        try:
            return backend.run(run, self.report)
        finally:
            self.seconds += time.perf_counter() - began

    def lines(self) -> Iterator[str]:
        yield f"{self.calls.count} runs took {1e3 * self.seconds:.1f} ms."
        costs = sorted((self.report.costs or {}).values(), key=lambda cost: -cost.seconds)
        if not costs:
            yield "This backend does not say where its time goes."
            return
        yield f"{'ms':>10} {'share':>6} {'times':>7} {'GFLOP/s':>8}  work"
        for cost in costs[:MOST_ROWS]:
            yield from self._rows(cost)
        if rest := costs[MOST_ROWS:]:
            yield self._row(sum(cost.seconds for cost in rest), f"{len(rest)} smaller pieces")
        outside = self.seconds - sum(cost.seconds for cost in costs)
        yield self._row(outside, "compiling, preparing each run, and waiting for other threads")

    def _rows(self, cost: Cost) -> Iterator[str]:
        rate = f"{cost.flops / cost.seconds / 1e9:.1f}" if cost.flops and cost.seconds else ""
        yield self._row(cost.seconds, cost.work, str(cost.times), rate)
        sites = list({str(op.site): op.site for op in cost.operators}.values())
        if sites:
            more = f" and {len(sites) - 1} more" if sites[1:] else ""
            where = f"{'gradient of ' * cost.is_gradient}{sites[-1]}{more}"
            yield f"{'':38}{where}: {sites[-1].text[:80]}"

    def _row(self, seconds: float, work: str, times: str = "", rate: str = "") -> str:
        return f"{1e3 * seconds:10.2f} {seconds / self.seconds:6.1%} {times:>7} {rate:>8}  {work}"
