"""Run a user's script as `python SCRIPT ARGS` would, with `paddle` served by reffluid."""

import contextlib
import linecache
import os
import pkgutil
import random
import shlex
import sys
import types
from collections.abc import Iterator, Sequence

import numpy as np

from ..alias import install_as_paddle
from ..core import unique_name
from ..core.backend import load_backend
from ..core.errors import ProgramError
from ..core.program import Program
from ..core.scope import Scope
from ..fluid.executor import BACKEND_VARIABLE, scope_guard
from ..fluid.framework import program_guard


class Script:
    """A script that has been read, and a backend that exists."""

    def __init__(self, argv: list[str], backend: str | None) -> None:
        self.argv, self.backend, self.path = argv, backend, os.path.abspath(argv[0])
        try:
            with open(self.path, "rb") as file:
                self.source = file.read()
        except OSError as error:
            raise ProgramError(
                f"cannot open {argv[0]}: {error.strerror}.", fix="check the path."
            ) from None
        if backend:
            load_backend(backend)  # a misspelt name should fail before the script starts

    def run(self) -> None:
        """Take over the process, as the script's interpreter would."""
        if self.backend:
            os.environ[BACKEND_VARIABLE] = self.backend
        install_as_paddle()
        sys.argv = self.argv
        sys.path[0] = os.path.dirname(os.path.realpath(self.path))
        # Unlike runpy's, this module outlives the script, as its threads and exit handlers expect.
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        module.__file__ = self.path
        exec(compile(self.source, self.path, "exec", dont_inherit=True), module.__dict__)

    def run_to_its_end(self) -> None:
        """Like `run`, but a `sys.exit` that means success only ends the script."""
        try:
            self.run()
        except SystemExit as ending:
            if ending.code:
                raise


def run_isolated(path: str | os.PathLike[str], args: Sequence[object], backend: str | None) -> None:
    """Run a script from Python, with default programs, names and a scope of its own."""
    argv = [os.fspath(path), *map(str, shlex.split(args) if isinstance(args, str) else args)]
    script = Script(argv, backend)
    fresh_programs = program_guard(Program(), Program())
    linecache.checkcache()  # the script may have been edited since it was last looked at
    with (
        _process_restored(os.path.dirname(os.path.realpath(script.path))),
        fresh_programs,
        unique_name.guard(),
        scope_guard(Scope()),
    ):
        try:
            script.run_to_its_end()
        except SystemExit as ending:
            raise ProgramError(
                f"{argv[0]} ended with sys.exit({ending.code!r}).", fix="check its args."
            ) from None


@contextlib.contextmanager
def _process_restored(home: str) -> Iterator[None]:
    """Modules from the script's `home` are forgotten too, as importing them may add layers."""
    modules = set(sys.modules)
    argv, path, main = sys.argv, [*sys.path], sys.modules["__main__"]
    environment, folder = dict(os.environ), os.getcwd()
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        sys.argv, sys.path[:], sys.modules["__main__"] = argv, path, main
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        os.chdir(folder)
        local = {module.name for module in pkgutil.iter_modules([home])} - modules
        for name in [name for name in sys.modules if name.partition(".")[0] in local]:
            del sys.modules[name]
        random.setstate(python_state)
        np.random.set_state(numpy_state)
