"""`reffluid run`."""

import argparse
import sys

from ..fluid.executor import _intercept
from . import Handler
from .profile import Profile
from .script import add_script_arguments, run_script


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Run an unmodified Fluid script."""
    parser.add_argument(
        "--profile", action="store_true", help="at the end, show the time of each instruction"
    )
    add_script_arguments(parser)
    return _run


def _run(arguments: argparse.Namespace) -> int:
    if not arguments.profile:
        return run_script(arguments)
    profile = Profile()
    try:
        with _intercept(profile):
            return run_script(arguments)
    finally:
        sys.stdout.flush()
        print(*profile.lines(), sep="\n", file=sys.stderr)
