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
OPTIONS: dict[str, dict[str, Any]] = {
    "--backend": {"metavar": "NAME", "help": "a name, or module:attribute (default: cpu)"},
    "--fluid": {"metavar": "PYTHON", "help": "test the real Fluid that this Python has instead"},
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
    "--examples": {"metavar": "N", "type": _at_least(1), "help": "replaces the profile's numbers"},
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
        "metavar": "DIR",
        "type": Path,
        "default": Path("conform-failures"),
        "help": "where failing cases are saved (default: conform-failures)",
    },
}


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Hold a backend to the reference, with the conformance suite."""
    for flags, details in OPTIONS.items():
        parser.add_argument(*flags.split(), **details)
    parser.set_defaults(action="runner.suite:conform")
    return _dispatch


def _dispatch(arguments: argparse.Namespace) -> int:
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise ReffluidError(
            f"the conformance suite needs {' and '.join(missing)}.",
            fix="pip install 'reffluid[conformance]'",
        )
    arguments.backend = arguments.backend or os.environ.get("REFFLUID_BACKEND") or "cpu"
    sys.path.append(os.getcwd())  # a backend's module is often just here
    return pkgutil.resolve_name(f"{__package__}.{arguments.action}")(arguments)
