"""Attributes and op types that the other samples leave out, many of which no layer sets."""

from typing import Any

from ..kit import L, Maker, Outputs, Variable, fluid, sample

Type = fluid.core.VarDesc.VarType
RAGGED = [[2, 0, 3]]


def _set(op_type: str, **attrs: Any) -> None:
    """Change attributes of the latest op of this type."""
    ops = fluid.default_main_program().current_block().ops
    for name, value in attrs.items():
        [op for op in ops if op.type == op_type][-1]._set_attr(name, value)


def _stopped(outputs: Outputs) -> Outputs:
    for output in outputs:
        output.stop_gradient = True
    return outputs


@sample
def arithmetic_along_an_axis(m: Maker) -> Outputs:
    x, y = m.floats(2, 3, 2, low=0.5, high=2), m.floats(3, low=0.5, high=2)
    kinds = L.elementwise_div, L.elementwise_max, L.elementwise_min, L.elementwise_pow
    whole, divisor = m.given([[7, -7, 9], [8, 5, -4]], "int64"), m.given([2, -3], "int64")
    return [
        *(combine(x, y, axis=1) for combine in kinds),
        L.elementwise_floordiv(whole, divisor, axis=0),
        L.elementwise_mod(whole, divisor, axis=0),
    ]


@sample
def comparisons_along_an_axis(m: Maker) -> Outputs:
    inputs = {"X": m.ints(3, 2, 3, 2), "Y": m.ints(3, 3)}
    kinds = "less_than less_equal greater_than greater_equal equal not_equal"
    return [m.op(kind, inputs, "Out:bool", axis=1)[0] for kind in kinds.split()]


@sample
def extremes_that_keep_their_axis(m: Maker) -> Outputs:
    inputs = {"X": m.floats(2, 3, 2, grad=False)}
    return [
        m.op(kind, inputs, "Out:int64", axis=1, keepdims=True)[0] for kind in ("arg_max", "arg_min")
    ]


@sample
def extremes_as_int32(m: Maker) -> Outputs:
    inputs = {"X": m.floats(2, 3, grad=False)}
    return [
        m.op(kind, inputs, "Out:int32", axis=1, dtype=Type.INT32)[0]
        for kind in ("arg_max", "arg_min")
    ]


@sample
def reductions_that_keep_their_axes(m: Maker) -> Outputs:
    marks = m.given([[True, False], [True, True]], "bool")
    return [
        L.reduce_mean(m.floats(2, 3, lengths=RAGGED), 1, keep_dim=True),
        L.reduce_all(marks, 1, keep_dim=True),
        L.reduce_any(marks, 0, keep_dim=True),
    ]


@sample
def reductions_in_another_dtype(m: Maker) -> Outputs:
    inputs = {"X": m.given(m.rng.uniform(-1, 1, (2, 3)), "float32", grad=False)}
    attrs = {"dim": [1], "in_dtype": Type.FP32, "out_dtype": Type.FP64}
    kinds = "sum", "mean", "max", "min", "prod"
    return _stopped([m.op(f"reduce_{kind}", inputs, "Out:float64", **attrs)[0] for kind in kinds])


@sample
def logical_reductions_with_a_stated_dtype(m: Maker) -> Outputs:
    inputs = {"X": m.given([[1, 0], [1, 1], [0, 0]], "bool")}
    attrs = {"dim": [1], "in_dtype": Type.BOOL, "out_dtype": Type.BOOL}
    return [m.op(kind, inputs, "Out:bool", **attrs)[0] for kind in ("reduce_all", "reduce_any")]


@sample
def constants_of_other_dtypes(m: Maker) -> Outputs:
    x, longs = m.floats(2, lengths=RAGGED, grad=False), [2**40 + 1, -3]
    return [
        *m.op("assign_value", {}, "Out:int64", shape=[2], dtype=Type.INT64, int64_values=longs),
        *m.op("assign_value", {}, "Out:bool", shape=[1, 2], dtype=Type.BOOL, bool_values=[0, 1]),
        *m.op("fill_any_like", {"X": x}, "Out:int64", value=3.0, dtype=Type.INT64),
    ]


@sample
def one_hot_in_every_form(m: Maker) -> Outputs:
    ids = m.ints(4, 1, lengths=RAGGED)
    return _stopped(
        [
            fluid.one_hot(ids, 4),
            fluid.one_hot(ids, 2, allow_out_of_range=True),
            *m.op("one_hot", {"X": ids}, "Out:int64", depth=4, dtype=Type.INT64),
            *m.op("one_hot_v2", {"X": ids}, "Out:int32", depth=5, dtype=Type.INT32),
        ]
    )


@sample
def random_like_another_axis(m: Maker) -> Outputs:
    x, axes = m.floats(2, 3, grad=False), {"input_dim_idx": 1, "output_dim_idx": 1}
    like, sized = {"Input": x}, {"shape": [1, 3], "seed": 5}
    diagonal = {"diag_num": 2, "diag_step": 3, "diag_val": 9.0}
    return [
        L.gaussian_random_batch_size_like(x, [2, 1], mean=1.0, std=0.5, seed=2, **axes),
        *m.op("gaussian_random_batch_size_like", like, "Out:float64", dtype=Type.FP64, **sized),
        L.uniform_random_batch_size_like(x, [2, 1], "float64", min=2.0, max=5.0, seed=4, **axes),
        *m.op("uniform_random_batch_size_like", like, "Out:float32", **sized, **diagonal),
    ]


@sample
def older_shape_ops(m: Maker) -> Outputs:
    x = {"X": m.floats(1, 6, lengths=RAGGED)}
    return [
        *m.op("reshape", x, shape=[0, 2, -1]),
        *m.op("squeeze", x, axes=[1]),
        *m.op("unsqueeze", x, axes=[1, 4]),
        *m.op("transpose", x, axis=[2, 0, 1]),
        *m.op("flatten", {"X": m.floats(2, 3, 2)}, axis=2),
    ]


@sample(fluid_wrong={"gradients": "Fluid's backward pass raises"})
def strided_slice_that_drops_an_axis(m: Maker) -> Outputs:
    return m.floats(3, 4, 2)[1, 3:0:-2]


@sample
def swish_op_with_beta(m: Maker) -> Outputs:
    return m.op("swish", {"X": m.floats(6, low=-2, high=2)}, beta=1.7)


@sample
def cross_entropy_op_that_ignores_a_class(m: Maker) -> Outputs:
    inputs = {"X": m.floats(3, 3, low=0.1), "Label": m.given([[1], [2], [0]], "int64")}
    return m.op("cross_entropy", inputs, "Y", ignore_index=2)


@sample
def ctc_align_that_keeps_repeats(m: Maker) -> Outputs:
    path = m.given([[1], [1], [0], [2], [2], [0]], "int64", [[4, 2]])
    return m.op("ctc_align", {"Input": path}, "Output:int64", blank=0, merge_repeated=False)


@sample
def other_gates(m: Maker) -> Outputs:
    return [
        L.dynamic_gru(m.floats(6, lengths=[[2, 3]]), 2, gate_activation="tanh"),
        L.dynamic_lstm(m.floats(8, lengths=[[2, 3]]), 8, gate_activation="tanh", dtype=m.dtype)[0],
    ]


@sample
def gru_unit_op_with_other_activations(m: Maker) -> Outputs:
    """Fluid's layer drops both arguments, but its op honours them."""
    x, h, outputs = m.floats(4, 6), m.floats(4, 2), []
    for activation, gate_activation in (3, 2), (1, 0):
        outputs.append(L.gru_unit(x, h, 6)[0])
        _set("gru_unit", activation=activation, gate_activation=gate_activation)
    return outputs


@sample
def depthwise_transposed_convolutions(m: Maker) -> Outputs:
    options = {"filter_size": 3, "stride": 2, "groups": 2, "use_cudnn": False}
    return [
        L.conv2d_transpose(m.floats(2, 2, 3, rows=1), 2, padding="SAME", **options),
        L.conv2d_transpose(m.floats(2, 3, 2, rows=1), 2, data_format="NHWC", **options),
    ]


@sample(fluid_wrong={"gradients": "Fluid refuses them with is_test"}, steps=2)
def batch_norm_with_trainable_statistics(m: Maker) -> Outputs:
    y = L.batch_norm(m.floats(3, rows=4), is_test=True, moving_mean_name="mean")
    _set("batch_norm", trainable_statistics=True)
    return y, y.block.var("mean")


@sample
def static_rnn_in_reverse(m: Maker) -> Outputs:
    x, first, rnn = m.floats(4, 2, 3), m.floats(2, 3), L.StaticRNN()
    with rnn.step():
        step, h = rnn.step_input(x), rnn.memory(first)
        state = L.fc([step, h], 3, act="tanh")
        rnn.update_memory(h, state)
        rnn.output(state)
    _set("recurrent", reverse=True)
    return rnn()


@sample
def print_in_one_phase(m: Maker) -> Outputs:
    return L.Print(L.tanh(m.floats(2)), 1, print_phase="forward")


def _when(flag: Variable, x: Variable) -> Variable:
    """tanh(x) if the flag is true and else x, through the op that inference models hold."""
    program, result = x.block.program, L.assign(x)
    body = program._create_block()
    L.assign(L.tanh(x), result)
    program._rollback()
    scope = x.block.create_var(type=Type.STEP_SCOPES)
    branch = x.block.append_op(
        type="conditional_block",
        inputs={"Cond": [flag], "Input": [x]},
        outputs={"Out": [result], "Scope": [scope]},
        attrs={"sub_block": body, "is_scalar_condition": True},
    )
    if hasattr(branch, "desc"):  # Fluid cannot add the op under its other name, only rename it
        branch.desc.set_type("conditional_block_infer")
    else:
        branch.type = "conditional_block_infer"
    return result


@sample
def branches_of_an_inference_model(m: Maker) -> Outputs:
    x, mask = m.floats(2, lengths=[[1, 2], [2, 1, 3]], grad=False), m.given([[0], [1], [0]], "bool")
    true, false = L.control_flow.split_lod_tensor(x, mask, 1)
    sides = {"InTrue": L.tanh(true), "InFalse": false, "X": x, "Mask": mask}
    branches = [_when(m.given([flag], "bool"), x) for flag in (True, False)]
    return _stopped([*branches, *m.op("merge_lod_tensor_infer", sides, level=1)])


@sample(steps=2)
def sparse_embedding_that_keeps_its_ids_shape(m: Maker) -> Outputs:
    words = fluid.embedding(m.given([[3, 0], [3, 2]], "int64"), [5, 2], True, dtype=m.dtype)
    loss = L.reduce_sum(L.square(words - 1.0))
    fluid.optimizer.SGD(0.1).minimize(loss)
    return loss


@sample(steps=3)
def lazy_adam(m: Maker) -> Outputs:
    """Each step looks up another row. With betas this small, every bias correction is 1."""
    step = L.reshape(L.autoincreased_step_counter(), [1, 1])
    loss = L.reduce_sum(L.square(L.embedding(step, [5, 2], True, dtype=m.dtype) - 1.0))
    fluid.optimizer.Adam(0.1, 1e-7, 1e-7, lazy_mode=True).minimize(loss)
    return loss


@sample
def gradient_with_a_seed(m: Maker) -> Outputs:
    x = L.scale(m.floats(2, 3, grad=False), 1.0)
    x.stop_gradient = False
    return _stopped(fluid.gradients(L.tanh(x), x, m.floats(2, 3, grad=False)))
