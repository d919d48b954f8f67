"""Run a user's script as `python SCRIPT ARGS` would, with `paddle` served by reffluid."""

import argparse
import os
import sys
import types

from ..alias import install_as_paddle
from ..core.backend import load_backend
from ..core.errors import ProgramError, ReffluidError
from ..fluid.executor import BACKEND_VARIABLE, TRACEBACK_VARIABLE


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", metavar="NAME", help="run here, whatever place the script asks for"
    )
    parser.add_argument(
        "script", metavar="SCRIPT ...", nargs=argparse.PARSER, help="and its arguments"
    )


def run_script(arguments: argparse.Namespace) -> int:
    """The script's exit status. `sys.exit` in the script ends the process as usual."""
    argv = arguments.script[1:] if arguments.script[0] == "--" else arguments.script
    path = os.path.abspath(argv[0])
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise ProgramError(
            f"cannot open {argv[0]}: {error.strerror}.", fix="check the path."
        ) from None
    if arguments.backend:
        load_backend(arguments.backend)  # a misspelt name should fail before the script starts
        os.environ[BACKEND_VARIABLE] = arguments.backend
    install_as_paddle()
    sys.argv = argv
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    # Unlike runpy's, this module outlives the script, as its threads and exit handlers expect.
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = path
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except Exception as error:
        _report(error)
        return 1
    return 0


def _report(error: Exception) -> None:
    sys.stdout.flush()
    script_frames = error.__traceback__ and error.__traceback__.tb_next
    if not isinstance(error, ReffluidError) or os.environ.get(TRACEBACK_VARIABLE):
        sys.excepthook(type(error), error.with_traceback(script_frames), script_frames)
        return
    print(f"{type(error).__name__}: {error}", file=sys.stderr)
