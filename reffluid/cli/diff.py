"""`reffluid diff`."""

import argparse
from pathlib import Path

from . import Handler
from .script import add_run_argument, add_script_arguments, chosen_run, print_lines


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Find where a backend first parts from the reference, in a script's run."""
    parser.add_argument(
        "--failures",
        metavar="DIR",
        type=Path,
        default=Path("conform-failures"),
        help="where the case is saved (default: conform-failures)",
    )
    add_run_argument(parser)
    add_script_arguments(
        parser, backend_help="the one to compare (default: that of the script's place)"
    )
    return _diff


def _diff(arguments: argparse.Namespace) -> int:
    from ..debug.diffing import diff_chosen

    result = diff_chosen(chosen_run(arguments), arguments.failures, arguments.backend)
    print_lines([result])
    return 0 if result.ok and result.error is None else 1
