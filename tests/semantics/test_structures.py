"""Laws of the structures that everything else rests on."""

from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from reffluid_accel.compiler.tables import Packing

from reffluid.core import lod as lods
from reffluid.core.types import INT64, VarType
from reffluid.core.values import TensorArray

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@quick
@given(
    st.lists(
        st.tuples(st.integers(0, 30), st.integers(0, 5), st.none() | st.integers()), max_size=30
    )
)
def test_every_version_of_an_array_keeps_its_own_slots(writes):
    versions = [(TensorArray(VarType(INT64)), {})]
    for choice, index, value in writes:
        array, model = versions[choice % len(versions)]
        versions.append((array.write(index, value), model | {index: value}))
    for array, model in versions[::2] + versions[::-1]:
        assert dict(array.items()) == {k: v for k, v in model.items() if v is not None}
        assert len(array) == max(model, default=-1) + 1


@quick
@given(st.lists(st.lists(st.integers(0, 3), max_size=3), min_size=1, max_size=5), st.randoms())
def test_taking_documents_equals_joining_them(documents, random):
    def lod_of(chosen):
        return lods.from_lengths([map(len, chosen), (n for document in chosen for n in document)])

    chosen = random.choices(range(len(documents)), k=3)
    lod, rows = lods.take(lod_of(documents), chosen)
    assert lod == lods.join([lod_of([documents[k]]) for k in chosen])
    owner = np.repeat(range(len(documents)), list(map(sum, documents)))
    assert owner[rows].tolist() == [k for k in chosen for _ in range(sum(documents[k]))]


@quick
@given(st.lists(st.integers(0, 6), max_size=12).filter(any), st.booleans(), st.integers(1, 5))
def test_a_packed_row_follows_its_predecessor_by_one_step_in_the_same_lane(
    lengths, reverse, threads
):
    offsets = np.cumsum([0, *lengths])
    packing = Packing(offsets, reverse, lambda sequences: min(threads, sequences))
    assert sorted(packing.source) == list(range(offsets[-1]))
    sizes = np.diff(packing.starts).reshape(packing.lanes, packing.steps)
    assert (sizes[:, :1] >= sizes).all(), "step-local buffers rely on step 0 being the largest"
    turn = np.arange(sizes.size).repeat(sizes.ravel())
    for start, stop in pairwise(offsets):
        visited = packing.position[start:stop][:: -1 if reverse else 1]
        assert packing.previous[visited].tolist() == [-1, *visited][: len(visited)]
        assert (turn[visited] % packing.steps).tolist() == list(range(len(visited)))
        assert len(set(turn[visited] // packing.steps)) <= 1
