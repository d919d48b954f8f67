"""Look at a value while the program runs."""

from ...core.variable import Variable
from .._builder import Builder
from ._arguments import shape_of

__all__ = ["Print"]


def Print(
    input: Variable,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Variable:
    """Print `input` whenever it is computed, and return it. Use the result to see the gradient too.

    `print_phase` is "forward", "backward" or "both". `summarize` limits the elements shown, and
    `first_n` the number of times; -1 lifts either limit.
    """
    shape_of(input)
    out = Builder(f"print_{input.name}").op(
        "print",
        {"In": input},
        first_n=first_n,
        message=message or "",
        summarize=summarize,
        print_tensor_name=print_tensor_name,
        print_tensor_type=print_tensor_type,
        print_tensor_shape=print_tensor_shape,
        print_tensor_lod=print_tensor_lod,
        print_phase=print_phase.upper(),
    )
    out.var_type = input.var_type
    return out
