"""Slicing, rearranging, indices, further reductions, clipping and dropout."""

import numpy as np

from ..kit import L, Maker, Outputs, fluid, sample

RAGGED = [[2, 0, 3]]


@sample
def slices(m: Maker) -> Outputs:
    x = m.floats(3, 4, lengths=RAGGED)
    return [
        L.slice(x, [1, 2], [1, -3], [100, -1]),
        L.slice(x, [0], [1], [3]),
        L.slice(x, [0], [-100], [100]),
        L.strided_slice(x, [1, 2], [0, 3], [3, 0], [2, -2]),
        L.strided_slice(x, [2], [3], [-1], [-1]),
        L.strided_slice(x, [2], [10], [-100], [-1]),
    ]


@sample
def slices_that_keep_every_row(m: Maker) -> Outputs:
    x = m.floats(4, lengths=RAGGED)
    return [
        L.strided_slice(x, [0, 1], [0, 0], [100, 4], [1, 2]),
        L.strided_slice(x, [0], [-1], [-100], [-1]),
        L.slice(x, [1, 0], [0, 0], [2, 100]),
        L.slice(x, [0, 1], [0, 0], [100, 2]),
    ]


@sample
def constants_from_text(m: Maker) -> Outputs:
    return [
        L.fill_constant([2], "float32", "1.5"),
        L.fill_constant([1], "float64", " 1e-3"),
        L.fill_constant([1], "int64", "9007199254740993"),
        L.fill_constant([1], "bool", "0"),
        L.fill_constant_batch_size_like(m.floats(2, rows=3), [-1, 1], "int32", "-3"),
    ]


@sample
def slices_by_tensors(m: Maker) -> Outputs:
    x = m.floats(3, 4, lengths=RAGGED)
    one, starts, ends = (m.given(v, "int32") for v in ([1], [0, 1], [2, 4]))
    return [
        L.slice(x, [1, 2], [one, 1], [3, -1]),
        L.slice(x, [1, 2], starts, ends),
        L.strided_slice(x, [1, 2], [one, 0], [3, 4], [one, 3]),
        L.strided_slice(x, [1, 2], starts, ends, m.given([1, 2], "int32")),
    ]


@sample
def subscripts(m: Maker) -> Outputs:
    x = m.floats(3, 4, lengths=RAGGED)
    return x[1], x[-1], x[:, 1], x[1:4, :, -1], x[4, 2, 3], x[:, ::-1], x[:, :, 3:0:-2], x[:, :-1]


@sample
def subscripts_by_tensors(m: Maker) -> Outputs:
    x, one, last = m.floats(3, 4, lengths=RAGGED), m.given([1], "int32"), m.given([-1], "int32")
    return x[one], x[:, one], x[:, one:], x[:, 0, :one], x[:, :, 0:4:one], x[:, last], L.shape(x)[0]


@sample
def rearrangements(m: Maker) -> Outputs:
    x, two = m.floats(1, 2, lengths=RAGGED), m.given([2], "int32")
    return [
        L.transpose(x, [2, 0, 1], name="a"),
        L.transpose(x, [0, 1, 2]),
        L.reverse(x, [0, -1]),
        L.reverse(x, 2),
        L.expand(x, [1, 3, 2], name="b"),
        L.expand(x, [2, 1, 1]),
        L.expand(x, [1, two, 1]),
        L.expand(x, m.given([2, 2, 2], "int32")),
        L.flatten(x, name="c"),
        L.flatten(m.floats(2, 3, 2), 2),
        L.flatten(m.floats(2, 3), 0),
    ]


@sample
def stacking(m: Maker) -> Outputs:
    x, y, z = m.floats(2, lengths=RAGGED), m.floats(2, rows=5), m.floats(2, 3)
    stacks = [L.stack([x, y], 1), L.stack([y, x], -1), L.stack([z, z, z])]
    return stacks + L.unstack(x, 1) + L.unstack(z, 0, num=2) + L.unstack(z, -1)


@sample
def shapes_and_ranges(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED, grad=False)
    return [
        L.shape(x),
        L.range(0, 1, 0.3, "float32"),
        L.range(5, 0, -2, "int64"),
        L.range(1, L.shape(x)[0], 1, "int64"),
        L.ones_like(x),
        L.where(m.given([[True, False], [True, True]], "bool")),
    ]


@sample
def indices(m: Maker) -> Outputs:
    x, ids = m.given([[1, 3, 3], [2, 0, 0]], grad=False), m.ints(4, 1, lengths=RAGGED)
    return [
        L.argmax(x),
        L.argmax(x, -1),
        L.argmin(x, 1),
        L.argmax(m.floats(3, lengths=RAGGED, grad=False), 1),
        L.one_hot(ids, 4),
        L.one_hot(ids, m.given([5], "int32")),
        L.one_hot(ids, 2, allow_out_of_range=True),
    ]


@sample
def gather_nd(m: Maker) -> Outputs:
    x = m.floats(3, 2, 2)
    return [
        L.gather_nd(x, m.given([[2], [0], [2]], "int64", [[1, 2]]), name="a"),
        L.gather_nd(m.floats(2, lengths=[[1, 1]]), m.given([[1], [0]], "int64")),
        L.gather_nd(x, m.given([[[2, 1]], [[0, 0]]], "int32")),
        L.gather_nd(x, m.given([[2, 1, 0], [2, 1, 0]], "int64")),
    ]


@sample
def reductions(m: Maker) -> Outputs:
    x, marks = m.floats(2, 3, lengths=RAGGED), m.given([[True, False], [True, True]], "bool")
    numeric = [
        reduce(x, *arguments)
        for reduce in (L.reduce_max, L.reduce_min, L.reduce_prod)
        for arguments in [(1,), ([0, -1], True), ()]
    ]
    return numeric + [f(marks, dim) for f in (L.reduce_all, L.reduce_any) for dim in (None, 1)]


@sample(no_differences="ties and bounds on purpose")
def ties(m: Maker) -> Outputs:
    x = m.given([[1.0, 2.0, 2.0], [0.0, 0.0, 1.0]])
    return L.reduce_max(x, 1), L.reduce_min(x, 1), L.clip(x, 0.0, 2.0)


@sample
def clip(m: Maker) -> Outputs:
    x, fixed = m.floats(3, lengths=RAGGED), m.floats(3, lengths=RAGGED, grad=False)
    by_norm = [L.clip_by_norm(fixed, 0.5, name="b"), L.clip_by_norm(fixed, 50.0)]
    return [L.clip(x, -0.5, 0.25), L.clip(x, 0.1, 0.6, name="a"), *by_norm]


@sample(fluid_wrong={"gradients": "Fluid's clip_by_norm has none"})
def clip_by_norm_gradient(m: Maker) -> Outputs:
    x = m.floats(2, 3)
    return L.clip_by_norm(x, 0.5), L.clip_by_norm(x, 50.0)


@sample
def maths(m: Maker) -> Outputs:
    x, positive = m.floats(3, lengths=RAGGED, low=-3, high=3), m.floats(2, 3, low=0.5, high=2)
    return [f(x) for f in (L.sin, L.cos, L.floor, L.ceil, L.round, L.sign)] + [
        L.pow(x, 3.0, name="a"),
        L.pow(positive, -0.5),
        L.pow(positive, m.given([1.5], "float32", grad=False)),
        L.round(m.given([0.5, 1.5, -2.5], grad=False)),
        L.sign(np.array([-2.0, 0.0], "float32")),
    ]


@sample
def dropout(m: Maker) -> Outputs:
    x = m.floats(6, lengths=RAGGED)
    upscale = {"dropout_implementation": "upscale_in_train"}
    outputs = [
        L.dropout(x, 0.3, seed=5, name="a"),
        L.dropout(x, 0.6, seed=0, **upscale),
        L.dropout(x, 1.0, **upscale),
        L.dropout(x, 0.0),
    ]
    fluid.default_main_program().random_seed = 11
    return [*outputs, L.dropout(x, 0.5), L.dropout(x, 0.5, seed=0), L.dropout(x, 0.5, seed=2)]


@sample(fluid_wrong={"gradients": "Fluid has none when testing"})
def dropout_when_testing(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED)
    upscale = {"dropout_implementation": "upscale_in_train"}
    return L.dropout(x, 0.3, is_test=True), L.dropout(x, 0.3, is_test=True, **upscale)


@sample(fluid_wrong={"gradients": "Fluid declares the int64 ids as floats"})
def sampling_id(m: Maker) -> Outputs:
    x = L.softmax(m.floats(4, lengths=[[9, 3]], grad=False))
    return L.sampling_id(x, seed=3), L.sampling_id(x, min=0.5, max=1.5, seed=4)
