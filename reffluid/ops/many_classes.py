"""Classifiers over very many classes, which score each example against only a few weight rows."""

import itertools
import math
from typing import Literal

import numpy as np

from ..core.errors import ProgramError, RangeError, ShapeError
from ..core.record import op
from ..core.types import INT64, VarType
from ..core.values import Array, LoDTensor, SparseRows, dense
from .activation import sigmoid, softplus
from .checks import fits, indices_below, require_float, require_same_dtype, require_shape, size_of
from .engine import twister_uniforms
from .pairwise_losses import logistic_loss

UNUSED = -1
LARGEST_SCORE = 40.0
UNIFORM, LOG_UNIFORM, CUSTOM = range(3)

TableGradients = tuple[Array, Array | SparseRows, Array | None]


def _require_one_each(count: int, of: str, **types: VarType | None) -> None:
    for name, actual in types.items():
        if actual is not None and not fits([size_of(actual.shape)], [count]):
            raise ShapeError(
                f"{name} must have one element for each {of}, but has shape {list(actual.shape)}.",
                blame=name,
                fix=f"give it shape [{count}, 1].",
            )


def _picked(table: Array, rows: Array) -> Array:
    return np.where((rows == UNUSED)[..., None], 0, table.reshape(len(table), -1)[rows])


def scores(x: LoDTensor, w: LoDTensor, bias: LoDTensor | None, rows: Array) -> Array:
    """x[i] . w[rows[i, k]] + bias[rows[i, k]], or 0 where that row is UNUSED."""
    products = (_picked(w.data, rows) * x.data[:, None]).sum(2)
    shifts = 0 if bias is None else bias.data.ravel()[rows]
    return np.where(rows == UNUSED, 0, products + shifts)


def scores_grad(
    x: LoDTensor, w: LoDTensor, bias: LoDTensor | None, rows: Array, d: Array, is_sparse: bool
) -> TableGradients:
    """The gradients of x, w and the bias, given `d`, that of the `scores`."""
    used, height = rows != UNUSED, len(w.data)
    d = np.where(used, d, 0).astype(x.dtype)
    d_x = (_picked(w.data, rows) * d[..., None]).sum(1)
    d_w = SparseRows(rows[used], (d[..., None] * x.data[:, None])[used], height)
    by_row = SparseRows(rows[used], d[used], height).to_dense()
    d_bias = None if bias is None else by_row.reshape(bias.shape)
    return d_x, d_w if is_sparse else d_w.to_dense(), d_bias


@op(
    "nce",
    "Input Label Weight Bias? SampleWeight? "
    "CustomDistProbs? CustomDistAlias? CustomDistAliasProbs?",
    "Cost SampleLabels",
    differentiable="Input Weight Bias SampleWeight",
)
class Nce:
    """Noise-contrastive estimation: tell each row's labels from `num_neg_samples` drawn classes.

    SampleLabels lists a row's labels and then its draws, which may repeat or be a label. For each
    such class c, let o = sigmoid(input . weight[c] + bias[c]) and b = num_neg_samples * P(c). A
    label costs -log(o / (o + b)), and a draw -log(b / (o + b)). Cost is the sum of those, times the
    row's SampleWeight: [rows, 1], without LoD. `is_sparse` makes the gradient of Weight sparse.

    With n classes, P depends on `sampler`:

    - 0: 1 / n.
    - 1: log((c + 2) / (c + 1)) / log(n). The last class is never drawn.
    - 2: CustomDistProbs. A class is drawn uniformly, and then kept with its probability in
      CustomDistAliasProbs, or else replaced by its entry of CustomDistAlias.

    A `seed` other than 0 draws the same on every run. `custom_neg_classes` replaces every row's
    draws.
    """

    num_total_classes: int
    num_neg_samples: int = 10
    sampler: Literal[0, 1, 2] = 0
    seed: int = 0
    is_sparse: bool = False
    custom_neg_classes: tuple[int, ...] = ()

    def infer(
        self,
        input: VarType,
        label: VarType,
        weight: VarType,
        bias: VarType | None,
        sample_weight: VarType | None,
        custom_dist_probs: VarType | None,
        custom_dist_alias: VarType | None,
        custom_dist_alias_probs: VarType | None,
    ) -> tuple[VarType, VarType]:
        classes, draws, given = (
            self.num_total_classes,
            self.num_neg_samples,
            self.custom_neg_classes,
        )
        if classes < 2 or draws < 1:
            raise RangeError(
                f"nce cannot draw {draws} of {classes} classes.",
                fix="give num_total_classes of at least 2, and num_neg_samples of at least 1.",
            )
        if given and (len(given) != draws or not all(0 <= c < classes for c in given)):
            raise RangeError(
                f"custom_neg_classes is {list(given)}.",
                fix=f"list {draws} classes from 0 to {classes - 1}.",
            )
        tables = {
            "custom_dist_probs": custom_dist_probs,
            "custom_dist_alias": custom_dist_alias,
            "custom_dist_alias_probs": custom_dist_alias_probs,
        }
        if self.sampler == CUSTOM and None in tables.values():
            raise ProgramError("this sampler needs a distribution.", fix="pass custom_dist.")
        require_shape((-1, -1), "a row of features for each example", input=input)
        rows, width = input.shape
        require_shape((rows, -1)[: max(label.rank, 1)], "classes for each row", label=label)
        require_shape((classes, width), "a row for each class", weight=weight)
        _require_one_each(classes, "class", bias=bias, **tables)
        _require_one_each(rows, "row", sample_weight=sample_weight)
        true = size_of(label.shape[1:])
        listed = -1 if true == -1 else true + draws
        return VarType(input.dtype, (rows, 1)), VarType(INT64, (rows, listed))

    def forward(
        self,
        input: LoDTensor,
        label: LoDTensor,
        weight: LoDTensor,
        bias: LoDTensor | None,
        sample_weight: LoDTensor | None,
        custom_dist_probs: LoDTensor,
        custom_dist_alias: LoDTensor,
        custom_dist_alias_probs: LoDTensor,
    ) -> tuple[LoDTensor, LoDTensor]:
        require_float(input=input)
        require_same_dtype(input=input, weight=weight, bias=bias, sample_weight=sample_weight)
        count, rows = self.num_total_classes, len(input.data)
        true = indices_below(count, "classes", label=label).reshape(rows, size_of(label.shape[1:]))
        drawn, chances = self.candidates(rows)
        if self.has_aliases:
            is_replaced = chances > custom_dist_alias_probs.data.ravel()[drawn]
            drawn = np.where(is_replaced, custom_dist_alias.data.ravel()[drawn], drawn)
            indices_below(count, "classes", custom_dist_alias=dense(drawn))
        classes = np.hstack([true, drawn])
        _, odds = self._odds(scores(input, weight, bias, classes), classes, custom_dist_probs)
        cost = softplus(odds).sum(1, keepdims=True)
        return dense(cost * _row_weights(sample_weight)), dense(classes, INT64)

    def grad(
        self,
        input: LoDTensor,
        weight: LoDTensor,
        bias: LoDTensor | None,
        sample_weight: LoDTensor | None,
        custom_dist_probs: LoDTensor,
        sample_labels: LoDTensor,
        d_cost: Array,
    ) -> tuple[*TableGradients, Array | None]:
        classes = sample_labels.data
        logits = scores(input, weight, bias, classes)
        signs, odds = self._odds(logits, classes, custom_dist_probs)
        d_logits = d_cost * _row_weights(sample_weight) * sigmoid(odds) * -signs * sigmoid(-logits)
        d_weights = d_cost * softplus(odds).sum(1, keepdims=True)
        return (
            *scores_grad(input, weight, bias, classes, d_logits, self.is_sparse),
            None if sample_weight is None else d_weights.reshape(sample_weight.shape),
        )

    @property
    def has_aliases(self) -> bool:
        return self.sampler == CUSTOM and not self.custom_neg_classes

    def candidates(self, rows: int) -> tuple[Array, Array]:
        """The classes drawn for so many rows, and the numbers that decide on their aliases."""
        classes, shape = self.num_total_classes, (rows, self.num_neg_samples)
        if self.custom_neg_classes:
            return np.broadcast_to(self.custom_neg_classes, shape), np.zeros(shape)
        if self.sampler == CUSTOM:  # three words of the 32-bit Mersenne Twister for each draw
            twister = np.random.RandomState(self.seed % 2**32 or None)
            words = twister.randint(0, 2**32, (*shape, 3), np.uint32).astype(INT64)
            drawn = np.minimum(words[..., 0] // ((2**32 - 1) // classes), classes - 1)
            return drawn, words[..., 1] / 2**64 + words[..., 2] / 2**32
        uniforms = itertools.islice(twister_uniforms(self.seed), math.prod(shape))
        numbers = np.fromiter(uniforms, np.float64).reshape(shape)
        if self.sampler == LOG_UNIFORM:
            return ((classes**numbers).astype(INT64) - 1) % (classes - 1), numbers
        return (numbers * classes).astype(INT64), numbers

    def signs(self, listed: int) -> Array:
        """1 for each label of a row, and -1 for each draw."""
        return np.where(np.arange(listed) < listed - self.num_neg_samples, 1.0, -1.0)

    def _odds(self, logits: Array, classes: Array, custom: LoDTensor) -> tuple[Array, Array]:
        """The signs, and the log-odds that each class is taken for what it is not."""
        if self.sampler == CUSTOM:
            probability = custom.data.ravel()[classes].astype(np.float64)
        elif self.sampler == LOG_UNIFORM:
            probability = np.log1p(1 / (classes + 1)) / math.log(self.num_total_classes)
        else:
            probability = np.array(1 / self.num_total_classes)
        log_noise = np.log(self.num_neg_samples * probability).astype(logits.dtype)
        signs = self.signs(classes.shape[1]).astype(logits.dtype)
        return signs, signs * (log_noise + softplus(-logits))


def _row_weights(weights: LoDTensor | None) -> Array | float:
    return 1.0 if weights is None else weights.data.reshape(-1, 1)


def _bounded(logits: Array) -> Array:
    return np.clip(logits, -LARGEST_SCORE, LARGEST_SCORE)


@op("hierarchical_sigmoid", "X W Label PathTable? PathCode? Bias?", differentiable="X W Bias")
class HierarchicalSigmoid:
    """The cost of the turns on the way to a label's leaf in a binary tree: [rows, 1], with X's LoD.

    Each inner node n has a score, x . w[n] + bias[n]. A turn, 0 or 1, costs its cross-entropy with
    the sigmoid of that score. A score counts as at most 40 from 0, and the gradient takes no
    notice of that. Each node by which a path is shorter than the longest adds the constant log(2).

    By default the tree is complete: the leaf of class c is node c + num_classes - 1, and node n
    has the children 2n + 1 and 2n + 2, for turns 0 and 1. Otherwise each row of PathTable lists
    the nodes, up to the first negative entry, PathCode has the turns, and Label is not used.
    `is_sparse` makes the gradient of W sparse.
    """

    num_classes: int = 2
    is_sparse: bool = False

    def infer(
        self,
        x: VarType,
        w: VarType,
        label: VarType,
        path_table: VarType | None,
        path_code: VarType | None,
        bias: VarType | None,
    ) -> VarType:
        require_shape((-1, -1), "a row of features for each example", x=x)
        rows, width = x.shape
        if (path_table is None) != (path_code is None):
            raise ProgramError(
                "a tree needs its nodes and its turns.", fix="pass both, or neither."
            )
        if path_table is not None:
            require_shape((rows, -1), "a path for each row", path_table=path_table)
            require_shape(path_table.shape, "a turn at each node", path_code=path_code)
        elif self.num_classes < 2:
            raise RangeError(f"num_classes is {self.num_classes}.", fix="give at least 2.")
        else:
            _require_one_each(rows, "row", label=label)
        nodes = self.num_classes - 1 if path_table is None else -1
        require_shape((nodes, width), "a row for each inner node", w=w)
        if w.shape[0] == 0:
            raise ShapeError("w has no rows.", blame="w", fix="give it a row for each inner node.")
        _require_one_each(w.shape[0], "inner node", bias=bias)
        return x.but(shape=(rows, 1))

    def forward(
        self,
        x: LoDTensor,
        w: LoDTensor,
        label: LoDTensor,
        path_table: LoDTensor | None,
        path_code: LoDTensor,
        bias: LoDTensor | None,
    ) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, w=w, bias=bias)
        nodes, turns = self._paths(w, label, path_table, path_code)
        logits = _bounded(scores(x, w, bias, nodes))
        return x.with_data(logistic_loss(logits, turns).sum(1, keepdims=True))

    def grad(
        self,
        x: LoDTensor,
        w: LoDTensor,
        label: LoDTensor,
        path_table: LoDTensor | None,
        path_code: LoDTensor,
        bias: LoDTensor | None,
        d_out: Array,
    ) -> TableGradients:
        nodes, turns = self._paths(w, label, path_table, path_code)
        d_logits = d_out * (sigmoid(_bounded(scores(x, w, bias, nodes))) - turns)
        return scores_grad(x, w, bias, nodes, d_logits, self.is_sparse)

    @property
    def depth(self) -> int:
        """The length of the longest path of the complete tree."""
        return (self.num_classes - 1).bit_length()

    def _paths(
        self, w: LoDTensor, label: LoDTensor, table: LoDTensor | None, code: LoDTensor
    ) -> tuple[Array, Array]:
        """Each row's nodes, padded with UNUSED, and whether each turn is 1."""
        if table is None:
            leaves = indices_below(self.num_classes, "classes", label=label) + self.num_classes
            children = leaves[:, None] >> np.arange(self.depth)  # counted from 1
            return np.maximum(children // 2 - 1, UNUSED), children % 2 == 1
        listed = dense(np.where(np.logical_or.accumulate(table.data < 0, 1), UNUSED, table.data))
        nodes = indices_below(len(w.data), "inner nodes", UNUSED, path_table=listed)
        return nodes.reshape(table.shape), code.data != 0
