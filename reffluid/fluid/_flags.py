"""Fluid's global flags. They tuned its allocator and its checks; here they are only remembered."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..core.errors import ProgramError

_flags: dict[str, Any] = {
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_benchmark": False,
    "FLAGS_check_nan_inf": False,
    "FLAGS_cpu_deterministic": False,
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_enable_parallel_graph": False,
    "FLAGS_enable_rpc_profiler": False,
    "FLAGS_fraction_of_cpu_memory_to_use": 1.0,
    "FLAGS_fuse_parameter_groups_size": 1,
    "FLAGS_fuse_parameter_memory_size": -1.0,
    "FLAGS_init_allocated_mem": False,
    "FLAGS_initial_cpu_memory_in_mb": 500,
    "FLAGS_inner_op_parallelism": 0,
    "FLAGS_memory_fraction_of_eager_deletion": 1.0,
    "FLAGS_multiple_of_cupti_buffer_size": 1,
    "FLAGS_paddle_num_threads": 1,
    "FLAGS_pe_profile_fname": "",
    "FLAGS_print_sub_graph_dir": "",
    "FLAGS_reader_queue_speed_test_mode": False,
    "FLAGS_tracer_profile_fname": "xxgperf",
    "FLAGS_use_pinned_memory": True,
    "FLAGS_use_system_allocator": False,
}


def set_flags(flags: Mapping[str, Any]) -> None:
    """Remember these values. Any FLAGS_ name will do, since Fluid's GPU builds had more."""
    if not isinstance(flags, Mapping) or not all(str(name).startswith("FLAGS_") for name in flags):
        raise ProgramError(
            f"{flags!r} is not a dict of flags.", fix="write {'FLAGS_benchmark': True}."
        )
    _flags.update(flags)


def get_flags(flags: str | Iterable[str]) -> dict[str, Any]:
    """The values of one flag or several, by name."""
    names = [flags] if isinstance(flags, str) else list(flags)
    if unknown := [name for name in names if name not in _flags]:
        raise ProgramError(f"there is no flag {unknown[0]!r}.", fix="set it with set_flags first.")
    return {name: _flags[name] for name in names}
