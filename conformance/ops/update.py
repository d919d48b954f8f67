"""Optimizer steps. The parameter and its state are compared after each run."""

from collections.abc import Callable
from typing import Any

from reffluid import ShapeError, fluid
from reffluid.core.record import spec_of
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L
from reffluid.fluid import optimizer as optimizers

from ..draw import Draw
from ..strategy import invalid, valid
from .declaring import declared_as, store_random


def _beta(d: Draw, usual: float) -> Any:
    return d.given([0.75], "float32", grad=False) if d.integer(0, 9) == 5 else d.choice(usual, 0.5)


def _betas(d: Draw) -> dict[str, float]:
    return {"beta1": d.choice(0.9, 0.5), "beta2": d.choice(0.999, 0.75)}


def _epsilon(d: Draw) -> dict[str, float]:
    return d.choice({}, {"epsilon": 0.125})


OPTIMIZERS: dict[str, tuple[type, Callable[[Draw], dict[str, Any]]]] = {
    "sgd": (optimizers.SGD, lambda d: {}),
    "momentum": (
        optimizers.Momentum,
        lambda d: {"momentum": d.choice(0.9, 0.0), "use_nesterov": d.flag()},
    ),
    "lars_momentum": (
        optimizers.LarsMomentum,
        lambda d: {"momentum": 0.9, "lars_coeff": 0.5, "lars_weight_decay": d.choice(0.25, 0.0)},
    ),
    "adagrad": (optimizers.Adagrad, _epsilon),
    "decayed_adagrad": (
        optimizers.DecayedAdagrad,
        lambda d: {"decay": d.choice(0.95, 0.5), **_epsilon(d)},
    ),
    "adadelta": (optimizers.Adadelta, lambda d: {"rho": d.choice(0.95, 0.5), **_epsilon(d)}),
    "rmsprop": (
        optimizers.RMSProp,
        lambda d: {
            "rho": d.choice(0.95, 0.75),
            "momentum": d.choice(0.0, 0.5),
            "centered": d.flag(),
            **_epsilon(d),
        },
    ),
    "adam": (
        optimizers.Adam,
        lambda d: {
            "beta1": _beta(d, 0.9),
            "beta2": _beta(d, 0.999),
            "lazy_mode": d.flag(),
            **_epsilon(d),
        },
    ),
    "adamax": (optimizers.Adamax, lambda d: {**_betas(d), **_epsilon(d)}),
    "lamb": (
        optimizers.Lamb,
        lambda d: {"lamb_weight_decay": d.choice(0.25, 0.0), **_betas(d), **_epsilon(d)},
    ),
    "ftrl": (
        optimizers.Ftrl,
        lambda d: {
            "l1": d.choice(0.0, 0.5),
            "l2": d.choice(0.0, 0.25),
            "lr_power": d.choice(-0.5, -0.25),
        },
    ),
}

_NEVER_NEGATIVE = ("moment2", "square", "inf_norm")


def linear_loss(d: Draw, sparse: bool) -> Variable:
    """A loss whose gradient is what is fed: all of a parameter's, or some of its rows'."""
    if sparse:
        shape, padding = [d.size() + 1, min(d.size(), 129)], d.choice(None, None, 0)
        terms = []
        for _ in range(d.choice(1, 2, 1, 3)):
            ids = d.ints(shape[0], rows := d.rows(), 1)
            found = L.embedding(ids, shape, True, False, padding, "weight", d.dtype)
            terms.append(found * d.floats(rows, shape[1], grad=False))
    else:
        shape = d.shape(1, 3)
        shape[0] = min(shape[0], 129)
        weight = L.create_parameter(shape, d.dtype, "weight")
        terms = [weight * d.fixed(d.floats(*shape, grad=False))]
    return L.sums([L.reduce_sum(term) for term in terms])


def trained(loss: Variable, optimizer: optimizers.Optimizer) -> Variable:
    optimizer.minimize(loss)
    loss.stop_gradient = True  # the case has its backward op, and needs no other
    return loss


@valid(*OPTIMIZERS)
def step(d: Draw, op_type: str) -> Variable:
    kind, draw_options = OPTIMIZERS[op_type]
    options = draw_options(d)
    loss = linear_loss(d, options.get("lazy_mode") or d.flag())
    options["regularization"] = d.choice(
        *[None] * 6, fluid.regularizer.L2Decay(0.25), fluid.regularizer.L1Decay(0.25)
    )
    options["grad_clip"] = d.choice(
        *[None] * 5,
        fluid.clip.GradientClipByGlobalNorm(1.5),
        fluid.clip.GradientClipByNorm(1.5),
        fluid.clip.GradientClipByValue(0.5),
    )
    rate = d.given([0.25], grad=False) if d.flag() else 0.5
    optimizer = kind(rate, **options)
    trained(loss, optimizer)
    # From a state of zeros a step is about the sign of its gradient, which among many elements
    # some sum leaves to rounding. Other states also show which rows move without a gradient.
    if d.scale != "small" or d.flag():
        for name in optimizer.get_opti_var_name_list():
            if "pow_acc" not in name:
                is_size = "adagrad" in op_type or any(part in name for part in _NEVER_NEGATIVE)
                low, high = (0.5, 2) if is_size else (-0.5, 0.5)
                store_random(d, name, low, high)
    return loss


@valid("dpsgd")
def noisy_step(d: Draw, op_type: str) -> Variable:
    optimizer = optimizers.Dpsgd(0.5, d.choice(0.9, 50.0), d.choice(4.0, 1.0), d.choice(1.0, 0.0))
    loss = trained(linear_loss(d, d.flag()), optimizer)
    loss.block.ops[-1]._set_attr("seed", d.integer(1, 9))
    return loss


def _with_one_input_longer(d: Draw, op_type: str, wrong: str) -> list[Variable]:
    spec, size, inputs = spec_of(op_type), d.size(), {}
    for slot in spec.inputs:
        length = 1 if slot.name == "LearningRate" or slot.name.endswith("Pow") else size
        given = d.floats(length + (slot.name == wrong), low=0.1, high=0.9)
        inputs[slot.name] = declared_as(given, -1)
    attrs = {"mu": 0.9} if "mu" in spec.attributes else {}
    return d.op(op_type, inputs, " ".join(slot.name for slot in spec.outputs), **attrs)


@invalid(ShapeError, *OPTIMIZERS, "dpsgd")
def gradient_has_another_shape(d: Draw, op_type: str) -> list[Variable]:
    return _with_one_input_longer(d, op_type, "Grad")


@invalid(ShapeError, "dpsgd", *(op_type for op_type in OPTIMIZERS if op_type != "adadelta"))
def several_learning_rates(d: Draw, op_type: str) -> list[Variable]:
    return _with_one_input_longer(d, op_type, "LearningRate")


@invalid(ShapeError, *(op_type for op_type in OPTIMIZERS if op_type != "sgd"))
def state_has_another_shape(d: Draw, op_type: str) -> list[Variable]:
    state = [slot.name for slot in spec_of(op_type).inputs[2:] if slot.name != "LearningRate"]
    return _with_one_input_longer(d, op_type, d.choice(*state))
