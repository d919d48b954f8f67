"""`reffluid gradcheck`."""

import argparse

from . import Handler
from .script import add_run_argument, add_script_arguments, chosen_run, print_lines


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Hold each parameter's gradient, in a script's run, to float64 finite differences."""
    parser.add_argument(
        "-k",
        "--only",
        metavar="PATTERN",
        action="append",
        default=[],
        help="check the parameters that match this name or glob; repeatable",
    )
    parser.add_argument(
        "--directions",
        metavar="N",
        type=int,
        default=1,
        help="how many random directions to try for each parameter (default: 1)",
    )
    add_run_argument(parser)
    add_script_arguments(parser)
    return _gradcheck


def _gradcheck(arguments: argparse.Namespace) -> int:
    from ..debug.gradient_check import check_chosen

    chosen = chosen_run(arguments, needs_backward=True)
    result = check_chosen(chosen, arguments.only, arguments.directions)
    print_lines([result])
    return 0 if result.ok else 1
