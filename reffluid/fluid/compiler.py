"""`fluid.compiler`: programs marked to run on several devices, and the settings that go along."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..core.errors import ProgramError, UnsupportedError
from ..core.operator import OpRole
from ..core.places import Place
from ..core.program import Program
from ._data_parallel import Devices
from .framework import places_like

__all__ = ["BuildStrategy", "CompiledProgram", "ExecutionStrategy"]


class GradientScaleStrategy(enum.IntEnum):
    """Whether the devices' gradients are averaged, summed, or scaled by a fed `loss@GRAD`."""

    CoeffNumDevice = 0
    One = 1
    Customized = 2


class ReduceStrategy(enum.IntEnum):
    AllReduce = 0
    Reduce = 1


@dataclass
class BuildStrategy:
    """Only `gradient_scale_strategy` and `num_trainers` matter; the rest tuned Fluid's speed."""

    GradientScaleStrategy: ClassVar = GradientScaleStrategy
    ReduceStrategy: ClassVar = ReduceStrategy

    gradient_scale_strategy: int = GradientScaleStrategy.CoeffNumDevice
    num_trainers: int = 1
    async_mode: bool = False
    cache_runtime_context: bool = False
    debug_graphviz_path: str = ""
    enable_auto_fusion: bool = False
    enable_backward_optimizer_op_deps: bool = True
    enable_inplace: bool = True
    enable_sequential_execution: bool = False
    fuse_all_optimizer_ops: bool = False
    fuse_all_reduce_ops: bool = True
    fuse_bn_act_ops: bool = False
    fuse_broadcast_ops: bool = True
    fuse_elewise_add_act_ops: bool = False
    fuse_relu_depthwise_conv: bool = False
    hierarchical_allreduce_inter_nranks: int = 0
    is_distribution: bool = False
    memory_optimize: bool | None = None
    mkldnn_enabled_op_types: set[str] = field(default_factory=set)
    nccl_comm_num: int = 1
    reduce_strategy: int = ReduceStrategy.AllReduce
    remove_unnecessary_lock: bool = True
    sync_batch_norm: bool = False
    trainer_id: int = 0
    trainers_endpoints: list[str] = field(default_factory=list)
    use_hierarchical_allreduce: bool = False


@dataclass
class ExecutionStrategy:
    """These tuned Fluid's speed. A `num_iteration_per_run` above 1 is refused."""

    allow_op_delay: bool = False
    num_iteration_per_drop_scope: int = 100
    num_iteration_per_run: int = 1
    num_threads: int = 0
    use_cuda: bool = True
    use_experimental_executor: bool = True
    use_thread_barrier: bool = False


class CompiledProgram:
    """A program for `Executor.run`. By itself it adds nothing: backends compile them all."""

    def __init__(
        self, program_or_graph: Program, build_strategy: BuildStrategy | None = None
    ) -> None:
        if not isinstance(program_or_graph, Program):
            raise ProgramError(
                f"a {type(program_or_graph).__name__} cannot be compiled.", fix="pass a Program."
            )
        self._program = program_or_graph
        self._build_strategy = build_strategy or BuildStrategy()
        self._exec_strategy = ExecutionStrategy()
        self._is_data_parallel = False
        self._loss_name: str | None = None
        self._places: list[Place] | None = None
        self._devices: Devices | None = None

    def with_data_parallel(
        self,
        loss_name: str | None = None,
        build_strategy: BuildStrategy | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        share_vars_from: "CompiledProgram | None" = None,
        places: Place | Sequence[Place] | None = None,
    ) -> "CompiledProgram":
        """Split each batch among `places`, by default CPU_NUM of them, and average the gradients.

        The results are those of so many devices, although the pieces run one after another.
        Parameters are always shared through the scope, so `share_vars_from` is not needed.
        """
        top = self._program.global_block()
        if self._is_data_parallel:
            raise ProgramError(
                "with_data_parallel has been called already.", fix="make another CompiledProgram."
            )
        if loss_name is None and any(op.role & OpRole.Backward for op in top.ops):
            raise ProgramError(
                "the program has a backward pass, but no loss_name is given.",
                fix="pass loss_name=loss.name, or compile program.clone(for_test=True).",
            )
        self._is_data_parallel, self._loss_name = True, getattr(loss_name, "name", loss_name)
        self._build_strategy = build_strategy or self._build_strategy
        self._exec_strategy = exec_strategy or self._exec_strategy
        if places is not None:
            self._places = list(places) if isinstance(places, Sequence) else [places]
        return self

    def _devices_like(self, place: Place) -> Devices:
        """The devices, which are settled when the program first runs."""
        if self._devices is None:
            build = self._build_strategy
            scaling = build.gradient_scale_strategy
            _refuse(scaling == GradientScaleStrategy.Customized, "GradientScaleStrategy.Customized")
            _refuse(build.num_trainers > 1, "num_trainers above 1")
            _refuse(self._exec_strategy.num_iteration_per_run > 1, "num_iteration_per_run above 1")
            count = len(self._places or places_like(place)) if self._is_data_parallel else 1
            _refuse(build.sync_batch_norm and count > 1, "sync_batch_norm on several devices")
            share = 1.0 if scaling == GradientScaleStrategy.One else 1 / count
            self._devices = Devices(count, self._loss_name, share)
        return self._devices


def _refuse(condition: Any, setting: str) -> None:
    if condition:
        raise UnsupportedError(f"{setting} is not provided.", fix="leave it at its default.")
