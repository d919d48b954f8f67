"""What scripts do around the network: metrics over batches, and edits of a built program."""

import numpy as np
import paddle.fluid as fluid

L, M, PLACE = fluid.layers, fluid.metrics, fluid.CPUPlace()


def _started():
    exe = fluid.Executor(PLACE)
    exe.run(fluid.default_startup_program())
    return exe


def _flat(results):
    return np.concatenate([np.ravel(result) for result in results])


def script_metrics_of_a_classifier(folder):
    x, label = fluid.data("x", [None, 2]), fluid.data("label", [None, 1], "int64")
    predicted = L.softmax(x)
    fetches, exe = [predicted, L.accuracy(predicted, label)], _started()
    precision, recall, both = M.Precision(), M.Recall(), M.CompositeMetric()
    both.add_metric(M.Precision())
    both.add_metric(M.Recall())
    accuracy, mean = M.Accuracy(), fluid.average.WeightedAverage()
    fine, coarse = M.Auc("fine"), M.Auc("coarse", num_thresholds=5)
    observed = {}
    for step, size in enumerate([9, 1, 14, 6]):
        if step == 2:
            for metric in precision, recall, accuracy, mean:
                metric.reset()
        labels = np.random.randint(0, 2, (size, 1)).astype("int64")
        feed = {"x": (np.random.randn(size, 2) + labels * [0, 1]).astype("float32")}
        scores, share = exe.run(feed=dict(feed, label=labels), fetch_list=fetches)
        for metric in precision, recall, both:
            metric.update(scores[:, 1:], labels)
        fine.update(scores, labels)
        coarse.update(scores, labels)
        accuracy.update(share, size)
        mean.add(share, size)
        metrics = precision, recall, both, accuracy, mean, fine, coarse
        observed[f"step {step}"] = _flat(metric.eval() for metric in metrics)
        observed[f"counts {step}"] = [precision.tp, precision.fp, recall.tp, recall.fn]
    return observed


def script_metrics_of_a_tagger(folder):
    tags, truth = (fluid.data(name, [None, 1], "int64", 1) for name in ("tags", "truth"))
    counts = L.chunk_eval(tags, truth, "IOB", 2)[3:]
    fetches = [*counts, *L.edit_distance(tags, truth, normalized=False)]
    in_graph = [
        fluid.evaluator.ChunkEvaluator(tags, truth, "IOB", 2, [1]),
        fluid.evaluator.EditDistance(tags, truth),
    ]
    chunks, distance, exe, observed = M.ChunkEvaluator(), M.EditDistance("distance"), _started(), {}
    for evaluator in in_graph:
        evaluator.reset(exe)
    for step, lengths in enumerate([[5, 1, 8], [2], [7, 3], [1, 1, 6]]):
        if step == 2:
            chunks.reset()
            distance.reset()
            in_graph[0].reset(exe)
        right = np.random.randint(0, 5, (sum(lengths), 1)).astype("int64")
        guessed = np.where(np.random.rand(*right.shape) < 0.3, 0, right)
        feed = {
            "tags": fluid.create_lod_tensor(guessed, [lengths], PLACE),
            "truth": fluid.create_lod_tensor(right, [lengths], PLACE),
        }
        fetched = exe.run(feed=feed, fetch_list=fetches)
        chunks.update(*fetched[:3])
        distance.update(*fetched[3:])
        observed[f"step {step}"] = _flat([*chunks.eval(), *distance.eval()])
        observed[f"in the graph {step}"] = _flat(x for each in in_graph for x in each.eval(exe))
    return observed


def script_edits_through_desc(folder):
    x, y = fluid.data("x", [None, 2]), fluid.data("y", [None, 2])
    total, _ = L.elementwise_add(L.tanh(x), y), L.exp(x)
    out = L.scale(total, 2.0, 1.0)
    program, exe = fluid.default_main_program(), _started()
    block, feed = program.desc.block(0), {n: np.random.randn(3, 2).astype("float32") for n in "xy"}
    squash, add, _, scale = (op.desc for op in program.global_block().ops)
    assert (add.type(), add.input_names(), add.input("Y")) == ("elementwise_add", ["X", "Y"], ["y"])
    assert block.op(3).output_arg_names() == scale.output("Out") == [out.name]
    assert block.has_var(b"x") and block.find_var(b"z") is None
    assert sorted(v.name() for v in block.all_vars()) == sorted(program.global_block().vars)
    observed = {"read": [block.id, block.parent, scale.attr("bias"), *block.var(b"y").shape()]}
    edits = {
        "none": program.desc.flush,
        "attribute": lambda: scale._set_attr("scale", 3.0),
        "no attribute": lambda: scale.remove_attr("bias"),
        "type": lambda: squash.set_type("sigmoid"),
        "input": lambda: add.set_input("Y", ["x"]),
        "renamed": lambda: squash._rename_input("x", "y"),
        "removed": lambda: block._remove_op(2, 3),
    }
    for name, edit in edits.items():
        edit()
        program._sync_with_cpp()
        observed[name] = np.append(exe.run(feed=feed, fetch_list=[out])[0], block.op_size())
    fluid.io.save_inference_model(folder, ["y", "x"], [out], exe)
    loaded, feeds, targets = fluid.io.load_inference_model(folder, exe)
    assert loaded.desc.get_feed_target_names() == feeds == ["y", "x"]
    assert loaded.desc.get_fetch_target_names() == [target.name for target in targets]
    return observed
