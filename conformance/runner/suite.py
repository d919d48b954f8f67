"""A run of the suite: the chosen checks, then the kernels that they should have reached."""

import argparse
import contextlib
import time
from collections.abc import Generator, Sequence

from reffluid import Claims

from ..checks import all_checks
from ..trial import claims_of
from .attempt import open_backend
from .console import showing, summary
from .coverage import kernel_checks, kernel_results
from .results import Result, Settings
from .selecting import as_expected, read_expected_failures, select
from .workers import cores, run_checks

INTERRUPTED = 130


def conform(arguments: argparse.Namespace) -> int:
    settings = Settings(
        arguments.fluid or arguments.backend,
        arguments.profile,
        arguments.seed,
        arguments.examples,
        not arguments.no_shrink,
        arguments.failures,
        tuple(arguments.aspect),
        bool(arguments.fluid),
    )
    claims = claims_of(open_backend(settings.backend, settings.is_fluid))
    names = [*(check.name for check in all_checks()), *kernel_checks(claims)]
    chosen = select(names, arguments.only, arguments.exclude)
    listed = arguments.expected_failures
    reasons = read_expected_failures(listed, names) if listed else {}
    if arguments.list:
        print(*chosen, sep="\n")
        return 0

    start, results, is_interrupted = time.perf_counter(), [], False
    jobs = cores() if arguments.jobs is None else arguments.jobs
    running = _results(chosen, names, claims, settings, jobs, arguments.timeout)
    judged = (as_expected(r, reasons[r.name]) if r.name in reasons else r for r in running)
    try:
        with contextlib.closing(running):
            for result in showing(judged, len(chosen), arguments.verbose):
                results.append(result)
                if arguments.exit_first and result.status == "failed":
                    break
    except KeyboardInterrupt:
        is_interrupted = True
    seconds, order = time.perf_counter() - start, {name: n for n, name in enumerate(chosen)}
    results.sort(key=lambda result: order[result.name])
    print(summary(results, seconds, len(chosen) - len(results)))
    return INTERRUPTED if is_interrupted else int(any(r.status == "failed" for r in results))


def _results(
    chosen: Sequence[str],
    names: Sequence[str],
    claims: Claims,
    settings: Settings,
    jobs: int,
    timeout: float,
) -> Generator[Result, None, None]:
    kernels, results = kernel_checks(claims), []
    checks = [name for name in chosen if name not in kernels]
    with contextlib.closing(run_checks(checks, settings, jobs, timeout)) as running:
        for result in running:
            results.append(result)
            yield result
    is_whole = len(checks) + len(kernels) == len(names)
    yield from (r for r in kernel_results(claims, results, settings, is_whole) if r.name in chosen)
