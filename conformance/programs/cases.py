"""From a recipe to cases: write the source, run it to build the program, and draw its batches."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from reffluid import fluid
from reffluid.core.program import Program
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
from .decoders import decoder
from .inputs import feeds_for
from .within_rows import vector
from .writer import STATEMENTS, Matrix, Recipe, Rows, Writer

IMPORTS = "import paddle.fluid as fluid\nfrom paddle.fluid import layers as L\n\n"
OPTIMIZERS = {
    "SGD": "SGD(0.0625)",
    "Momentum": "Momentum(0.0625, 0.5)",
    # With the usual epsilon, these would blow up a gradient that is only rounding error.
    "Adam": "Adam(0.0625, epsilon=0.0625)",
    "lazy Adam": "Adam(0.0625, epsilon=0.0625, lazy_mode=True)",
    "RMSProp": "RMSProp(0.0625, epsilon=0.0625)",
}
NUDGE = 1e-6
"""About 16 roundings in float32."""


@dataclass(frozen=True)
class Draft:
    """Source that ends by listing its `fetches`, and what it is to be run on."""

    source: str
    feeds: Sequence[Mapping[str, LoDTensor]]
    resets: Container[int]
    """The batches before which the parameters are set anew."""
    seed: int
    has_gradients: bool

    def case(self, like: Case | None = None) -> Case:
        """Its parameters are random, or else those of the same names in another case."""
        main, startup, fetches = build(self.source)
        rng, batches = np.random.default_rng(self.seed), []
        for number, feeds in enumerate(self.feeds):
            stored = initial_state(main, startup, rng) if number == 0 else {}
            stored |= random_parameters(main, rng) if number in self.resets else {}
            stored |= {name: like.batches[number].stored[name] for name in stored} if like else {}
            batches.append(Batch(feeds, stored))
        is_double = all(value.dtype != np.float32 for value in self.feeds[0].values())
        case = Case(main, fetches, tuple(batches), IMPORTS + self.source, is_smooth=is_double)
        return _differentiated(case, self.seed) if self.has_gradients else case


def drafts_of(recipe: Recipe) -> st.SearchStrategy[Draft]:
    @st.composite
    def drafts(draw: st.DrawFn) -> Draft:
        return write_program(Writer(draw, recipe))

    return drafts()


def cases_of(recipe: Recipe) -> st.SearchStrategy[Case]:
    return drafts_of(recipe).map(Draft.case).filter(is_well_conditioned)


def write_program(w: Writer) -> Draft:
    if (mode := w.choice(*w.recipe.modes)) == "decoding":
        return draft(w, decoder(w), has_gradients=False)
    results = _results(w)
    fetches = [*map(str, results), *w.shown]
    if mode in OPTIMIZERS:
        fetches += _train(w, results, mode)
    return draft(w, fetches, mode == "gradients")


def draft(w: Writer, fetches: Sequence[object], has_gradients: bool) -> Draft:
    """End the source, and draw its batches."""
    w.line(f"fetches = [{', '.join(dict.fromkeys(map(str, fetches)))}]")
    seed, count = w.integer(0, 255), w.choice(*w.recipe.batches)
    count = min(count, 2) if w.scale == "large" else count
    rng = np.random.default_rng([seed, 0])
    feeds = [feeds_for(w, rng) for _ in range(count)]
    resets = [number for number in range(1, count) if w.flag()]
    return Draft(str(w.source), feeds, resets, seed, has_gradients)


def _results(w: Writer) -> list[Matrix]:
    last = w.chain(w.feed(_first_rows(w)))
    if last in w.source.feeds:
        last = w.let(f"L.tanh({last})", last)
    if w.uses("rows on the right"):  # the gradients of these ops have no LoD
        form = w.choice("L.slice({}, [0], [0], [2])", "L.matmul(L.tanh({0}), {0}, True) * 0.125")
        return [w.let(form.format(last), replace(last, rows=Rows()))]
    others = [x for x in w.visible if x != last and not x.is_ids]
    return [last, *(w.choice(*others) for _ in range(bool(others) and w.flag()))]


def _first_rows(w: Writer) -> Rows:
    """Rows, or sequences, whichever the first statement of the spine can start from."""
    wanted = [each for each in STATEMENTS if each.feature in w.recipe.spine[0]]
    options = [w.batch, Rows(w.batch, is_fed=True)][
        :: -1 if "DynamicRNN" in w.recipe.spine[0] else 1
    ]
    fitting = [r for r in options if any(each.applies(w, Matrix("", r, 1)) for each in wanted)]
    return w.choice(fitting[0], *fitting)


def _train(w: Writer, results: Sequence[Matrix], optimizer: str) -> list[str]:
    """The loss has a parameter of its own, so that there is always something to train."""
    last = results[0]
    if is_wide := w.uses("wide loss"):
        loss = f"L.tanh(L.reduce_sum({last}, 0) * 0.0625 + {vector(w, last.width)})"
    else:
        terms = [f"{last} + {vector(w, last.width)}", *results[1:]]
        total = " + ".join(f"L.reduce_sum(L.cos({term}))" for term in terms)
        loss = f"({total}) * {dict(small=1 / 2, edges=1 / 32, large=1 / 512)[w.scale]}"
    w.line(f"loss = {loss}")
    if is_wide:  # Fluid's minimize refuses such a loss, but its two halves do not
        w.line("pairs = fluid.backward.append_backward(loss)")
        w.line(f"fluid.optimizer.{OPTIMIZERS[optimizer]}.apply_gradients(pairs)")
    else:
        w.line(f"_, pairs = fluid.optimizer.{OPTIMIZERS[optimizer]}.minimize(loss)")
    shows_gradients = not w.has("sparse") and w.integer(0, 2) == 2  # Fluid fetches no sparse one
    fetches = ["loss", *["*[gradient for _, gradient in pairs]"] * shows_gradients]
    if w.has("gradients of intermediates"):
        between = w.choice(last, *[x for x in w.visible if not x.is_ids])
        w.line(f'between = loss.block.vars.get({between}.name + "@GRAD")  # if it has one')
        fetches.append("*[between] * (between is not None)")
    return fetches


def build(source: str) -> tuple[Program, Program, tuple[str, ...]]:
    """Run the source. It gives the main program, the startup program and the names to fetch."""
    names: dict[str, Any] = {"fluid": fluid, "L": fluid.layers}
    with fresh_programs() as (main, startup):
        try:
            exec(compile("\n" * IMPORTS.count("\n") + source, "<generated>", "exec"), names)
        except Exception as error:
            error.add_note(IMPORTS + source)
            raise
    return main, startup, tuple(variable.name for variable in names["fetches"])


def _differentiated(case: Case, seed: int) -> Case:
    """The case with all its gradients, and a source that goes on to ask for them."""
    extended = with_gradients(case, np.random.default_rng([seed, 1]))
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
