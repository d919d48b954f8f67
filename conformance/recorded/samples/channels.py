"""Weighing, choosing among, comparing and shuffling channels; and measuring a segmentation."""

from __future__ import annotations

from ..kit import L, Maker, Outputs, sample


@sample
def prelu(m: Maker) -> Outputs:
    x = m.floats(2, 2, 3, lengths=[[2]])
    return [
        L.prelu(x, "all"),
        L.prelu(x, "channel", "slopes"),
        L.prelu(x, "element"),
        L.prelu(m.floats(3, rows=2), "channel"),
    ]


@sample(no_differences="it is at the kink")
def prelu_at_zero(m: Maker) -> Outputs:
    return L.prelu(m.given([[0.0, 1.0], [-1.0, 0.0]]), "all")


@sample
def affine_channel(m: Maker) -> Outputs:
    x = m.floats(2, 2, 3, lengths=[[2]])
    return [
        L.affine_channel(x, m.floats(2), m.floats(2), act="tanh"),
        L.affine_channel(x, m.floats(3), m.floats(3), "NHWC"),
        L.affine_channel(m.floats(3, rows=2), m.floats(3), m.floats(3)),
        *m.op("affine_channel", {"X": x, "Scale": m.floats(3), "Bias": m.floats(3)}),
    ]


@sample
def maxout(m: Maker) -> Outputs:
    x = m.floats(6, 1, 4, lengths=[[2]])
    return [L.maxout(x, 3), L.maxout(x, 2, axis=-1), L.maxout(x, 4, axis=3)]


@sample(no_differences="the channels tie")
def maxout_ties(m: Maker) -> Outputs:
    return L.maxout(m.given(m.rng.randint(0, 2, (1, 6, 2, 2))), 3)


@sample
def fsp_matrix(m: Maker) -> Outputs:
    return L.fsp_matrix(m.floats(2, 2, 3, lengths=[[2]]), m.floats(2, 3, 2, 3))


@sample
def similarity_focus(m: Maker) -> Outputs:
    x = m.floats(2, 3, 4, lengths=[[2]], grad=False)
    ties = m.given(m.rng.randint(0, 2, (2, 1, 3, 4)), grad=False)
    masks = [L.similarity_focus(x, axis, [1, 0][: 1 + axis % 2]) for axis in (1, 2, 3)]
    return [*masks, L.similarity_focus(ties, 1, [0])]


@sample
def shuffles(m: Maker) -> Outputs:
    x = m.floats(8, 2, 4, lengths=[[1]])
    return [
        L.shuffle_channel(m.floats(4, 1, 2, lengths=[[2]]), 2),
        L.pixel_shuffle(x, 2),
        L.space_to_depth(x, 2),
        L.space_to_depth(m.floats(9, 3, 3, rows=1), 3),
    ]


@sample(fluid_wrong={"gradients": "Fluid shuffles them again, instead of back"})
def shuffle_channel(m: Maker) -> Outputs:
    return L.shuffle_channel(m.floats(6, 1, 2, rows=2), 2)


@sample
def temporal_shift(m: Maker) -> Outputs:
    x = m.floats(7, 1, 2, lengths=[[3, 3]])
    return [L.temporal_shift(x, 3), L.temporal_shift(x, 2, 0.4)]


@sample
def mean_iou(m: Maker) -> Outputs:
    inputs = {
        "Predictions": m.ints(3, 2, 4, dtype="int32"),
        "Labels": m.ints(3, 2, 4, dtype="int32"),
        "InWrongs": [m.ints(3, 4, dtype="int32"), m.ints(3, 4, dtype="int32")],
        "InCorrects": [m.ints(3, 4, dtype="int32")],
        "InMeanIou": [m.given([0.5], "float32", grad=False)],
    }
    outputs = "OutMeanIou:float32 OutWrong:int32 OutCorrect:int32"
    return [
        *L.mean_iou(m.ints(4, 3, lengths=[[2, 1]]), m.ints(4, 3, lengths=[[2, 1]]), 6),
        *m.op("mean_iou", inputs, outputs, num_classes=4),
    ]
