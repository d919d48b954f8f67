"""`fluid.io`: saving and loading, and the readers that Fluid offers under the same name."""

from typing import Any

from ..core.program import Program
from ..core.variable import Variable
from ..readers.decorators import (
    ComposeNotAligned,
    batch,
    buffered,
    cache,
    chain,
    compose,
    firstn,
    map_readers,
    multiprocess_reader,
    shuffle,
    xmap_readers,
)
from ._inference_model import load_inference_model, save_inference_model
from ._saving import (
    get_program_parameter,
    get_program_persistable_vars,
    is_belong_to_optimizer,
    is_parameter,
    is_persistable,
    load,
    load_params,
    load_persistables,
    load_program_state,
    load_vars,
    save,
    save_params,
    save_persistables,
    save_vars,
    set_program_state,
)
from .executor import Executor, _fetch_var
from .framework import default_main_program
from .reader import DataLoader, PyReader

__all__ = [
    "ComposeNotAligned",
    "DataLoader",
    "PyReader",
    "batch",
    "buffered",
    "cache",
    "chain",
    "compose",
    "firstn",
    "get_parameter_value",
    "get_parameter_value_by_name",
    "get_program_parameter",
    "get_program_persistable_vars",
    "is_belong_to_optimizer",
    "is_parameter",
    "is_persistable",
    "load",
    "load_inference_model",
    "load_params",
    "load_persistables",
    "load_program_state",
    "load_vars",
    "map_readers",
    "multiprocess_reader",
    "save",
    "save_inference_model",
    "save_params",
    "save_persistables",
    "save_vars",
    "set_program_state",
    "shuffle",
    "xmap_readers",
]


def get_parameter_value(para: Variable, executor: Executor) -> Any:
    """A copy of the parameter's stored value."""
    return _fetch_var(para.name)


def get_parameter_value_by_name(
    name: str, executor: Executor, program: Program | None = None
) -> Any:
    """A copy of the stored value of the parameter that `program` has under `name`."""
    return get_parameter_value(
        (program or default_main_program()).global_block().var(name), executor
    )
