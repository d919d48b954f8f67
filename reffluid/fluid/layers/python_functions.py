"""Call Python from within a program."""

from collections.abc import Callable, Sequence
from typing import Any

from ...core.errors import ProgramError
from ...core.variable import Variable
from ...reference.py_func import NO_FUNCTION, name_of, number_for
from .._builder import as_list, current_block

__all__ = ["py_func"]

Variables = Variable | Sequence[Variable] | None


def py_func(
    func: Callable[..., Any],
    x: Variables,
    out: Variables,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Variables = None,
) -> Variables:
    """Have each run call `func` with a LoDTensor for each of `x`, and write its results to `out`.

    Declare `out` with `block.create_var`, or pass None for a function that only looks.
    `backward_func` is called with `x`, `out` and the gradients of `out`, less the variables to
    skip, and returns the gradients of `x`. A saved program does not hold the functions.
    """
    functions = [func] if backward_func is None else [func, backward_func]
    for function in functions:
        if not callable(function):
            raise ProgramError(
                f"py_func needs a function, not a {type(function).__name__}.",
                fix="pass the function itself, without calling it.",
            )
    inputs, outputs = _listed(x, "x"), _listed(out, "out")
    skipped = [v.name for v in _listed(skip_vars_in_backward_input, "skip_vars_in_backward_input")]
    if strangers := set(skipped) - {variable.name for variable in inputs + outputs}:
        raise ProgramError(
            f"skip_vars_in_backward_input has {min(strangers)}, which is in neither x nor out.",
            fix="list only what the backward function would otherwise be given.",
        )
    attrs = {
        "forward_callable_id": number_for(func),
        "backward_callable_id": NO_FUNCTION if backward_func is None else number_for(backward_func),
        "backward_skip_vars": skipped,
        "callable_names": list(map(name_of, functions)),
    }
    current_block().append_op("py_func", {"X": inputs}, {"Out": outputs}, attrs)
    return out


def _listed(variables: Variables, argument: str) -> list[Variable]:
    listed = [] if variables is None else as_list(variables)
    for variable in listed:
        if not isinstance(variable, Variable):
            raise ProgramError(
                f"py_func needs Variables for {argument}, not a {type(variable).__name__}.",
                fix="pass a layer's result, or declare one with block.create_var.",
            )
    return listed
