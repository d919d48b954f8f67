"""Learning-rate schedules. Each sample gives the rates of all its steps, the latest first."""

from __future__ import annotations

from ..kit import L, Maker, Outputs, Variable, fluid, sample

STEPS = 12
schedule = sample(steps=STEPS)


def _history(*rates: Variable) -> list[Variable]:
    histories = []
    for number, rate in enumerate(rates):
        history = L.create_global_var([STEPS], 0.0, "float32", True, name=f"history{number}")
        earlier, _ = L.split(history, [STEPS - 1, 1], dim=0)
        histories.append(L.assign(L.concat([L.cast(rate, "float32"), earlier]), history))
    return histories


@schedule
def exponential_decay(m: Maker) -> Outputs:
    start = L.fill_constant([1], "float32", 3.0)
    return _history(L.exponential_decay(2.0, 3, 0.5), L.exponential_decay(start, 3, 0.7, True))


@schedule
def natural_exp_decay(m: Maker) -> Outputs:
    return _history(L.natural_exp_decay(2.0, 3, 0.5), L.natural_exp_decay(2.0, 5, 0.5, True))


@schedule
def inverse_time_decay(m: Maker) -> Outputs:
    return _history(L.inverse_time_decay(2.0, 3, 0.5), L.inverse_time_decay(2.0, 5, 0.5, True))


@schedule
def polynomial_decay(m: Maker) -> Outputs:
    return _history(
        L.polynomial_decay(2.0, 7),
        L.polynomial_decay(2.0, 7, 0.5, power=0.5),
        L.polynomial_decay(2.0, 4, 0.5, power=2.0, cycle=True),
    )


@schedule
def piecewise_decay(m: Maker) -> Outputs:
    rate = L.piecewise_decay([2, 3, 9], [1, 0.5, 0.7, 0.01])
    return [rate, *_history(rate)]


@schedule
def piecewise_decay_out_of_order(m: Maker) -> Outputs:
    return _history(L.piecewise_decay([5, 2, 8], [1.0, 0.5, 0.25, 0.125]))


@schedule
def noam_decay(m: Maker) -> Outputs:
    return _history(L.noam_decay(4, 3), L.noam_decay(16, 5, learning_rate=2.0))


@schedule
def cosine_decay(m: Maker) -> Outputs:
    return _history(L.cosine_decay(2.0, step_each_epoch=2, epochs=4))


@schedule
def warmup_to_a_number(m: Maker) -> Outputs:
    rate = L.linear_lr_warmup(1.0, 4, 0.1, 0.7)
    return [rate, *_history(rate)]


@schedule
def warmup_shares_the_counter(m: Maker) -> Outputs:
    return _history(L.linear_lr_warmup(L.noam_decay(4, 3), 5, 0.1, 0.7))


@schedule
def warmup_in_float64(m: Maker) -> Outputs:
    rate = L.linear_lr_warmup(L.fill_constant([1], "float64", 2.0), 5, 0.1, 0.7)
    return [rate, *_history(rate)]


@schedule
def counters(m: Maker) -> Outputs:
    plain, named = L.autoincreased_step_counter(), L.autoincreased_step_counter("n", 5, step=3)
    again = L.autoincreased_step_counter(begin=7)
    return [
        plain,
        named,
        *_history(plain, named, again, L.learning_rate_scheduler._decay_step_counter(begin=2)),
    ]


@schedule
def schedule_of_ones_own(m: Maker) -> Outputs:
    """Warm-up and decay as transformer scripts write them, with the half-private API."""
    with fluid.default_main_program()._lr_schedule_guard():
        rate = L.create_global_var([1], 0.0, "float32", True, name="scheduled_learning_rate")
        step = L.learning_rate_scheduler._decay_step_counter()
        with L.Switch() as switch:
            with switch.case(step < 3):
                L.assign(2.0 * (step / 3), rate)
            with switch.default():
                L.assign(L.polynomial_decay(2.0, 10, 0.0), rate)
    return _history(rate)
