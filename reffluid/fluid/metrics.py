"""`fluid.metrics`: totals over batches, kept in Python from what `Executor.run` fetched."""

import copy
from typing import Any, get_args

import numpy as np

from ..core.errors import ProgramError, RangeError, ShapeError
from ..core.values import Array
from ..ops.metrics import Curve, area_under, bucket_counts, precision_recall_f1
from .average import _numbers, _one_number, _require_data

__all__ = [
    "Accuracy",
    "Auc",
    "ChunkEvaluator",
    "CompositeMetric",
    "EditDistance",
    "MetricBase",
    "Precision",
    "Recall",
]


class MetricBase:
    """A metric's state is its attributes whose names do not start with an underscore."""

    def __init__(self, name: str | None) -> None:
        self._name = type(self).__name__ if name is None else str(name)

    def __str__(self) -> str:
        return self._name

    def _states(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def reset(self) -> None:
        """Set each number and array in the state to zero, and anything else to None."""
        for name, value in self._states().items():
            if isinstance(value, int | float):
                setattr(self, name, type(value)(0))
            else:
                is_array = isinstance(value, np.ndarray | np.generic)
                setattr(self, name, np.zeros_like(value) if is_array else None)

    def get_config(self) -> dict[str, Any]:
        """The name, and a copy of the state."""
        return {"name": self._name, "states": copy.deepcopy(self._states())}

    def update(self, preds: Any, labels: Any) -> None:
        """Add a batch."""
        raise NotImplementedError(f"{type(self).__name__} must define update.")

    def eval(self) -> Any:
        """The metric over the batches since the last `reset`."""
        raise NotImplementedError(f"{type(self).__name__} must define eval.")


class CompositeMetric(MetricBase):
    """Several metrics that take the same predictions and labels."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._metrics: list[MetricBase] = []

    def add_metric(self, metric: MetricBase) -> None:
        if not isinstance(metric, MetricBase):
            raise ProgramError(
                f"a {type(metric).__name__} is not a metric.",
                fix="pass an instance of a subclass of fluid.metrics.MetricBase.",
            )
        self._metrics.append(metric)

    def reset(self) -> None:
        super().reset()
        for metric in self._metrics:
            metric.reset()

    def update(self, preds: Any, labels: Any) -> None:
        for metric in self._metrics:
            metric.update(preds, labels)

    def eval(self) -> list[Any]:
        return [metric.eval() for metric in self._metrics]


def _paired(preds: Array, labels: Any) -> tuple[Array, Array]:
    """One prediction and one label per sample, as two vectors."""
    preds, labels = preds.ravel(), _numbers(labels, "labels").ravel()
    if len(preds) != len(labels):
        raise ShapeError(
            f"there are {len(preds)} predictions for {len(labels)} labels.",
            fix="give one of each per sample.",
        )
    return preds, labels


def _positives(preds: Any, labels: Any) -> tuple[Array, Array]:
    """Which samples are predicted as 1, after rounding, and which are labelled 1."""
    preds, labels = _paired(_numbers(preds, "preds"), labels)
    return np.rint(preds) == 1, labels == 1


class Precision(MetricBase):
    """Of the samples whose prediction rounds to 1, the share that is labelled 1."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fp = 0

    def update(self, preds: Any, labels: Any) -> None:
        predicted, labelled = _positives(preds, labels)
        self.tp += int((predicted & labelled).sum())
        self.fp += int((predicted & ~labelled).sum())

    def eval(self) -> float:
        return self.tp / (self.tp + self.fp) if self.tp else 0.0


class Recall(MetricBase):
    """Of the samples labelled 1, the share whose prediction rounds to 1."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fn = 0

    def update(self, preds: Any, labels: Any) -> None:
        predicted, labelled = _positives(preds, labels)
        self.tp += int((predicted & labelled).sum())
        self.fn += int((~predicted & labelled).sum())

    def eval(self) -> float:
        return self.tp / (self.tp + self.fn) if self.tp else 0.0


class Accuracy(MetricBase):
    """The mean of what `layers.accuracy` gave, weighted by the size of each batch."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.value: Any = 0.0
        self.weight: Any = 0.0

    def update(self, value: Any, weight: Any) -> None:
        weight = _one_number(weight, "weight")
        if weight < 0:
            raise RangeError(f"the weight {weight} is negative.", fix="give the size of the batch.")
        self.value = self.value + _numbers(value, "value")[()] * weight
        self.weight = self.weight + weight

    def eval(self) -> Any:
        _require_data(self.weight, self, "update")
        return self.value / self.weight


class ChunkEvaluator(MetricBase):
    """Precision, recall and F1, from the three counts that `layers.chunk_eval` gives."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.num_infer_chunks: Any = 0
        self.num_label_chunks: Any = 0
        self.num_correct_chunks: Any = 0

    def update(  # type: ignore[override]
        self, num_infer_chunks: Any, num_label_chunks: Any, num_correct_chunks: Any
    ) -> None:
        inferred = _one_number(num_infer_chunks, "num_infer_chunks")
        labelled = _one_number(num_label_chunks, "num_label_chunks")
        correct = _one_number(num_correct_chunks, "num_correct_chunks")
        self.num_infer_chunks = self.num_infer_chunks + inferred
        self.num_label_chunks = self.num_label_chunks + labelled
        self.num_correct_chunks = self.num_correct_chunks + correct

    def eval(self) -> tuple[Any, ...]:
        return precision_recall_f1(
            self.num_infer_chunks, self.num_label_chunks, self.num_correct_chunks
        )


class EditDistance(MetricBase):
    """The mean distance and the share of wrong sequences, from `layers.edit_distance`."""

    def __init__(self, name: str | None) -> None:
        super().__init__(name)
        self.total_distance = 0.0
        self.seq_num: Any = 0
        self.instance_error: Any = 0

    def update(self, distances: Any, seq_num: Any) -> None:
        distances, count = (
            np.asarray(_numbers(distances, "distances")),
            _one_number(seq_num, "seq_num"),
        )
        self.total_distance += float(distances.sum())
        self.seq_num = self.seq_num + count
        self.instance_error = self.instance_error + count - int((distances == 0).sum())

    def eval(self) -> tuple[Any, Any]:
        _require_data(self.seq_num, self, "update")
        return self.total_distance / self.seq_num, self.instance_error / self.seq_num


class Auc(MetricBase):
    """The area under the "ROC" or "PR" curve, as `layers.auc` defines it."""

    def __init__(self, name: str | None, curve: Curve = "ROC", num_thresholds: int = 4095) -> None:
        super().__init__(name)
        if curve not in get_args(Curve) or num_thresholds < 1:
            raise ProgramError(
                f"there is no curve {curve!r} with {num_thresholds} thresholds.",
                fix="use 'ROC' or 'PR', and at least one threshold.",
            )
        self._curve, self._num_thresholds = curve, num_thresholds
        self._stat_pos, self._stat_neg = np.zeros((2, num_thresholds + 1), np.int64)

    def reset(self) -> None:
        super().reset()
        self._stat_pos[:] = self._stat_neg[:] = 0

    def update(self, preds: Any, labels: Any) -> None:
        """`preds` is [samples, 2] or [samples, 1], and its last column rates the positive class."""
        preds = _numbers(preds, "preds")
        if preds.ndim != 2 or preds.shape[1] not in (1, 2):
            raise ShapeError(
                f"Auc needs one or two probabilities per sample, not shape {list(preds.shape)}.",
                fix="pass the probability of the positive class, as [samples, 1].",
            )
        scores, labels = _paired(preds[:, -1].astype(np.float64), labels)
        positives, negatives = bucket_counts(scores, labels, self._num_thresholds)
        self._stat_pos += positives
        self._stat_neg += negatives

    @staticmethod
    def trapezoid_area(x1: float, x2: float, y1: float, y2: float) -> float:
        return abs(x1 - x2) * (y1 + y2) / 2

    def eval(self) -> float:
        return area_under(self._curve, self._stat_pos, self._stat_neg)
