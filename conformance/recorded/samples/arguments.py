"""Arguments that the other samples leave at their defaults, and Variables given for numbers."""

from typing import Any

import numpy as np

from ..kit import L, Maker, Outputs, Variable, fluid, sample

RAGGED = [[2, 0, 3]]
init = fluid.initializer

EXCUSED = {
    "DecodeHelper.initialize DecodeHelper.next_inputs DecodeHelper.sample Decoder.initialize "
    "Decoder.step RNNCell.call": "a subclass must define it",
    "data.type": "Fluid can feed nothing but a tensor",
    "lstm": "Fluid has it only on a GPU",
}


def _doubles(m: Maker, *shape: int, **options: Any) -> Variable:
    return L.cast(m.floats(*shape, **options), "float64")


def _index(number: int) -> Variable:
    return L.fill_constant([1], "int64", number)


@sample
def arithmetic_with_activations(m: Maker) -> Outputs:
    x, y = m.floats(2, 3, low=0.5, high=2), m.floats(3, low=0.5, high=2)
    whole, divisor = m.given([7, -7, 9], "int64"), m.given([2, 3, -4], "int64")
    kinds = "mul", "div", "max", "min", "pow"
    return [
        *(getattr(L, "elementwise_" + kind)(x, y, act="tanh") for kind in kinds),
        L.elementwise_floordiv(whole, divisor, act="abs"),
        L.elementwise_mod(whole, divisor, act="square"),
    ]


@sample
def activations_by_name(m: Maker) -> Outputs:
    """An `act` has the defaults of its op, not those of its layer."""
    names = "softmax gelu leaky_relu swish hard_swish hard_sigmoid relu6 selu mish stanh softshrink"
    x = m.floats(1, 3, low=-2, high=2)
    return [L.scale(x, 1.5, act=name) for name in names.split()]


@sample
def booleans_into_variables(m: Maker) -> Outputs:
    x, y = m.given([0, 1, 2], "int64"), m.given([1, 1, 1], "int64")
    outs = [L.create_tensor("bool") for _ in range(9)]
    tests = L.less_equal, L.greater_than, L.greater_equal, L.equal, L.not_equal
    for test, out in zip(tests, outs):
        test(x, y, cond=out)
    L.logical_or(outs[1], outs[3], out=outs[5])
    L.logical_xor(outs[0], outs[2], out=outs[6])
    L.logical_not(outs[0], out=outs[7])
    L.is_empty(x, cond=outs[8])
    return outs


@sample
def numbers_into_variables(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED)
    filled, zeros, ones = (L.create_tensor(m.dtype) for _ in range(3))
    kept, total = L.create_tensor(m.dtype, persistable=True), L.scale(x, 2.0)
    L.fill_constant([2], m.dtype, 2.5, out=filled)
    L.zeros_like(x, out=zeros)
    L.ones_like(L.scale(zeros), out=ones)
    L.assign(filled, kept)
    L.sums([total, m.floats(5, 2)], out=total)
    return filled, zeros, ones, kept, total, L.sum([x, x]), L.sum(x)


@sample
def constants_of_other_types(m: Maker) -> Outputs:
    return [
        L.fill_constant([1], "bool", 0.5),
        L.fill_constant([1], "int64", -2.7),
        L.fill_constant([1], "float64", 0.1),
        L.fill_constant(m.given([2, 1], "int64"), "int64", m.given([3], "int64")),
        L.fill_constant_batch_size_like(m.floats(2, 3, grad=False), [1, 1], "bool", 1, 0, 1),
        L.increment(m.given([1], "int64"), 2.7, in_place=False),
    ]


@sample(fluid_wrong={"gradients": "Fluid fails in the gradient of a sum of arrays"})
def sums_of_arrays(m: Maker) -> Outputs:
    long, short = L.array_write(m.floats(2), _index(0)), L.array_write(m.floats(2), _index(0))
    L.array_write(m.floats(2), _index(1), long)
    total = L.sums([long, short])
    L.sums([short, L.array_write(m.floats(2), _index(2))], out=short)
    slots = [L.array_read(array, _index(i)) for array, i in [(total, 0), (total, 1), (short, 2)]]
    return [*(L.reshape(slot, [2]) for slot in slots), L.array_length(total), L.array_length(short)]


@sample
def reshapes(m: Maker) -> Outputs:
    x, doubled = m.floats(2, 3), L.scale(m.floats(2, 3), 2.0)
    return [
        L.reshape(x, [0, m.given([-1], "int32")]),
        L.reshape(x, m.given([0, -1], "int32")),
        L.reshape(x, [6, 1], actual_shape=m.given([3, 2], "int32")),
        L.reshape(doubled, [6], inplace=True, act="tanh"),
    ]


@sample
def variables_for_numbers(m: Maker) -> Outputs:
    def given(*numbers: int) -> Variable:
        return m.given(numbers, "int32")

    x = m.floats(2, 4, low=0.5)
    return [
        L.pow(x, m.given([2.5], "float32", grad=False)),
        L.expand(x, [given(2), 1]),
        L.slice(x, [0, 1], given(1, 0), [2, given(-1)]),
        L.strided_slice(x, [1], [given(3)], given(0), given(-2)),
        L.one_hot(m.given([[1], [5]], "int64"), given(3), allow_out_of_range=True),
        L.sequence_mask(m.given([1, 2], "int64"), given(3)),
        L.accuracy(x, m.given([[0], [3]], "int64"), given(2)),
        L.range(given(1), given(6), given(2), "int32"),
        L.uniform_random([given(2), 2], seed=1),
        L.gaussian_random(given(2, 2), seed=1),
    ]


@sample
def parameters(m: Maker) -> Outputs:
    return [
        L.create_parameter([2, 3], m.dtype, is_bias=True),
        L.create_parameter([2, 3], m.dtype, "named", default_initializer=init.Normal(1.0, 2.0)),
        L.fc(m.floats(2, 3), 2, param_attr=init.Constant(2.0), bias_attr=init.Constant(3.0)),
        L.fc([m.floats(2, 3), m.floats(2, 1)], 2, param_attr=["a", "b"], bias_attr="c"),
    ]


@sample
def weight_norm(m: Maker) -> Outputs:
    normed, image = fluid.WeightNormParamAttr, m.floats(1, 2, 3, 3)
    started = normed(name="bias", initializer=init.Uniform())
    return [
        L.fc(m.floats(2, 3), 2, param_attr=normed(dim=1), bias_attr=started),
        L.conv2d(image, 2, 2, param_attr=normed(0, "filters"), bias_attr=False),
        L.conv2d(image, 2, 2, param_attr=normed(1), bias_attr=False),
        L.elementwise_mul(image, image),  # numbered after those that the weights took
    ]


@sample
def doubles(m: Maker) -> Outputs:
    ids, x = m.given([[1], [2], [1]], "int64"), _doubles(m, 2, 4, low=0)
    return [
        L.embedding(ids, [4, 2], is_distributed=True, dtype="float64"),
        L.label_smooth(x, epsilon=0.25, dtype="float64"),
        L.sampling_id(L.softmax(m.floats(4, 3, grad=False)), seed=3, dtype="int64"),
    ]


@sample(fluid_wrong={"gradients": "Fluid keeps no index of the maximum when testing"})
def pools_when_testing(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED)
    return [L.sequence_pool(x, kind, is_test=True, pad_value=3.0) for kind in ("max", "sqrt")]


@sample(refuses="sequence_conv.filter_stride")
def strided_sequence_conv(m: Maker) -> Outputs:
    return L.sequence_conv(m.floats(2, lengths=RAGGED), 3, filter_stride=2)


@sample(refuses="auc.topk")
def auc_of_the_best_two(m: Maker) -> Outputs:
    return L.auc(m.floats(4, 2, low=0), m.ints(2, 4, 1), topk=2)[0]


@sample
def recurrent_layers_in_doubles(m: Maker) -> Outputs:
    x, h = _doubles(m, 8, lengths=[[2, 1]]), _doubles(m, 2, 2)
    started = fluid.ParamAttr(initializer=init.Normal())
    return [
        L.dynamic_lstm(x, 8, param_attr="w", bias_attr="b", dtype="float64")[0],
        L.dynamic_lstmp(x, 8, 3, param_attr=started, bias_attr=started, dtype="float64")[0],
        L.GRUCell(2, dtype="float64")(h, h)[0],
        *L.LSTMCell(2, dtype="float64")(h, [h, h])[1],
    ]


@sample
def gru_with_attrs(m: Maker) -> Outputs:
    x = m.floats(6, lengths=[[2, 1]])
    return [
        L.dynamic_gru(x, 2, param_attr="w", bias_attr="b"),
        L.dynamic_gru(x, 2, bias_attr=False),
        L.gru_unit(m.floats(2, 6), m.floats(2, 2), 6, param_attr="w")[0],
    ]


@sample(fluid_wrong={"gradients": "Fluid keeps no steps of a loop that is_test"})
def loop_when_testing(m: Maker) -> Outputs:
    x, i, limit = L.scale(m.floats(2)), _index(0), _index(3)
    running = L.less_than(i, limit)
    with L.While(running, is_test=True).block():
        L.assign(L.tanh(x), x)
        L.less_than(L.increment(i), limit, cond=running)
    return x, i


@sample
def loops_called_with_arguments(m: Maker) -> Outputs:
    """Which they ignore."""
    x, y = _doubles(m, 2, lengths=[[2, 1]]), m.floats(2, 1, 2)
    dynamic, static = L.DynamicRNN(), L.StaticRNN()
    with dynamic.block():
        step, total = dynamic.step_input(x), dynamic.memory(shape=[2], value=0.5, dtype="float64")
        dynamic.update_memory(total, L.elementwise_mul(step, total))
        dynamic.output(L.elementwise_add(step, total))
    with static.step():
        static.output(L.tanh(static.step_input(y)))
    return dynamic(1, unused=2), static(1, unused=2)


class _ScaledCell(L.RNNCell):
    def call(self, inputs: Variable, states: Variable, factor: float) -> Outputs:
        state = L.tanh(L.scale(L.elementwise_add(inputs, states), factor))
        return state, state


@sample
def options_for_a_decoders_cell(m: Maker) -> Outputs:
    helper = L.TrainingHelper(m.floats(3, 2, rows=2), m.given([3, 2], "int64", open_batch=True))
    decoder = L.BasicDecoder(_ScaledCell(), helper)
    outputs, _ = L.dynamic_decode(decoder, m.floats(2, rows=2), factor=1.5)
    return L.assign(outputs.cell_outputs, L.create_tensor(m.dtype, "outputs"))


@sample
def declared_inputs(m: Maker) -> Outputs:
    values = np.array([[0.1, 0.2], [0.3, 0.4]], m.dtype)
    rows = L.data("rows", [2], dtype=m.dtype, lod_level=1, stop_gradient=False)
    columns = L.data("columns", [2, -1], dtype=m.dtype)
    return [
        L.tanh(m.fed(rows, values, [[2, 0]])),
        L.tanh(m.fed(columns, values)),
        m.fed(L.data("ids", [3], False, "int64"), np.arange(3)),
    ]


def _read(reader: Any, batch: Any, source: Any = None) -> Outputs:
    source = source or reader
    source.decorate_tensor_provider(lambda: iter([batch] * 4))
    source.start()
    return L.read_file(reader)


@sample
def readers(m: Maker) -> Outputs:
    rows, ids = np.array([[1, 2], [3, 4], [5, 6]], "float32"), np.array([[1], [2]], "int64")
    ragged = fluid.create_lod_tensor(rows, [[1, 2]], fluid.CPUPlace())
    plain = L.py_reader(
        8, [[-1, 2], [-1, 1]], ["float32", "int64"], [1, 0], use_double_buffer=False
    )
    like = L.create_py_reader_by_data(
        8, [m.given(rows, "float32", grad=False)], use_double_buffer=False
    )
    buffered = L.double_buffer(like, "cpu")
    return [*_read(plain, [ragged, ids]), _read(buffered, [rows], like)]
