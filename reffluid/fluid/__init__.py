"""The Fluid API. It builds programs and hands them to a backend; it computes nothing itself."""

import importlib
from typing import Any

from ..core.places import CPUPlace, CUDAPlace, ReferencePlace
from . import (
    backward,
    core,
    executor,
    framework,
    initializer,
    layers,
    optimizer,
    param_attr,
    unique_name,
)
from .backward import gradients
from .core import LoDTensor, Scope, Tensor
from .executor import Executor, global_scope, scope_guard
from .framework import (
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
)
from .input import data, embedding
from .lod_tensor import create_lod_tensor, create_random_int_lodtensor
from .param_attr import ParamAttr

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "Executor",
    "LoDTensor",
    "ParamAttr",
    "Program",
    "ReferencePlace",
    "Scope",
    "Tensor",
    "Variable",
    "backward",
    "core",
    "create_lod_tensor",
    "create_random_int_lodtensor",
    "data",
    "default_main_program",
    "default_startup_program",
    "embedding",
    "executor",
    "framework",
    "global_scope",
    "gradients",
    "initializer",
    "layers",
    "optimizer",
    "param_attr",
    "program_guard",
    "scope_guard",
    "unique_name",
]

# Imported when first used, which keeps `import reffluid.fluid` quick.
_LAZY_MODULES = ["average", "clip", "contrib", "evaluator", "io", "metrics", "nets", "regularizer"]
_LAZY_NAMES = {
    "load": "io",
    "load_program_state": "io",
    "one_hot": "input",
    "save": "io",
    "set_program_state": "io",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
