"""Finds the OpenCL devices of all platforms, and numbers them with the GPUs first."""

import contextlib
import functools
import os
import warnings
from typing import Any

from reffluid import BackendError, ReffluidWarning

try:
    import pyopencl.tools
except ImportError as error:
    raise BackendError(
        f"the OpenCL backend needs pyopencl: {error}.",
        fix="pip install 'reffluid[opencl]', or use fluid.CPUPlace().",
    ) from None

cl: Any = pyopencl

DEVICE_VARIABLE = "REFFLUID_OPENCL_DEVICE"

_DRIVERS = (
    "install the GPU's OpenCL driver. With NVIDIA's, /etc/OpenCL/vendors/nvidia.icd must hold the "
    "line libnvidia-opencl.so.1."
)


@functools.cache
def _first_process() -> int:
    return os.getpid()


def require_unforked() -> None:
    """A driver starts its threads when it lists its devices, and a child would wait for them."""
    if os.getpid() != _first_process():
        raise BackendError(
            "OpenCL does not work in a process that was forked after its parent had used it.",
            fix="start the process with multiprocessing's 'spawn', or fork earlier.",
        )


@functools.cache
def devices() -> list[Any]:
    require_unforked()
    found, platforms = [], []
    with contextlib.suppress(cl.Error):  # how the loader says that there are none
        platforms = cl.get_platforms()
    for platform in platforms:
        try:
            found += platform.get_devices()
        except cl.Error as error:
            message = f"the OpenCL driver {platform.name} is left out: {error}"
            warnings.warn(message, ReffluidWarning, stacklevel=1)
    if not found:
        raise BackendError(
            "there is no OpenCL device.",
            fix=f"{_DRIVERS} To run OpenCL on the CPU instead: pip install 'reffluid[pocl]'.",
        )
    return sorted(found, key=lambda d: (not is_gpu(d), bool(d.host_unified_memory)))


def is_gpu(device: Any) -> bool:
    return bool(device.type & cl.device_type.GPU)


def has_float64(device: Any) -> bool:
    return "cl_khr_fp64" in device.extensions.split()


def require(number: int, gpu: bool = False) -> None:
    """The GPUs come first, so the i-th GPU is also the i-th device."""
    count = sum(map(is_gpu, devices())) if gpu else len(devices())
    if isinstance(number, int) and 0 <= number < count:
        return
    if not count:
        raise BackendError(
            f"CUDAPlace({number!r}) means an OpenCL GPU, and there is none.",
            fix=f"run with --backend cpu, or {_DRIVERS}",
        )
    raise BackendError(
        f"there is no OpenCL {'GPU' if gpu else 'device'} {number!r}: the last is {count - 1}.",
        fix="choose one that `reffluid devices` lists.",
    )


def default_number() -> int:
    text = os.environ.get(DEVICE_VARIABLE, "").strip() or "0"
    number: Any = int(text) if text.isdecimal() else text
    require(number)
    return number


def described(default: int) -> list[str]:
    lines = []
    for number, device in enumerate(devices()):
        facts = [
            "GPU" if is_gpu(device) else "CPU" if device.type & cl.device_type.CPU else "other",
            f"{device.max_compute_units} compute units",
            f"{device.global_mem_size / 2**30:.1f} GiB",
            "float64" if has_float64(device) else "no float64",
            device.platform.name.strip(),
        ]
        mark = " (default)" * (number == default)
        lines.append(f"OpenCLPlace({number}){mark}: {device.name.strip()}; {', '.join(facts)}")
    return lines
