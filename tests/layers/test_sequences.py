"""Sequence, CRF and CTC layers where Fluid is no guide: brute force, edge cases and bad input."""

import itertools

import numpy as np
import pytest
from literals import Inputs, column, fixed

from reffluid import fluid
from reffluid.core import errors

L = fluid.layers
NESTED = [1, 2], [2, 0, 3]
ROWS = column(1.0, 2.0, 3.0, 4.0, 5.0)


@pytest.fixture
def given(backend):
    return Inputs()


@pytest.mark.parametrize(
    ("build", "rows", "lengths"),
    [
        (lambda g, x: L.sequence_reverse(x), [2, 1, 5, 4, 3], [2, 0, 3]),
        (lambda g, x: L.sequence_concat([x, x]), [1, 2, 1, 2, 3, 4, 5, 3, 4, 5], [4, 0, 6]),
        (lambda g, x: L.sequence_slice(x, g([1, 0, 1]), g([1, 0, 2])), [2, 4, 5], [1, 0, 2]),
        (lambda g, x: L.sequence_expand_as(g(ROWS[:3]), x), [1, 1, 3, 3, 3], [2, 0, 3]),
        (lambda g, x: L.row_conv(x, 1, fixed([[1], [10]])), [21, 2, 43, 54, 5], [2, 0, 3]),
        (
            lambda g, x: L.sequence_conv(x, 1, 2, param_attr=fixed([[10], [1]])),
            [1, 12, 3, 34, 45],
            [2, 0, 3],
        ),
    ],
)
def test_works_on_the_innermost_of_two_levels(given, build, rows, lengths):
    [(got, got_lengths)] = given.run(build(given, given(ROWS, *NESTED)))
    assert (got.ravel().tolist(), got_lengths) == (rows, [NESTED[0], lengths])


def ids_like(given, lengths):
    return given(np.zeros((0, 1), "int64"), lengths)


def zeros(given, lengths):
    return given(np.zeros(len(lengths), "int64"))


@pytest.mark.parametrize("lengths", [[0, 0], []], ids=["empty sequences", "no sequences"])
@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda g, x, n: L.sequence_reverse(x), [0, 4]),
        (lambda g, x, n: L.sequence_reshape(x, 2), [0, 2]),
        (lambda g, x, n: L.sequence_concat([x, x]), [0, 4]),
        (lambda g, x, n: L.sequence_slice(x, zeros(g, n), zeros(g, n)), [0, 4]),
        (lambda g, x, n: L.sequence_expand_as(L.sequence_pool(x, "max"), x), [0, 4]),
        (lambda g, x, n: L.sequence_unpad(*L.sequence_pad(x, g([0.0]))), [0, 4]),
        (lambda g, x, n: L.sequence_conv(x, 3), [0, 3]),
        (lambda g, x, n: L.row_conv(x, 2), [0, 4]),
        (lambda g, x, n: L.add_position_encoding(x, 1.0, 1.0), [0, 4]),
        (lambda g, x, n: L.linear_chain_crf(x, ids_like(g, n)), ["sequences", 1]),
        (lambda g, x, n: L.warpctc(x, ids_like(g, n)), ["sequences", 1]),
        (
            lambda g, x, n: L.sequence_scatter(
                L.sequence_pool(x, "sum"), ids_like(g, n), g(np.zeros((0, 1)), n)
            ),
            ["sequences", 4],
        ),
    ],
)
def test_no_rows(given, build, shape, lengths):
    x = given(np.zeros((0, 4)), lengths)
    out = build(given, x, lengths)
    (got, _), (gradient, _) = given.run(out, *fluid.gradients(L.reduce_sum(out), x))
    assert list(got.shape) == [len(lengths) if size == "sequences" else size for size in shape]
    assert not got.any()
    assert gradient.shape == (0, 4)


def test_no_tokens(given):
    ids, lengths = ids_like(given, [0, 0]), given([0, 0])
    results = given.run(
        L.sequence_enumerate(ids, 2),
        L.hash(ids, 10, 3),
        L.sequence_mask(lengths),
        L.sequence_mask(lengths, 0),
        L.edit_distance(ids, ids, False, [1])[0],
    )
    assert [got.shape for got, _ in results] == [(0, 2), (0, 3, 1), (2, 0), (2, 0), (2, 1)]


def test_greedy_decoding_of_blanks_has_no_rows(given):
    [(got, lengths)] = given.run(L.ctc_greedy_decoder(given([[0.9, 0.1]] * 3, [2, 1]), blank=0))
    assert (got.shape, lengths) == ((0, 1), [[0, 0]])


def test_hash_layer(given):
    hashes = L.hash(given([[1, 2], [3, 4]], [2], dtype="int32"), hash_size=1000, num_hash=2)
    [(got, lengths)] = given.run(hashes)
    assert (got.tolist(), lengths) == ([[[722], [407]], [[603], [590]]], [[2]])
    assert hashes.stop_gradient


@pytest.mark.parametrize("scale", [1.0, 1000.0])
def test_crf_against_every_path(given, scale):
    rng = np.random.RandomState(0)
    scores, moves, tags = scale * rng.randn(4, 3), scale * rng.randn(5, 3), (2, 0, 0, 1)

    def score(path):
        steps = sum(moves[2 + a, b] for a, b in itertools.pairwise(path))
        return moves[0, path[0]] + steps + moves[1, path[-1]] + scores[range(4), path].sum()

    paths = list(itertools.product(range(3), repeat=4))
    x, attr = given(scores, [1], [4]), fluid.ParamAttr("moves", fixed(moves))
    cost = L.linear_chain_crf(x, given(column(*tags), [1], [4]), attr)
    (got, _), (best, _) = given.run(cost, L.crf_decoding(x, attr))
    assert got.item() == pytest.approx(np.logaddexp.reduce(list(map(score, paths))) - score(tags))
    assert tuple(best.ravel()) == max(paths, key=score)


@pytest.mark.parametrize("scale", [1.0, 1000.0])
@pytest.mark.parametrize("label", [[], [2], [1, 1], [1, 2, 1], [2, 1, 1, 2]])
def test_ctc_against_every_path(given, label, scale):
    logits = scale * np.random.RandomState(0).randn(5, 3)
    log_p = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
    spelling = [
        log_p[range(5), path].sum()
        for path in itertools.product(range(3), repeat=5)
        if [token for token, _ in itertools.groupby(path) if token] == label
    ]
    tokens = given(column(*label), [len(label)], dtype="int32")
    [(got, _)] = given.run(L.warpctc(given(logits, [5]), tokens))
    assert got.item() == pytest.approx(-np.logaddexp.reduce(spelling))


@pytest.mark.parametrize("loss", [L.linear_chain_crf, L.warpctc])
def test_a_forbidden_class_has_no_gradient(given, loss):
    x = given([[0.3, 0.1, -np.inf], [0.2, 0.5, 0.4]], [2])
    label = given(column(1, 0), [2]) if loss is L.linear_chain_crf else given(column(1), [1])
    [(gradient, _)] = given.run(*fluid.gradients(L.mean(loss(x, label)), x))
    assert gradient[0, 2] == 0
    np.testing.assert_allclose(gradient.sum(1), 0, atol=1e-12)


def rows(given):
    return given(ROWS, [2, 3])


def scores(given):
    return given(np.ones((3, 3)), [2, 1])


def tokens(given, *values, lengths=(2, 1)):
    return given(column(*values), list(lengths))


BAD_INPUT = {
    errors.LoDError: {
        "has no LoD": lambda g: L.sequence_reverse(g(ROWS)),
        "equally many sequences in each": lambda g: L.sequence_concat([rows(g), g(ROWS, [5])]),
        "2 sequences, but 1 offsets": lambda g: L.sequence_slice(rows(g), g([0]), g([1])),
        "5 rows and y has 2 sequences": lambda g: L.sequence_expand_as(g(ROWS), rows(g)),
        "2 sequences of updates for 1 rows": lambda g: L.sequence_scatter(
            g([[0.0]]), tokens(g, 0, 0, 0), g(ROWS[:3], [2, 1])
        ),
        "add up to 5, but the next level has 2": lambda g: L.lod_append(rows(g), [0, 1, 5]),
        "sequences of the same lengths": lambda g: L.linear_chain_crf(
            scores(g), tokens(g, 0, 0, 0, lengths=[1, 2])
        ),
        "logits has 2 and label has 1": lambda g: L.warpctc(scores(g), tokens(g, 1, lengths=[1])),
        "reference 1 is empty": lambda g: L.edit_distance(
            tokens(g, 1, 2, 3), tokens(g, 1, lengths=[1, 0])
        ),
    },
    errors.RangeError: {
        "2 rows, so 2 cannot be taken from offset 1": lambda g: L.sequence_slice(
            rows(g), g([1, 0]), g([2, 2])
        ),
        "offset -1": lambda g: L.sequence_slice(rows(g), g([0, -1]), g([1, 1])),
        "length 4, but is padded to 3": lambda g: L.sequence_unpad(g(np.ones((2, 3))), g([1, 4])),
        "2 padded sequences, but 1 lengths": lambda g: L.sequence_unpad(g(np.ones((2, 3))), g([1])),
        "there are 2 columns": lambda g: L.sequence_scatter(
            g(np.ones((2, 2))), tokens(g, 0, 2, 0), g(ROWS[:3], [2, 1])
        ),
        "label holds -1 at position 2": lambda g: L.linear_chain_crf(
            scores(g), tokens(g, 0, 1, -1)
        ),
        "there are 3 classes": lambda g: L.warpctc(scores(g), tokens(g, 1, 3, 1)),
        "which is the blank": lambda g: L.warpctc(scores(g), tokens(g, 1, 2, 0)),
        "blank=3 is not one of": lambda g: L.warpctc(scores(g), tokens(g, 1, 2, 1), blank=3),
        "do not fit into int32": lambda g: L.hash(g([[1]], dtype="int32"), 2**40),
    },
    errors.ShapeError: {
        "sequence 1 has 3 elements": lambda g: L.sequence_reshape(rows(g), 2),
        "rows like those of the first": lambda g: L.sequence_concat([rows(g), scores(g)]),
        "even width": lambda g: L.add_position_encoding(scores(g), 1.0, 1.0),
        "must be .rows, width.": lambda g: L.sequence_conv(g(np.ones((2, 2, 2)), [2]), 1),
        "windows of 0": lambda g: L.sequence_enumerate(tokens(g, 1, 2, 3), 0),
    },
    errors.DTypeError: {
        "label must hold integers": lambda g: L.linear_chain_crf(scores(g), g(ROWS[:3], [2, 1])),
        "x must hold integers": lambda g: L.hash(rows(g), 10),
    },
    errors.ProgramError: {
        "only one of the two": lambda g: L.warpctc(scores(g), tokens(g, 1, 1, 1), 0, False, g([2])),
        "cannot hold 0 prefixes": lambda g: L.beam_search(
            tokens(g, 1, 1, 1), g(ROWS[:3]), None, scores(g), 0, 0
        ),
        "must be a Variable": lambda g: L.row_conv(ROWS, 1),
    },
    errors.UnsupportedError: {
        "filter_stride": lambda g: L.sequence_conv(rows(g), 1, filter_stride=2),
        "ignored_tokens": lambda g: L.edit_distance(g([[1]]), g([[1]]), True, [0], g([1]), g([1])),
    },
}


@pytest.mark.parametrize(
    ("error", "text"), [(error, text) for error, cases in BAD_INPUT.items() for text in cases]
)
def test_bad_input(given, error, text):
    with pytest.raises(error, match=text) as caught:
        given.run(BAD_INPUT[error][text](given))
    assert caught.value.fix
