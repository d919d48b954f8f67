"""A law says: given what the backend made of one case, this is what it must make of another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from ..case import Case, Outcome
from ..programs.cases import Draft, is_well_conditioned
from ..programs.writer import Recipe, Writer

Consequence = tuple[Case, Sequence[Outcome]]


@dataclass(frozen=True, repr=False)
class Instance:
    premise: Case
    consequence: Callable[[Sequence[Outcome]], Consequence]
    """From the outcomes of the premise, to another case and the outcomes that it must have."""
    is_exact: bool = False
    """Whether they must be the same to the last bit."""


State = Callable[[Writer], Instance]
LAWS: dict[str, st.SearchStrategy[Instance]] = {}


def law(*recipes: Recipe) -> Callable[[State], State]:
    """Register a law, once for the programs of each recipe."""

    def register(state: State) -> State:
        @st.composite
        def instances(draw: st.DrawFn, recipe: Recipe) -> Instance:
            return state(Writer(draw, recipe))

        for recipe in recipes:
            name = f"{state.__name__}/{recipe.name}".removesuffix("/")
            LAWS[name] = instances(recipe).filter(
                lambda each: each.is_exact or is_well_conditioned(each.premise)
            )
        return state

    return register


def same_results(plain: str, draft: Draft) -> Instance:
    """The draft's program gives what a plainer one does, whose parameters are among its own."""
    case = draft.case()
    premise = replace(draft, source=plain).case(like=case)
    ours = {source: name for name, source in case.gradients().items()}
    names = dict(zip(_results(premise), _results(case), strict=True))
    names |= {name: ours[source] for name, source in premise.gradients().items()}

    def consequence(outcomes: Sequence[Outcome]) -> Consequence:
        return case, [
            Outcome({names[name]: value for name, value in each.fetched.items()}, each.stored)
            for each in outcomes
        ]

    return Instance(premise, consequence)


def _results(case: Case) -> list[str]:
    gradients = case.gradients()
    return [name for name in case.fetches if name not in gradients]
