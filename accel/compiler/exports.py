"""From a plan's outputs to the values of a region's variables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reffluid.core.block import Block
from reffluid.core.types import INT64, TypeCode, VarType
from reffluid.core.values import Array, LoDTensor, SparseRows, TensorArray, Value

from .graph import Node
from .host import Host, Size, product, stepping, value_of
from .padding import PlannedLevel, count_of, is_padded, parts
from .resident import Memory, tensor_in
from .runtime import Launch
from .stored import Slots, Stored
from .symbolic import Hypotheses, Known, Machinery, Sparse, Symbolic, Tensor


def can_export(value: Symbolic | None, differentiating: bool) -> bool:
    """The tape can follow a gradient only into a plain tensor."""
    if isinstance(value, Slots):
        tensors = value.held.values()
        return value.is_plain or all(
            can_export(x, False) and not (differentiating and x.node.active) for x in tensors
        )
    if isinstance(value, Stored):
        return not (differentiating and value.array.active)
    if isinstance(value, Tensor) and is_padded(value):
        extent = stepping(value.shape[0])
        is_plain = extent is not None and value.shape[0] == Size(1, (extent,))
        return is_plain and not (differentiating and value.node.active)
    return isinstance(value, Hypotheses) or not isinstance(value, Machinery)


def has_lod(value: Symbolic) -> bool:
    return isinstance(value, Hypotheses) or (isinstance(value, Tensor) and bool(value.lod))


@dataclass(frozen=True)
class Export:
    """How to make a variable's value from the plan's outputs, starting at number `first`."""

    name: str
    declared: VarType
    value: Symbolic
    first: int

    @property
    def nodes(self) -> list[Node]:
        return nodes_of(self.value)

    @property
    def needs(self) -> list[Host]:
        return _needs(self.value)

    def assemble(self, launch: Launch, outputs: Sequence[Memory], needed: Sequence[Any]) -> Value:
        arrays, value = map(outputs.__getitem__, range(self.first, len(outputs))), self.value
        match value:
            case Tensor():
                return _tensor(value, arrays, iter(needed))
            case Known(known):
                return known
            case Sparse():
                return _sparse(value, map(np.asarray, arrays))
            case Hypotheses():
                return _hypotheses(value, launch, next(arrays), needed[0])
        array = TensorArray[LoDTensor](self.declared.but(kind=TypeCode.LOD_TENSOR))
        if isinstance(value, Slots):
            sizes = iter(needed)
            slots = {index: _tensor(x, arrays, sizes) for index, x in value.held.items()}
        else:
            assert isinstance(value, Stored)
            slots = _stored_slots(value, launch, next(arrays), needed)
        for index, tensor in slots.items():
            array = array.write(index, tensor)
        return array


def exports_of(values: Mapping[str, Symbolic], block: Block) -> tuple[list[Export], list[Node]]:
    exports, nodes = [], list[Node]()
    for name, value in values.items():
        exports.append(Export(name, block._var_recursive(name).var_type, value, len(nodes)))
        nodes += exports[-1].nodes
    return exports, nodes


def nodes_of(value: Symbolic) -> list[Node]:
    match value:
        case Tensor():
            return parts(value)
        case Sparse():
            return [node for part in value.parts for node in part]
        case Slots(held):
            return [node for x in held.values() for node in parts(x)]
        case Stored(array) | Hypotheses(array):
            return [array]
    return []


def _needs(value: Symbolic | None) -> list[Host]:
    match value:
        case Tensor() if is_padded(value):
            return [*map(value_of, value.shape), *(value_of(x.sequences) for x in value.lod)]
        case Tensor():
            return [*map(value_of, value.shape), *(level.offsets for level in value.lod)]
        case Slots(held):
            return [need for x in held.values() for need in _needs(x)]
        case Stored(element=element) if element:
            sizes = [value_of(product([node.rows, node.width])) for node in parts(element)]
            return sizes + _needs(element)
        case Hypotheses(sources=sources):
            return [value_of(sources)]
    return []


def _tensor(like: Tensor, memories: Iterator[Memory], needed: Iterator[Any]) -> LoDTensor:
    shape = [next(needed) for _ in like.shape]
    if not is_padded(like):
        lod = tuple(tuple(next(needed).tolist()) for _ in like.lod)
        return tensor_in(next(memories), tuple(shape), lod)
    arrays = map(np.asarray, memories)
    rows, levels = next(arrays).item(), list[tuple[int, ...]]()
    for level in like.lod:
        assert isinstance(level, PlannedLevel)
        room = next(needed)
        sequences = next(arrays).item() if count_of(level.sequences) else room
        levels.append(tuple(next(arrays)[: sequences + 1].tolist()))
    return LoDTensor(next(arrays).reshape(shape)[:rows], tuple(levels))


def _sparse(value: Sparse, arrays: Iterator[Array]) -> SparseRows:
    (height, width), dtype = value.type.shape, value.type.dtype
    held = [next(arrays) for _ in range(2 * len(value.parts))]
    ids = np.concatenate([np.zeros(0, np.int64), *held[0::2]])
    rows = np.concatenate([np.zeros(0, dtype), *held[1::2]]).reshape(-1, width)
    return SparseRows(ids[ids >= 0], rows[ids >= 0], height)


def _stored_slots(
    value: Stored, launch: Launch, address: Memory, needed: Sequence[Any]
) -> dict[int, LoDTensor]:
    if (like := value.element) is None:
        return {}
    dtypes, slots = [node.dtype for node in parts(like)], {}
    for index in launch.filled_slots(address):
        held = [launch.read(address, index, k, needed[k], dtype) for k, dtype in enumerate(dtypes)]
        slots[index] = _tensor(like, iter(held), iter(needed[len(dtypes) :]))
    return slots


def _hypotheses(value: Hypotheses, launch: Launch, address: Memory, sources: int) -> LoDTensor:
    beams = launch.read(address, 0, 0, sources + 1, INT64).tolist()
    ends = launch.read(address, 0, 1, beams[-1] + 1, INT64).tolist()
    data = launch.read(address, 0, value.part, ends[-1], value.dtype)
    return LoDTensor(data, (tuple(beams), tuple(ends)))
