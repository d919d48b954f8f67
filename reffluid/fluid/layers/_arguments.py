"""A check for layers that read their input's shape before any op has seen it."""

from ...core.errors import ProgramError, ShapeError
from ...core.types import Shape
from ...core.variable import Variable


def shape_of(input: Variable, *layouts: str) -> Shape:
    """The input's shape, which must have the axes of one of the layouts, such as "rows, width"."""
    if not isinstance(input, Variable):
        raise ProgramError(
            f"the input must be a Variable, not a {type(input).__name__}.",
            fix="pick one of a layer's results, declare it with fluid.data, or assign an array.",
        )
    if layouts and all(len(layout.split(",")) != len(input.shape) for layout in layouts):
        wanted = " or ".join(f"[{layout}]" for layout in layouts)
        raise ShapeError(
            f"the input must be {wanted}, but {input.name} has shape {list(input.shape)}.",
            fix="declare or reshape it with those axes.",
        )
    return input.shape
