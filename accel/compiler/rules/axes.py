"""What many rules do to a tensor's axes: cut, move, repeat and reduce them.

Any size may vary from run to run. All of it works within a scan, as long as axis 0 stays as it is.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from .. import graph as g
from ..algorithms.layout import WHOLE, Cut, Walk
from ..graph import Node
from ..host import Dim, Size, host, open_size, product, require, stepping, value_of, varying_axes
from ..lowering import Lowering, require_floats, require_whole_batch
from ..symbolic import NotLowerable, Tensor

Shape = tuple[Dim, ...]


def shaped(node: Node, shape: Sequence[Dim]) -> Tensor:
    """The node's elements as a tensor without LoD, and as the matrix that an input would be."""
    require_elements(shape)
    row_axes = max(varying_axes(shape), len(shape) - 1)
    return Tensor(Tensor(node, tuple(shape)).matrix(row_axes), tuple(shape))


def require_elements(shape: Sequence[Dim]) -> None:
    if 0 in shape:
        raise NotLowerable("it has no elements")


def beside(lowering: Lowering, x: Tensor, other: Tensor) -> Node:
    """The node of a tensor that must have the shape of x, laid out like that of x."""
    lowering.require_same_shape(x.shape, other.shape)
    return g.reshape(other.node, x.node.rows, x.node.width)


def with_lod_of(lowering: Lowering, x: Tensor, out: Tensor) -> Tensor:
    """`out` has the LoD of x exactly if it has as many rows, even by coincidence."""
    if not x.lod or not out.shape:
        return Tensor(out.node, out.shape)
    ours, theirs = x.shape[0], out.shape[0]
    if ours == theirs:
        return Tensor(out.node, out.shape, x.lod)
    if not (stepping(ours) or stepping(theirs)):
        if lowering.sample(ours) == lowering.sample(theirs):
            lowering.require_equal(ours, theirs)
            return Tensor(
                shaped(out.node, (ours, *out.shape[1:])).node, (ours, *out.shape[1:]), x.lod
            )
    elif not (
        isinstance(ours, Size) and isinstance(theirs, Size) and ours.extents == theirs.extents
    ):
        raise NotLowerable("whether it keeps the LoD depends on the step")
    lowering.guard(_require_different, value_of(ours), value_of(theirs))
    return Tensor(out.node, out.shape)


def _require_different(a: int, b: int) -> None:
    require(a != b)


def item_axes(untouched: int, *shapes: Shape) -> int:
    """How many of the first `untouched` axes run over items. The fewer, the wider the rows."""
    axes = min(untouched, max(1, *map(varying_axes, shapes)))
    for shape in shapes:
        require_elements(shape)
        step = stepping(product(shape))
        if step and (axes == 0 or (step.packing and varying_axes(shape) > 1)):
            raise NotLowerable("it is not row-wise: it mixes the rows of a step")
    return axes


def _walk(
    source: Shape, shape: Shape, cuts: Mapping[int, Cut] = {}, order: Sequence[int] = ()
) -> Walk:
    order = order or range(len(source))
    touched = (k for k, axis in enumerate(order) if k != axis or k in cuts or source[k] != shape[k])
    at = item_axes(next(touched, len(source)), source, shape)
    every_cut = tuple(cuts.get(axis, WHOLE) for axis in range(at, len(source)))
    moved = tuple(axis - at for axis in order[at:])
    return Walk(product(source[:at]), source[at:], every_cut, moved, shape[at:])


def transposed(x: Tensor, order: Sequence[int]) -> Tensor:
    """Axis k of the result is axis `order[k]` of x."""
    shape = tuple(x.shape[axis] for axis in order)
    moving = [axis for axis in order if x.shape[axis] != 1]
    if moving == sorted(moving) and not (x.is_stepped and order[0]):
        return shaped(x.node, shape)
    return shaped(_walk(x.shape, shape, order=order).take(x.node), shape)


def moved(x: Tensor, source: int, target: int) -> Tensor:
    """With one axis moved, and the others in their order."""
    order = list(range(len(x.shape)))
    order.insert(target % len(order), order.pop(source))
    return transposed(x, order)


def sliced(x: Tensor, cuts: Mapping[int, Cut]) -> Tensor:
    """With a slice taken along some axes. One run of columns is only a view."""
    shape = tuple(_kept(dim, cuts[k]) if k in cuts else dim for k, dim in enumerate(x.shape))
    require_elements(shape)
    cuts = {k: cut for k, cut in cuts.items() if shape[k] != x.shape[k] or cut[2] not in (None, 1)}
    if not cuts:
        return Tensor(x.node, x.shape)
    [(axis, cut), *others] = cuts.items()
    if not others and axis >= varying_axes(x.shape) and cut[2] in (None, 1):
        whole, length = x.matrix(axis), x.type.shape[axis]
        kept, inner = range(length)[slice(*cut)], whole.width // length
        return Tensor(g.columns(whole, kept.start * inner, len(kept) * inner), shape)
    return sliced_to(x, cuts, shape)


def _kept(dim: Dim, cut: Cut) -> Dim:
    if isinstance(dim, int):
        return _count_kept(dim, cut)
    return open_size(host(_count_kept, value_of(dim), cut), f"slice({dim})")


def _count_kept(size: int, cut: Cut) -> int:
    return len(range(size)[slice(*cut)])


def sliced_to(x: Tensor, cuts: Mapping[int, Cut], shape: Shape) -> Tensor:
    """`sliced`, where each run is known to give this shape."""
    return shaped(_walk(x.shape, shape, cuts).take(x.node), shape)


def embedded(x: Tensor, cuts: Mapping[int, Cut], shape: Shape) -> Tensor:
    """Zeros of this shape, but for the slice that x fills."""
    require_floats(x)
    return shaped(_walk(shape, x.shape, cuts).collect(x.node), shape)


def added(dims: Sequence[Dim]) -> Dim:
    if all(isinstance(dim, int) for dim in dims):
        return sum(dims)  # type: ignore[arg-type]
    return open_size(host(_total, *map(value_of, dims)), "+".join(map(str, dims)))


def derived(function: Callable[..., int], *dims: Dim) -> Dim:
    """A function of sizes. It is fixed if they are."""
    if all(isinstance(dim, int) for dim in dims):
        return function(*dims)
    label = f"{function.__name__.strip('_')}({', '.join(map(str, dims))})"
    return open_size(host(function, *map(value_of, dims)), label)


def span(start: Dim, count: Dim, step: Dim = 1) -> Cut:
    """The slice that takes `count` elements."""
    bounds = start, added([start, product([count, step])]), step
    first, end, stride = (dim if isinstance(dim, int) else value_of(dim) for dim in bounds)
    return first, end, stride


def _total(*numbers: int) -> int:
    return sum(numbers)


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    """With its sizes of 1 repeated. A map needs no copy of a repeated row or column."""
    if x.shape == shape:
        return Tensor(x.node, shape)
    if x.node.is_float:
        for at in range(varying_axes(shape), len(shape) + 1):
            if node := map_operand(x, shape, at):
                width = product(shape[at:])
                assert isinstance(width, int)
                return Tensor(g.repeated(node, product(shape[:at]), width), shape)
        if x.shape[0] != shape[0] and varying_axes(shape) == 1:
            return broadcast(broadcast(x, (1, *shape[1:])), shape)
    return shaped(_walk(x.shape, shape).take(x.node), shape)


def map_operand(x: Tensor, shape: Shape, at: int) -> Node | None:
    """x as an operand of a map, if cutting `shape` at axis `at` into rows and columns allows."""
    rows, width = product(x.shape[:at]), product(x.shape[at:])
    fits = rows in (1, product(shape[:at])) and width in (1, product(shape[at:]))
    return g.reshape(x.node, rows, width) if fits and isinstance(width, int) else None


def map_operands(shape: Shape, *operands: Tensor) -> list[Node]:
    """Tensors that broadcast to `shape`, as the operands of one map."""
    splits = range(varying_axes(shape), len(shape) + 1)
    for at in sorted(splits, key=lambda at: product(shape[at:]) != operands[0].node.width):
        nodes = [map_operand(x, shape, at) for x in operands]
        if all(nodes):
            return list(filter(None, nodes))
    at = max(splits.start, 1)  # the repeats that a map cannot express are copied out
    return [
        map_operand(x, shape, at) or broadcast(x, _filled_out(x.shape, shape, at)).matrix(at)
        for x in operands
    ]


def _filled_out(own: Shape, shape: Shape, at: int) -> Shape:
    """The least that `own` must grow, for its rows and its columns each to be one or all."""
    sides = (own[:at], shape[:at]), (own[at:], shape[at:])
    rows, columns = (ours if product(ours) == 1 else whole for ours, whole in sides)
    return rows + columns


def mapped(function: str, x: Tensor, y: Tensor) -> Tensor:
    """A function of two tensors of one rank, of which y broadcasts to x."""
    return Tensor(g.apply(function, *map_operands(x.shape, x, y)), x.shape)


def reduced(x: Tensor, axes: Collection[int], largest: bool = False) -> Tensor:
    """The sum, or the largest element, along the axes. They are left with size 1."""
    if 0 in axes:
        require_whole_batch(x)
    shape = tuple(1 if axis in axes else dim for axis, dim in enumerate(x.shape))
    if shape == x.shape and not largest:  # a NaN is not even the largest of one, for its gradient
        return Tensor(x.node, shape)
    if not largest:
        if product(shape) == 1:
            return Tensor(g.column_sum(g.row_sum(x.node)), shape)
        for at in range(varying_axes(x.shape), len(shape)):
            if shape[:at] == x.shape[:at] and product(shape[at:]) == 1:
                return Tensor(g.row_sum(x.matrix(at)), shape)
            if product(shape[:at]) == 1 and shape[at:] == x.shape[at:]:
                return Tensor(g.column_sum(x.matrix(at)), shape)
        if shape[0] != x.shape[0] and varying_axes(x.shape) <= 1:  # the longest sum, done well
            return reduced(reduced(x, [0]), axes)
    return shaped(_walk(shape, x.shape).collect(x.node, largest), shape)
