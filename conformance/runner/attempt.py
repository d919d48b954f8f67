"""One check, in this process: from whatever it raises to a Result."""

import functools
import pkgutil
import time
import traceback

from reffluid import Backend, BackendError, ReffluidError
from reffluid.core.backend import load_backend

from ..judging import Mismatch
from ..trial import Check, Skipped, Trial, Watch, claims_of
from .results import Result, Settings, Status

TRACEBACK_FRAMES = 4


@functools.cache
def open_backend(name: str, is_fluid: bool = False) -> Backend:
    """The backend, once it is known to start and to state its claims."""
    try:
        backend = (
            pkgutil.resolve_name("reffluid_conformance.real_fluid:FluidBackend")(name)
            if is_fluid
            else load_backend(name)
        )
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


def run_check(check: Check, settings: Settings, watch: Watch | None = None) -> Result:
    trial = Trial(
        check.name,
        open_backend(settings.backend, settings.is_fluid),
        settings.effort(),
        settings.seed,
        settings.shrink,
        "" if settings.is_fluid else settings.backend,
        settings.aspects,
        watch=watch or Watch(),
    )
    status: Status
    start, command = time.perf_counter(), ""
    try:
        with trial.focused():
            check.run(trial)
        status, message = "passed", ""
    except Skipped as skipped:
        status, message = "skipped", str(skipped)
    except Mismatch as mismatch:
        status, message = "failed", explain(mismatch)
        command = keep(check.name, mismatch, settings)
    except Exception as error:
        status, message, command = "failed", _traceback(error), settings.command(check.name)
    return Result(check.name, status, message, command, time.perf_counter() - start, trial.coverage)


def explain(mismatch: Mismatch) -> str:
    return f"{mismatch}\n{_traceback(mismatch.__cause__)}" if mismatch.__cause__ else str(mismatch)


def keep(name: str, mismatch: Mismatch, settings: Settings) -> str:
    """Save the failing case, if there is one, and give the command that shows the failure."""
    return settings.command(name)


def _traceback(error: BaseException) -> str:
    error.__dict__.pop("__notes__", None)  # Hypothesis adds the whole example
    return "".join(traceback.format_exception(error, limit=-TRACEBACK_FRAMES, chain=False)).strip()
