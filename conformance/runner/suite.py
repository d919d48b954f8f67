"""A run of the suite: the chosen checks, then the kernels that they should have reached."""

import argparse
import contextlib
import time
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

from ..reports.data import as_json, as_junit
from ..reports.matrix import as_html
from ..trial import claims_of
from ..vectors.files import writing
from ..verdicts.coverage import Kernel, kernel_checks, kernel_results
from ..verdicts.results import Result, Session, Settings
from ..verdicts.selecting import as_expected, read_expected_failures, select
from .attempt import checks_for, open_backend
from .console import showing, summary
from .workers import cores, run_checks

REPORTS = {"json": as_json, "junit": as_junit, "html": as_html}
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
        modules=tuple(arguments.ops),
    )
    claims = claims_of(open_backend(settings.backend, settings.is_fluid))
    return _run(arguments, settings, kernel_checks(claims))


def replay(arguments: argparse.Namespace) -> int:
    settings = Settings(
        arguments.fluid or arguments.backend,
        aspects=tuple(arguments.aspect),
        is_fluid=bool(arguments.fluid),
        vectors=arguments.folder,
        modules=tuple(arguments.ops),
    )
    open_backend(settings.backend, settings.is_fluid)
    return _run(arguments, settings, {})


def check(arguments: argparse.Namespace) -> int:
    aspects, vectors, results = tuple(arguments.aspect), arguments.folder, arguments.results
    arguments.jobs = 0  # no backend runs, so nothing can crash
    return _run(
        arguments, Settings(str(results), aspects=aspects, vectors=vectors, results=results), {}
    )


def _run(arguments: argparse.Namespace, settings: Settings, kernels: Mapping[str, Kernel]) -> int:
    names = [*checks_for(settings), *kernels]
    chosen = select(names, arguments.only, arguments.exclude)
    listed = arguments.expected_failures
    reasons = read_expected_failures(listed, names) if listed else {}
    if arguments.list:
        print(*chosen, sep="\n")
        return 0
    reports = {path: write for key, write in REPORTS.items() if (path := vars(arguments)[key])}
    for path in reports:
        _write(path, "")  # so that a bad path shows now, and not after the run

    start, results, is_interrupted = time.perf_counter(), [], False
    running = _results(arguments, settings, chosen, kernels, len(names) - len(kernels))
    judged = (as_expected(r, reasons[r.name]) if r.name in reasons else r for r in running)
    try:
        with contextlib.closing(running):
            for result in showing(judged, len(chosen), arguments.verbose):
                results.append(result)
                if arguments.exit_first and result.status == "failed":
                    break
    except KeyboardInterrupt:
        is_interrupted = True
    order = {name: position for position, name in enumerate(chosen)}
    results.sort(key=lambda result: order[result.name])
    session = Session(settings, results, time.perf_counter() - start, len(chosen) - len(results))
    for path, write in reports.items():
        _write(path, write(session))
    print(summary(session))
    return INTERRUPTED if is_interrupted else int(not session.is_success())


def _write(path: Path, text: str) -> None:
    with writing(path):
        path.write_text(text, "utf-8")


def _results(
    arguments: argparse.Namespace,
    settings: Settings,
    chosen: Sequence[str],
    kernels: Mapping[str, Kernel],
    all_checks: int,
) -> Generator[Result, None, None]:
    checks, results = [name for name in chosen if name not in kernels], []
    jobs = cores() if arguments.jobs is None else arguments.jobs
    with contextlib.closing(run_checks(checks, settings, jobs, arguments.timeout)) as running:
        for result in running:
            results.append(result)
            yield result
    wanted = {name: kernels[name] for name in chosen if name in kernels}
    yield from kernel_results(wanted, results, settings, is_whole=len(checks) == all_checks)
