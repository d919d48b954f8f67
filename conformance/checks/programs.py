"""Generated programs: the backend against the reference, and that against finite differences."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from hypothesis import strategies as st

from ..building import REFERENCE
from ..case import Case, Outcome, observe
from ..oracle import require_derivatives, require_success
from ..programs.cases import cases_of
from ..programs.recipes import RECIPES
from ..programs.writer import Recipe
from ..trial import Check, Trial

DIFFERENCED = 3
"""How many of a program's gradients are held to finite differences. Each takes two more runs."""


def checks() -> Iterator[Check]:
    shares = sum(recipe.share for recipe in RECIPES)
    for recipe in RECIPES:
        cases = cases_of(recipe)
        run = partial(_agrees, recipe, cases, recipe.share / shares)
        yield Check(f"program/{recipe.name}", run, cases)


def _agrees(recipe: Recipe, cases: st.SearchStrategy[Case], part: float, trial: Trial) -> None:
    """Many examples also run with passes left out, and some with other kernels."""
    compilers, kernels = [*trial.variants("compiler")], [*trial.variants("kernel")]
    likely = kernels if recipe.scales == ["large"] else [*compilers * 2, *kernels, *[""] * 8]

    def test(example: tuple[str, Case]) -> None:
        drawn, case = example
        _vet(case, expected := observe(case, REFERENCE))
        for variant in dict.fromkeys(["", drawn]):
            trial.hold(case, expected, variant)

    examples = st.tuples(st.sampled_from(likely or [""]), cases)
    trial.explore(examples, test, math.ceil(part * trial.profile.programs))


def _vet(case: Case, outcomes: Sequence[Outcome]) -> None:
    require_success(case, outcomes)
    gradients = list(case.gradients())
    chosen = random.Random(case.source).sample(gradients, min(DIFFERENCED, len(gradients)))
    fetches = tuple(name for name in case.fetches if name in chosen or name not in gradients)
    require_derivatives(replace(case, fetches=fetches), outcomes[0], directions=1)
