"""How an op declares its valid and its invalid inputs, and how either becomes cases.

A strategy is a function that is given a `Draw` and an op type. It declares inputs, calls layers so
that an op of that type is in the program, and returns the variables to compare.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from hypothesis import strategies as st

from reffluid import ReffluidError
from reffluid.core import dataflow
from reffluid.core.variable import Variable

from .building import fresh_programs, initial_state, random_parameters, with_gradients
from .case import Batch, Case
from .draw import Draw

Build = Callable[[Draw, str], Variable | Sequence[Variable]]
_Build = TypeVar("_Build", bound=Build)


@dataclass(frozen=True)
class Strategy:
    op_type: str
    build: Build
    no_differences: str = ""
    """Why the op's gradient is by definition not its derivative, if so."""
    error: type[ReffluidError] | None = None
    """What every run of it must raise, if its inputs are invalid."""
    is_portable: bool = True
    """Whether its cases need nothing of this process, such as a file, and so can be exported."""

    def cases(
        self, dtype: str, gradients: bool = False, smooth: bool = False
    ) -> st.SearchStrategy[Case]:
        return _cases(self, dtype, gradients, smooth or self.error is not None)

    def _case(self, draw: Draw, gradients: bool) -> Case:
        with fresh_programs() as (main, startup):
            built = self.build(draw, self.op_type)
        if all(op.type != self.op_type for op in dataflow.walk(main.global_block().ops)):
            raise AssertionError(f"the strategy of {self.op_type} did not use that op")
        outputs = [built] if isinstance(built, Variable) else built
        batches = [Batch(draw.feeds, initial_state(main, startup, draw.rng))]
        if batches[0].stored:  # a second run shows whatever was kept from the first, and is stale
            batches.append(
                Batch(draw.feeds, random_parameters(main, draw.rng) if draw.flag() else {})
            )
        fetches = tuple(dict.fromkeys(variable.name for variable in outputs))
        is_smooth = draw.flavour == "smooth" and not self.no_differences
        case = Case(main, fetches, tuple(batches), is_smooth=is_smooth)
        return with_gradients(case, draw.rng) if gradients else case


@st.composite  # once, here: decorating takes a millisecond, and there are thousands of checks
def _cases(draw: st.DrawFn, strategy: Strategy, dtype: str, gradients: bool, smooth: bool) -> Case:
    return strategy._case(Draw(draw, dtype, smooth), gradients)


VALID: dict[str, Strategy] = {}
INVALID: dict[str, list[Strategy]] = defaultdict(list)


def valid(
    *op_types: str, no_differences: str = "", is_portable: bool = True
) -> Callable[[_Build], _Build]:
    """Register the strategy for these ops. It should reach every attribute and optional input."""

    def register(build: _Build) -> _Build:
        for op_type in op_types:
            assert op_type not in VALID, f"{op_type} has two strategies"
            VALID[op_type] = Strategy(op_type, build, no_differences, is_portable=is_portable)
        return build

    return register


def invalid(
    error: type[ReffluidError], *op_types: str, is_portable: bool = True
) -> Callable[[_Build], _Build]:
    """Register inputs that build, but that a run must reject. The function's name says why."""

    def register(build: _Build) -> _Build:
        for op_type in op_types:
            INVALID[op_type].append(Strategy(op_type, build, error=error, is_portable=is_portable))
        return build

    return register
