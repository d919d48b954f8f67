"""Matrix products: which kernel suits each size, and convolutions as batches of them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..compiler import primitives as p
from ..compiler.algorithms import images, layout
from ..compiler.plan import Instruction, Operand
from .calls import Call, readers_of, whole_call
from .launching import Binder, Launcher
from .state import RowStep, State
from .workspace import temporary

FEW_ROWS = 128
"""Up to here, a loop's product on a GPU has too few tiles to go round."""

LEAST_PART = 128
"""The least depth that is worth a team."""

UNFOLDED_BYTES = 1 << 24
"""Images are unfolded this much at a time."""

_ALONE = (1, 1, 0, 0, 0, 0, 0, 0)
"""The last numbers of a product that is no batch. See product.cl."""


def product_step(binder: Binder, call: Call, op: p.MatMul) -> RowStep:
    (out, a, b, *addends), tuning, width = call.operands, binder.tuning, call.width
    assert out and a and b
    if op.packed and not tuning.is_gpu:
        return binder.step(replace(own_rows(call), work=a.width // 4 + 1))
    b_stride = -(-width // p.PACK_WIDTH) * p.PACK_WIDTH if op.packed else b.stride
    steps = *_steps(a.stride, op.transpose_a), *_steps(b_stride, op.transpose_b)
    scratch, depth_number = temporary(0, width, out.buffer.dtype), binder.numbering.size(call.depth)
    _, height, span = tuning.tiles[0]
    most_bytes = 2 * tuning.units * height * span * call.real_bytes
    binder.scratch.add((binder.numbering.size(1), most_bytes, 1))

    @functools.cache
    def launcher(name: str, number: int) -> Launcher:
        """The number is a strip's span, or else into how many parts the depth is cut."""
        operands = call.operands
        numbers = [number] if name == "multiply_few_rows" else [*steps, number, *_ALONE]
        if name == "add_parts":
            operands = [out, scratch, *addends]
        elif name != "multiply_few_rows" and number > 1:
            operands = [scratch, a, b]
        return binder.launcher(replace(call, name=name, operands=operands, numbers=numbers))

    def step(state: State, first: int, last: int) -> None:
        rows, depth = last - first, state.sizes[depth_number]
        if not rows:
            return
        if op.packed and rows <= FEW_ROWS:
            down = -(-rows // tuning.few_rows(call.real_bytes))
            span = next((s for s in (256, 128, 64, 32) if down * width >= s * tuning.units), 16)
            teams = down * -(-width // span)
            return launcher("multiply_few_rows", span)(state, first, last, depth, teams)
        name, tiles = _tiling(binder, rows, width, depth if first == 0 else 0, 1)
        parts = max(1, min(2 * tuning.units // tiles, depth // LEAST_PART)) if first == 0 else 1
        launcher(name, parts)(state, first, last, depth, tiles * parts)
        if parts > 1:
            launcher("add_parts", 0)(state, 0, last, parts, binder.teams_for(rows * width))

    return step


def own_rows(call: Call) -> Call:
    """A product with packed weights, in which no team needs another's rows."""
    return replace(call, name="multiply_own_rows", work=1 << 16)


def _steps(stride: int, is_transposed: bool) -> tuple[int, int]:
    return (1, stride) if is_transposed else (stride, 1)


def _tiling(binder: Binder, rows: int, width: int, depth: int, batch: int) -> tuple[str, int]:
    """The largest tiles that are mostly filled and keep the device busy, and how many there are."""
    for name, height, span in binder.tuning.tiles:
        tiles = batch * -(-rows // height) * -(-width // span)
        is_filled = 4 * batch * rows * width >= 3 * tiles * height * span
        if is_filled and tiles * max(1, depth // (4 * LEAST_PART)) >= binder.tuning.units:
            return name, tiles
    return name, tiles


def _batch(
    binder: Binder,
    state: State,
    call: Call,
    operands: Sequence[Operand],
    sizes: tuple[int, int, int],
    steps: Sequence[int],
    levels: Sequence[Sequence[int]],
) -> None:
    """Products of [rows, depth] and [depth, width]. A level is a count, and each operand's step."""
    (rows, depth, width), (inner, outer) = sizes, levels
    name, tiles = _tiling(binder, rows, width, 0, inner[0] * outer[0])
    numbers = *steps, 1, inner[0], outer[0], *inner[1:], *outer[1:]
    product = Call(name, operands, width, call.real_bytes, depth, numbers)
    binder.launch(state, product, 0, rows, tiles)


def batched_step(binder: Binder, call: Call, op: layout.BatchedMatMul) -> RowStep:
    plain, size_numbers = binder.step(call), list(map(binder.numbering.size, op.sizes))
    out, a, b = (x for x in call.operands[:3] if x)
    out_step, a_step, b_step = (x.stride if x.width == 1 else 1 for x in (out, a, b))

    def step(state: State, first: int, last: int) -> None:
        height, depth, width = (state.sizes[number] for number in size_numbers)
        if out_step != 1 or min(height, width) < 16 or first == last:
            return plain(state, first, last)
        sizes = zip((out, a, b), (height * width, height * depth, depth * width), strict=True)
        items = [x.stride * (size if x.width == 1 else 1) for x, size in sizes]
        operands = [_moved(x, first * item) for x, item in zip((out, a, b), items, strict=True)]
        operands[0] = replace(operands[0], stride=width)
        steps = [a_step * k for k in _steps(height if op.transpose_a else depth, op.transpose_a)]
        steps += [b_step * k for k in _steps(depth if op.transpose_b else width, op.transpose_b)]
        levels = (1, 0, 0, 0), (last - first, *items)
        _batch(binder, state, call, operands, (height, depth, width), steps, levels)

    return step


def _moved(x: Operand, elements: int) -> Operand:
    return replace(x, offset=x.offset + elements)


def convolution_step(binder: Binder, instruction: Instruction) -> RowStep:
    """An unfolded image has a row for each element of each channel, and a column for each place:

    responses [filters, places] = filter [filters, unfolded rows] @ unfolded [unfolded rows, places]

    With groups, each run of filters meets its own run of rows.
    """
    op, call = instruction.op, whole_call(instruction)
    assert isinstance(op, images.Filtering)
    (out,), (x, y, table) = instruction.outputs, instruction.inputs
    places, channels, groups = op.places, op.channels, op.groups
    filters, rows = op.filters // groups, op.elements * channels // groups
    image, sums = groups * rows * places, op.filters * rows * isinstance(op, images.Correlate)
    at_once = max(1, UNFOLDED_BYTES // ((image + sums) * call.real_bytes))
    batch = binder.numbering.size(instruction.rows)
    binder.scratch.add((batch, (image + sums) * call.real_bytes, at_once))
    planes = temporary(0, op.elements * places, out.buffer.dtype)
    unfolded = replace(planes, stride=places)
    on_planes = replace(call, depth=1, numbers=[op.plane, op.elements, places, channels])
    unfold = replace(on_planes, name="unfold", operands=[planes, x, table], width=planes.width)

    def convolve(state: State, first: int, count: int) -> None:
        binder.launch(state, unfold, first * channels, (first + count) * channels)
        operands = replace(_moved(out, first * out.stride), stride=places), y, unfolded
        inner = groups, filters * places, filters * y.stride, rows * places
        levels, steps = (inner, (count, out.stride, 0, image)), (y.stride, 1, places, 1)
        _batch(binder, state, call, operands, (filters, rows, places), steps, levels)

    def convolve_back(state: State, first: int, count: int) -> None:
        operands = unfolded, y, _moved(x, first * x.stride)
        inner = groups, rows * places, filters * y.stride, filters * places
        levels, steps = (inner, (count, image, 0, x.stride)), (1, y.stride, places, 1)
        _batch(binder, state, call, operands, (rows, filters, places), steps, levels)
        folded = [out, planes, readers_of(instruction)]
        fold = replace(on_planes, name="fold", operands=folded, width=op.plane)
        binder.launch(state, fold, first * channels, (first + count) * channels)

    def correlate(state: State, first: int, count: int) -> None:
        parts = temporary(0, rows, out.buffer.dtype, count * image)
        if count:
            binder.launch(state, unfold, first * channels, (first + count) * channels)
            operands = parts, _moved(y, first * y.stride), unfolded
            inner = groups, filters * rows, filters * places, rows * places
            levels, steps = (inner, (count, sums, y.stride, image)), (places, 1, 1, places)
            _batch(binder, state, call, operands, (filters, places, rows), steps, levels)
        total = Call(
            "add_parts", [out, parts, out if first else None], rows, call.real_bytes, count
        )
        binder.launch(state, total, 0, op.filters)

    each: Callable[[State, int, int], None]
    each = {"convolve": convolve, "convolve_back": convolve_back, "correlate": correlate}[op.name]

    def step(state: State, first: int, last: int) -> None:
        for start in range(first, last, at_once) or [0] * (each is correlate):
            each(state, start, min(at_once, last - start))

    return step
