"""Random numbers, the same as the reference's."""

from dataclasses import dataclass

from . import Algorithm


@dataclass(frozen=True)
class DropoutMask(Algorithm):
    """(the engine's state, [places]): 1 where a float32 draw is at least `share`, and else 0.

    The draws fill a matrix of the node's width. `places` lists the rows of it that the node has,
    which are otherwise its first.
    """

    share: float
