"""`reffluid trace`."""

import argparse
import os

from ..core.errors import FileError
from . import Handler
from .script import add_run_argument, add_script_arguments, chosen_run, print_lines, report


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Show every op of one run of a script, forward and backward, as text or as a page."""
    parser.add_argument("--html", metavar="FILE", help="write a page instead of text")
    parser.add_argument(
        "--megabytes", type=float, metavar="N", help="the most that the page may take (default: 8)"
    )
    parser.add_argument("--full", action="store_true", help="in text, show every number in full")
    only = parser.add_argument_group("show only")
    only.add_argument(
        "--variable",
        "--var",
        action="append",
        metavar="NAME",
        help="this variable and its gradient, by its name in the program or in the source; "
        "may hold * and be repeated",
    )
    only.add_argument("--line", help="the ops made by 12, 12-20 or model.py:12")
    only.add_argument("--step", help="this step of a loop, from 0; in nested loops 2,0 or *,0")
    only.add_argument("--op", action="append", metavar="TYPE", help="ops of this type")
    only.add_argument("--sequence", type=int, metavar="N", help="this sequence's rows, from 0")
    direction = only.add_mutually_exclusive_group()
    for flag, backward in ("--forward", False), ("--backward", True):
        direction.add_argument(
            flag, dest="backward", action="store_const", const=backward, help="this pass"
        )
    add_run_argument(parser)
    add_script_arguments(parser, backend_help="for the runs before the one that is traced")
    return _trace


def _trace(arguments: argparse.Namespace) -> int:
    from ..debug.page import MEGABYTES
    from ..debug.selection import CONDITIONS
    from ..debug.tracing import Trace

    path = arguments.html and os.path.abspath(arguments.html)  # the script may change folder
    if path in map(os.path.abspath, arguments.script):
        raise FileError(
            f"the page would overwrite {arguments.html}.", fix="write --html trace.html SCRIPT."
        )
    trace = Trace(chosen_run(arguments))
    try:
        trace = trace.select(**{name: getattr(arguments, name) for name in CONDITIONS})
        if path:
            size = MEGABYTES if arguments.megabytes is None else arguments.megabytes
            left_out = trace.save(path, size)
            wrote = (
                f"Wrote {arguments.html}: {len(trace):,} ops, {os.stat(path).st_size / 1e6:.1f} MB."
            )
            print_lines([str(trace.chosen), wrote, *left_out])
        else:
            print_lines(trace.lines(arguments.full))
    finally:
        if trace.error:
            report(trace.error)
    return 1 if trace.error else 0
