"""The measure of a segmentation."""

from typing import Any

from reffluid.core.types import FLOAT32, FLOAT64, INT32

from .. import graph as g
from ..lowering import Lowering, require_whole_batch, rule
from ..symbolic import NotLowerable, Tensor


@rule("mean_iou")
def mean_iou(
    lowering: Lowering,
    record: Any,
    predictions: Tensor,
    labels: Tensor,
    in_wrongs: list[Tensor],
    in_corrects: list[Tensor],
    in_mean_iou: list[Tensor],
) -> list[Tensor]:
    require_whole_batch(predictions, labels)
    if in_wrongs or in_corrects or in_mean_iou:
        raise NotLowerable("it adds to earlier results")
    classes = record.num_classes
    predicted = lowering.index(predictions, classes)
    true = lowering.with_rows(lowering.index(labels, classes), predicted.rows)
    hits = g.convert(g.compare("equal", predicted, true), FLOAT64)
    correct, misses = g.scatter_add(hits, true, classes), 1 - hits
    wrong = g.scatter_add(misses, true, classes, g.scatter_add(misses, predicted, classes))
    union = correct + wrong
    shares, occurs = correct / g.apply("max", union, 1), g.apply("min", union, 1)
    mean = g.convert(g.column_sum(shares) / g.column_sum(occurs), FLOAT32)
    return [
        Tensor(mean, (1,)),
        *(Tensor(g.convert(n, INT32), (classes,)) for n in (wrong, correct)),
    ]
