"""What a backend keeps from one run to the next must never show."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from hypothesis import strategies as st

from reffluid import Backend, Run, fluid
from reffluid.core import lod as lods
from reffluid.core.scope import Scope
from reffluid.core.values import LoDTensor, Value

from ..building import REFERENCE
from ..case import Batch, Case
from ..judging import Mismatch, compare_values
from ..programs.cases import cases_of
from ..programs.recipes import IN_A_STEP, TRAINING, make_recipe
from ..programs.writer import CLASSES
from ..trial import Check, Trial

_RECIPE = make_recipe("", "DynamicRNN", "classifiers", focus=["embeddings"], others=IN_A_STEP)
TRAINERS = cases_of(
    replace(_RECIPE, modes=TRAINING, dtypes=["float64"], scales=["small", "edges"], batches=[1])
)


def checks() -> Iterator[Check]:
    for change in _with_a_failed_step, _with_other_lengths, _with_old_weights:
        name, cases = change.__name__.removeprefix("_with_"), TRAINERS.map(change)
        yield Check(f"between_runs/{name}", partial(_agrees, cases), cases)
    yield Check("between_runs/evaluation_follows_training", _evaluation_follows_training)


def _agrees(cases: st.SearchStrategy[Case], trial: Trial) -> None:
    trial.hold_all(cases, trial.profile.law, "kernel")


def _around(case: Case, odd: Mapping[str, LoDTensor]) -> Case:
    """Two usual steps, after which a backend has settled down; an odd one; and a usual one."""
    [first] = case.batches
    return replace(case, batches=(first, Batch(first.feeds), Batch(odd), Batch(first.feeds)))


def _with_a_failed_step(case: Case) -> Case:
    """An id or a label is one too high, so the step must change nothing."""
    feeds = dict(case.batches[0].feeds)
    for name in [name for name, value in feeds.items() if value.dtype.kind == "i"][-1:]:
        feeds[name] = feeds[name].with_data(feeds[name].data.copy())
        feeds[name].data[-1:] = CLASSES
    return _around(case, feeds)


def _with_other_lengths(case: Case) -> Case:
    """Every shape stays as it was, but the sequences begin elsewhere."""

    def turned(x: LoDTensor) -> LoDTensor:
        return LoDTensor(x.data, lods.from_lengths(level[::-1] for level in lods.to_lengths(x.lod)))

    feeds = case.batches[0].feeds
    return _around(case, {name: turned(x) if x.lod else x for name, x in feeds.items()})


def _with_old_weights(case: Case) -> Case:
    """What each weight was before the step is read once more, after its update."""
    program, fetches = case.program.clone(), list(case.fetches)
    block = program.global_block()
    with fluid.program_guard(program), fluid.unique_name.guard("afterwards_"):
        for weight in block.all_parameters():
            old = block.create_var(dtype=weight.dtype, shape=weight.shape)
            block._prepend_op("assign", {"X": weight}, {"Out": old})
            fetches.append((old * fluid.layers.reduce_sum(weight)).name)
    case = replace(case, program=program, fetches=tuple(fetches), source="")
    return _around(case, case.batches[0].feeds)


def _evaluation_follows_training(trial: Trial) -> None:
    """One program updates the weights in place, and another, on the same scope, only reads them."""

    def losses(case: Case, backend: Backend) -> Iterator[Value]:
        [batch], scope, evaluation = case.batches, Scope(), case.program.clone(for_test=True)
        for name, value in batch.stored.items():
            scope.commit(name, value)
        for _ in range(3):
            backend.run(Run(case.program, batch.feeds, (), scope))
            yield from backend.run(Run(evaluation, batch.feeds, case.fetches[:1], scope))

    def test(case: Case) -> None:
        for got, want in zip(losses(case, trial.backend), losses(case, REFERENCE), strict=True):
            if differences := list(compare_values(case.fetches[0], got, want, "stored")):
                raise Mismatch(differences)

    trial.explore(TRAINERS, test, trial.profile.law)
