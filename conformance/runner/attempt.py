"""One check, in this process: from whatever it raises to a Result."""

import functools
import importlib
import time
import traceback
from dataclasses import replace

from reffluid import Backend, BackendError, FileError, ReffluidError
from reffluid.core.backend import load_backend

from ..building import REFERENCE
from ..checks import all_checks
from ..judging import Mismatch
from ..real_fluid import FluidBackend
from ..trial import Check, Skipped, Trial, Watch, claims_of
from ..vectors.export import file_name
from ..vectors.failures import LISTING, save_failure
from ..vectors.stored_checks import stored_checks
from ..verdicts.results import Result, Settings, Status

TRACEBACK_FRAMES = 4


@functools.cache
def open_backend(name: str, is_fluid: bool = False) -> Backend:
    """The backend, once it is known to start and to state its claims."""
    try:
        backend = FluidBackend(name) if is_fluid else load_backend(name)
        if not isinstance(backend, Backend):
            raise TypeError(f"it gave a {type(backend).__name__}")
        claims_of(backend)
    except ReffluidError:
        raise
    except Exception as error:
        raise BackendError(
            f"the backend {name!r} cannot be started: {error!r}.",
            fix="name a subclass of reffluid.Backend that takes no arguments.",
        ) from error
    return backend


def checks_for(settings: Settings) -> dict[str, Check]:
    for module in settings.modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise ReffluidError(
                f"{module} cannot be imported: {error}.",
                fix="name a module that is installed or in the current folder, without .py.",
            ) from error
    checks = stored_checks(settings.vectors, settings.results) if settings.vectors else all_checks()
    return {check.name: check for check in checks}


def run_check(check: Check, settings: Settings, watch: Watch | None = None) -> Result:
    trial = Trial(
        check.name,
        REFERENCE if settings.results else open_backend(settings.backend, settings.is_fluid),
        settings.effort(),
        settings.seed,
        settings.shrink,
        settings.aspects,
        watch=watch or Watch(),
    )
    status: Status
    start, command = time.perf_counter(), settings.command(check.name)
    try:
        with trial.focused():
            check.run(trial)
        status, message, command = "passed", "", ""
    except Skipped as skipped:
        status, message, command = "skipped", str(skipped), ""
    except Mismatch as mismatch:
        note, command = keep(check.name, mismatch, settings)
        status, message = "failed", explain(mismatch) + note
    except FileError as error:
        status, message = "failed", f"{error.cause}\nFix: {error.fix}"
    except Exception as error:
        status, message = "failed", _traceback(error)
    return Result(check.name, status, message, command, time.perf_counter() - start, trial.coverage)


def explain(mismatch: Mismatch) -> str:
    return f"{mismatch}\n{_traceback(mismatch.__cause__)}" if mismatch.__cause__ else str(mismatch)


def keep(name: str, mismatch: Mismatch, settings: Settings) -> tuple[str, str]:
    """Save the failing case, if any. Gives a note on that, and the command that shows it again."""
    rerun = settings.command(name)
    if mismatch.case is None or settings.failures is None:
        return "", rerun
    folder = settings.failures / file_name(name)
    try:
        save_failure(name, mismatch, folder, f"{name}\n\n{explain(mismatch)}\n\nFound by: {rerun}")
    except Exception as error:  # whatever the backend gave, the failure itself must be reported
        return f"\nIts case could not be saved: {getattr(error, 'cause', repr(error)):.200}", rerun
    replay = replace(settings, vectors=folder).command()
    return f"\nThe case is listed in {folder / LISTING}", replay if mismatch.expected else rerun


def _traceback(error: BaseException) -> str:
    error.__dict__.pop("__notes__", None)  # Hypothesis adds the whole example
    return "".join(traceback.format_exception(error, limit=-TRACEBACK_FRAMES, chain=False)).strip()
