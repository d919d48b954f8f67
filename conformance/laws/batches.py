"""Where no op mixes rows, the items of a batch are independent. And a run can be repeated."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import cast

from reffluid.core.values import LoDTensor
from reffluid.ops.joining import Concat
from reffluid.ops.rank_table import count_items, take_items

from ..case import Batch, Case, Outcome
from ..programs.cases import write_program
from ..programs.recipes import CONSTRUCTS, EVERYTHING, PLAIN, make_recipe
from ..programs.writer import Recipe, Writer
from .law import Consequence, Instance, law

ROW_WISE = (*PLAIN, "cell units", "empty sequences", "attention", "built-in cells", "sequence ops")


def _row_wise(name: str, *spine: str | Sequence[str]) -> Recipe:
    recipe = make_recipe(name, *spine, others=ROW_WISE)
    modes = ("gradients", "gradients", "inference")
    return replace(recipe, modes=modes, scales=("small", "edges"), batches=[1])


INDEPENDENT = [
    _row_wise("cells", "DynamicRNN"),
    _row_wise("nested", ["DynamicRNN", "two LoD levels"], CONSTRUCTS),
]


@law(*INDEPENDENT)
def batch_equals_each_alone(w: Writer) -> Instance:
    case = write_program(w).case()
    [batch], shared = case.batches, _gradients_of_parameters(case)
    alone = [
        Batch(_items(batch.feeds, [item], w.source.counts), {} if item else batch.stored)
        for item in range(_size(w, batch))
    ]

    def consequence(outcomes: Sequence[Outcome]) -> Consequence:
        whole = {}
        for name in case.fetches:
            parts = [cast(LoDTensor, outcome.fetched[name]) for outcome in outcomes]
            if name in shared:
                whole[name] = parts[0].with_data(sum((p.data for p in parts[1:]), parts[0].data))
            else:
                whole[name] = Concat().forward(parts)
        return case, [Outcome(whole, outcomes[0].stored)]

    return Instance(replace(case, batches=tuple(alone)), consequence)


@law(*INDEPENDENT)
def reordering_reorders(w: Writer) -> Instance:
    case = write_program(w).case()
    [batch] = case.batches
    order = w.generator().permutation(_size(w, batch)).tolist()
    order = order[::-1] if order == sorted(order) else order
    moved = Batch(_items(batch.feeds, order, w.source.counts), batch.stored)

    def consequence(outcomes: Sequence[Outcome]) -> Consequence:
        fetched = cast(Mapping[str, LoDTensor], outcomes[0].fetched)
        expected = Outcome(_items(fetched, order, _gradients_of_parameters(case)), batch.stored)
        return replace(case, batches=(moved,)), [expected]

    return Instance(case, consequence)


def _size(w: Writer, batch: Batch) -> int:
    return count_items(batch.feeds[w.source.feeds[0].name])


def _gradients_of_parameters(case: Case) -> list[str]:
    return [name for name, source in case.gradients().items() if source in case.batches[0].stored]


def _items(
    values: Mapping[str, LoDTensor], items: Sequence[int], shared: Container[str]
) -> dict[str, LoDTensor]:
    return {name: x if name in shared else take_items(x, items) for name, x in values.items()}


@law(
    make_recipe("anything", CONSTRUCTS, others=EVERYTHING),
    replace(make_recipe("threads", "DynamicRNN", others=ROW_WISE), scales=["large"]),
)
def same_bits_twice(w: Writer) -> Instance:
    case = write_program(w).case()
    return Instance(case, lambda outcomes: (case, outcomes), is_exact=True)
