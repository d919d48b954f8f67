"""Finding examples. They are dealt evenly, and Hypothesis shrinks the first that fails.

Left to itself, Hypothesis spends its first dozens of examples on small ones and near repeats, and
favours numbers that it has read in whichever modules happen to be imported.
"""

import itertools
import random
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st
from hypothesis.errors import Flaky, UnsatisfiedAssumption
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, HypothesisProvider

Example = TypeVar("Example")

SHRINKING_STEPS = 600
"""The examples that may be tried after the first failure. A count keeps the result repeatable."""

LARGEST_DECK = 32


class _Dealer(HypothesisProvider):
    """Each choice has a shuffled deck, so all its options occur before any of them repeats.

    Hypothesis makes a dealer for each example. The decks last for the whole search.
    """

    rng: random.Random
    decks: dict[tuple[int, int, int], list[int]]
    position = 0

    def draw_integer(
        self, min_value: int | None = None, max_value: int | None = None, **how: Any
    ) -> int:
        if min_value is None or max_value is None:
            return super().draw_integer(min_value, max_value, **how)
        self.position += 1
        if max_value - min_value >= LARGEST_DECK:
            return self.rng.randint(min_value, max_value)
        deck = self.decks.setdefault((self.position, min_value, max_value), [])
        if not deck:
            deck += range(min_value, max_value + 1)
            self.rng.shuffle(deck)
        return deck.pop()


class _Enough(BaseException):
    """Ends a search. Hypothesis would take an Exception for one more failure."""


def search(
    strategy: st.SearchStrategy[Example],
    test: Callable[[Example], object],
    examples: int,
    seed: str,
    shrink: bool = True,
) -> None:
    """Call `test` on the simplest example, then on `examples` that follow from the seed alone.

    If it raises, raise what its smallest example does.
    """
    number, steps = zlib.crc32(seed.encode()), itertools.count()
    failure: Exception | None = None
    state = {"rng": random.Random(number), "decks": {}}
    AVAILABLE_PROVIDERS["reffluid"] = type("Dealer", (_Dealer,), state)

    @hypothesis.seed(number)
    @hypothesis.settings(
        backend="reffluid",
        max_examples=1 + examples,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        print_blob=False,
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def attempt(example: Example) -> None:
        nonlocal failure
        if failure and next(steps) >= SHRINKING_STEPS:
            raise _Enough
        try:
            test(example)
        except UnsatisfiedAssumption:
            raise
        except Exception as error:
            failure = error
            if not shrink:
                raise _Enough from None
            raise

    try:
        attempt()
    except (_Enough, Flaky):  # a failure that comes and goes is still a failure
        if failure is None:
            raise
    if failure:
        raise failure
