"""Keeps a scope's tensors on the device, from run to run."""

import numpy as np
import numpy.typing as npt

from reffluid.core.scope import Scope, ScopeVariable, Tensor
from reffluid.core.values import Array, LoDTensor

from ..compiler.resident import Resident
from .device import Device, DeviceBuffer


class DeviceArray:
    """Flat elements on the device, on the host, or both. Each side is filled when first needed."""

    def __init__(self, device: Device, size: int, dtype: np.dtype) -> None:
        self.device, self.size, self.dtype = device, size, dtype
        self.on_host: Array | None = None
        """It is never written to. A change on the device drops it."""
        self.on_device: DeviceBuffer | None = None

    def buffer(self) -> DeviceBuffer:
        if self.on_device is None:
            self.on_device = self.device.upload(np.asarray(self))
        return self.on_device

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self.on_host is None:
            self.on_host = self.device.download(self.on_device, self.size, self.dtype)
        return np.array(self.on_host, dtype, copy=copy)


class DeviceScope(Scope):
    """A view of a scope, for one run."""

    def __init__(self, scope: Scope, device: Device) -> None:
        self._scope, self._device = scope, device

    def var(self, name: str) -> ScopeVariable:
        return self._scope.var(name)

    def find_var(self, name: str) -> ScopeVariable | None:
        return self._scope.find_var(name)

    def read(self, name: str) -> LoDTensor | None:
        if (variable := self._scope.find_var(name)) is None:
            return None
        tensor = variable.get_tensor()
        if isinstance(held := tensor.on_device, Resident) and held.memory.device is self._device:
            return held
        if (value := tensor.value) is None:
            return None
        memory = DeviceArray(self._device, value.data.size, value.dtype)
        memory.on_host = value.data
        tensor.on_device = held = Resident(memory, value.shape, value.lod)
        held.is_stored = True
        return held

    def _own(self, tensor: Tensor, value: LoDTensor) -> LoDTensor:
        if isinstance(value, Resident) and (value is tensor.on_device or not value.is_stored):
            value.is_stored = True
            return value
        return super()._own(tensor, value)

    def _store(self, tensor: Tensor, value: LoDTensor) -> None:
        if isinstance(value, Resident):
            tensor.set_on_device(value)
        else:
            tensor.value = value
