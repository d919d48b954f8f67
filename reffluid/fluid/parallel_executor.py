"""`fluid.parallel_executor`: the earlier spelling of `CompiledProgram.with_data_parallel`."""

import copy
from typing import Any

from ..core.places import CPUPlace, CUDAPlace
from ..core.program import Program
from ..core.scope import Scope
from .compiler import BuildStrategy, CompiledProgram, ExecutionStrategy
from .executor import Executor, global_scope
from .framework import default_main_program

__all__ = ["ParallelExecutor"]


class ParallelExecutor:
    """An executor, a data-parallel program and a scope in one."""

    def __init__(
        self,
        use_cuda: bool,
        loss_name: str | None = None,
        main_program: Program | None = None,
        share_vars_from: "ParallelExecutor | None" = None,
        exec_strategy: ExecutionStrategy | None = None,
        build_strategy: BuildStrategy | None = None,
        num_trainers: int = 1,
        trainer_id: int = 0,
        scope: Scope | None = None,
    ) -> None:
        build_strategy = copy.copy(build_strategy or BuildStrategy())
        build_strategy.num_trainers = max(build_strategy.num_trainers, num_trainers)
        self._scope: Scope = share_vars_from._scope if share_vars_from else scope or global_scope()
        self._executor = Executor(CUDAPlace() if use_cuda else CPUPlace())
        self._compiled = CompiledProgram(main_program or default_main_program())
        self._compiled.with_data_parallel(loss_name, build_strategy, exec_strategy)
        self._devices = self._compiled._devices_like(self._executor.place)

    @property
    def device_count(self) -> int:
        return self._devices.count

    def run(
        self, fetch_list: Any, feed: Any = None, feed_dict: Any = None, return_numpy: bool = True
    ) -> list[Any]:
        """As `Executor.run`, but `fetch_list` comes first. `feed_dict` is `feed`'s old name."""
        feed = feed_dict if feed is None else feed
        return self._executor.run(
            self._compiled, feed, fetch_list, scope=self._scope, return_numpy=return_numpy
        )

    def drop_local_exe_scopes(self) -> None:
        """Nothing to drop: temporary values end with each run."""
