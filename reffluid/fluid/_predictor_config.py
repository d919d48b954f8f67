"""Where a predictor finds its model. The other settings tuned Fluid's kernels and graph passes.

Those are accepted, and remembered where Fluid has a getter, but they change nothing: the backend
decides how to run a program.
"""

import enum
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import FileError
from ..formats import models, variables
from ..formats.folder import Folder
from ..formats.variables import stored_variables

PathLike = str | os.PathLike[str]


@dataclass
class NativeConfig:
    """Set `model_dir`, or both `prog_file` and `param_file`."""

    model_dir: PathLike = ""
    prog_file: PathLike = ""
    param_file: PathLike = ""
    use_gpu: bool = False
    device: int = 0
    fraction_of_gpu_memory: float = -1.0
    specify_input_name: bool = False
    _threads: int = 1

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        self._threads = count

    def cpu_math_library_num_threads(self) -> int:
        return self._threads

    def _read_model(self) -> models.Model:
        if self.model_dir:
            return models.read(Folder(self.model_dir), models.PROGRAM_FILE)
        if not self.prog_file:
            raise FileError(
                "this config names no model.",
                fix="give it a model's folder, or its program file and its parameter file.",
            )
        program_path, params_path = Path(self.prog_file), Path(self.param_file)
        with Folder(program_path.parent).reading() as folder:
            program = models.runnable(folder.read(program_path.name), str(program_path))
            stored = stored_variables(program)
            if not self.param_file or not stored:
                return models.Model(program, variables.read(folder, stored))
            with Folder(params_path.parent).reading() as other:
                return models.Model(program, variables.read(other, stored, params_path.name))


class AnalysisConfig:
    """`AnalysisConfig(model_dir)`, `AnalysisConfig(prog_file, params_file)`, or a copy of one."""

    class Precision(enum.IntEnum):
        Float32 = 0
        Int8 = 1
        Half = 2

    def __init__(self, *source: Any) -> None:
        self._native = NativeConfig()
        self._buffers: tuple[bytes, bytes] | None = None
        self._ir_optim, self._feed_fetch_ops, self._quiet = True, True, False
        if source and isinstance(source[0], AnalysisConfig):
            vars(self).update(vars(source[0]), _native=source[0].to_native_config())
        elif source:
            self.set_model(*source)

    def set_model(self, model: PathLike, params_file: PathLike | None = None) -> None:
        """Name a model's folder, or its program file and its combined parameter file."""
        native, self._buffers = self._native, None
        if params_file is None:
            native.model_dir, native.prog_file, native.param_file = model, "", ""
        else:
            native.model_dir, native.prog_file, native.param_file = "", model, params_file

    def set_prog_file(self, path: PathLike) -> None:
        self._native.prog_file = path

    def set_params_file(self, path: PathLike) -> None:
        self._native.param_file = path

    def set_model_buffer(
        self, program: bytes, program_size: int, params: bytes, params_size: int
    ) -> None:
        """Give the contents of the program file and of the combined parameter file."""
        self._buffers = bytes(program[:program_size]), bytes(params[:params_size])

    def model_dir(self) -> str:
        return os.fspath(self._native.model_dir)

    def prog_file(self) -> str:
        return os.fspath(self._native.prog_file)

    def params_file(self) -> str:
        return os.fspath(self._native.param_file)

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def to_native_config(self) -> NativeConfig:
        return NativeConfig(**vars(self._native))

    def switch_specify_input_names(self, x: bool = True) -> None:
        """Match the tensors given to `run` with the feeds by name, not by position."""
        self._native.specify_input_name = bool(x)

    def specify_input_name(self) -> bool:
        return self._native.specify_input_name

    def switch_ir_optim(self, x: bool = True) -> None:
        self._ir_optim = bool(x)

    def ir_optim(self) -> bool:
        return self._ir_optim

    def switch_use_feed_fetch_ops(self, x: bool = True) -> None:
        self._feed_fetch_ops = bool(x)

    def use_feed_fetch_ops_enabled(self) -> bool:
        return self._feed_fetch_ops

    def disable_glog_info(self) -> None:
        self._quiet = True

    def glog_info_disabled(self) -> bool:
        return self._quiet

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        self._native.set_cpu_math_library_num_threads(count)

    def cpu_math_library_num_threads(self) -> int:
        return self._native.cpu_math_library_num_threads()

    def enable_use_gpu(self, memory_pool_init_size_mb: int, device_id: int = 0) -> None:
        """The predictor will run on `CUDAPlace(device_id)`."""
        self._native.use_gpu, self._native.device = True, device_id

    def disable_gpu(self) -> None:
        self._native.use_gpu = False

    def use_gpu(self) -> bool:
        return self._native.use_gpu

    def gpu_device_id(self) -> int:
        return self._native.device

    def _ignored(self, *args: Any, **kwargs: Any) -> None:
        """Accepted without effect."""

    def _never(self) -> bool:
        return False

    enable_mkldnn = enable_memory_optim = enable_profile = _ignored
    enable_tensorrt_engine = set_trt_dynamic_shape_info = enable_lite_engine = _ignored
    set_mkldnn_cache_capacity = set_mkldnn_op = set_optim_cache_dir = _ignored
    delete_pass = switch_ir_debug = _ignored
    mkldnn_enabled = tensorrt_engine_enabled = lite_engine_enabled = _never

    def _read_model(self) -> models.Model:
        return models.read_bytes(*self._buffers) if self._buffers else self._native._read_model()
