"""CRF, CTC, and the ops that measure predictions."""

from __future__ import annotations

import numpy as np

from ..kit import L, Maker, Outputs, fluid, sample

RAGGED = [[2, 4, 1, 4]]
WITH_EMPTY = [[2, 0, 3, 1]]


def _measured(results: Outputs) -> Outputs:
    """Metrics have no gradient, so they must stay out of the sample's loss."""
    for result in results:
        result.stop_gradient = True
    return results


@sample
def crf(m: Maker) -> Outputs:
    x, tags = m.floats(3, lengths=WITH_EMPTY), m.ints(3, 1, lengths=WITH_EMPTY)
    attr = fluid.ParamAttr(name="transitions")
    return [
        L.linear_chain_crf(x, tags, attr),
        L.crf_decoding(x, attr),
        L.crf_decoding(x, attr, tags),
    ]


@sample
def crf_padded(m: Maker) -> Outputs:
    x, lengths = m.floats(4, 3, rows=3), m.given([[2], [0], [4]], "int64", open_batch=True)
    tags = m.given([[1, 2, 99, 99], [99] * 4, [0, 0, 2, 1]], "int64", open_batch=True)
    cost = L.linear_chain_crf(x, tags, length=lengths)
    return cost, L.crf_decoding(x, fluid.ParamAttr(name="linear_chain_crf_0.w_0"), tags, lengths)


@sample
def crf_with_lod_on_the_label_only(m: Maker) -> Outputs:
    return L.linear_chain_crf(m.floats(3, rows=11), m.ints(3, 1, lengths=RAGGED))


@sample
def ctc(m: Maker) -> Outputs:
    tokens = [[1], [1], [2], [3], [3], [1], [2], [2]]  # the last label is too long for its steps
    label = m.given(tokens, "int32", [[3, 0, 3, 2]])
    return L.warpctc(m.floats(4, lengths=[[6, 2, 3, 2]]), label)


@sample
def ctc_padded(m: Maker) -> Outputs:
    label = m.given([[0, 1, 0], [1, 2, 2]], "int32")
    steps, tokens = m.given([5, 3], "int64"), m.given([3, 1], "int64")
    return L.warpctc(m.floats(5, 2, 3), label, 2, input_length=steps, label_length=tokens)


@sample(no_differences="norm_by_times divides the gradient but not the loss")
def ctc_norm_by_times(m: Maker) -> Outputs:
    label = m.given([[1], [2], [1]], "int32", [[2, 1]])
    return L.warpctc(m.floats(3, lengths=[[4, 3]]), label, norm_by_times=True)


@sample(fluid_wrong={"gradients": "Fluid weights the rows by the inner level"})
def ctc_of_two_levels(m: Maker) -> Outputs:
    x, label = m.floats(3, lengths=[[2, 1], [2, 3, 2]]), m.given([[1], [2], [1]], "int32", [[2, 1]])
    return L.warpctc(x, label), L.ctc_greedy_decoder(x, 0)


@sample
def ctc_greedy(m: Maker) -> Outputs:
    paths = np.eye(3)[[1, 1, 0, 1, 2, 2, 0, 0, 2, 2, 1, 0]]
    lengths = m.given([[4], [2], [0]], "int64")
    return [
        L.ctc_greedy_decoder(
            m.given(paths, lengths=[[5, 0, 1, 2, 4]], grad=False), 0, name="named"
        ),
        *L.ctc_greedy_decoder(m.given(paths.reshape(3, 4, 3), grad=False), 2, lengths, -1),
    ]


@sample
def edit_distance(m: Maker) -> Outputs:
    guess, truth = m.ints(4, 1, lengths=[[5, 0, 3, 6]]), m.ints(4, 1, lengths=[[4, 2, 6, 6]])
    return _measured(
        [
            *L.edit_distance(guess, truth),
            *L.edit_distance(truth, guess, False, ignored_tokens=[0, 3]),
        ]
    )


@sample(fluid_wrong={"shapes": "Fluid declares the distances with the label's shape"})
def edit_distance_padded(m: Maker) -> Outputs:
    lengths = dict(
        input_length=m.given([4, 0, 2], "int64"), label_length=m.given([5, 1, 3], "int64")
    )
    return _measured(L.edit_distance(m.ints(3, 3, 4), m.ints(3, 3, 5), **lengths))


def _noisy_tags(m: Maker, count: int, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    truth = m.rng.randint(0, count, shape)
    return np.where(m.rng.rand(*shape) < 0.8, truth, m.rng.randint(0, count, shape)), truth


@sample
def chunks(m: Maker) -> Outputs:
    results, lengths = [], [[30, 0, 1, 49]]
    for scheme, positions in ("IOB", 2), ("IOE", 2), ("IOBES", 4), ("plain", 1):
        guess, truth = (
            m.given(t, "int64", lengths) for t in _noisy_tags(m, 2 * positions + 1, (80, 1))
        )
        results += L.chunk_eval(guess, truth, scheme, 2)
    return _measured(results)


@sample
def chunks_with_both_lod_and_lengths(m: Maker) -> Outputs:
    guess, truth = (m.given(tags, "int64", RAGGED) for tags in _noisy_tags(m, 7, (11, 1)))
    return _measured(L.chunk_eval(guess, truth, "IOB", 3, None, m.given([1, 1, 1, 1], "int64")))


@sample
def chunks_padded(m: Maker) -> Outputs:
    guess, truth = (m.given(tags, "int64") for tags in _noisy_tags(m, 7, (3, 20)))
    return _measured(L.chunk_eval(guess, truth, "IOB", 3, [1], m.given([20, 0, 11], "int64")))


@sample
def accuracy(m: Maker) -> Outputs:
    x, label = m.floats(4, rows=9, grad=False), m.ints(4, 9, 1)
    correct, total = L.create_tensor("int32"), L.create_tensor("int32")
    return _measured(
        [L.accuracy(x, label), L.accuracy(x, label, 2, correct, total), correct, total]
    )


@sample(steps=3)
def auc(m: Maker) -> Outputs:
    label, results = m.ints(2, 30, 1), []
    for width, options in (2, {"slide_steps": 2}), (1, {}), (2, {"slide_steps": 0}):
        x = m.floats(width, rows=30, low=0.0, grad=False)
        overall, recent, states = L.auc(x, label, num_thresholds=6, **options)
        results += [overall, recent, *states]
    return _measured(results)
