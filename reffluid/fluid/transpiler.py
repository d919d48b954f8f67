"""`fluid.transpiler`: two calls that Fluid 1.8.5 itself had already made do nothing."""

from typing import Any

from ..core.program import Program

__all__ = ["memory_optimize", "release_memory"]


def memory_optimize(
    input_program: Program,
    skip_opt_set: Any = None,
    print_log: bool = False,
    level: int = 0,
    skip_grads: bool = True,
) -> None:
    """Leaves the program as it is: backends plan their own memory."""


def release_memory(input_program: Program, skip_opt_set: Any = None) -> None:
    """Leaves the program as it is: backends plan their own memory."""
