"""`reffluid run`."""

import argparse
import contextlib
import sys

from ..fluid.executor import _intercept
from . import Handler
from .profile import Profile
from .script import add_script_arguments, run_script


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Run an unmodified Fluid script."""
    watching = parser.add_mutually_exclusive_group()
    watching.add_argument(
        "--profile", action="store_true", help="at the end, show the time of each instruction"
    )
    watching.add_argument(
        "--check-nan",
        action="store_true",
        help="stop at the first op that makes a NaN or an infinity. All runs are on the "
        "reference; with --backend, only those that end with such a result",
    )
    add_script_arguments(parser)
    parser.set_defaults(own_options=["--check-nan"])  # many scripts have the others too
    return _run


def _run(arguments: argparse.Namespace) -> int:
    if arguments.check_nan:
        return _check_nan(arguments)
    if not arguments.profile:
        return run_script(arguments)
    profile = Profile()
    try:
        with _intercept(profile):
            return run_script(arguments)
    finally:
        sys.stdout.flush()
        print(*profile.lines(), sep="\n", file=sys.stderr)


def _check_nan(arguments: argparse.Namespace) -> int:
    from ..debug.non_finite import Found, NanWatch

    watch, status = NanWatch(on_backend=bool(arguments.backend)), 0
    try:
        with _intercept(watch), contextlib.suppress(Found):
            status = run_script(arguments)
    except SystemExit:
        if watch.found is None:
            raise
    if watch.found or status == 0:
        sys.stdout.flush()
        print(watch.result, file=sys.stderr)
    return 1 if watch.found else status
