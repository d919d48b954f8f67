"""What Fluid 1.8.5 had and reffluid has not, and why."""

from types import ModuleType
from typing import Any, NoReturn

from ..core.errors import UnsupportedError

_OUT_OF_SCOPE = [
    (
        "dygraph, Fluid's eager mode,",
        "build a static graph with fluid.layers, or run this code on Paddle itself.",
        "dygraph dygraph_utils VarBase ParamBase Tracer BackwardStrategy complex ComplexVariable",
    ),
    (
        "object detection",
        "run detection models on Paddle itself.",
        "detection DetectionMAP roi_align roi_pool prroi_pool psroi_pool deformable_conv "
        "deformable_roi_pooling multiclass_nms2",
    ),
    (
        "distributed training",
        "train in one process; with_data_parallel gives the results of several devices.",
        "distributed fleet Fleet collective communicator distribute_transpiler ps_dispatcher "
        "geo_sgd_transpiler distribute_lookup_table lookup_table_utils hdfs_utils trainer_desc "
        "trainer_factory device_worker distributed_reader DGCMomentumOptimizer PipelineOptimizer "
        "ListenAndServ Send Recv",
    ),
    (
        "Fluid's pipeline of dataset files",
        "yield the samples from a function, and use DataLoader.from_generator.",
        "dataset data_feed_desc data_generator",
    ),
    (
        "CUDA",
        "run on CPUPlace, or leave this call out.",
        "cuda_profiler load_op_library GpuPassStrategy",
    ),
    (
        "training in float16 or with quantisation",
        "train in float32.",
        "mixed_precision quantize slim",
    ),
    (
        "Fluid's experimental code",
        "run this part on Paddle itself.",
        "incubate tdm_child tdm_sampler",
    ),
]


class NotProvided(UnsupportedError, AttributeError):
    """An AttributeError too, so that `hasattr` answers False."""

    __module__ = "reffluid"


def not_provided(name: str, defined_as: str) -> NotProvided:
    """The error for `name`. The most specific part of `defined_as` that is known says why."""
    for part in reversed(defined_as.split(".")):
        for topic, fix, parts in _OUT_OF_SCOPE:
            if part in parts.split():
                return NotProvided(
                    f"{name} is not provided: {topic} is out of reffluid's scope.", fix=fix
                )
    return NotProvided(
        f"{name} is not provided: Fluid 1.8.5 has it, but reffluid does not yet.",
        fix="write it with the layers that exist; dir(fluid.layers) lists them.",
    )


class Absent(ModuleType):
    """What importing such a module or name gives. The import succeeds, and any use raises.

    Scripts often import what only their distributed or eager variant needs.
    """

    def __init__(self, module_name: str, name: str, defined_as: str) -> None:
        super().__init__(module_name, f"Stands for {name}, which reffluid does not provide.")
        self._name, self._defined_as = name, defined_as

    def __getattr__(self, attribute: str) -> NoReturn:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        raise not_provided(f"{self._name}.{attribute}", f"{self._defined_as}.{attribute}")

    def __setattr__(self, attribute: str, value: Any) -> None:
        if not isinstance(value, Absent):
            super().__setattr__(attribute, value)

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise not_provided(self._name, self._defined_as)

    __mro_entries__ = __call__  # using it as a base class

    def __instancecheck__(self, instance: object) -> bool:
        return False
