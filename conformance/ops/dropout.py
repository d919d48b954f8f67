"""Dropout."""

from collections.abc import Sequence

from reffluid import DTypeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw
from ..strategy import invalid, valid
from .spans import few_lengths


@valid("dropout")
def dropout(d: Draw, op_type: str) -> Variable | Sequence[Variable]:
    share, is_test = d.choice(0.5, 0.1, 0.9, 0.0, 1.0), d.integer(0, 3) == 2
    kind = d.choice("downgrade_in_infer", "upscale_in_train")
    seed = d.choice(None, 7, 0, 2**31 - 1, -3)  # None leaves it to the program's seed

    def dropped(x: Variable) -> Variable:
        return L.dropout(x, share, is_test, seed, dropout_implementation=kind)

    form = d.choice("plain", "in a loop", "plain", "in a loop", "with its mask", "seed tensor")
    if form == "plain":
        return dropped(d.tensor())
    if form == "in a loop":
        width, rnn = d.size(), L.DynamicRNN()
        x = d.floats(width, lengths=few_lengths(d))
        with rnn.block():
            step, state = rnn.step_input(x), rnn.memory(shape=[width], dtype=d.dtype)
            new = dropped(step + state) if d.flag() else dropped(step) + state
            rnn.update_memory(state, new * 0.125)
            rnn.output(new)
        return rnn()
    given = d.fixed(d.given([seed or 0], "int32")) if form == "seed tensor" else None
    attrs = {"dropout_prob": share, "dropout_implementation": kind, "seed": 5, "fix_seed": True}
    results = d.op(op_type, {"X": d.tensor(), "Seed": given}, "Out Mask", **attrs)
    return results if form == "with its mask" else results[0]


@invalid(DTypeError, "dropout")
def integers(d: Draw, op_type: str) -> Variable:
    return L.dropout(d.ints(5, d.rows(1), d.size()), 0.5, d.flag())
