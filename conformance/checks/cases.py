"""The reported bugs: scripts for `paddle.fluid` that check themselves, in `cases/GROUP/NAME.py`."""

import contextlib
import importlib
import runpy
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from reffluid import Report, UnsupportedError, fluid, paddle

from ..building import fresh_programs
from ..case import UnclassifiedError
from ..judging import Difference, Mismatch
from ..real_fluid import Crash, FluidBackend
from ..trial import Check, Skipped, Trial

CASES = Path(__file__).parent.parent / "cases"


def checks() -> Iterator[Check]:
    for script in sorted(CASES.glob("*/*.py")):
        yield Check(f"case/{script.parent.name}/{script.stem}", partial(_passes, script))


def _passes(script: Path, trial: Trial) -> None:
    try:
        if isinstance(trial.backend, FluidBackend):
            trial.backend.run_script(script, search_path=CASES)
        else:
            _run_here(script, trial)
    except UnsupportedError as error:
        raise Skipped(error.cause) from None
    except Exception as error:
        is_remote = isinstance(error, UnclassifiedError | Crash)  # its traceback says nothing
        why = error.args[0] if is_remote else f"{type(error).__name__}: {error}"
        failure = Difference("error", "", f"{why}\nThe case is {script}")
        raise Mismatch([failure]) from (None if is_remote else error)


def _run_here(script: Path, trial: Trial) -> None:
    """The programs, names and scope are all the state that a case has, and each gets new ones."""
    report = Report()
    on_backend = fluid.executor._intercept(lambda _, run: trial.backend.run(run, report))
    with fresh_programs(), on_backend, _importable():
        runpy.run_path(str(script), run_name="__main__")
    trial.coverage.add(report)


@contextlib.contextmanager
def _importable() -> Iterator[None]:
    """Serve what a case imports, only for a while: the backend may use a real Paddle."""
    earlier = {name: sys.modules.pop(name, None) for name in ("paddle", "paddle.fluid", "casekit")}
    try:
        sys.modules.update({"paddle": paddle, "paddle.fluid": fluid})
        sys.modules["casekit"] = importlib.import_module("..cases.casekit", __package__)
        yield
    finally:
        for name in earlier:
            sys.modules.pop(name, None)
        sys.modules.update({name: module for name, module in earlier.items() if module})
