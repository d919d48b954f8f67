"""Linear-chain conditional random fields."""

from typing import Any

import numpy as np

from reffluid import DTypeError, LoDError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as
from .spans import column, few_lengths, integer_dtype


def _tagged(d: Draw, lod_on_both: bool) -> tuple[int, dict[str, Any]]:
    """The number of tags, and emissions with their labels: ragged, or padded with lengths."""
    tags, dtype = d.choice(57, 70) if d.scale == "large" else d.size(), integer_dtype(d)
    if d.integer(0, 2) == 1:
        [lengths] = few_lengths(d)
        shape = [len(lengths), max(*lengths, 1) + d.choice(0, 1)]
        labels = d.rng.integers(0, tags, shape)
        labels[np.arange(shape[1]) >= np.reshape(lengths, (-1, 1))] = d.choice(0, -1)
        label = d.given(labels.reshape(*shape, *d.choice([], [1])), dtype)
        return tags, {"input": d.floats(*shape, tags), "label": label, "length": column(d, lengths)}
    nested = few_lengths(d, levels=d.choice(1, 1, 2))
    rows, bare = sum(nested[-1]), "" if lod_on_both else d.choice("", "label", "input")
    x = d.floats(rows, tags) if bare == "input" else d.floats(tags, lengths=nested)
    if bare == "label":
        return tags, {"input": x, "label": d.ints(tags, rows, 1, dtype=dtype)}
    return tags, {"input": x, "label": d.ints(tags, 1, lengths=nested, dtype=dtype)}


@valid("linear_chain_crf")
def linear_chain_crf(d: Draw, op_type: str) -> Variable:
    tags, given = _tagged(d, lod_on_both=False)
    if d.flag():
        return L.linear_chain_crf(**given)
    # Scores far apart, whose exponentials do not all fit into a float.
    bound = d.choice(2, 2, 60) if d.flavour != "special" else 2
    transition = d.fixed(d.floats(tags + 2, tags, low=-bound, high=bound))
    inputs = {"Emission": given["input"], "Label": given["label"], "Length": given.get("length")}
    outputs = "Alpha EmissionExps TransitionExps LogLikelihood"
    return d.op(op_type, inputs | {"Transition": transition}, outputs)[-1]


@valid("crf_decoding")
def crf_decoding(d: Draw, op_type: str) -> Variable:
    tags, given = _tagged(d, lod_on_both=True)
    transition = d.fixed(d.floats(tags + 2, tags))
    return L.crf_decoding(param_attr=transition.name, **given | d.choice({"label": None}, {}))


def _scored(d: Draw, op_type: str, x: Variable, label: Variable, **length: Variable) -> Variable:
    if op_type == "linear_chain_crf":
        return L.linear_chain_crf(x, label, **length)
    tags = x.shape[-1]
    return L.crf_decoding(x, d.fixed(d.floats(tags + 2, tags)).name, label, **length)


@invalid(RangeError, "linear_chain_crf")
def no_such_tag(d: Draw, op_type: str) -> Variable:
    tags = d.size()
    label = d.given([[0], [0], [d.choice(tags, -1)]], "int64", [[1, 2]])
    return L.linear_chain_crf(d.floats(tags, lengths=[[1, 2]]), label)


@invalid(LoDError, "linear_chain_crf")
def labels_of_other_lengths(d: Draw, op_type: str) -> Variable:
    return L.linear_chain_crf(d.floats(d.size(), lengths=[[1, 2]]), d.ints(1, 1, lengths=[[2, 1]]))


@invalid(DTypeError, "linear_chain_crf")
def float_labels(d: Draw, op_type: str) -> Variable:
    label = d.given([[0], [0]], lengths=[[2]], grad=False)
    return L.linear_chain_crf(d.floats(d.size(), lengths=[[2]]), label)


@invalid(LoDError, "linear_chain_crf", "crf_decoding")
def no_lod(d: Draw, op_type: str) -> Variable:
    return _scored(d, op_type, d.floats(3, d.size()), d.ints(1, 3, 1))


@invalid(ShapeError, "linear_chain_crf", "crf_decoding")
def too_few_labels(d: Draw, op_type: str) -> Variable:
    return _scored(d, op_type, d.floats(d.size(), lengths=[[3]]), d.ints(1, 1, lengths=[[2]]))


@invalid(ShapeError, "linear_chain_crf", "crf_decoding")
def more_scores_than_tags(d: Draw, op_type: str) -> Variable:
    tags = d.size()
    x = declared_as(d.floats(tags + 1, lengths=[[3]]), -1, tags)
    return _scored(d, op_type, x, d.ints(1, 1, lengths=[[3]]))


@invalid(RangeError, "linear_chain_crf", "crf_decoding")
def lengths_do_not_fit(d: Draw, op_type: str) -> Variable:
    length = column(d, d.choice([1, 4], [-1, 2], [1]))
    return _scored(d, op_type, d.floats(2, 3, d.size()), d.ints(1, 2, 3), length=length)
