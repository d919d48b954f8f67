"""The metric layers' edge cases, and `fluid.metrics`, `fluid.evaluator` and `fluid.average`."""

import numpy as np
import pytest
from literals import Inputs, column
from support import lod, started

from reffluid import fluid
from reffluid.core import errors

L, metrics = fluid.layers, fluid.metrics


@pytest.fixture
def given(backend):
    return Inputs()


def test_both_aucs_against_their_definitions(given):
    rng = np.random.RandomState(0)
    scores, labels = rng.randint(0, 9, 60) / 8, rng.randint(0, 2, 60)
    positives, negatives = scores[labels == 1], scores[labels == 0]
    expected = {
        "ROC": np.mean((1 + np.sign(positives[:, None] - negatives)) / 2),
        "PR": np.mean([labels[scores >= score].mean() for score in positives]),
    }
    for curve, area in expected.items():
        metric = metrics.Auc("auc", curve, 8)
        for half in np.split(np.arange(60), 2):
            metric.update(np.c_[1 - scores, scores][half], labels[half, None])
        [(got, _)] = given.run(L.auc(given(scores[:, None]), given(labels[:, None]), curve, 8)[0])
        assert [got.item(), metric.eval()] == pytest.approx([area, area])
        metric.reset()
        assert metric.eval() == 0


def test_recent_auc_forgets_old_batches(backend):
    scores, labels = fluid.data("scores", [None, 1]), fluid.data("labels", [None, 1], "int64")
    overall, recent, _ = L.auc(scores, labels, slide_steps=2)
    exe, seen = started(), []
    for batch in column(0, 1), column(1, 0), column(1, 0):
        feed = {"scores": column(0.2, 0.8).astype("float32"), "labels": batch}
        seen += map(float, exe.run(feed=feed, fetch_list=[overall, recent]))
    assert seen == pytest.approx([1, 1, 0.5, 0.5, 1 / 3, 0])


def test_auc_takes_the_spare_counter_that_fluid_saves(given):
    _, recent, states = L.auc(given(column(0.2, 0.8)), given(column(0, 1)), "ROC", 2, slide_steps=0)
    exe = started()
    for state in states[:2]:
        fluid.global_scope().find_var(state.name).get_tensor().set(np.zeros(4, "int64"), exe.place)
    area, positives = exe.run(feed=given.feed, fetch_list=[recent, states[0]])
    assert (area.item(), positives.tolist()) == (1, [[0, 1, 0]])


def test_metrics_of_nothing_are_zero(given):
    scores, labels = given(np.zeros((0, 2))), given(np.zeros((0, 1), "int64"), [0])
    results = L.accuracy(scores, labels), L.auc(scores, labels)[0]
    assert not any(
        got.any() for got, _ in given.run(*results, L.chunk_eval(labels, labels, "IOB", 1))
    )


@pytest.mark.parametrize(
    ("error", "text", "build"),
    [
        (errors.RangeError, "holds -1", lambda g: L.accuracy(g([[0.5]]), g([[-1]]))),
        (errors.ShapeError, "one for each row", lambda g: L.accuracy(g([[0.5]]), g([[0], [0]]))),
        (errors.DTypeError, "label must hold int", lambda g: L.accuracy(g([[0.5]]), g([[0.0]]))),
        (errors.RangeError, "not a probability", lambda g: L.auc(g([[1.5]]), g([[1]]))[0]),
        (errors.RangeError, "predicted as nan", lambda g: L.auc(g([[np.nan]]), g([[1]]))[0]),
        (errors.ShapeError, "one or two", lambda g: L.auc(g([[0.2, 0.3, 0.5]]), g([[1]]))),
        (errors.UnsupportedError, "topk=2", lambda g: L.auc(g([[0.5]]), g([[1]]), topk=2)),
        (
            errors.RangeError,
            "3 tags",
            lambda g: L.chunk_eval(g([[3]], [1]), g([[0]], [1]), "IOB", 1),
        ),
        (errors.LoDError, "no LoD", lambda g: L.chunk_eval(g([[0]]), g([[0]]), "IOB", 1)),
        (errors.ProgramError, "'BIO'", lambda g: L.chunk_eval(g([[0]]), g([[0]]), "BIO", 1)),
    ],
)
def test_bad_input_to_a_layer(given, error, text, build):
    with pytest.raises(error, match=text):
        given.run(build(given))


def test_precision_and_recall_together():
    both = metrics.CompositeMetric()
    both.add_metric(metrics.Precision())
    both.add_metric(metrics.Recall())
    both.update(column(0.5, 0.7, 0.9), column(1, 0, 1))
    both.update(column(0.1), column(1))
    assert both.eval() == pytest.approx([1 / 2, 1 / 3])
    both.reset()
    assert both.eval() == [0, 0]


def test_accuracy_is_weighted_and_resets():
    metric = metrics.Accuracy("held out")
    metric.update(np.array([0.5], "float32"), 3)
    metric.update(1.0, np.array([1]))
    assert float(metric.eval()) == 0.625
    config = metric.get_config()
    metric.reset()
    assert config == {"name": "held out", "states": {"value": 2.5, "weight": 4}}
    assert (str(metric), str(metrics.Accuracy())) == ("held out", "Accuracy")
    with pytest.raises(ValueError, match="no data"):
        metric.eval()


@pytest.mark.parametrize("count", [int, np.int64, lambda n: np.array([n])])
def test_chunk_and_distance_totals_can_be_printed(count):
    chunks, distances = metrics.ChunkEvaluator(), metrics.EditDistance("distance")
    assert chunks.eval() == (0, 0, 0)
    for _ in range(2):  # the second round shows that reset leaves nothing behind
        chunks.reset()
        distances.reset()
        chunks.update(count(1), count(3), count(0))
        chunks.update(count(3), count(2), count(2))
        distances.update(column(0.0, 2.0, 1.0), count(3))
        distances.update(column(0.0), count(1))
        results = [float(result) for result in (*chunks.eval(), *distances.eval())]
        assert results == pytest.approx([0.5, 0.4, 4 / 9, 0.75, 0.5])


def test_weighted_average():
    average = fluid.average.WeightedAverage()
    first = np.array([2.0, 0.0])
    average.add(first, 1)
    average.add(np.array([4.0, 1.0]), 3)
    assert (average.eval().tolist(), first.tolist()) == ([3.5, 0.75], [2, 0])
    average.reset()
    with pytest.raises(ValueError, match="no data"):
        average.eval()


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("2 predictions for 1 labels", lambda: metrics.Recall().update(column(1, 1), column(1))),
        ("not a Variable", lambda: metrics.Accuracy().update(fluid.data("x", [1]), 1)),
        ("not a str", lambda: fluid.average.WeightedAverage().add("1", 1)),
        ("negative", lambda: metrics.Accuracy().update(0.5, -1)),
        ("one number, but has 2", lambda: metrics.ChunkEvaluator().update(np.ones(2), 1, 1)),
        ("not a metric", lambda: metrics.CompositeMetric().add_metric(3)),
        ("no curve 'DET'", lambda: metrics.Auc("auc", "DET")),
        ("not a probability", lambda: metrics.Auc("auc").update(column(2.0), column(1))),
    ],
)
def test_bad_input_to_a_metric(text, call):
    with pytest.raises(errors.ReffluidError, match=text):
        call()


def test_evaluators_total_their_runs(backend):
    guess, truth = (fluid.data(name, [None, 1], "int64", 1) for name in ("guess", "truth"))
    chunks = fluid.evaluator.ChunkEvaluator(guess, truth, "IOB", 1)
    distance = fluid.evaluator.EditDistance(guess, truth)
    assert chunks.num_infer_chunks.name == "chunk_eval_0_0_num_infer_chunks"
    exe = started()

    def after_running(*tags):
        feed = {"guess": lod(column(*tags), [2, 2]), "truth": lod(column(0, 1, 0, 0), [2, 2])}
        exe.run(feed=feed, fetch_list=chunks.metrics + distance.metrics)
        return [float(result) for result in (*chunks.eval(exe), *distance.eval(exe))]

    assert after_running(0, 1, 0, 2) == pytest.approx([1, 2 / 3, 0.8, 0.25, 0.5])
    assert after_running(0, 1, 0, 0) == pytest.approx([1, 5 / 6, 10 / 11, 0.125, 0.25])
    chunks.reset(exe)
    distance.reset(exe, fluid.Program())
    assert after_running(2, 2, 2, 2) == [0, 0, 0, 1, 1]
