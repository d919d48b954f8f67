"""One OpenCL device: its queue, its memory and its compiled programs."""

import contextlib
import functools
import threading
import warnings
from typing import Any

import numpy as np

from reffluid import AllocationError, BackendError
from reffluid.core.values import Array

from . import discovery
from .discovery import cl

DeviceBuffer = Any

MOST_IDLE, MOST_LARGE_IDLE, LARGE_BYTES = 64, 2, 1 << 24
"""How many workspaces are kept between runs, how many of them may be large, and what that is."""

_SETTINGS = np.dtype("V1")  # any bytes, by value


class Device:
    """It has one queue, which keeps its order, so memory may be reused as soon as it is let go.

    Kernels hold their arguments, so whoever launches them must hold the device: `with device:`.
    """

    def __init__(self, found: Any) -> None:
        self.found, self.name = found, found.name.strip()
        self.capacity = found.global_mem_size
        self.context = cl.Context([found])
        self.queue = cl.CommandQueue(self.context)
        # An immediate allocator fails before a run has begun, rather than in the middle of it.
        self._pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(self.queue), 2)
        self._lock = threading.RLock()
        self.idle: dict[object, Any] = {}
        """The least recently used come first."""
        self.program = functools.lru_cache(256)(self._build)
        self.kernel = functools.lru_cache(4096)(self._kernel)
        self.constant = functools.lru_cache(4096)(self._constant)

    def __enter__(self) -> None:
        discovery.require_unforked()
        self._lock.acquire()

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._lock.release()
        if isinstance(error, cl.Error):
            raise _failure(self.found, error) from error

    def keep(self, key: object, workspace: Any) -> None:
        """Hold a workspace for its plan's next run, for as long as the memory is not wanted."""
        self.idle[key] = workspace
        if len(self.idle) > MOST_IDLE:
            self.idle.pop(next(iter(self.idle)), None)

    def make_way(self, size: int) -> None:
        """Before a workspace grows to this size: give back what is unlikely to be used again."""
        if size >= LARGE_BYTES:
            large = [key for key, idle in list(self.idle.items()) if idle.size >= LARGE_BYTES]
            for key in large[:-MOST_LARGE_IDLE]:
                self.idle.pop(key, None)
            self._pool.free_held()

    def allocate(self, size: int, pooled: bool = True) -> DeviceBuffer:
        """Only a buffer that is not pooled has exactly this size, and can be cut into parts."""
        size, flags = max(size, 1), cl.mem_flags.READ_WRITE
        for counted in ("managed_bytes", "active_bytes"):
            # A driver for the CPU would promise any amount, and the system then end the process.
            if getattr(self._pool, counted) + size <= self.capacity:
                with contextlib.suppress(cl.Error):
                    if pooled:
                        return self._pool.allocate(size)
                    return cl.Buffer(self.context, flags, size)
            self.idle.clear()
            self._pool.free_held()
        raise AllocationError(
            f"{self.name} has no room for a buffer of {size / 2**20:.1f} MiB. It has "
            f"{self.capacity / 2**20:.0f} MiB, of which reffluid is using "
            f"{self._pool.active_bytes / 2**20:.0f}, and promises at most "
            f"{self.found.max_mem_alloc_size / 2**20:.0f} in one piece.",
            fix="use a smaller batch or model, free the device's memory, or use fluid.CPUPlace().",
        )

    def upload(self, array: Array, pooled: bool = True) -> DeviceBuffer:
        buffer = self.allocate(array.nbytes, pooled)
        if array.size:
            cl.enqueue_copy(self.queue, buffer, np.ascontiguousarray(array))
        return buffer

    def download(self, buffer: DeviceBuffer, size: int, dtype: np.dtype, start: int = 0) -> Array:
        array = np.empty(size, dtype)
        if size:
            with self:
                cl.enqueue_copy(self.queue, array, buffer, src_offset=start * array.itemsize)
        return array

    def fill(self, buffer: DeviceBuffer, byte: int, start: int, stop: int) -> None:
        if start < stop:
            cl.enqueue_fill_buffer(self.queue, buffer, np.uint8(byte), start, stop - start)

    def _constant(self, data: bytes) -> DeviceBuffer:
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.context, flags, hostbuf=data)

    def _build(self, source: str) -> Any:
        """pyopencl keeps the result on disk, or leaves that to a driver that does so itself."""
        options = ["-cl-std=CL1.2", "-w"]
        if self.found.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                return cl.Program(self.context, source).build(options)
        except cl.RuntimeError as error:
            said = [line for line in str(error).splitlines() if "error" in line.lower()]
            raise BackendError(
                f"the driver of {self.name} cannot compile a kernel: {' '.join(said[:3])}",
                fix="update the driver, choose another device, or use fluid.CPUPlace().",
            ) from error

    def _kernel(self, source: str, name: str) -> Any:
        kernel = cl.Kernel(self.program(source), name)
        kernel.set_scalar_arg_dtypes([_SETTINGS, *[None] * (kernel.num_args - 1)])
        return kernel


@functools.cache
def device_at(number: int) -> Device:
    discovery.require_unforked()
    discovery.require(number)
    try:
        return Device(discovery.devices()[number])
    except cl.Error as error:
        raise _failure(discovery.devices()[number], error) from error


def _failure(found: Any, error: BaseException) -> BackendError:
    return BackendError(
        f"the driver of {found.name.strip()} has failed: {str(error).splitlines()[0]}.",
        fix="free the device's memory, or try REFFLUID_OPENCL_SHAPES=small. If a training step was "
        "under way, load the parameters again.",
    )
