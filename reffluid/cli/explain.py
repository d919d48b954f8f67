"""`reffluid explain`: what a backend compiled, and what it left to the reference."""

import argparse
import contextlib
from collections.abc import Iterator

from ..core import dataflow
from ..core.backend import Backend, Report, Run
from ..core.source import user_site
from ..core.values import Value
from ..fluid.executor import _intercept
from . import Handler
from .script import add_script_arguments, run_script


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Show what is compiled for a script's first run with a feed, and what falls back and why."""
    parser.add_argument(
        "--all", action="store_true", help="let the script finish, and show each distinct run"
    )
    add_script_arguments(parser)
    return _explain


class _Enough(BaseException):
    """Ends the script early. Not an Exception, so that the script does not catch it."""


def _explain(arguments: argparse.Namespace) -> int:
    seen: set[object] = set()
    latest = ["The script ran no program."]

    def observe(backend: Backend, run: Run) -> list[Value]:
        identity = (run.program, run.fetches)
        if arguments.all and identity in seen:
            return backend.run(run)
        seen.add(identity)
        report = Report()
        values = backend.run(run, report)
        latest[:] = _lines(run, report)
        if arguments.all:
            print(*latest, "", sep="\n")
        elif run.feeds:
            raise _Enough
        return values

    status = 0
    try:
        with _intercept(observe), contextlib.suppress(_Enough):
            status = run_script(arguments)
    finally:
        if status == 0 and not (arguments.all and seen):
            print(*latest, sep="\n")
    return status


def _lines(run: Run, report: Report) -> Iterator[str]:
    feeds, fetches = ", ".join(run.feeds) or "nothing", ", ".join(run.fetches) or "nothing"
    yield f"The run at {user_site()} feeds {feeds} and fetches {fetches}."
    for listing in report.compiled:
        yield "\n" + listing
    operators = list(dataflow.walk(run.program.global_block().ops))
    if not report.native and not report.fallbacks:
        yield f"This backend compiles nothing; the program has {len(operators)} ops."
        return
    if report.fallbacks:
        yield "\nOn the reference:"
    for operator in filter(report.fallbacks.__contains__, operators):
        yield f"  {operator.site}  {operator.type}: {report.fallbacks[operator]}"
    native = len(report.native - report.fallbacks.keys())
    yield f"\n{native} ops ran natively, {len(report.fallbacks)} fell back to the reference."
