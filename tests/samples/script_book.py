"""Programs of the kinds in the nine chapters of the PaddlePaddle book, tiny and on made-up data."""

import numpy as np
import paddle
import paddle.fluid as fluid

L, PLACE = fluid.layers, fluid.CPUPlace()


def _made_up(count, sample):
    samples = [sample() for _ in range(count)]
    return lambda: iter(samples)


def _ids(limit, shortest=2, longest=5):
    return np.random.randint(0, limit, np.random.randint(shortest, longest + 1)).tolist()


def _train(optimizer, loss, inputs, reader, metrics=(), batch_size=4):
    """One shuffled pass, and a test pass on a clone. Returns the executor and what was seen."""
    main = fluid.default_main_program()
    test_program = main.clone(for_test=True)
    optimizer.minimize(loss)
    exe, feeder = fluid.Executor(PLACE), fluid.DataFeeder(feed_list=inputs, place=PLACE)
    exe.run(fluid.default_startup_program())
    shuffled = paddle.batch(paddle.reader.shuffle(reader, buf_size=8), batch_size=batch_size)
    seen = {}
    for name, program, batches in [
        ("train", main, shuffled),
        ("test", test_program, paddle.batch(reader, batch_size=batch_size)),
    ]:
        steps = (exe.run(program, feeder.feed(data), [loss, *metrics]) for data in batches())
        seen[name] = [[float(value) for value in step] for step in steps]
    return exe, seen


def _infer(folder, exe, feed, target):
    """Save the model, and run it in a scope of its own."""
    fluid.io.save_inference_model(folder, list(feed), [target], exe)
    with fluid.scope_guard(fluid.core.Scope()):
        program, names, targets = fluid.io.load_inference_model(folder, exe)
        [result] = exe.run(program, {n: feed[n] for n in names}, targets, return_numpy=False)
    return np.array(result)


def _sequences(*sequences):
    return fluid.create_lod_tensor(list(sequences), [[len(s) for s in sequences]], PLACE)


def _flat_sequences(*sequences):
    rows = np.array([word for sequence in sequences for word in sequence], "int64")
    return fluid.create_lod_tensor(rows, [[len(s) for s in sequences]], PLACE)


def script_1_linear_regression(folder):
    x, y = fluid.data("x", [None, 13], "float32"), fluid.data("y", [None, 1], "float32")
    predicted = L.fc(input=x, size=1, act=None)
    loss = L.mean(L.square_error_cost(input=predicted, label=y))
    reader = _made_up(14, lambda: (np.random.rand(13), np.random.rand(1)))
    exe, seen = _train(fluid.optimizer.SGD(learning_rate=0.01), loss, [x, y], reader)
    return dict(seen, inferred=_infer(folder, exe, {"x": np.ones((2, 13), "float32")}, predicted))


def _image_classifier(folder, shape, network, optimizer):
    image, label = fluid.data("image", [None, *shape]), fluid.data("label", [None, 1], "int64")
    predicted = L.fc(network(image), 4, act="softmax")
    loss, accuracy = L.mean(L.cross_entropy(predicted, label)), L.accuracy(predicted, label)
    reader = _made_up(12, lambda: (np.random.randn(np.prod(shape)), np.random.randint(4)))
    exe, seen = _train(optimizer, loss, [image, label], reader, [accuracy])
    feed = {"image": np.random.randn(1, *shape).astype("float32")}
    return dict(seen, inferred=_infer(folder, exe, feed, predicted))


def script_2_digits(folder):
    def lenet(image):
        first = fluid.nets.simple_img_conv_pool(image, 3, 3, pool_size=2, pool_stride=2, act="relu")
        return fluid.nets.simple_img_conv_pool(L.batch_norm(first), 4, 2, 2, 2, act="relu")

    return _image_classifier(folder, [1, 12, 12], lenet, fluid.optimizer.Adam(learning_rate=0.001))


def script_3_vgg(folder):
    def vgg(image):
        block = fluid.nets.img_conv_group(
            input=image,
            pool_size=2,
            pool_stride=2,
            conv_num_filter=[4, 4],
            conv_filter_size=3,
            conv_act="relu",
            conv_with_batchnorm=True,
            conv_batchnorm_drop_rate=[0.3, 0],
            pool_type="max",
        )
        hidden = L.fc(L.dropout(x=block, dropout_prob=0.5), size=6, act=None)
        return L.batch_norm(input=hidden, act="relu")

    return _image_classifier(folder, [3, 6, 6], vgg, fluid.optimizer.SGD(0.01))


def script_3_resnet(folder):
    def unit(x, channels, size, stride, act="relu"):
        convolved = L.conv2d(x, channels, size, stride, size // 2, act=None, bias_attr=False)
        return L.batch_norm(input=convolved, act=act)

    def resnet(image):
        x = unit(image, 3, 3, 1)
        x = L.elementwise_add(
            unit(unit(x, 4, 3, 2), 4, 3, 1, None), unit(x, 4, 1, 2, None), act="relu"
        )
        return L.pool2d(input=x, pool_size=4, pool_type="avg", pool_stride=1)

    return _image_classifier(folder, [3, 8, 8], resnet, fluid.optimizer.Adam(0.001))


def script_4_word_vectors(folder):
    words = [fluid.data(f"word{k}", [None, 1], "int64") for k in range(5)]
    embedded = [
        fluid.embedding(word, [9, 4], dtype="float32", is_sparse=True, param_attr="shared_w")
        for word in words[:4]
    ]
    hidden = L.fc(L.concat(embedded, axis=1), 8, act="sigmoid")
    predicted = L.fc(hidden, 9, act="softmax")
    loss = L.mean(L.cross_entropy(predicted, words[4]))
    decay = fluid.regularizer.L2DecayRegularizer(8e-4)
    optimizer = fluid.optimizer.AdagradOptimizer(learning_rate=3e-3, regularization=decay)
    exe, seen = _train(optimizer, loss, words, _made_up(12, lambda: tuple(_ids(9, 5))))
    feed = {f"word{k}": np.array([[k]], "int64") for k in range(4)}
    return dict(seen, inferred=_infer(folder, exe, feed, predicted))


def script_5_recommender(folder):
    user, movie = (fluid.data(name, [None], "int64") for name in ("user", "movie"))
    kinds, title = (fluid.data(name, [None], "int64", lod_level=1) for name in ("kinds", "title"))
    score = fluid.data("score", [None, 1], "float32")

    def table(ids):
        return fluid.embedding(ids, [7, 4], param_attr=ids.name + "_table", is_sparse=True)

    features = [
        L.fc(table(movie), 4),
        L.sequence_pool(table(kinds), pool_type="sum"),
        fluid.nets.sequence_conv_pool(table(title), 4, 3, act="tanh", pool_type="sum"),
    ]
    user_vector = L.fc(L.fc(table(user), 4), 6, act="tanh")
    movie_vector = L.fc(L.concat(features, axis=1), 6, act="tanh")
    predicted = L.scale(L.cos_sim(X=user_vector, Y=movie_vector), scale=5.0)
    loss = L.mean(L.square_error_cost(predicted, score))
    reader = _made_up(12, lambda: (*_ids(7, 2, 2), _ids(7, 1), _ids(7), [np.random.randint(5)]))
    exe, seen = _train(fluid.optimizer.SGD(0.02), loss, [user, movie, kinds, title, score], reader)
    feed = {"user": np.array([1], "int64"), "movie": np.array([2], "int64")}
    feed.update(kinds=_flat_sequences([1, 3]), title=_flat_sequences([5, 4, 6]))
    return dict(seen, inferred=_infer(folder, exe, feed, predicted))


def _sentiment(folder, network):
    words, label = fluid.data("words", [None], "int64", 1), fluid.data("label", [None, 1], "int64")
    predicted = L.fc(network(fluid.embedding(words, [11, 4], is_sparse=True)), 2, act="softmax")
    loss, accuracy = L.mean(L.cross_entropy(predicted, label)), L.accuracy(predicted, label)
    reader = _made_up(12, lambda: (_ids(11), np.random.randint(2)))
    exe, seen = _train(fluid.optimizer.Adagrad(0.002), loss, [words, label], reader, [accuracy])
    feed = {"words": _flat_sequences([1, 2, 3], [10, 4])}
    return dict(seen, inferred=_infer(folder, exe, feed, predicted))


def script_6_sentiment_by_convolution(folder):
    def network(embedded):
        pool = fluid.nets.sequence_conv_pool
        return [pool(embedded, 5, size, act="tanh", pool_type="sqrt") for size in (3, 4)]

    return _sentiment(folder, network)


def script_6_sentiment_by_stacked_lstm(folder):
    def network(embedded):
        inputs = embedded
        for depth in range(3):
            projected = L.fc(input=inputs, size=8)
            hidden, _ = L.dynamic_lstm(input=projected, size=8, is_reverse=depth % 2 == 1)
            inputs = [projected, hidden]
        return [L.sequence_pool(input=x, pool_type="max") for x in inputs]

    return _sentiment(folder, network)


def script_6_sentiment_by_dynamic_rnn(folder):
    def network(embedded):
        sentence, rnn = L.fc(embedded, 4, act="tanh"), L.DynamicRNN()
        with rnn.block():
            word = rnn.step_input(sentence)
            hidden, cell = (rnn.memory(value=0.0, shape=[4]) for _ in range(2))

            def gate():
                return L.fc(word, 4, bias_attr=True) + L.fc(hidden, 4, bias_attr=False)

            new_cell = L.sigmoid(gate()) * cell + L.sigmoid(gate()) * L.tanh(gate())
            new_hidden = L.sigmoid(gate()) * L.tanh(new_cell)
            rnn.update_memory(cell, new_cell)
            rnn.update_memory(hidden, new_hidden)
            rnn.output(new_hidden)
        return L.sequence_last_step(rnn())

    return _sentiment(folder, network)


def script_7_semantic_roles(folder):
    word, mark, target = (fluid.data(n, [None, 1], "int64", 1) for n in ("word", "mark", "target"))
    fixed = fluid.ParamAttr(name="emb", trainable=False)
    embedded = [fluid.embedding(word, [9, 4], param_attr=fixed), fluid.embedding(mark, [2, 3])]
    mixed = L.sums([L.fc(x, 8, act="tanh") for x in embedded])
    activations = dict(
        candidate_activation="relu", gate_activation="sigmoid", cell_activation="sigmoid"
    )
    hidden, _ = L.dynamic_lstm(mixed, 8, is_reverse=True, **activations)
    scores = L.sums([L.fc(x, 5, act="tanh") for x in (mixed, hidden)])
    crf = fluid.ParamAttr(name="crfw", learning_rate=0.5)
    loss = L.mean(L.linear_chain_crf(input=scores, label=target, param_attr=crf))
    path = L.crf_decoding(input=scores, param_attr=fluid.ParamAttr(name="crfw"))
    rate = L.exponential_decay(0.05, decay_steps=2, decay_rate=0.5, staircase=True)

    def sample():
        length = np.random.randint(2, 6)
        return [_ids(limit, length, length) for limit in (9, 2, 5)]

    exe, seen = _train(fluid.optimizer.SGD(rate), loss, [word, mark, target], _made_up(12, sample))
    table = fluid.global_scope().find_var("emb").get_tensor()
    table.set(np.random.randn(9, 4).astype("float32"), PLACE)
    feed = {"word": fluid.create_random_int_lodtensor([[3, 2]], [1], PLACE, low=0, high=8)}
    feed["mark"] = _sequences([0, 1, 0], [1, 0])
    return dict(seen, inferred=_infer(folder, exe, feed, path))


class AttentionCell(L.RNNCell):
    def __init__(self, size):
        self.size, self.gru = size, L.GRUCell(size)

    def call(self, step_input, hidden, encoded, keys, padding):
        query = L.unsqueeze(L.fc(hidden, self.size, bias_attr=False), [1])
        mixed = L.elementwise_add(keys, L.expand(query, [1, L.shape(query)[1], 1]))
        scores = L.squeeze(L.fc(mixed, 1, num_flatten_dims=2, bias_attr=False), [2])
        weights = L.softmax(L.elementwise_add(scores, padding))
        context = L.reduce_sum(L.elementwise_mul(encoded, weights, axis=0), dim=1)
        return self.gru(L.concat([step_input, context], axis=1), hidden)


def _translator(training, words=8, size=4, beam=2):
    def embed(ids, name):
        return fluid.embedding(ids, [words, size], param_attr=fluid.ParamAttr(name=name))

    def project(x):
        flatten = len(x.shape) - 1
        return L.fc(x, words, num_flatten_dims=flatten, param_attr=fluid.ParamAttr(name="out_w"))

    source, length = (
        fluid.data("source", [None, None], "int64"),
        fluid.data("length", [None], "int64"),
    )
    embedded = embed(source, "source_table")
    ways = [
        L.rnn(L.GRUCell(size), embedded, sequence_length=length, is_reverse=r)
        for r in (False, True)
    ]
    encoded = L.concat([outputs for outputs, _ in ways], axis=2)
    first = L.fc(L.concat([state for _, state in ways], axis=1), size, act="tanh")
    mask = L.sequence_mask(length, maxlen=L.shape(source)[1], dtype="float32")
    keys = L.fc(encoded, size, num_flatten_dims=2, bias_attr=False)
    context, cell = (
        dict(encoded=encoded, keys=keys, padding=(mask - 1.0) * 1e9),
        AttentionCell(size),
    )
    if not training:
        tile = L.BeamSearchDecoder.tile_beam_merge_with_batch
        context = {name: tile(x, beam) for name, x in context.items()}
        decoder = L.BeamSearchDecoder(cell, 0, 1, beam, lambda x: embed(x, "target_table"), project)
        return [source, length], L.dynamic_decode(decoder, first, max_step_num=3, **context)[0]
    target, label = (
        fluid.data("target", [None, None], "int64"),
        fluid.data("label", [None, None], "int64"),
    )
    outputs, _ = L.rnn(cell, embed(target, "target_table"), initial_states=first, **context)
    losses = L.softmax_with_cross_entropy(project(outputs), L.unsqueeze(label, [2]))
    return [source, length, target, label], L.reduce_sum(losses) / 6


def script_8_translation(folder):
    def batch():
        source, target = np.random.randint(2, 8, (2, 4)), np.random.randint(2, 8, (2, 4))
        return source, np.array([4, 2]), target[:, :-1], target[:, 1:]

    batches, exe, seen = _made_up(3, batch), fluid.Executor(PLACE), {}
    for training in True, False:
        main, startup = fluid.Program(), fluid.Program()
        startup.random_seed = 90
        with fluid.program_guard(main, startup), fluid.unique_name.guard():
            inputs, output = _translator(training)
            loader = fluid.io.DataLoader.from_generator(inputs, capacity=10, iterable=True)
            if training:
                fluid.clip.set_gradient_clip(fluid.clip.GradientClipByGlobalNorm(clip_norm=5.0))
                decay = fluid.regularizer.L2DecayRegularizer(regularization_coeff=1e-4)
                rate = L.learning_rate_scheduler.noam_decay(4, 100)
                fluid.optimizer.Adam(learning_rate=rate, regularization=decay).minimize(output)
        exe.run(startup)
        if not training:
            fluid.io.load_params(exe, folder, main_program=main)
        places, count = fluid.cpu_places(1), len(inputs)
        loader.set_batch_generator(lambda n=count: (b[:n] for b in batches()), places=places)
        name = output.name if training else None
        compiled = fluid.CompiledProgram(main).with_data_parallel(loss_name=name, places=places)
        for step, data in enumerate(loader()):
            [seen[f"{training} {step}"]] = exe.run(compiled, feed=data, fetch_list=[output])
        fluid.io.save_params(exe, folder, main_program=main)
    return seen


def script_9_gan(folder):
    def named(name):
        return dict(param_attr=name + "_w", bias_attr=name + "_b")

    def normalised(x, name, act):
        statistics = dict(moving_mean_name=name + "_mean", moving_variance_name=name + "_variance")
        return L.batch_norm(x, act=act, name=name, **named(name), **statistics)

    def generator(noise):
        x = normalised(L.fc(noise, 18, bias_attr=False, param_attr="G_fc"), "G_norm", "relu")
        x = L.reshape(x, [-1, 2, 3, 3])
        x = L.conv2d_transpose(x, 1, [6, 6], 5, padding=2, stride=2, act="tanh", **named("G_up"))
        return L.reshape(x, [-1, 36])

    def discriminator_loss(image, label):
        x = L.reshape(image, [-1, 1, 6, 6])
        x = fluid.nets.simple_img_conv_pool(x, 2, 3, 2, 2, act="leaky_relu", **named("D_conv"))
        logit = L.fc(normalised(x, "D_norm", "leaky_relu"), 1, act="sigmoid", **named("D_out"))
        return L.mean(L.sigmoid_cross_entropy_with_logits(x=logit, label=label))

    d_program, dg_program = fluid.Program(), fluid.Program()
    with fluid.program_guard(d_program):
        d_loss = discriminator_loss(fluid.data("image", [None, 36]), fluid.data("label", [None, 1]))
    with fluid.program_guard(dg_program):
        noise = fluid.data("noise", [None, 3])
        generated = generator(noise)
        g_program, g_test = dg_program.clone(), dg_program.clone(for_test=True)
        ones = L.fill_constant(value=1.0, dtype="float32", shape=[L.shape(noise)[0], 1])
        dg_loss = discriminator_loss(generated, ones)
    optimizer = fluid.optimizer.Adam(learning_rate=2e-4)
    optimizer.minimize(loss=d_loss)
    optimizer.minimize(
        dg_loss, parameter_list=[p.name for p in g_program.global_block().all_parameters()]
    )
    exe, losses = fluid.Executor(PLACE), []
    exe.run(fluid.default_startup_program())
    for _ in range(3):
        feed = {"noise": np.random.uniform(-1, 1, (4, 3)).astype("float32")}
        [fake] = exe.run(g_program, feed=feed, fetch_list=[generated])
        for image, truth in (fake, 0), (np.random.rand(4, 36).astype("float32"), 1):
            labelled = {"image": image, "label": np.full((4, 1), truth, "float32")}
            losses.append(exe.run(d_program, feed=labelled, fetch_list=[d_loss])[0][0])
        losses.append(exe.run(dg_program, feed=feed, fetch_list=[dg_loss])[0][0])
    return {"losses": losses, "generated": exe.run(g_test, feed, [generated])[0][0]}
