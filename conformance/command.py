"""`reffluid conform`. Every `reffluid` command loads this module, so it holds only arguments."""

import argparse
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reffluid import ReffluidError
from reffluid.cli import Handler

_EXTRA = ("hypothesis", "tqdm")


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"it must be at least {least}, not {text}")
        return int(text)

    return number


_PATTERNS = {"metavar": "PATTERN", "nargs": "+", "action": "extend", "default": []}
_FLAG, _FILE = {"action": "store_true"}, {"metavar": "FILE", "type": Path}
_FOLDER: dict[str, Any] = {"metavar": "DIR", "type": Path}
OPTIONS: dict[str, dict[str, Any]] = {
    "--backend": {"metavar": "NAME", "help": "a name, or module:attribute (default: cpu)"},
    "--fluid": {"metavar": "PYTHON", "help": "test the real Fluid that this Python has instead"},
    "--ops": {
        "metavar": "MODULE",
        "action": "append",
        "default": [],
        "help": "import this module first, for ops of your own and their strategies",
    },
    "-k --only": {**_PATTERNS, "help": "the checks to run: names, globs, or parts of names"},
    "--exclude": {**_PATTERNS, "help": "the checks to leave out"},
    "--aspect": {
        "choices": ["error", "dtype", "shape", "lod", "value", "gradient", "stored"],
        "action": "append",
        "default": [],
        "help": "fail only on differences of this kind, and skip examples that have others",
    },
    "--list": {**_FLAG, "help": "print the names of the checks, and run none"},
    "--profile": {"choices": ["quick", "deep"], "default": "quick", "help": "how hard to look"},
    "--seed": {"metavar": "N", "type": int, "default": 0, "help": "picks the examples"},
    "--examples": {
        "metavar": "N",
        "type": _at_least(1),
        "help": "how many to try, after the simplest",
    },
    "-j --jobs": {
        "metavar": "N",
        "type": _at_least(0),
        "help": "worker processes (default: one per core); 0 is none, for a debugger",
    },
    "--timeout": {
        "metavar": "SECONDS",
        "type": _at_least(1),
        "default": 300,
        "help": "how long one example may take (default: 300)",
    },
    "-x --exit-first": {**_FLAG, "help": "stop at the first failure"},
    "--no-shrink": {**_FLAG, "help": "keep each failing case as it was found"},
    "-v --verbose": {**_FLAG, "help": "print a line for every check"},
    "--expected-failures": {**_FILE, "help": "names or globs of checks that may fail, one a line"},
    "--failures": {
        **_FOLDER,
        "default": Path("conform-failures"),
        "help": "where failing cases are saved (default: conform-failures)",
    },
    "--junit": {**_FILE, "help": "write the results as JUnit XML"},
    "--json": {**_FILE, "help": "write the results as JSON"},
    "--html": {**_FILE, "help": "write a page with a matrix of the ops"},
}

_CHOOSING = "--only --exclude"
_JUDGING = (
    f"{_CHOOSING} --aspect --list --exit-first --verbose --expected-failures --junit --json --html"
)


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Hold a backend to the reference, with the conformance suite."""
    for flags, details in OPTIONS.items():
        parser.add_argument(*flags.split(), **details)
    parser.set_defaults(action="runner.suite:conform")
    commands = parser.add_subparsers(title="other uses", metavar="[COMMAND]", prog=parser.prog)

    def add(action: str, purpose: str, options: str) -> argparse.ArgumentParser:
        """`action` is `module:function`, and the command has the function's name."""
        command = commands.add_parser(
            action.partition(":")[2], help=purpose, description=purpose, allow_abbrev=False
        )
        command.set_defaults(action=action)
        for flags, details in OPTIONS.items():
            if flags.split()[-1] in options.split():  # without a default, it may also come earlier
                command.add_argument(*flags.split(), **{**details, "default": argparse.SUPPRESS})
        return command

    replay = add(
        "runner.suite:replay",
        "Run saved failures, or exported vectors, on a backend.",
        f"--backend --fluid --ops --jobs --timeout {_JUDGING}",
    )
    replay.add_argument("folder", **_FOLDER, help="one case, or a folder of them")

    export = add(
        "vectors.export:export",
        "Write cases and their expected results as files that any language can read.",
        f"--seed --examples {_CHOOSING}",
    )
    export.add_argument("folder", **_FOLDER, help="a new or empty folder")
    export.add_argument(
        "--largest",
        metavar="KIB",
        type=_at_least(1),
        default=256,
        help="leave out cases whose tensors take more than this (default: 256)",
    )

    check = add("runner.suite:check", "Judge a folder of results for exported vectors.", _JUDGING)
    check.add_argument("folder", **_FOLDER, help="what `export` wrote")
    check.add_argument("results", metavar="RESULTS", type=Path, help="the results, laid out alike")
    return _dispatch


def _dispatch(arguments: argparse.Namespace) -> int:
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise ReffluidError(
            f"the conformance suite needs {' and '.join(missing)}.",
            fix="pip install 'reffluid[conformance]'",
        )
    arguments.backend = arguments.backend or os.environ.get("REFFLUID_BACKEND") or "cpu"
    sys.path.append(os.getcwd())  # a backend's module is often just here
    try:
        status = pkgutil.resolve_name(f"{__package__}.{arguments.action}")(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `--list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status
