"""The Fluid API. It builds programs and hands them to a backend; it computes nothing itself."""

import sys
from typing import TYPE_CHECKING, Any

from ..core.places import CPUPlace, CUDAPlace, OpenCLPlace, ReferencePlace
from . import (
    _paths,
    backward,
    compiler,
    core,
    data_feeder,
    executor,
    framework,
    initializer,
    layers,
    optimizer,
    parallel_executor,
    param_attr,
    reader,
    unique_name,
)
from .backward import append_backward, gradients
from .compiler import BuildStrategy, CompiledProgram, ExecutionStrategy
from .core import CUDAPinnedPlace, LoDTensor, LoDTensorArray, Scope, Tensor
from .data_feeder import DataFeeder
from .executor import Executor, global_scope, scope_guard
from .framework import (
    Program,
    Variable,
    cpu_places,
    cuda_pinned_places,
    cuda_places,
    default_main_program,
    default_startup_program,
    device_guard,
    get_flags,
    in_dygraph_mode,
    is_compiled_with_cuda,
    name_scope,
    program_guard,
    require_version,
    set_flags,
)
from .input import data, embedding
from .lod_tensor import create_lod_tensor, create_random_int_lodtensor
from .parallel_executor import ParallelExecutor
from .param_attr import ParamAttr, WeightNormParamAttr
from .transpiler import memory_optimize, release_memory

__all__ = [
    "BuildStrategy",
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "CompiledProgram",
    "DataFeeder",
    "ExecutionStrategy",
    "Executor",
    "LoDTensor",
    "LoDTensorArray",
    "OpenCLPlace",
    "ParallelExecutor",
    "ParamAttr",
    "Program",
    "ReferencePlace",
    "Scope",
    "Tensor",
    "Variable",
    "WeightNormParamAttr",
    "append_backward",
    "backward",
    "compiler",
    "core",
    "cpu_places",
    "create_lod_tensor",
    "create_random_int_lodtensor",
    "cuda_pinned_places",
    "cuda_places",
    "data",
    "data_feeder",
    "default_main_program",
    "default_startup_program",
    "device_guard",
    "embedding",
    "executor",
    "framework",
    "get_flags",
    "global_scope",
    "gradients",
    "in_dygraph_mode",
    "initializer",
    "is_compiled_with_cuda",
    "layers",
    "memory_optimize",
    "name_scope",
    "optimizer",
    "parallel_executor",
    "param_attr",
    "program_guard",
    "reader",
    "release_memory",
    "require_version",
    "scope_guard",
    "set_flags",
    "unique_name",
]

# The rest, such as `io`, `nets` and `save`, is imported when it is first used.
_paths.adopt(sys.modules[__name__])

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
