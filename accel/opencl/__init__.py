"""The OpenCL backend: the runtime behind `fluid.OpenCLPlace(i)` and `fluid.CUDAPlace(i)`."""

import functools
from dataclasses import replace

from reffluid import Backend, Claims
from reffluid.core.places import CUDAPlace, OpenCLPlace, Place

from ..compiler.backend import CompilingBackend
from . import discovery
from .device import device_at
from .runtime import OpenCLRuntime

__all__ = ["OpenCLBackend"]


class OpenCLBackend(CompilingBackend):
    runtime: OpenCLRuntime

    def __init__(self, number: int | None = None) -> None:
        """By default on the first device, which is a GPU if there is one."""
        self._number = discovery.default_number() if number is None else number
        super().__init__(OpenCLRuntime(device_at(self._number)))

    def at(self, place: Place) -> Backend:
        if not isinstance(place, OpenCLPlace | CUDAPlace):
            return self
        discovery.require(place.device_id, gpu=isinstance(place, CUDAPlace))
        return self if place.device_id == self._number else _on_device(place.device_id)

    def claims(self) -> Claims:
        """Small programs never earn kernels of their own, so some variants generate them anyway."""
        claims = super().claims()
        generating = {
            f"{name}, generated": CompilingBackend(
                OpenCLRuntime(other.device, other.shapes, [*other.modes, "generated"])
            )
            for name, other in self.runtime.variants().items()
        }
        return replace(claims, compiler_variants={**claims.compiler_variants, **generating})

    def describe(self) -> list[str]:
        return discovery.described(self._number)


_on_device = functools.cache(OpenCLBackend)
