"""Ops that weigh, choose among, compare or shuffle channels."""

import math
from typing import Any

import numpy as np

from reffluid.core.types import Shape

from .. import graph as g
from .. import tables
from ..algorithms.images import WindowMax
from ..algorithms.layout import batched_matmul
from ..host import host, open_size, value_of
from ..lowering import Lowering, require_floats, require_whole_batch, rule
from ..maps import select
from ..symbolic import Tensor
from . import axes
from .picking import after, declared, picked, windows_along


@rule("prelu")
def prelu(lowering: Lowering, record: Any, x: Tensor, alpha: Tensor) -> Tensor:
    require_floats(x, alpha)
    if record.mode != "all":
        declared(x)
    slopes = _lined_up(lowering, alpha, record.alpha_shape(x.type))
    values, slope = axes.map_operands(x.shape, x, slopes)
    return x.with_node(values * select(g.apply("greater", values, 0), 1, slope))


@rule("affine_channel")
def affine_channel(
    lowering: Lowering, record: Any, x: Tensor, scale: Tensor, bias: Tensor
) -> Tensor:
    require_floats(x, scale, bias)
    declared(x)
    operands = [_lined_up(lowering, each, record.channel_shape(x.type)) for each in (scale, bias)]
    values, gain, shift = axes.map_operands(x.shape, x, *operands)
    return x.with_node(values * gain + shift)


def _lined_up(lowering: Lowering, operand: Tensor, shape: Shape) -> Tensor:
    require_whole_batch(operand)
    column = lowering.with_rows(operand.matrix(len(operand.shape)), math.prod(shape))
    return Tensor(column, shape)


@rule("maxout")
def maxout(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    axis = record.axis % len(x.shape)
    runs = np.arange(declared(x)[axis - 1]).reshape(-1, record.groups).T
    out = windows_along(WindowMax, x.matrix(axis), runs, after(x, axis))
    return Tensor(out, (x.shape[0], *record.infer(x.type).shape[1:]))


@rule("fsp")
def fsp(lowering: Lowering, x: Tensor, y: Tensor) -> Tensor:
    require_floats(x, y)
    batch, plane, height, width = x.shape[0], after(x, 1), declared(x)[0], declared(y)[0]
    second = lowering.with_rows(y.matrix(), batch)
    sums = batched_matmul(batch, x.node, second, (height, plane, width), transpose_b=True)
    return x.with_node(sums / plane, (batch, height, width))


@rule("shuffle_channel", "pixel_shuffle", "space_to_depth")
def shuffle(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    split, joined = record.shapes(*declared(x))
    moved = axes.transposed(Tensor(x.node, (x.shape[0], *split)), record.order)
    return Tensor(moved.node, (x.shape[0], *joined), x.lod if record.keeps_lod else ())


@rule("temporal_shift")
def temporal_shift(lowering: Lowering, record: Any, x: Tensor) -> Tensor:
    require_floats(x)
    require_whole_batch(x)
    sources, plane, images = record.sources(declared(x)[0]), after(x, 1), x.shape[0]
    if isinstance(images, int):
        clips = images // record.seg_num
    else:
        clips = open_size(host(tables.exact_quotient, value_of(images), record.seg_num), "clips")
    out = picked(g.reshape(x.node, clips, len(sources) * plane), sources, plane)
    return x.with_node(g.reshape(out, x.node.rows, x.node.width))
