"""`fluid.layers.utils`: work on nests, which are lists, tuples and dicts of anything, to any depth.

The leaves of a dict are taken in the order of its sorted keys. This module has no `__all__`,
because its names are not layers: `layers.flatten` is another function.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...core.errors import DTypeError, ProgramError


def is_sequence(seq: Any) -> bool:
    """Whether `seq` is a nest, and not a leaf."""
    return isinstance(seq, dict | Sequence) and not isinstance(seq, str | bytes)


def flatten(nest: Any) -> list[Any]:
    """The leaves, in order.

    >>> flatten({"b": 1, "a": [2, (3, None)]})
    [2, 3, None, 1]
    """
    if not is_sequence(nest):
        return [nest]
    return [leaf for child in _children(nest) for leaf in flatten(child)]


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """A nest like `structure` whose leaves are `flat_sequence`."""
    if not is_sequence(flat_sequence):
        raise DTypeError(
            f"flat_sequence must be a list, not a {type(flat_sequence).__name__}.",
            fix="write [leaf] for a single one.",
        )
    _require_leaves(len(flatten(structure)), flat_sequence)
    return _packed(structure, iter(flat_sequence))


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """Call `func` on the corresponding leaves of the nests. The result is shaped like the first.

    >>> map_structure(lambda a, b: a + b, (1, [2]), (10, [20]))
    (11, [22])
    """
    columns = [flatten(nest) for nest in structure]
    for leaves in columns:
        _require_leaves(len(columns[0]), leaves)
    return pack_sequence_as(structure[0], [func(*row) for row in zip(*columns, strict=True)])


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise unless both are nested alike; with `check_types`, in containers of the same types."""
    if not is_sequence(nest1) and not is_sequence(nest2):
        return
    if not is_sequence(nest1) or not is_sequence(nest2) or _keys(nest1) != _keys(nest2):
        raise ProgramError(
            f"two structures that must match do not: {_sketch(nest1)} and {_sketch(nest2)}.",
            fix="give both the same number of values, nested in the same way.",
        )
    if check_types and type(nest1) is not type(nest2):
        raise DTypeError(
            f"one structure has a {type(nest1).__name__} "
            f"where the other has a {type(nest2).__name__}.",
            fix="use the same kind of container in both.",
        )
    for child1, child2 in zip(_children(nest1), _children(nest2), strict=True):
        assert_same_structure(child1, child2, check_types)


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """`n` values of `dtype`, from that many or from one that stands for all."""
    values = list(value) if isinstance(value, list | tuple) else [value] * n
    if len(values) != n or not all(isinstance(each, dtype) for each in values):
        raise ProgramError(
            f"{name} cannot be {value!r}.", fix=f"give one {dtype.__name__}, or a list of {n}."
        )
    return values


def _keys(nest: Any) -> list[Any]:
    return sorted(nest) if isinstance(nest, Mapping) else list(range(len(nest)))


def _children(nest: Any) -> list[Any]:
    return [nest[key] for key in _keys(nest)]


def _packed(like: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(like):
        return next(leaves)
    children = {key: _packed(like[key], leaves) for key in _keys(like)}
    if isinstance(like, dict):
        return type(like)((key, children[key]) for key in like)
    is_named_tuple = hasattr(like, "_fields")
    return type(like)(*children.values()) if is_named_tuple else type(like)(children.values())


def _require_leaves(count: int, leaves: Sequence[Any]) -> None:
    if len(leaves) != count:
        raise ProgramError(
            f"the structure holds {count} values, but {len(leaves)} were given for it.",
            fix="give both the same number of values, nested in the same way.",
        )


def _sketch(nest: Any) -> str:
    return repr(map_structure(lambda leaf: None if leaf is None else "x", nest)).replace("'x'", "x")
