"""Generated programs: the backend against the reference, and that against finite differences."""

import math
from collections.abc import Iterator
from functools import partial

from hypothesis import strategies as st

from ..case import Case
from ..programs.cases import cases_of
from ..programs.recipes import RECIPES
from ..trial import Check, Trial


def checks() -> Iterator[Check]:
    shares = sum(recipe.share for recipe in RECIPES)
    for recipe in RECIPES:
        cases = cases_of(recipe)
        yield Check(f"program/{recipe.name}", partial(_agrees, cases, recipe.share / shares), cases)


def _agrees(cases: st.SearchStrategy[Case], part: float, trial: Trial) -> None:
    trial.hold_all(cases, math.ceil(part * trial.profile.programs), "compiler")
