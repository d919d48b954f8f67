"""Optimizers, regularizers and clips. After a few steps, every stored variable is compared."""

from __future__ import annotations

from typing import Any

from ..kit import L, Maker, Outputs, Variable, fluid, sample

opt, clip, decay = fluid.optimizer, fluid.clip, fluid.regularizer

# Row 3 repeats, rows 1 and 4 are never looked up.
IDS = [[3], [0], [3], [2]]
trains = sample(steps=3)


def _loss(m: Maker, is_sparse: bool = False, **weight: Any) -> Variable:
    table = fluid.ParamAttr("table", fluid.initializer.Uniform(seed=1))
    words = L.embedding(m.given(IDS, "int64"), [5, 2], is_sparse, param_attr=table, dtype=m.dtype)
    options = dict({"learning_rate": 0.5}, **weight)
    attr = fluid.ParamAttr("weight", fluid.initializer.Uniform(seed=2), **options)
    return L.reduce_sum(L.square(L.fc(words, 2, param_attr=attr) - 1.0))


def _trained(m: Maker, optimizer: Any, is_sparse: bool = False, **weight: Any) -> Variable:
    loss = _loss(m, is_sparse, **weight)
    optimizer.minimize(loss)
    return loss


@trains
def momentum(m: Maker) -> Outputs:
    return _trained(m, opt.Momentum(0.05, 0.7, name="named"))


@trains
def nesterov_momentum(m: Maker) -> Outputs:
    return _trained(m, opt.MomentumOptimizer(0.05, 0.7, use_nesterov=True))


@trains
def lars_momentum(m: Maker) -> Outputs:
    return _trained(m, opt.LarsMomentum(0.3, 0.7, lars_coeff=0.2, lars_weight_decay=0.1))


@trains
def adagrad(m: Maker) -> Outputs:
    return _trained(m, opt.Adagrad(0.2, epsilon=0.1, initial_accumulator_value=0.3))


@trains
def sparse_adagrad(m: Maker) -> Outputs:
    return _trained(m, opt.AdagradOptimizer(0.2), is_sparse=True)


@trains
def decayed_adagrad(m: Maker) -> Outputs:
    return _trained(m, opt.DecayedAdagrad(0.1, decay=0.7, epsilon=0.1))


@trains
def adadelta(m: Maker) -> Outputs:
    return _trained(m, opt.Adadelta(123.0, epsilon=0.01, rho=0.7))


@trains
def rmsprop(m: Maker) -> Outputs:
    return _trained(m, opt.RMSProp(0.05))


@trains
def centered_rmsprop(m: Maker) -> Outputs:
    return _trained(m, opt.RMSPropOptimizer(0.05, 0.7, 0.01, momentum=0.5, centered=True))


@trains
def adamax(m: Maker) -> Outputs:
    return _trained(m, opt.Adamax(0.1, beta1=0.7, beta2=0.8, epsilon=0.01))


@trains
def adam_with_tensor_betas(m: Maker) -> Outputs:
    betas = [L.fill_constant([1], "float32", value) for value in (0.7, 0.8)]
    return _trained(m, opt.Adam(0.1, *betas))


@trains
def ftrl(m: Maker) -> Outputs:
    """The penalties are equal, because Fluid passes l1 to its op for both."""
    return _trained(m, opt.Ftrl(0.3, l1=0.4, l2=0.4))


@trains
def ftrl_with_another_power(m: Maker) -> Outputs:
    return _trained(m, opt.Ftrl(0.3, l1=0.1, l2=0.1, lr_power=-0.3))


@trains
def lamb(m: Maker) -> Outputs:
    def exempt(param: Variable) -> bool:
        return param.name == "weight"

    return _trained(m, opt.Lamb(0.1, 0.3, 0.7, 0.8, 0.01, exclude_from_weight_decay_fn=exempt))


@trains
def sparse_lamb(m: Maker) -> Outputs:
    return _trained(m, opt.LambOptimizer(0.1), is_sparse=True)


@sample(steps=5)
def lookahead(m: Maker) -> Outputs:
    return _trained(m, opt.LookaheadOptimizer(opt.SGD(0.05), alpha=0.3, k=2))


@trains
def recompute(m: Maker) -> Outputs:
    loss, optimizer = _loss(m), opt.RecomputeOptimizer(opt.Momentum(0.05, 0.7))
    optimizer._set_checkpoints([loss.block.var("fc_0.tmp_1")])
    optimizer.minimize(loss)
    return loss


@sample(steps=9)
def model_average(m: Maker) -> Outputs:
    loss = _trained(m, opt.SGD(0.05), do_model_average=False)
    opt.ModelAverage(0.5, min_average_window=2, max_average_window=3, name="mean")
    return loss


@trains
def moving_average(m: Maker) -> Outputs:
    loss = _trained(m, opt.SGD(0.05), do_model_average=False)
    opt.ExponentialMovingAverage(0.7, name="smooth_").update()
    return loss


@sample(steps=5)
def moving_average_with_threshold(m: Maker) -> Outputs:
    loss = _trained(m, opt.SGD(0.05))
    steps = L.cast(L.autoincreased_step_counter(), "float32")
    opt.ExponentialMovingAverage(0.3, thres_steps=steps).update()
    return loss


@trains
def chosen_parameters(m: Maker) -> Outputs:
    loss = _loss(m)
    opt.Adam(0.1).minimize(loss, parameter_list=["table", "weight"], no_grad_set={"table"})
    return loss


@trains
def frozen_parameter(m: Maker) -> Outputs:
    return _trained(m, opt.Adam(0.1), trainable=False)


@trains
def scheduled_rate(m: Maker) -> Outputs:
    return _trained(m, opt.Momentum(L.piecewise_decay([1, 2], [0.05, 0.02, 0.01]), 0.5))


@trains
def rate_of_a_parameter_as_a_variable(m: Maker) -> Outputs:
    loss = _loss(m)
    loss.block.var("weight").optimize_attr["learning_rate"] = L.exponential_decay(0.1, 1, 0.5)
    opt.SGD(0.02).minimize(loss)
    return loss


@trains
def own_regularizer_comes_first(m: Maker) -> Outputs:
    optimizer = opt.SGD(0.05, regularization=decay.L2DecayRegularizer(0.5))
    loss = _trained(m, optimizer, regularizer=decay.L1Decay(regularization_coeff=2.0))
    return loss, loss.block.var("weight@GRAD"), loss.block.var("table@GRAD")


@trains
def sparse_l1_decay(m: Maker) -> Outputs:
    return _trained(m, opt.SGD(0.05, regularization=decay.L1DecayRegularizer(0.5)), is_sparse=True)


def _clipped(m: Maker, grad_clip: Any, is_sparse: bool = False) -> Outputs:
    optimizer = opt.SGD(0.1, regularization=decay.L2Decay(0.5), grad_clip=grad_clip)
    loss = _trained(m, optimizer, is_sparse)
    return loss, loss.block.var("weight@GRAD")


@trains
def clip_by_value(m: Maker) -> Outputs:
    return _clipped(m, clip.GradientClipByValue(0.4, min=-0.2))


@trains
def sparse_clip_by_value(m: Maker) -> Outputs:
    return _clipped(m, clip.GradientClipByValue(0.3), is_sparse=True)


@trains
def clip_by_norm(m: Maker) -> Outputs:
    return _clipped(m, clip.GradientClipByNorm(0.5, need_clip=lambda p: p.name != "weight"))


@trains
def sparse_clip_by_norm(m: Maker) -> Outputs:
    return _clipped(m, clip.GradientClipByNorm(0.5), is_sparse=True)


@trains
def clip_by_global_norm(m: Maker) -> Outputs:
    return _clipped(m, clip.GradientClipByGlobalNorm(2.0, need_clip=lambda p: p.name != "weight"))


@trains
def sparse_clip_by_global_norm(m: Maker) -> Outputs:
    return _clipped(m, clip.GradientClipByGlobalNorm(2.0), is_sparse=True)


@trains
def global_norm_below_the_limit(m: Maker) -> Outputs:
    return _clipped(m, clip.GradientClipByGlobalNorm(1000.0))


@trains
def set_gradient_clip(m: Maker) -> Outputs:
    loss = _loss(m, is_sparse=True)
    clip.set_gradient_clip(clip.GradientClipByGlobalNorm(clip_norm=2.0))
    opt.Adagrad(0.1).minimize(loss)
    return loss


@trains
def set_gradient_clip_by_list(m: Maker) -> Outputs:
    loss = _loss(m)
    chosen = ["table", "weight", "fc_0.b_0"]
    clip.set_gradient_clip(clip.GradientClipByValue(0.1), chosen, loss.block.program)
    opt.SGD(0.1).minimize(loss)
    return loss


@trains
def error_clip(m: Maker) -> Outputs:
    loss = _loss(m)
    loss.block.var("fc_0.tmp_1")._set_error_clip(clip.ErrorClipByValue(0.5, min=-1.5))
    loss.block.var("weight")._set_error_clip(clip.ErrorClipByValue(0.3))
    opt.SGD(0.1).minimize(loss)
    for op in loss.block.ops:
        if not op.has_attr("op_role"):  # Fluid gives none to the ops that clip errors
            op._set_attr("op_role", 1)
    return loss, loss.block.var("fc_0.tmp_1@GRAD")


@trains
def decoupled_weight_decay(m: Maker) -> Outputs:
    """Weight decay as transformer scripts write it, with the half-private API."""
    loss, rate = _loss(m), L.polynomial_decay(0.1, 4, 0.0)
    program = loss.block.program
    before = {param.name: param * 1.0 for param in program.global_block().all_parameters()}
    for copy in before.values():
        copy.stop_gradient = True
    _, pairs = opt.Adam(rate).minimize(loss)
    for param, grad in pairs:
        with program._optimized_guard([param, grad]):
            L.assign(param - before[param.name] * 0.3 * L.cast(rate, m.dtype), param)
    return loss


@trains
def edited_gradients(m: Maker) -> Outputs:
    loss, optimizer = _loss(m), opt.Momentum(0.05, 0.5)
    pairs = [(param, L.tanh(grad)) for param, grad in optimizer.backward(loss)]
    optimizer.apply_gradients(pairs)
    return loss


@sample
def squared_l2_norm(m: Maker) -> Outputs:
    x = m.floats(3, 2)
    out = x.block.create_var(name="norm", dtype=m.dtype)
    x.block.append_op(type="squared_l2_norm", inputs={"X": x}, outputs={"Out": out})
    return out


class _SoftSignDescent(fluid.optimizer.Optimizer):
    """Written against Fluid's hooks, as a user's own optimizer is."""

    def _create_accumulators(self, block: Any, parameters: list[Variable]) -> None:
        for param in parameters:
            self._add_accumulator("total", param, fill_value=0.5)

    def _append_optimize_op(self, block: Any, param_and_grad: tuple[Variable, Variable]) -> Any:
        param, grad = param_and_grad
        total = self._get_accumulator("total", param)
        block.append_op(type="sum", inputs={"X": [total, grad]}, outputs={"Out": total})
        rate = self._create_param_lr(param_and_grad)
        inputs = {"Param": param, "Grad": L.tanh(total), "LearningRate": rate}
        return block.append_op(type="sgd", inputs=inputs, outputs={"ParamOut": param})


@trains
def optimizer_of_ones_own(m: Maker) -> Outputs:
    return _trained(m, _SoftSignDescent(0.1))


def _seeded_noise(loss: Variable) -> Variable:
    for number, operator in enumerate(op for op in loss.block.ops if op.type == "dpsgd"):
        operator._set_attr("seed", number + 1)
    return loss


@trains
def dpsgd(m: Maker) -> Outputs:
    optimizer = opt.Dpsgd(0.1, clip=1.5, batch_size=4.0, sigma=2.0, parameter_list=None)
    return _seeded_noise(_trained(m, optimizer))


@trains
def dpsgd_of_one_parameter(m: Maker) -> Outputs:
    return _seeded_noise(_trained(m, opt.DpsgdOptimizer(parameter_list=["weight"])))


def _with_common_options(kind: Any, is_sparse: bool, **own: Any) -> Any:
    """What every optimizer takes. The penalty would make a sparse gradient dense."""

    def build(m: Maker) -> Outputs:
        loss = _loss(m, is_sparse)
        optimizer = kind(
            L.exponential_decay(0.1, 1, 0.5) if m.dtype == "float32" else 0.1,
            parameter_list=[loss.block.var("table"), loss.block.var("weight")],
            regularization=None if is_sparse else decay.L2Decay(0.5),
            grad_clip=clip.GradientClipByNorm(0.5),
            name="named",
            **own,
        )
        optimizer.minimize(loss)
        return loss

    refused = is_sparse and kind in (opt.Adamax, opt.Adadelta, opt.DecayedAdagrad, opt.Ftrl)
    refused = refused or (is_sparse and kind in (opt.LarsMomentum, opt.Adam))
    return sample(build, steps=2, not_in_fluid="Fluid refuses it, or miscounts steps" * refused)


for _name, _own in {
    "SGD": {},
    "Momentum": {"momentum": 0.7, "use_nesterov": True},
    "LarsMomentum": {"momentum": 0.7, "lars_coeff": 0.3},
    "Adagrad": {"epsilon": 0.1, "initial_accumulator_value": 0.3},
    "DecayedAdagrad": {},
    "Adadelta": {},
    "RMSProp": {"rho": 0.7, "epsilon": 0.01, "momentum": 0.5, "centered": True},
    "Ftrl": {"l1": 0.01, "l2": 0.01},
    "Adam": {"beta1": 0.7, "beta2": 0.8, "epsilon": 0.01, "lazy_mode": True},
    "Adamax": {},
    "Lamb": {"lamb_weight_decay": 0.3, "beta1": 0.7, "beta2": 0.8, "epsilon": 0.01},
}.items():
    for _form in "dense", "sparse":
        _made = _with_common_options(getattr(opt, _name), _form == "sparse", **_own)
        globals()[f"{_form}_{_name.lower()}_in_full"] = _made
del _made
