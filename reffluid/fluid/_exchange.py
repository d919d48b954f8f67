"""What crosses the boundary of a run: feeds on the way in, fetches on the way out."""

from collections.abc import Iterable, Mapping, Set, ValuesView
from typing import Any

import numpy as np

from ..core import lod as lods
from ..core.conversion import as_array, converted, has_dtype, naming, numbers_in
from ..core.errors import FeedError, FetchError, ReffluidError
from ..core.operator import Operator
from ..core.program import Program
from ..core.remembering import remembered
from ..core.scope import Scope, Tensor
from ..core.types import TypeCode
from ..core.values import LoDTensor, SparseRows, TensorArray, Value
from ..core.variable import GRAD_SUFFIX, Variable


def take_feeds(program: Program, feed: Any) -> dict[str, Value]:
    """The feeds that the program declares, as values. Other names are ignored."""
    if isinstance(feed, list | tuple) and len(feed) == 1:
        [feed] = feed
    if not isinstance(feed, Mapping | None):
        raise FeedError(
            f"the feed must be a dict, not a {type(feed).__name__}.",
            fix="map each input's name to its array, as in feed={'x': rows}; a list of several "
            "such dicts needs CompiledProgram(program).with_data_parallel().",
        )
    declared = program.global_block().vars
    named = {getattr(key, "name", key): data for key, data in (feed or {}).items()}
    return {name: _take(declared[name], data) for name, data in named.items() if name in declared}


def fed_names(feed: Any) -> frozenset[str]:
    """The names in a feed, or in the first of a list of feeds."""
    first = feed[0] if isinstance(feed, list | tuple) and feed else feed
    keys = first if isinstance(first, Mapping) else ()
    return frozenset(str(getattr(key, "name", key)) for key in keys)


def as_fed(variable: Variable, data: Any) -> LoDTensor:
    """A LoDTensor, an array or nested lists as a value, which may share the array."""
    try:
        if isinstance(data, Tensor):
            return _held_for(variable, data)
        if isinstance(data, Variable):
            raise FeedError(
                f"the data is the Variable {data.name}, which has no value outside a run.",
                fix="feed a NumPy array; to use a Variable's value, fetch it first.",
            )
        if not has_dtype(data):
            data = converted(numbers_in(data), variable.var_type.dtype)
        return LoDTensor(np.atleast_1d(as_array(data)))
    except ReffluidError:
        with naming(f"the feed {variable.name}"):
            raise


def _held_for(variable: Variable, tensor: Tensor) -> LoDTensor:
    value, dtype = tensor._held(), variable.var_type.dtype
    if tensor._pending_lod:  # `set` has replaced the rows
        lods.check(tensor._pending_lod, tensor._rows)
    if tensor._untyped is value.data:
        # In Fluid, `layers.data` of floats may be fed integers, and an op then gets those.
        keeps_kind = value.dtype.kind == dtype.kind or not value.data.size
        if keeps_kind or variable.need_check_feed:
            value = value.with_data(converted(value.data, dtype))
    return value if value.shape else LoDTensor(value.data.reshape(1))


def _take(variable: Variable, data: Any) -> LoDTensor:
    declared, value = variable.var_type, as_fed(variable, data)
    sizes = zip(declared.shape, value.shape, strict=False)  # as in Fluid, ranks may differ
    if variable.need_check_feed and (
        value.dtype != declared.dtype or any(want not in (-1, got) for want, got in sizes)
    ):
        raise FeedError(
            f"{variable.name} is declared at {variable.site} as {declared}, but fed as {value}.",
            fix="convert the array with astype or reshape, or declare what varies as None.",
        )
    return value


def fetch_names(fetch_list: Any) -> tuple[str, ...]:
    """The names in `fetch_list`, which may nest. Ops, as `minimize` returns them, fetch nothing."""
    if fetch_list is None or isinstance(fetch_list, Operator):
        return ()
    if isinstance(fetch_list, list | tuple | Set | ValuesView):
        return tuple(name for item in fetch_list for name in fetch_names(item))
    name = getattr(fetch_list, "name", fetch_list)
    if not isinstance(name, str):
        raise FetchError(
            f"a {type(fetch_list).__name__} cannot be fetched.",
            fix="list Variables or their names in fetch_list.",
        )
    return (name,)


def able_to_fetch(program: Program, names: Iterable[str], scope: Scope) -> Program:
    """`program`, or a copy whose block 0 also declares the fetches that live in the scope.

    Those are the persistable variables of loops and branches, and what other programs stored.
    """
    top, stored = program.global_block(), {}
    for name in names:
        variable = next((block.var(name) for block in program.blocks if block.has_var(name)), None)
        if variable is not None and variable.block is top:
            if variable.type == TypeCode.LOD_RANK_TABLE:
                raise FetchError(f"{name} is a rank table.", fix="fetch the tensor that it ranks.")
        elif variable is not None and variable.persistable:
            stored[name] = variable.var_type
        elif variable is None and (value := scope.read(name)) is not None:
            stored[name] = value.type
        else:
            raise _not_fetchable(program, name)

    def declare(_: Program) -> Program:
        twin = program.clone()
        for name, var_type in stored.items():
            for block in twin.blocks:
                block.vars.pop(name, None)
            twin.global_block().add(Variable(twin.global_block(), name, var_type, persistable=True))
        return twin

    return remembered(program, ("stored", *stored.items()), declare) if stored else program


def _not_fetchable(program: Program, name: str) -> FetchError:
    for block in program.blocks[1:]:
        if variable := block.vars.get(name.removesuffix(GRAD_SUFFIX)):
            return FetchError(
                f"{name} exists only inside a loop or branch ({variable.site}).",
                fix="inside the block, assign or array_write it to a variable made before it; "
                "or set persistable=True to fetch its last value.",
            )
    if name.removesuffix(GRAD_SUFFIX) in program.global_block().vars:
        return FetchError(
            f"there is no {name}: no gradient reaches that variable.",
            fix="call minimize or append_backward, with stop_gradient=False all along its path.",
        )
    return FetchError(
        f"{name} is not a variable of the program that is being run.",
        fix="run the program that it was built in. A clone lacks what was added after cloning, "
        "and one for testing all that depends on gradients or a schedule.",
    )


class OneElement(np.ndarray):
    """A fetched array of one element. Fluid code passes these to `float` and `"%f"`."""

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if return_scalar else plain.view(OneElement) if plain.size == 1 else plain

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class LoDTensorArray(list[Tensor]):
    """A list of LoDTensors."""


def deliver(value: Value, as_numpy: bool) -> Any:
    """A copy of a fetched value, in the form that Fluid returns it."""
    if isinstance(value, TensorArray):
        nothing = LoDTensor(np.zeros(0, value.element.dtype))
        slots = [deliver(value.read(index) or nothing, as_numpy) for index in range(len(value))]
        return slots if as_numpy else LoDTensorArray(slots)
    if isinstance(value, SparseRows):
        value = LoDTensor(value.to_dense())
    assert isinstance(value, LoDTensor)
    data = np.array(value.data, order="C")
    if not as_numpy:
        return Tensor(value.with_data(data))
    return data.view(OneElement) if data.size == 1 else data
