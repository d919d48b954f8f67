"""Ops of models that predict whether an advertisement is clicked."""

import numpy as np

from ..core import lod as lods
from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import FLOAT32, INT64, VarType
from ..core.values import Array, LoDTensor
from .activation import sigmoid
from .checks import (
    require_float,
    require_integer,
    require_same_dtype,
    require_shape,
    sequence_spans,
)
from .pairwise_losses import logistic_loss


@op("teacher_student_sigmoid_loss", "X Label", "Y")
class TeacherStudentSigmoidLoss:
    """The cross-entropy of sigmoid(x) with a click, plus that with a teacher's score.

    One label tells both. Below -1 it is no click, and from -1 to below 0 a click, with no teacher.
    Otherwise it is the click, 0 or 1, plus the teacher's score. Keeps the LoD.

    Gradient: X gets none at or beyond either bound, although the loss takes no notice of them.

    >>> labels = dense([-2.0, -1.0, 1.5])
    >>> TeacherStudentSigmoidLoss().forward(dense([50.0] * 3), labels).data.round()
    array([50.,  0., 25.])
    """

    soft_max_up_bound: float = 15.0
    soft_max_lower_bound: float = -15.0

    def infer(self, x: VarType, label: VarType) -> VarType:
        require_shape(x.shape, "a label for each logit", label=label)
        return x

    def forward(self, x: LoDTensor, label: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, label=label)
        terms, target = self._decoded(label.data)
        return x.with_data(terms * logistic_loss(x.data, target))

    def grad(self, x: LoDTensor, label: LoDTensor, d_y: Array) -> tuple[Array, Array]:
        terms, target = self._decoded(label.data)
        is_beyond = (x.data <= self.soft_max_lower_bound) | (x.data >= self.soft_max_up_bound)
        d_x = np.where(is_beyond, 0, d_y * terms * (sigmoid(x.data) - target))
        return d_x, np.where(label.data < 0, 0, -d_y * x.data)

    def _decoded(self, label: Array) -> tuple[Array, Array]:
        """How many cross-entropies each label asks for, and the mean of their targets."""
        terms = np.where(label < 0, 1, 2).astype(label.dtype)
        return terms, np.where(label < 0, label >= -1, label / 2)


@op("cvm", "X CVM", "Y", differentiable="X")
class ContinuousValueModel:
    """Treat the first two columns of X as counts of shows and of clicks. Keeps the LoD.

    With `use_cvm` they become log(shows + 1) and log(clicks + 1) - log(shows + 1). Without it they
    are dropped. The other columns pass unchanged.

    Gradient: for those two columns it is not the derivative, but the batch's own counts, so that
    an update can add them up. CVM holds them, with a row for each row of X, or if X has LoD for
    each innermost sequence.
    """

    use_cvm: bool = True

    def infer(self, x: VarType, cvm: VarType) -> VarType:
        if x.rank != 2 or 0 <= x.shape[1] < 2:
            raise ShapeError(
                "each row must start with a count of shows and one of clicks.",
                blame="x",
                fix="give the input the shape [rows, 2 + features].",
            )
        require_shape((-1, 2), "shows and clicks", cvm=cvm)
        rows, width = x.shape
        return x if self.use_cvm or width == -1 else x.but(shape=(rows, width - 2))

    def forward(self, x: LoDTensor, cvm: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, cvm=cvm)
        instances = len(x.lod[-1]) - 1 if x.lod else len(x.data)
        require_shape((instances, 2), "shows and clicks for each instance", cvm=cvm.type)
        if not self.use_cvm:
            return x.with_data(x.data[:, 2:])
        shows, clicks = np.log(x.data[:, :2] + 1).T
        return x.with_data(np.column_stack([shows, clicks - shows, x.data[:, 2:]]))

    def grad(self, x: LoDTensor, cvm: LoDTensor, d_y: Array) -> Array:
        counts = cvm.data.repeat(lods.lengths_of(x.lod[-1]), 0) if x.lod else cvm.data
        return np.hstack([counts, d_y[:, 2:] if self.use_cvm else d_y])


@op("filter_by_instag", "Ins Ins_tag Filter_tag", "Out LossWeight IndexMap", differentiable="Ins")
class FilterByInstag:
    """Keep the instances that have a tag among Filter_tag. Ins_tag has a sequence of tags for each.

    An instance is a row of Ins, or with `is_lod` an innermost sequence. Each result has a sequence
    for each kept instance: Out has its rows, LossWeight a float32 1, and IndexMap where its rows
    start in Out, where they start in Ins, and their number.

    If none is kept, there is one sequence all the same: a row of `out_val_if_empty`, with weight 0.
    """

    is_lod: bool
    out_val_if_empty: int = 0

    def infer(self, ins: VarType) -> tuple[VarType, VarType, VarType]:
        require_shape((-1, -1), "rows of features", ins=ins)
        out = VarType(ins.dtype, (-1, ins.shape[1]), 1)
        return out, VarType(FLOAT32, (-1, 1), 1), VarType(INT64, (-1, 3), 1)

    def forward(
        self, ins: LoDTensor, ins_tag: LoDTensor, filter_tag: LoDTensor
    ) -> tuple[LoDTensor, LoDTensor, LoDTensor]:
        kept = self._kept(ins, ins_tag, filter_tag)
        lengths = [span.stop - span.start for span in kept] or [1]
        lod, one_each = lods.from_lengths([lengths]), lods.from_lengths([[1] * len(lengths)])
        filler = np.full((1, ins.shape[1]), self.out_val_if_empty, ins.dtype)
        starts = [span.start for span in kept] or [1]
        return (
            LoDTensor(np.concatenate([ins.data[span] for span in kept] or [filler]), lod),
            LoDTensor(np.full((len(lengths), 1), bool(kept), FLOAT32), one_each),
            LoDTensor(np.column_stack([lod[0][:-1], starts, lengths]), one_each),
        )

    def grad(
        self, ins: LoDTensor, ins_tag: LoDTensor, filter_tag: LoDTensor, d_out: Array
    ) -> Array:
        d_ins, kept = np.zeros_like(ins.data), self._kept(ins, ins_tag, filter_tag)
        rows = [row for span in kept for row in range(span.start, span.stop)]
        d_ins[rows] = d_out[: len(rows)]
        return d_ins

    def _kept(self, ins: LoDTensor, ins_tag: LoDTensor, filter_tag: LoDTensor) -> list[slice]:
        require_integer(ins_tag=ins_tag, filter_tag=filter_tag)
        rows = [slice(row, row + 1) for row in range(len(ins.data))]
        instances = sequence_spans(ins=ins) if self.is_lod else rows
        tags, is_wanted = sequence_spans(ins_tag=ins_tag), np.isin(ins_tag.data, filter_tag.data)
        if len(tags) != len(instances):
            raise ShapeError(
                f"there are {len(instances)} instances, but {len(tags)} sequences of tags.",
                blame="ins ins_tag",
                fix="give one for each row, or with is_lod for each sequence.",
            )
        return [span for span, own in zip(instances, tags, strict=True) if is_wanted[own].any()]
