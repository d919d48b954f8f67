"""What the commands that run a user's script share."""

import argparse
import os
import re
import sys
from collections.abc import Iterable
from types import TracebackType
from typing import TYPE_CHECKING

from ..core.errors import ReffluidError
from ..debug.scripts import Script
from ..fluid.executor import TRACEBACK_VARIABLE

if TYPE_CHECKING:
    from ..debug.choosing import Chosen


def add_script_arguments(
    parser: argparse.ArgumentParser,
    backend_help: str = "run here, whatever place the script asks for",
) -> None:
    """These come after the command's own options."""
    parser.add_argument("--backend", metavar="NAME", help=backend_help)
    parser.add_argument(
        "script", metavar="SCRIPT", nargs=argparse.PARSER, help="and after it, its own arguments"
    )
    parser.set_defaults(own_options=re.findall(r"--[\w-]+", parser.format_usage()))


def add_run_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--run",
        type=int,
        metavar="N",
        help="look at the Nth call of Executor.run, counted from 1 "
        "(default: the first that has a feed, else the last)",
    )


def run_script(arguments: argparse.Namespace) -> int:
    """The script's exit status. `sys.exit` in the script ends the process as usual."""
    script = _script(arguments)
    try:
        script.run()
    except Exception as error:
        report(error, script.path)
        return 1
    return 0


def chosen_run(arguments: argparse.Namespace, needs_backward: bool = False) -> "Chosen":
    """Run the script up to the run that `--run` picks. If it fails first, say so and exit."""
    from ..debug.choosing import choose_among

    script = _script(arguments)
    try:
        return choose_among(script.run_to_its_end, arguments.run, needs_backward)
    except Exception as error:
        if not _frames_from(error, script.path) and isinstance(error, ReffluidError):
            raise
        report(error, script.path)
        raise SystemExit(1) from None


def report(error: Exception, path: str = "") -> None:
    """Print an error as the script at `path` would have ended with it."""
    sys.stdout.flush()
    if isinstance(error, ReffluidError) and not os.environ.get(TRACEBACK_VARIABLE):
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return
    frames = _frames_from(error, path) if path else error.__traceback__
    sys.excepthook(type(error), error.with_traceback(frames), frames)


def print_lines(lines: Iterable[object]) -> None:
    try:
        sys.stdout.writelines(f"{line}\n" for line in lines)
        sys.stdout.flush()
    except BrokenPipeError:  # a pager was closed; leave nothing for the last flush to fail on
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _script(arguments: argparse.Namespace) -> Script:
    argv = arguments.script[1:] if arguments.script[0] == "--" else arguments.script
    if ":" in (arguments.backend or ""):
        sys.path.append(os.getcwd())  # a backend's module is often just here
    script = Script(argv, arguments.backend)
    for option in (word.partition("=")[0] for word in argv[1:]):
        if option in arguments.own_options and option.encode() not in script.source:
            hint = (
                f"{option} after SCRIPT goes to the script. If it is for reffluid, put it before."
            )
            print(f"reffluid: {hint}", file=sys.stderr)
    return script


def _frames_from(error: Exception, path: str) -> TracebackType | None:
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename != path:
        frames = frames.tb_next
    return frames
