"""`fluid.framework`: programs, and the two that layers add to."""

import contextlib
from collections.abc import Iterator

from ..core.errors import ProgramError
from ..core.operator import Operator
from ..core.program import Block, Program
from ..core.variable import Parameter, Variable

__all__ = [
    "Block",
    "Operator",
    "Parameter",
    "Program",
    "Variable",
    "default_main_program",
    "default_startup_program",
    "program_guard",
]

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
