"""Scopes, where values last from run to run, and the tensor handle that users hold."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import display
from . import lod as lods
from .conversion import as_array, has_dtype
from .errors import UnsetError
from .lod import LoD
from .types import TypeCode, as_code
from .values import Array, LoDTensor


class Tensor:
    """Fluid's `LoDTensor` class: a box for a value. Arrays are copied on the way in and out."""

    def __init__(self, value: LoDTensor | Iterable[Iterable[int]] | None = None) -> None:
        """As in Fluid, the argument may also be the lengths of rows that are yet to be `set`."""
        self._value = value if isinstance(value, LoDTensor) else None
        self._pending_lod: LoD = ()  # set by the user, but not for the rows that are here
        self._untyped: Array | None = None  # the data, if it was made from plain Python numbers
        self.version = 0  # rises with every change, so that backends can keep derived copies
        self.on_device: LoDTensor | None = None  # a backend's copy, which any change drops
        if value is not None and not isinstance(value, LoDTensor):
            self.set_recursive_sequence_lengths(value)

    @property
    def value(self) -> LoDTensor | None:
        """In main memory, to which it is brought if only a device has it."""
        if self.on_device is not None and self._value is self.on_device:
            self._value = LoDTensor(self.on_device.data, self.on_device.lod)
        return self._value

    @value.setter
    def value(self, value: LoDTensor) -> None:
        self._value, self.on_device, self._pending_lod = value, None, ()
        self.version += 1

    def set_on_device(self, value: LoDTensor) -> None:
        """For backends: a new value, whose `data` is not asked for until someone needs it."""
        self.value = value
        self.on_device = value

    def set(self, array: npt.ArrayLike, place: object = None, zero_copy: bool = False) -> None:
        """The LoD stays, but no backend sees it unless it covers the new rows."""
        data, lod = np.atleast_1d(as_array(array, copy=True)), self._lod
        if not lod or lod[-1][-1:] == data.shape[:1]:
            self.value = LoDTensor(data, lod)
        else:
            self.value, self._pending_lod = LoDTensor(data), lod
        self._untyped = None if has_dtype(array) or isinstance(array, Tensor) else data

    def set_lod(self, lod: Iterable[Iterable[int]]) -> None:
        """Set the LoD as offsets, one list per level."""
        self._set_lod(lods.as_levels(lod))

    def set_recursive_sequence_lengths(
        self, recursive_sequence_lengths: Iterable[Iterable[int]]
    ) -> None:
        """Set the LoD as lengths, one list per level."""
        self._set_lod(lods.from_lengths(lods.as_levels(recursive_sequence_lengths)))

    def lod(self) -> list[list[int]]:
        return [list(offsets) for offsets in self._lod]

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return lods.to_lengths(self._lod)

    def has_valid_recursive_sequence_lengths(self) -> bool:
        return not self._lod or self._lod[-1][-1] == self._rows

    def shape(self) -> list[int]:
        return [0] if self._value is None else list(self._value.shape)

    _get_dims = shape

    def _dtype(self) -> TypeCode:
        return as_code(self._held().dtype)

    def _is_initialized(self) -> bool:
        return self._value is not None

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the value of now, and no share in a device's memory."""
        return {**vars(self), "_value": self.value, "on_device": None}

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._held().data, dtype)

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> "Tensor":
        """A copy of a part, without LoD. As in Fluid, an index leaves its axis with size 1."""
        data, parts = self._held().data, key if isinstance(key, tuple) else (key,)
        for axis, part in enumerate(parts):
            positions = np.arange(data.shape[axis])[part]
            data = data.take(np.atleast_1d(positions), axis)
        return Tensor(LoDTensor(data))

    def __repr__(self) -> str:
        return "LoDTensor(unset)" if self._value is None else display.tensor_text(self._as_set())

    def _repr_html_(self) -> str | None:
        return None if self._value is None else display.tensor_html(self._as_set())

    def _as_set(self) -> LoDTensor:
        """With the user's LoD, even if that does not cover the rows."""
        return LoDTensor(self._held().data, self._lod)

    @property
    def _lod(self) -> LoD:
        return self._pending_lod or (() if self._value is None else self._value.lod)

    @property
    def _rows(self) -> int | None:
        return None if self._value is None else (*self._value.shape, 0)[0]

    def _set_lod(self, lod: LoD) -> None:
        lods.check(lod, self._rows)
        if self._value is None:
            self._pending_lod = lod
        else:
            self.value = LoDTensor(self._value.data, lod)

    def _held(self) -> LoDTensor:
        if (value := self.value) is None:
            raise UnsetError(
                "this tensor holds no value yet.",
                fix="run the startup program, load the parameters, or call tensor.set(array).",
            )
        return value


class ScopeVariable:
    """An entry of a scope."""

    def __init__(self) -> None:
        self._tensor = Tensor()

    def get_tensor(self) -> Tensor:
        return self._tensor


class Scope:
    """Named tensors. A name that a scope lacks is looked up in its parent."""

    def __init__(self, parent: "Scope | None" = None) -> None:
        self._parent = parent
        self._variables: dict[str, ScopeVariable] = {}

    def var(self, name: str) -> ScopeVariable:
        """This scope's own entry for `name`, made if it is new."""
        return self._variables.setdefault(name, ScopeVariable())

    def find_var(self, name: str) -> ScopeVariable | None:
        found = self._variables.get(name)
        return self._parent.find_var(name) if found is None and self._parent else found

    def new_scope(self) -> "Scope":
        return Scope(self)

    def drop_kids(self) -> None:
        """Nothing to do: a child scope lasts only as long as someone holds it."""

    def erase(self, names: Sequence[str]) -> None:
        for name in names:
            self._variables.pop(name, None)

    def read(self, name: str) -> LoDTensor | None:
        """For backends: the stored value itself, not a copy."""
        found = self.find_var(name)
        return None if found is None else found.get_tensor().value

    def commit(self, name: str, value: LoDTensor) -> None:
        """For backends: store a result of a run that has succeeded.

        The scope shares its arrays with nobody, which lets a backend update them in place as the
        very last act of a run. It then commits the value that it had read.
        """
        tensor = (self.find_var(name) or self.var(name)).get_tensor()
        self._store(tensor, self._own(tensor, value))

    def _commit_all(self, values: Mapping[str, LoDTensor], unshared: Container[LoDTensor]) -> None:
        """All of them, or on Ctrl-C or a lack of memory maybe none. `unshared` need no copy."""
        changes = []
        for name, value in values.items():
            tensor = (self.find_var(name) or self.var(name)).get_tensor()
            changes.append((tensor, value if value in unshared else self._own(tensor, value)))
        try:
            for tensor, value in changes:
                self._store(tensor, value)
        except KeyboardInterrupt:
            for tensor, value in changes:
                self._store(tensor, value)
            raise

    def _own(self, tensor: Tensor, value: LoDTensor) -> LoDTensor:
        return value if value is tensor._value else value.with_data(as_array(value.data, copy=True))

    def _store(self, tensor: Tensor, value: LoDTensor) -> None:
        tensor.value = value
