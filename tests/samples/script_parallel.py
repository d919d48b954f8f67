"""Training on three devices, with batches that do not divide evenly."""

import numpy as np
import paddle
import paddle.fluid as fluid

L, PLACE = fluid.layers, fluid.CPUPlace()


def _started():
    exe = fluid.Executor(PLACE)
    exe.run(fluid.default_startup_program())
    return exe


def _state():
    """The tensors that the startup program fills."""
    variables, tensor = (
        fluid.default_startup_program().list_vars(),
        fluid.core.VarDesc.VarType.LOD_TENSOR,
    )
    names = [v.name for v in variables if v.persistable and v.type == tensor]
    return {name: np.array(fluid.global_scope().find_var(name).get_tensor()) for name in names}


def _numbered(steps):
    return {f"step {k}, fetch {n}": x for k, step in enumerate(steps) for n, x in enumerate(step)}


def _dense_batch(size):
    return {
        "x": np.random.uniform(-1, 1, (size, 3)).astype("float32"),
        "label": np.random.randint(0, 2, (size, 1)).astype("int64"),
    }


def _classifier(normalise=False):
    x, label = fluid.data("x", [None, 3]), fluid.data("label", [None, 1], "int64")
    hidden = L.fc(x, 4, act="tanh")
    predicted = L.fc(L.batch_norm(hidden) if normalise else hidden, 2, act="softmax")
    return predicted, label, L.mean(L.cross_entropy(predicted, label))


def script_clipping_and_decay_see_the_averaged_gradient(folder):
    predicted, label, loss = _classifier()
    rate = L.exponential_decay(0.5, 1, 0.5)
    clip, decay = fluid.clip.GradientClipByGlobalNorm(0.1), fluid.regularizer.L2Decay(0.1)
    fluid.optimizer.Momentum(rate, 0.9, regularization=decay, grad_clip=clip).minimize(loss)
    fetches = [loss, predicted, rate, L.accuracy(predicted, label)]
    exe, main = _started(), fluid.default_main_program()
    compiled = fluid.CompiledProgram(main).with_data_parallel(loss.name)
    steps = [exe.run(compiled, _dense_batch(size), fetches) for size in (7, 6, 5)]
    return {**_numbered(steps), **_state()}


def script_batch_norm_keeps_the_first_devices_statistics(folder):
    _, _, loss = _classifier(normalise=True)
    test_program = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.SGD(0.1).minimize(loss)
    exe = _started()
    train = fluid.ParallelExecutor(use_cuda=False, loss_name=loss.name)
    fetches = [loss.name, "batch_norm_0.w_1", "fc_1.w_0@GRAD", loss.name + "@GRAD"]
    for _ in range(3):
        last = train.run(fetches, feed=[_dense_batch(size) for size in (4, 6, 5)])
    [tested] = exe.run(test_program, _dense_batch(4), [loss])
    return dict(_numbered([last]), tested=tested, devices=train.device_count, **_state())


def script_gradients_can_be_summed(folder):
    _, _, loss = _classifier()
    test_program = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.SGD(0.1).minimize(loss)
    _started()
    strategy = fluid.BuildStrategy()
    strategy.gradient_scale_strategy = fluid.BuildStrategy.GradientScaleStrategy.One
    train = fluid.ParallelExecutor(False, loss.name, build_strategy=strategy)
    test = fluid.ParallelExecutor(False, main_program=test_program, share_vars_from=train)
    train.run([], _dense_batch(8))
    return dict(_state(), on_two_devices=test.run([loss.name], _dense_batch(4))[0])


def script_sequences_with_a_sparse_table(folder):
    words, target = fluid.data("words", [None, 1], "int64", 1), fluid.data("target", [None, 1])
    embedded = L.embedding(words, [6, 3], is_sparse=True)
    rnn = L.DynamicRNN()
    with rnn.block():
        step, state = rnn.step_input(embedded), rnn.memory(shape=[3])
        new = L.fc([step, state], 3, act="tanh")
        rnn.update_memory(state, new)
        rnn.output(new)
    states = rnn()
    loss = L.mean(L.square_error_cost(L.fc(L.sequence_last_step(states), 1), target))
    fluid.optimizer.SGD(0.3).minimize(loss)
    samples = [(np.random.randint(0, 6, 1 + k % 3), [k / 10]) for k in range(14)]
    exe, main = _started(), fluid.default_main_program()
    compiled = fluid.CompiledProgram(main).with_data_parallel(loss.name)
    feed = fluid.DataFeeder([words, target], PLACE).feed(samples[:7])
    [joined] = exe.run(compiled, feed, [states], return_numpy=False)
    loader = fluid.io.DataLoader.from_generator([words, target], 4)
    loader.set_sample_list_generator(paddle.batch(lambda: samples, 2), fluid.cpu_places())
    losses = [exe.run(compiled, feeds, [loss])[0] for feeds in loader()]
    return dict(_state(), losses=losses, states=np.array(joined), lod=joined.lod())


def script_py_reader_feeds_each_device(folder):
    reader = L.py_reader(8, [[-1, 3], [-1, 1]], ["float32", "int64"], use_double_buffer=False)
    x, label = L.read_file(reader)
    loss = L.mean(L.softmax_with_cross_entropy(L.fc(x, 2), label))
    fluid.optimizer.Adam(0.1).minimize(loss)
    batches = [_dense_batch(2) for _ in range(7)]
    reader.decorate_tensor_provider(lambda: ([b["x"], b["label"]] for b in batches))
    _started()
    train, losses = fluid.ParallelExecutor(False, loss.name), []
    for _ in range(2):
        reader.start()
        try:
            while True:
                losses.append(sorted(train.run([loss.name])[0]))  # Fluid's devices race for them
        except fluid.core.EOFException:
            reader.reset()
    return dict(_state(), losses=losses)
