"""Dropout."""

from typing import Literal

import numpy as np

from ..core.errors import RangeError
from ..core.record import op
from ..core.types import FLOAT32, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import require_float, require_shape
from .engine import Engine

MASK_DTYPE = np.dtype("uint8")


@op("dropout", "X Seed?", "Out Mask", differentiable="X")
class Dropout:
    """Zero each element with probability p = `dropout_prob`. Keeps the LoD.

    With `is_test` nothing is zeroed, and Mask gets no value. `downgrade_in_infer` multiplies by
    1 - p when testing; `upscale_in_train` divides by 1 - p when training.
    Mask is 1 where an element's float32 draw from an `Engine` is at least p. With `fix_seed`, or a
    Seed, every run draws the same, and so does every step of a loop.

    >>> Dropout(fix_seed=True, seed=3).forward(dense([1.0, 2.0, 3.0, 4.0]))[0].data.tolist()
    [0.0, 0.0, 3.0, 4.0]
    """

    dropout_prob: float = 0.5
    is_test: bool = False
    fix_seed: bool = False
    seed: int = 0
    dropout_implementation: Literal["downgrade_in_infer", "upscale_in_train"] = "downgrade_in_infer"

    def infer(self, x: VarType) -> tuple[VarType, VarType]:
        if not 0 <= self.dropout_prob <= 1:
            raise RangeError(
                f"dropout_prob is {self.dropout_prob:g}, which is not a probability.",
                fix="give a number from 0 to 1.",
            )
        return x, VarType(MASK_DTYPE, x.shape)

    def forward(
        self, x: LoDTensor, seed: LoDTensor | None = None
    ) -> tuple[LoDTensor, LoDTensor | None]:
        require_float(x=x)
        mask = None
        if not self.is_test:
            if seed is not None:
                require_shape((1,), "one number", seed=dense(seed.data.ravel()).type)
            fixed = self.seed if seed is None else int(seed.data.item())
            engine = Engine((fixed or 1) if self.fix_seed or seed is not None else 0)
            draws = engine.uniform(x.data.size, FLOAT32).reshape(x.shape)
            mask = dense(draws >= np.float32(self.dropout_prob), MASK_DTYPE)
        return x.with_data(self._applied(x.data, mask)), mask

    def grad(self, mask: LoDTensor | None, d_out: Array) -> Array:
        return self._applied(d_out, mask)

    def grad_grad(self, mask: LoDTensor | None, dd_x: Array) -> tuple[None, Array]:
        return None, self._applied(dd_x, mask)

    def _applied(self, x: Array, mask: LoDTensor | None) -> Array:
        share = float(1 - np.float32(self.dropout_prob))
        upscales = self.dropout_implementation == "upscale_in_train"
        if mask is None:
            return x if upscales else x * share
        return np.where(mask.data, x / share if upscales and share else x, 0)
