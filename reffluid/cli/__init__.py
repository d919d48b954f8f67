"""The `reffluid` command.

Each subcommand is an entry point in the group `reffluid.commands`: a function that is given its
argument parser, and returns the function that takes the parsed arguments and gives an exit status.
"""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from importlib import metadata

from .. import __version__
from ..core.errors import ReffluidError

Handler = Callable[[argparse.Namespace], int]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "reffluid",
        description="Run and inspect PaddlePaddle Fluid 1.x programs.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"reffluid {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for entry in metadata.entry_points(group="reffluid.commands"):
        configure = entry.load()
        command = commands.add_parser(
            entry.name, help=configure.__doc__, description=configure.__doc__, allow_abbrev=False
        )
        command.set_defaults(handler=configure(command))
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # paths and names hold any letters
    try:
        return arguments.handler(arguments)
    except ReffluidError as error:
        if error.op_type is not None:  # an op of the user's program has failed
            print(f"{type(error).__name__}: {error}", file=sys.stderr)
            return 1
        print(f"reffluid: {error.cause}\nFix: {error.fix}", file=sys.stderr)
        return 2
