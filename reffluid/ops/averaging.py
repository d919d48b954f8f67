"""The running sums from which `ModelAverage` takes a parameter's mean over recent steps."""

import numpy as np

from ..core.errors import ProgramError
from ..core.record import op
from ..core.types import VarType
from ..core.values import LoDTensor, dense
from .checks import require_shape

STEPS_PER_PARTIAL_SUM = 16384


@op(
    "average_accumulates",
    "param in_sum_1 in_sum_2 in_sum_3 in_num_accumulates in_old_num_accumulates in_num_updates",
    "out_sum_1 out_sum_2 out_sum_3 out_num_accumulates out_old_num_accumulates out_num_updates",
)
class AverageAccumulates:
    """Add param to the open window of steps, and close the window when it is long enough.

    The open window has num_accumulates steps, which add up to sum_1 + sum_2. Every 16384 steps
    sum_1 is emptied into sum_2, to limit rounding error. num_updates counts all steps.

    A window closes on reaching floor(num_updates * average_window) steps, kept between
    `min_average_window` and `max_average_window`. Its sum then replaces sum_3, and its length
    old_num_accumulates.
    """

    max_average_window: int
    average_window: float = 0.0
    min_average_window: int = 10000

    def infer(
        self, param: VarType, in_sum_1: VarType, in_sum_2: VarType, in_sum_3: VarType
    ) -> None:
        sums = {"in_sum_1": in_sum_1, "in_sum_2": in_sum_2, "in_sum_3": in_sum_3}
        require_shape(param.shape, "that of the parameter", **sums)
        if self.min_average_window > self.max_average_window:
            raise ProgramError(
                f"min_average_window is {self.min_average_window}, "
                f"which is more than max_average_window, {self.max_average_window}.",
                fix="set both; each is 10000 by default.",
            )

    def forward(
        self,
        param: LoDTensor,
        in_sum_1: LoDTensor,
        in_sum_2: LoDTensor,
        in_sum_3: LoDTensor,
        in_num_accumulates: LoDTensor,
        in_old_num_accumulates: LoDTensor,
        in_num_updates: LoDTensor,
    ) -> tuple[LoDTensor, ...]:
        counters = {
            "in_num_accumulates": in_num_accumulates,
            "in_old_num_accumulates": in_old_num_accumulates,
            "in_num_updates": in_num_updates,
        }
        flat = {name: dense(counter.data.ravel()).type for name, counter in counters.items()}
        require_shape((1,), "one number", **flat)
        updates, length = in_num_updates.data.item() + 1, in_num_accumulates.data.item() + 1
        recent, earlier = in_sum_1.data + param.data, in_sum_2.data
        closed, closed_length = in_sum_3.data, in_old_num_accumulates.data.item()
        zeros = np.zeros_like(param.data)
        if updates % STEPS_PER_PARTIAL_SUM == 0:
            recent, earlier = zeros, earlier + recent
        share = int(np.float32(updates) * np.float32(self.average_window))
        if length >= max(self.min_average_window, min(share, self.max_average_window)):
            closed, closed_length = recent + earlier, length
            recent, earlier, length = zeros, zeros, 0
        sums = [dense(total, param.dtype) for total in (recent, earlier, closed)]
        return *sums, *(dense([count], np.int64) for count in (length, closed_length, updates))
