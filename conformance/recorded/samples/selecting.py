"""Reading and writing by index, sorting, cropping and tiling."""

import numpy as np

from ..kit import L, Maker, Outputs, sample

RAGGED = [[2, 0, 3]]


@sample
def selections(m: Maker) -> Outputs:
    x, y = m.floats(3, lengths=RAGGED), m.floats(3, rows=5)
    return [
        L.index_select(y, m.given([4, 0, 4], "int64")),
        L.index_select(x, m.given([4, 3, 2, 1, 1], "int64")),
        L.index_select(x, m.given([[2], [0], [2]], "int32"), dim=-1),
        L.index_sample(x, m.ints(3, 5, 4)),
        L.index_sample(y, m.ints(3, 1, lengths=[[4, 1]], dtype="int32")),
        L.multiplex([x, y, L.exp(x)], m.ints(3, 1, lengths=RAGGED, dtype="int32")),
    ]


@sample(fluid_wrong={"gradients": "Fluid gives one to what was overwritten"})
def scatters(m: Maker) -> Outputs:
    x, updates = m.floats(2, lengths=RAGGED), m.floats(3, 2)
    repeats = m.given([3, 0, 3], "int64")
    return L.scatter(x, repeats, updates), L.scatter(x, repeats, updates, overwrite=False)


@sample
def gradient_of_scattered_updates(m: Maker) -> Outputs:
    x, updates = m.floats(4, 2, grad=False), m.floats(3, 2)
    return [
        L.scatter(x, m.given([3, 0, 1], "int32"), updates),
        L.scatter(x, m.given([3, 0, 3], "int32"), updates, overwrite=False),
    ]


@sample
def scatters_by_coordinates(m: Maker) -> Outputs:
    x, rows = m.floats(2, lengths=RAGGED), m.given([[3], [0], [3]], "int64")
    return [
        L.scatter_nd_add(x, rows, m.floats(3, 2)),
        L.scatter_nd_add(x, m.given([[[4, 1], [4, 1]], [[0, 0], [2, 1]]], "int32"), m.floats(2, 2)),
        L.scatter_nd(rows, m.floats(3, 2), [4, 2]),
    ]


@sample
def sorting(m: Maker) -> Outputs:
    x, tied = m.floats(3, lengths=RAGGED, grad=False), m.ints(3, 2, 9)
    sorts = L.argsort(x), L.argsort(x, 0, True), L.argsort(tied), L.argsort(tied, descending=True)
    return [part for results in sorts for part in results]


@sample
def distinct_elements(m: Maker) -> Outputs:
    ids, floats = m.ints(4, lengths=RAGGED), m.given([2, 0.5, 0, -0.0, 2], grad=False)
    return [
        *L.unique(ids),
        *L.unique(floats, "int64"),
        *L.unique_with_counts(ids),
        *L.unique_with_counts(floats, "int64"),
    ]


@sample
def positions(m: Maker) -> Outputs:
    x, ids = m.given([[0, 1.5], [np.inf, 0], [-1, 2]], grad=False), m.ints(20, 1, lengths=RAGGED)
    return [
        L.nonzero(x),
        *L.nonzero(x, as_tuple=True),
        *L.nonzero(m.given([1, 0, 2], "int64"), as_tuple=True),
        L.shard_index(ids, 20, 3, 0),
        L.shard_index(ids, 21, 2, 1, ignore_value=-5),
        L.rank(x),
        L.size(m.floats(2, lengths=RAGGED, grad=False)),
    ]


@sample
def crops(m: Maker) -> Outputs:
    x, one = m.floats(4, lengths=RAGGED), m.given([1], "int32")
    return [
        L.crop(x, [2, 3], [3, 1]),
        L.crop(x, [-1, 2]),
        L.crop(x, m.floats(2, rows=3, grad=False), m.given([1, 2], "int32")),
        L.crop_tensor(x, [2, -1], [3, 1]),
        L.crop_tensor(x, m.given([-1, 2], "int32")),
        L.crop_tensor(x, [one, -1], [2, 1]),
        L.crop_tensor(x, [2, 2], [one, 2]),
        *m.op("crop_tensor", {"X": x, "Offsets": m.given([1, 2], "int32")}, shape=[2, 2]),
    ]


@sample
def padding_to_a_shape(m: Maker) -> Outputs:
    x, y = m.floats(3, lengths=RAGGED, grad=False), m.floats(2, lengths=[[1, 2]])
    return L.pad_constant_like(x, y), L.pad_constant_like(m.floats(3, 3, grad=False), y, -1.5)


@sample(fluid_wrong={"shapes": "Fluid declares every size as 0"})
def tiling_to_a_shape(m: Maker) -> Outputs:
    x, target = m.floats(1, lengths=RAGGED), m.floats(4, lengths=RAGGED, grad=False)
    return L.expand_as(x, target), L.expand_as(m.floats(1, 2), target)


@sample
def grids(m: Maker) -> Outputs:
    floats = L.meshgrid([m.floats(lengths=RAGGED), m.floats(2), m.floats(1)])
    return floats + L.meshgrid([m.ints(9, 2), m.ints(9, 3)])


@sample
def flips_and_rolls(m: Maker) -> Outputs:
    x = m.floats(2, 3, lengths=RAGGED)
    return [
        L.flip(x, [1]),
        L.flip(x, [0, -1]),
        L.roll(x, 4),
        L.roll(x, 7, 0),
        L.roll(x, [1, -4], [1, -1]),
        L.reshape(x, [-1]),  # its name shows that roll takes as many as in Fluid
    ]
