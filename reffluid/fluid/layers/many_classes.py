"""Losses for so many classes that a softmax over all of them would be too slow."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import ProgramError
from ...core.values import Array
from ...core.variable import Variable
from .._builder import Builder
from ..initializer import NumpyArrayInitializer
from ..param_attr import ParamAttr
from ._arguments import shape_of

__all__ = ["hsigmoid", "nce"]

_SAMPLERS = ("uniform", "log_uniform", "custom_dist")


def nce(
    input: Variable,
    label: Variable,
    num_total_classes: int,
    sample_weight: Variable | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Sequence[float] | Array | None = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Variable:
    """The cost of telling each row's labels from drawn classes, over 1 + `num_neg_samples`.

    By default 10 are drawn. `sampler` is "uniform", "log_uniform", which suits classes sorted by
    falling frequency, or "custom_dist", for which `custom_dist` gives each class's probability.
    """
    if sampler not in _SAMPLERS:
        raise ProgramError(f"nce has no sampler {sampler!r}.", fix=f"use one of {_SAMPLERS}.")
    builder, width = Builder("nce", name), shape_of(input, "rows, width")[1]
    inputs = {
        "Input": input,
        "Label": label,
        "Weight": builder.weight(param_attr, [num_total_classes, width], input.dtype),
        "Bias": builder.bias(bias_attr, [num_total_classes, 1], input.dtype),
        "SampleWeight": sample_weight,
    }
    if sampler == "custom_dist":
        for slot, table in _alias_tables(custom_dist, num_total_classes).items():
            attr = ParamAttr(None, NumpyArrayInitializer(table), trainable=False)
            attr.do_model_average = False
            inputs[slot] = stored = builder.weight(attr, table.shape, table.dtype)
            stored.stop_gradient = True
    draws = 10 if num_neg_samples is None else num_neg_samples
    cost, *_ = builder.op_with_outputs(
        "nce",
        inputs,
        "Cost SampleLogits SampleLabels",
        num_total_classes=num_total_classes,
        num_neg_samples=draws,
        sampler=_SAMPLERS.index(sampler),
        seed=seed,
        is_sparse=is_sparse,
    )
    return cost / (draws + 1)


def _alias_tables(distribution: Any, classes: int) -> dict[str, Array]:
    """Walker's tables: each class with less than an even share lends the rest to one with more."""
    probabilities = np.asarray(() if distribution is None else distribution, np.float64)
    if probabilities.shape != (classes,) or not (probabilities >= 0).all():
        raise ProgramError(
            f"custom_dist must list a probability for each of the {classes} classes.",
            fix="give their frequencies, divided by the sum of them all.",
        )
    shares = (probabilities * classes).tolist()
    aliases, kept = np.full(classes, -1, np.int32), np.ones(classes, np.float32)
    poor = deque(c for c in range(classes) if shares[c] < 1)
    rich = deque(c for c in range(classes) if shares[c] > 1)
    while poor and rich:
        lender, borrower = poor.popleft(), rich.popleft()
        aliases[lender], kept[lender] = borrower, shares[lender]
        shares[borrower] = shares[borrower] + shares[lender] - 1
        if shares[borrower] != 1:
            (rich if shares[borrower] > 1 else poor).append(borrower)
    return {
        "CustomDistProbs": probabilities.astype(np.float32),
        "CustomDistAlias": aliases,
        "CustomDistAliasProbs": kept,
    }


def hsigmoid(
    input: Variable,
    label: Variable,
    num_classes: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
    path_table: Variable | None = None,
    path_code: Variable | None = None,
    is_custom: bool = False,
    is_sparse: bool = False,
) -> Variable:
    """The cost of finding each row's label by yes-or-no turns, in a complete binary tree.

    With `is_custom`, `num_classes` counts the inner nodes of a tree of your own, and each row of
    `path_table` and `path_code` gives the nodes, padded with -1, and the turns. As in Fluid,
    `is_sparse` counts only then.
    """
    if any((path is not None) != bool(is_custom) for path in (path_table, path_code)):
        raise ProgramError(
            "is_custom, path_table and path_code describe a tree only together.",
            fix="pass all three, or none of them.",
        )
    builder, width = Builder("hierarchical_sigmoid", name), shape_of(input, "rows, width")[1]
    nodes = num_classes if is_custom else num_classes - 1
    if nodes < 1:
        raise ProgramError(f"num_classes is {num_classes}.", fix="give at least 2.")
    inputs = {
        "X": input,
        "Label": label,
        "W": builder.weight(param_attr, [nodes, width], input.dtype),
        "Bias": builder.bias(bias_attr, [nodes, 1], input.dtype),
        "PathTable": path_table,
        "PathCode": path_code,
    }
    attrs = {"num_classes": num_classes, "is_sparse": bool(is_sparse and is_custom)}
    return builder.op_with_outputs("hierarchical_sigmoid", inputs, "Out PreOut W_Out", **attrs)[0]
