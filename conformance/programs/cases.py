"""From a recipe to cases: write the source, run it to build the program, and draw its batches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from reffluid import fluid
from reffluid.core.values import LoDTensor

from ..building import (
    REFERENCE,
    fresh_programs,
    initial_state,
    random_parameters,
    with_gradients,
)
from ..case import Batch, Case, observe
from ..judging import compare
from .inputs import feeds_for
from .within_rows import vector
from .writer import Matrix, Recipe, Rows, Writer

IMPORTS = "import paddle.fluid as fluid\nfrom paddle.fluid import layers as L\n\n"
OPTIMIZERS = {
    "SGD": "SGD(0.0625)",
    "Momentum": "Momentum(0.0625, 0.5)",
    # With the usual epsilon, these would blow up a gradient that is only rounding error.
    "Adam": "Adam(0.0625, epsilon=0.0625)",
    "RMSProp": "RMSProp(0.0625, epsilon=0.0625)",
}
NUDGE = 1e-6
"""About 16 roundings in float32."""


def cases_of(recipe: Recipe) -> st.SearchStrategy[Case]:
    @st.composite
    def cases(draw: st.DrawFn) -> Case:
        return _case(Writer(draw, recipe))

    return cases().filter(is_well_conditioned)


def _case(w: Writer) -> Case:
    mode, rng = w.choice(*w.recipe.modes), w.generator()
    feeds_and_resets = []
    results = _results(w)
    fetches = [*map(str, results), *w.shown]
    if mode in OPTIMIZERS:
        fetches.append(_train(w, results, mode))
    w.line(f"fetches = [{', '.join(dict.fromkeys(fetches))}]")
    for _ in range(w.choice(1, 2, 2, 3) if w.scale != "large" else w.integer(1, 2)):
        feeds_and_resets.append((feeds_for(w, rng), w.flag()))
    case = built(str(w.source), feeds_and_resets, rng)
    return differentiated(case, rng) if mode == "gradients" else case


def _results(w: Writer) -> list[Matrix]:
    first = w.recipe.spine[0] if w.recipe.spine else ()
    needs_dense = {"two LoD levels", "StaticRNN", "IfElse", "sequence ops"} & set(first)
    may_have_lod = "DynamicRNN" in first or w.has("sequence ops")
    has_lod = may_have_lod and (len(first) > 1 or not needs_dense) and not w.integer(0, 2) // 2
    last = w.chain(w.feed(Rows(w.batch, is_fed=True) if has_lod else w.batch))
    if last in w.source.feeds:
        last = w.let(f"L.tanh({last})", last)
    others = [x for x in w.visible if x != last and not x.is_ids]
    return [last, *(w.choice(*others) for _ in range(bool(others) and w.flag()))]


def _train(w: Writer, results: Sequence[Matrix], optimizer: str) -> str:
    """The loss has a parameter of its own, so that there is always something to train."""
    last = results[0]
    if w.uses("wide loss"):
        loss = f"L.tanh(L.reduce_sum({last}, 0) * 0.0625 + {vector(w, last.width)})"
    else:
        terms = [f"{last} + {vector(w, last.width)}", *results[1:]]
        total = " + ".join(f"L.reduce_sum(L.cos({term}))" for term in terms)
        loss = f"({total}) * {dict(small=1 / 2, edges=1 / 32, large=1 / 512)[w.scale]}"
    w.line(f"loss = {loss}")
    w.line(f"fluid.optimizer.{OPTIMIZERS[optimizer]}.minimize(loss)")
    return "loss"


def built(
    source: str,
    feeds_and_resets: Sequence[tuple[Mapping[str, LoDTensor], bool]],
    rng: np.random.Generator,
) -> Case:
    """Run source that ends by listing its `fetches`. A batch may set the parameters anew."""
    names: dict[str, Any] = {"fluid": fluid, "L": fluid.layers}
    with fresh_programs() as (main, startup):
        try:
            exec(compile("\n" * IMPORTS.count("\n") + source, "<generated>", "exec"), names)
        except Exception as error:
            error.add_note(IMPORTS + source)
            raise
    (first, _), *later = feeds_and_resets
    batches = [Batch(first, initial_state(main, startup, rng))]
    batches += [Batch(feeds, random_parameters(main, rng) if anew else {}) for feeds, anew in later]
    fetches = tuple(dict.fromkeys(variable.name for variable in names["fetches"]))
    return Case(main, fetches, tuple(batches), IMPORTS + source)


def differentiated(case: Case, rng: np.random.Generator) -> Case:
    """The case with all its gradients, and a source that goes on to ask for them."""
    extended = with_gradients(case, rng)
    if extended is case:
        return case
    targets = case.program.global_block().ops[-1].input("Targets")
    ending = f"""\
block = fluid.default_main_program().global_block()
targets = [{", ".join(f"fetches[{case.fetches.index(name)}]" for name in targets)}]
seeds = [L.data(y.name + "_seed", y.shape, False, y.dtype, y.lod_level) for y in targets]
sources = [block.var(name) for name in {list(extended.gradients().values())}]
fetches += fluid.gradients(targets, sources, seeds)
"""
    return replace(extended, source=case.source + ending)


def is_well_conditioned(case: Case) -> bool:
    """Whether, on the reference, moving float32 inputs by a few roundings changes nothing much.

    Otherwise two right answers could differ: a value is at a kink, say, or a sum cancels. They are
    moved both ways, since a kink lies on only one side. In float64 that is too rare to look for.
    """
    if all(value.dtype != np.float32 for value in case.batches[0].feeds.values()):
        return True
    expected = observe(case, REFERENCE)
    nearby = (observe(_nudged(case, size), REFERENCE) for size in (NUDGE, -NUDGE))
    return not any(compare(case, outcomes, expected) for outcomes in nearby)


def _nudged(case: Case, size: float) -> Case:
    rng = np.random.default_rng(0)

    def moved(values: Mapping[str, LoDTensor]) -> dict[str, LoDTensor]:
        return {
            name: x.with_data((x.data * (1 + size * rng.choice([-1, 1], x.shape))).astype(x.dtype))
            if x.dtype.kind == "f"
            else x
            for name, x in values.items()
        }

    return replace(
        case, batches=tuple(Batch(moved(b.feeds), moved(b.stored)) for b in case.batches)
    )
