"""Losses and similarities."""

from ..kit import L, Maker, Outputs, sample

RAGGED = [[2, 0, 3]]


@sample
def softmax_with_cross_entropy(m: Maker) -> Outputs:
    x, cube = m.floats(4, lengths=RAGGED, low=-3, high=3), m.floats(2, 3, 2)
    soft = L.softmax(m.floats(5, 4, grad=False))
    soft.stop_gradient = True
    return [
        L.softmax_with_cross_entropy(x, m.ints(4, 5, 1)),
        L.softmax_with_cross_entropy(x, soft, soft_label=True, numeric_stable_mode=False),
        L.softmax_with_cross_entropy(cube, m.ints(3, 2, 1, 2), axis=1),
        L.softmax_with_cross_entropy(cube, m.ints(2, 2, 3, 1)),
    ]


@sample(fluid_wrong={"gradients": "none for softmax or labels, and one for ignored rows"})
def softmax_with_cross_entropy_in_full(m: Maker) -> Outputs:
    x, label = m.floats(4, lengths=RAGGED), m.given([[1], [0], [2], [3], [2]], "int64")
    return [
        *L.softmax_with_cross_entropy(x, label, ignore_index=2, return_softmax=True),
        *L.softmax_with_cross_entropy(x, m.floats(5, 4, low=0), True, return_softmax=True),
        L.softmax_with_cross_entropy(m.floats(2, 2), m.given([[-100], [1]], "int64")),
    ]


@sample(no_differences="the gradient takes no notice of the clip")
def softmax_with_cross_entropy_at_the_clip(m: Maker) -> Outputs:
    return L.softmax_with_cross_entropy(m.given([[0.0, 200.0]]), m.given([[0]], "int64"))


@sample
def sigmoid_cross_entropy(m: Maker) -> Outputs:
    x, soft = m.floats(2, lengths=RAGGED, low=-5, high=5), m.floats(5, 2, low=0, grad=False)
    marked = m.given([[1, -1], [0, 1], [-1, -1], [1, 0], [0, 0]], grad=False)
    return [
        L.sigmoid_cross_entropy_with_logits(x, soft, name="a"),
        L.sigmoid_cross_entropy_with_logits(x, marked, ignore_index=-1),
        L.sigmoid_cross_entropy_with_logits(x, marked, ignore_index=-1, normalize=True),
        L.sigmoid_cross_entropy_with_logits(m.given([-200, 200]), m.given([0, 1], grad=False)),
    ]


@sample
def pointwise_losses(m: Maker) -> Outputs:
    p, label = m.floats(1, lengths=RAGGED, low=0.1, high=0.9), m.floats(5, 1, low=0, grad=False)
    return [
        L.log_loss(p, label),
        L.log_loss(p, label, epsilon=0.1, name="a"),
        L.square_error_cost(p, m.floats(5, 1)),
        L.bpr_loss(m.floats(4, lengths=RAGGED), m.ints(4, 1, lengths=RAGGED), name="b"),
    ]


@sample(fluid_wrong={"gradients": "Fluid gives labels and priors none"})
def gradients_of_labels(m: Maker) -> Outputs:
    p, label = m.floats(3, 1, low=0.1, high=0.9), m.floats(3, 1, low=0)
    smoothed = L.label_smooth(m.floats(2, 3, grad=False), m.floats(1, 3))
    return L.log_loss(p, label), L.sigmoid_cross_entropy_with_logits(p, label), smoothed


@sample
def label_smoothing(m: Maker) -> Outputs:
    label = L.cast(L.one_hot(m.ints(3, 1, lengths=RAGGED), 3), m.dtype)
    prior = m.given([[0.5, 0.3, 0.2]], grad=False)
    return L.label_smooth(label), L.label_smooth(label, prior, 0.25, m.dtype, "a")


@sample
def sampled_softmax(m: Maker) -> Outputs:
    x, label = m.floats(30, lengths=RAGGED), m.given([[0], [7], [1], [29], [2]], "int64")
    return [
        L.sampled_softmax_with_cross_entropy(x, label, 4, seed=3),
        L.sampled_softmax_with_cross_entropy(x, label, 29, seed=1),
        L.sampled_softmax_with_cross_entropy(x, label, 9, remove_accidental_hits=False, seed=2),
    ]


@sample
def sampled_softmax_with_given_samples(m: Maker) -> Outputs:
    return L.sampled_softmax_with_cross_entropy(
        m.floats(2, 6),
        m.given([[0], [4]], "int64"),
        2,
        use_customized_samples=True,
        customized_samples=m.given([[0, 3, 0], [4, 1, 1]], "int64"),
        customized_probabilities=m.floats(2, 3, low=0.1, grad=False),
    )


@sample(not_in_fluid="Fluid fails with more than one true class")
def sampled_softmax_with_two_labels(m: Maker) -> Outputs:
    label = m.given([[0, 3], [5, 1]], "int64")
    return L.sampled_softmax_with_cross_entropy(m.floats(2, 9), label, 3, num_true=2, seed=4)


@sample
def similarities(m: Maker) -> Outputs:
    x = m.floats(3, lengths=RAGGED)
    return [
        L.cos_sim(x, m.floats(3, rows=5)),
        L.cos_sim(x, m.floats(1, 3)),
        L.cos_sim(m.floats(2, 2, 2), m.floats(2, 2, 2)),
        L.l2_normalize(x, -1, name="a"),
        L.l2_normalize(x, 0, epsilon=0.5),
        L.l2_normalize(m.floats(3), 1),
    ]


@sample(fluid_wrong={"gradients": "Fluid differentiates a length that it holds fixed"})
def cosine_of_short_vectors(m: Maker) -> Outputs:
    x, y = m.given([[0, 0], [3e-2, 1e-2], [1e-5, 2e-5]]), m.given([[1, 0], [1, 1], [0, 2]])
    return L.cos_sim(x, y), L.cos_sim(y, x)


@sample
def bilinear_tensor_product(m: Maker) -> Outputs:
    x, y = m.floats(3, lengths=RAGGED), m.floats(2, rows=5)
    return [
        L.bilinear_tensor_product(x, y, 4, act="tanh"),
        L.bilinear_tensor_product(y, y, 1, name="a", param_attr="w", bias_attr=False),
    ]
