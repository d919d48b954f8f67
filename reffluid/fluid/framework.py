"""`fluid.framework`: programs, the two that layers add to, and the places that run them."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..core.backend import load_backend
from ..core.block import Block
from ..core.errors import BackendError, ProgramError, UnsupportedError
from ..core.operator import Operator
from ..core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace, OpenCLPlace, Place
from ..core.program import Program
from ..core.types import TypeCode, as_code
from ..core.variable import GRAD_SUFFIX, Parameter, Variable
from ._flags import get_flags, set_flags

__all__ = [
    "Block",
    "Operator",
    "Parameter",
    "Program",
    "Variable",
    "cpu_places",
    "cuda_pinned_places",
    "cuda_places",
    "default_main_program",
    "default_startup_program",
    "device_guard",
    "get_flags",
    "in_dygraph_mode",
    "is_compiled_with_cuda",
    "name_scope",
    "program_guard",
    "require_version",
    "set_flags",
]

FLUID_VERSION = "1.8.5"

_main, _startup = Program(), Program()


def default_main_program() -> Program:
    """The program that layers add their ops to."""
    return _main


def default_startup_program() -> Program:
    """The program that gives parameters their first values."""
    return _startup


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make other programs the defaults inside the `with`."""
    global _main, _startup
    if not isinstance(main_program, Program) or not isinstance(startup_program, Program | None):
        raise ProgramError("program_guard takes Programs.", fix="pass fluid.Program() objects.")
    earlier = _main, _startup
    _main, _startup = main_program, startup_program or _startup
    try:
        yield
    finally:
        _main, _startup = earlier


def switch_main_program(program: Program) -> Program:
    """Make `program` the default main program, and return the one that it replaces."""
    global _main
    earlier, _main = _main, program
    return earlier


def switch_startup_program(program: Program) -> Program:
    """Make `program` the default startup program, and return the one that it replaces."""
    global _startup
    earlier, _startup = _startup, program
    return earlier


@contextlib.contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Changes nothing. In Fluid it grouped ops in drawings, and left variables' names alone."""
    yield


@contextlib.contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """Changes nothing: the backend decides where each op runs."""
    if device and not re.fullmatch(r"cpu|gpu(:\d+)?", device):
        raise ProgramError(f"there is no device {device!r}.", fix="pass 'cpu', 'gpu' or None.")
    yield


def in_dygraph_mode() -> bool:
    return False


def is_compiled_with_cuda() -> bool:
    """Whether `CUDAPlace(0)` has a GPU to stand for."""
    try:
        load_backend(CUDAPlace.backend).at(CUDAPlace(0))
    except BackendError:
        return False
    return True


def cpu_places(device_count: int | None = None) -> list[Place]:
    """So many CPUPlaces, or as many as the environment variable CPU_NUM says, which becomes 1."""
    count = os.environ.setdefault("CPU_NUM", "1") if device_count is None else device_count
    if not str(count).strip().isdecimal() or int(count) < 1:
        raise BackendError(
            f"{count!r} is not a number of devices.", fix="set CPU_NUM to an integer of 1 or more."
        )
    return [CPUPlace()] * int(count)


def cuda_places(device_ids: Iterable[int] | int | None = None) -> list[Place]:
    """A CUDAPlace for each id; by default only the first."""
    ids = device_ids if isinstance(device_ids, Iterable) else [device_ids or 0]
    return [CUDAPlace(device_id) for device_id in ids]


def cuda_pinned_places(device_count: int | None = None) -> list[Place]:
    return [CUDAPinnedPlace()] * (1 if device_count is None else device_count)


def places_like(place: Place | None) -> list[Place]:
    """All the devices of the kind that `place` is."""
    if isinstance(place, OpenCLPlace):
        return [place]
    return cuda_places() if isinstance(place, CUDAPlace) else cpu_places()


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless 1.8.5 is within these bounds. Parts that are left out count as 0."""
    ours, highest = _version(FLUID_VERSION), FLUID_VERSION if max_version is None else max_version
    if not _version(min_version) <= ours <= _version(highest):
        bounds = f"to {max_version}" if max_version else "or later"
        raise UnsupportedError(
            f"this code needs Paddle {min_version} {bounds}, and reffluid is {FLUID_VERSION}.",
            fix=f"remove the check if the code also runs on {FLUID_VERSION}.",
        )


def _version(text: str) -> list[int]:
    if not isinstance(text, str) or not re.fullmatch(r"\d+(\.\d+){0,3}", text):
        raise ProgramError(f"{text!r} is not a version.", fix="write it as in '1.6.0'.")
    return [*map(int, text.split(".")), 0, 0, 0][:4]


def grad_var_name(var_name: str) -> str:
    return var_name + GRAD_SUFFIX


def convert_np_dtype_to_dtype_(np_dtype: Any) -> TypeCode:
    return as_code(np_dtype)
