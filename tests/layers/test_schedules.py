"""What the schedule samples cannot say: roles, stored rates, and bad input."""

import numpy as np
import pytest
from support import started, stored

from reffluid import fluid
from reffluid.core.errors import ProgramError
from reffluid.core.operator import OpRole
from reffluid.fluid import layers

SCHEDULES = {
    "exponential": lambda: layers.exponential_decay(1.0, 2, 0.5, staircase=True),
    "natural_exp": lambda: layers.natural_exp_decay(1.0, 2, 0.5),
    "inverse_time": lambda: layers.inverse_time_decay(1.0, 2, 0.5),
    "polynomial": lambda: layers.polynomial_decay(1.0, 2, cycle=True),
    "piecewise": lambda: layers.piecewise_decay([2], [1.0, 0.5]),
    "noam": lambda: layers.noam_decay(4, 2),
    "cosine": lambda: layers.cosine_decay(1.0, 1, 5),
    "warmup": lambda: layers.linear_lr_warmup(1.0, 2, 0.1, 1.0),
}


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_training_follows_the_schedule_and_testing_does_not_advance_it(schedule, backend):
    rate, main = schedule(), fluid.default_main_program()
    assert {op.role for op in main.global_block().ops} == {OpRole.LRSched}
    loss = layers.mean(layers.create_parameter([1], "float32", "w", is_bias=True))
    fluid.optimizer.SGD(rate).minimize(loss)
    test_program, exe = main.clone(for_test=True), started()
    first, rates = stored("@LR_DECAY_COUNTER@").item(), []
    for _ in range(4):
        rates += exe.run(fetch_list=[rate])
        exe.run(test_program)
    assert stored("@LR_DECAY_COUNTER@").item() == first + 4
    assert stored("w").item() == pytest.approx(-np.sum(rates))


def test_two_piecewise_schedules_are_stored_apart(backend):
    rates = [layers.piecewise_decay([1], [1.0, 0.5]), layers.piecewise_decay([], [0.25])]
    assert np.ravel(started().run(fetch_list=rates)).tolist() == [1.0, 0.25]
    assert stored("learning_rate").item() == 1.0


def test_a_counter_made_in_a_loop_counts_runs_not_turns(backend):
    turn, seen = layers.zeros([1], "int64"), layers.zeros([1], "int64")
    more = turn < 3
    with layers.While(more).block():
        layers.assign(layers.autoincreased_step_counter(), seen)
        layers.assign(layers.increment(turn) < 3, more)
    exe = started()
    assert [exe.run(fetch_list=[seen])[0].item() for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: layers.exponential_decay(1.0, 0, 0.5), "decay_steps is 0"),
        (lambda: layers.polynomial_decay(1.0, None), "decay_steps is None"),
        (lambda: layers.noam_decay(-4, 2), "d_model is -4"),
        (lambda: layers.cosine_decay(1.0, 2, 0), "epochs is 0"),
        (lambda: layers.linear_lr_warmup(1.0, 0, 0.0, 1.0), "warmup_steps is 0"),
        (lambda: layers.piecewise_decay([1, 2], [1.0, 0.5]), "2 boundaries and 2 values"),
    ],
)
def test_mistakes_are_explained_and_add_nothing(mistake, message):
    with pytest.raises(ProgramError, match=message):
        mistake()
    assert not fluid.default_main_program().global_block().ops
