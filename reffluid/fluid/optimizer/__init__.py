"""`fluid.optimizer`: add a backward pass, and the ops that update parameters from it."""

from typing import Any

from ...core.errors import UnsupportedError
from ._averaging import ExponentialMovingAverage, ModelAverage
from ._base import Optimizer
from ._rules import (
    AdadeltaOptimizer,
    AdagradOptimizer,
    AdamaxOptimizer,
    AdamOptimizer,
    DecayedAdagradOptimizer,
    DpsgdOptimizer,
    FtrlOptimizer,
    LambOptimizer,
    LarsMomentumOptimizer,
    MomentumOptimizer,
    RMSPropOptimizer,
    SGDOptimizer,
)
from ._wrappers import LookaheadOptimizer, RecomputeOptimizer

__all__ = [
    "SGD",
    "Adadelta",
    "AdadeltaOptimizer",
    "Adagrad",
    "AdagradOptimizer",
    "Adam",
    "AdamOptimizer",
    "Adamax",
    "AdamaxOptimizer",
    "DGCMomentumOptimizer",
    "DecayedAdagrad",
    "DecayedAdagradOptimizer",
    "Dpsgd",
    "DpsgdOptimizer",
    "ExponentialMovingAverage",
    "Ftrl",
    "FtrlOptimizer",
    "Lamb",
    "LambOptimizer",
    "LarsMomentum",
    "LarsMomentumOptimizer",
    "LookaheadOptimizer",
    "ModelAverage",
    "Momentum",
    "MomentumOptimizer",
    "Optimizer",
    "PipelineOptimizer",
    "RMSProp",
    "RMSPropOptimizer",
    "RecomputeOptimizer",
    "SGDOptimizer",
]


class _NotProvided:
    _instead: str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError(f"{type(self).__name__} is not provided.", fix=self._instead)


class DGCMomentumOptimizer(_NotProvided):
    """Not provided: it compresses what GPUs send to each other, and Fluid refuses it on a CPU."""

    _instead = "on one machine, use fluid.optimizer.Momentum."


class PipelineOptimizer(_NotProvided):
    """Not provided: it spreads a model over several devices."""

    _instead = "call minimize on the optimizer that it wraps."


SGD = SGDOptimizer
Momentum = MomentumOptimizer
LarsMomentum = LarsMomentumOptimizer
Adagrad = AdagradOptimizer
DecayedAdagrad = DecayedAdagradOptimizer
Adadelta = AdadeltaOptimizer
RMSProp = RMSPropOptimizer
Ftrl = FtrlOptimizer
Adam = AdamOptimizer
Lamb = LambOptimizer
Adamax = AdamaxOptimizer
Dpsgd = DpsgdOptimizer
