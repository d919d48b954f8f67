"""The running sums behind `ModelAverage`."""

from reffluid import ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import optimizer as optimizers
from reffluid.ops.averaging import STEPS_PER_PARTIAL_SUM

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as, store, store_random
from .update import linear_loss, trained


@valid("average_accumulates")
def average_accumulates(d: Draw, op_type: str) -> Variable:
    loss = trained(linear_loss(d, sparse=False), optimizers.SGD(0.5))
    least = d.small()
    average = optimizers.ModelAverage(d.choice(0.5, 0.0), least, least + d.integer(0, 3))
    updates = d.choice(0, 5, 9, STEPS_PER_PARTIAL_SUM - 1, STEPS_PER_PARTIAL_SUM - 2)
    for name in average.get_opti_var_name_list():
        if "sum" in name:
            store_random(d, name, -2, 2)
        else:
            store(name, [updates if "updates" in name else d.integer(0, 5)])
    return loss


@invalid(ShapeError, "average_accumulates")
def a_sum_has_another_shape(d: Draw, op_type: str) -> list[Variable]:
    size, wrong = d.size(), d.integer(1, 3)
    state = {f"sum_{k}": declared_as(d.floats(size + (k == wrong)), -1) for k in (1, 2, 3)}
    for name in "num_accumulates", "old_num_accumulates", "num_updates":
        state[name] = d.ints(5, 1)
    inputs = {"param": d.floats(size), **{f"in_{name}": x for name, x in state.items()}}
    outputs = " ".join(f"out_{name}" for name in state)
    return d.op(op_type, inputs, outputs, max_average_window=10000)
