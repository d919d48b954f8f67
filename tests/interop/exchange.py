"""Exchange saved models with Fluid 1.8.5. This script runs on both, so it is Python 3.7.

    exchange.py write FOLDER   train a small translator, save it in every format, note its results
    exchange.py check FOLDER   load all that, and require the same results

`saved_by_fluid` is what Fluid wrote. `make interop` remakes it, and has Fluid check what we write.
"""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import paddle.fluid as fluid
from paddle.fluid import core

L = fluid.layers
PLACE = fluid.CPUPlace()
WORDS, WIDTH, BEAM, STEPS = 7, 4, 3, 5
FEEDS = ["source", "first_ids", "first_scores"]


def feed():
    def lod(rows, dtype, *lengths):
        return fluid.create_lod_tensor(np.array(rows, dtype).reshape(-1, 1), list(lengths), PLACE)

    return {
        "source": lod([3, 1, 4, 1, 5, 2, 6], "int64", [2, 4, 1]),
        "label": np.array([[2], [0], [5]], "int64"),
        "first_ids": lod([1, 1, 1], "int64", [1] * 3, [1] * 3),
        "first_scores": lod([0, 0, 0], "float32", [1] * 3, [1] * 3),
    }


def embed(ids):
    return L.embedding(ids, [WORDS, WIDTH], param_attr="table")


def advance(word, state):
    return L.fc([word, state], WIDTH, act="tanh", param_attr=["input", "state"], bias_attr="bias")


def predict(state):
    return L.fc(state, WORDS, act="softmax", param_attr="output", bias_attr=False)


def encode():
    words = embed(fluid.data("source", [None, 1], "int64", lod_level=1))
    rnn = L.DynamicRNN()
    with rnn.block():
        word, state = rnn.step_input(words), rnn.memory(shape=[WIDTH])
        new_state = advance(word, state)
        rnn.update_memory(state, new_state)
        rnn.output(new_state)
    return L.sequence_pool(rnn(), "last")


def trainer():
    loss = L.mean(L.cross_entropy(predict(encode()), fluid.data("label", [None, 1], "int64")))
    fluid.optimizer.Adam(0.05).minimize(loss)
    return loss


def decoder():
    i, limit = L.fill_constant([1], "int64", 0), L.fill_constant([1], "int64", STEPS)
    states = L.array_write(encode(), i)
    all_ids = L.array_write(fluid.data("first_ids", [None, 1], "int64", lod_level=2), i)
    all_scores = L.array_write(fluid.data("first_scores", [None, 1], lod_level=2), i)
    going = L.less_than(i, limit)
    with L.While(going).block():
        ids, scores = L.array_read(all_ids, i), L.array_read(all_scores, i)
        state = advance(embed(ids), L.array_read(states, i))
        best, best_ids = L.topk(predict(state), BEAM)
        totals = L.elementwise_add(L.log(best), L.reshape(scores, [-1]), axis=0)
        ids, scores, parents = L.beam_search(
            ids, scores, best_ids, totals, BEAM, end_id=0, return_parent_idx=True
        )
        L.increment(i)
        L.array_write(L.gather(state, parents), i, states)
        L.array_write(ids, i, all_ids)
        L.array_write(scores, i, all_scores)
        L.logical_and(L.less_than(i, limit), L.logical_not(L.is_empty(ids)), out=going)
    return list(L.beam_search_decode(all_ids, all_scores, BEAM, end_id=0))


def built(network):
    main, startup = fluid.Program(), fluid.Program()
    startup.random_seed = 5
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        return main, startup, network()


@contextlib.contextmanager
def fresh_executor():
    with fluid.scope_guard(fluid.Scope()):
        yield fluid.Executor(PLACE)


def train(exe, program, loss):
    """The losses of three steps. The later ones depend on the optimizer's state."""
    batch = {name: feed()[name] for name in ("source", "label")}
    return [exe.run(program, batch, [loss])[0].item() for _ in range(3)]


def decode(exe, program, targets):
    batch = {name: feed()[name] for name in FEEDS}
    ids, scores = exe.run(program, batch, targets, return_numpy=False)
    return {"lod": ids.lod(), "ids": np.array(ids).tolist(), "scores": np.array(scores).tolist()}


def decode_with_predictor(config):
    config.disable_glog_info()
    tensors = [core.PaddleTensor(np.array(feed()[n]), lod=feed()[n].lod()) for n in FEEDS]
    ids, scores = core.create_paddle_predictor(config).run(tensors)
    return {"lod": ids.lod, "ids": ids.data.int64_data(), "scores": scores.data.float_data()}


def write(folder):
    training, startup, loss = built(trainer)
    decoding, _, targets = built(decoder)
    with fresh_executor() as exe:
        exe.run(startup)
        train(exe, training, loss)
        save = fluid.io.save_inference_model
        save(str(folder / "separate"), FEEDS, targets, exe, decoding)
        save(str(folder / "combined"), FEEDS, targets, exe, decoding, "program", "parameters")
        fluid.io.save_persistables(exe, str(folder), training, "persistables")
        fluid.save(training, str(folder / "checkpoint"))
        results = {"decoded": decode(exe, decoding, targets), "losses": train(exe, training, loss)}
    (folder / "results.json").write_text(json.dumps(results) + "\n")
    if "reffluid" not in sys.modules:
        for name in "separate/__model__", "combined/program", "checkpoint.pdmodel":
            strip_call_stacks(folder / name)


def strip_call_stacks(path):
    """Fluid notes where each op was added, with the paths of the machine."""
    desc = fluid.proto.framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for op in (op for block in desc.blocks for op in block.ops):
        for attr in [attr for attr in op.attrs if attr.name == "op_callstack"]:
            op.attrs.remove(attr)
    path.write_bytes(desc.SerializeToString())


def check(folder):
    results = json.loads((folder / "results.json").read_text())
    check_inference_models(folder, results["decoded"])
    check_checkpoints(folder, results["losses"])


def check_inference_models(folder, want):
    separate, combined = folder / "separate", folder / "combined"
    configs = [
        core.AnalysisConfig(str(separate)),
        core.AnalysisConfig(str(combined / "program"), str(combined / "parameters")),
    ]
    decoded = list(map(decode_with_predictor, configs))
    for model, names in (separate, []), (combined, ["program", "parameters"]):
        with fresh_executor() as exe:
            program, feeds, targets = fluid.io.load_inference_model(str(model), exe, *names)
            assert feeds == FEEDS, feeds
            decoded.append(decode(exe, program, targets))
    for got in decoded:
        assert (got["lod"], got["ids"]) == (want["lod"], want["ids"]), got
        np.testing.assert_allclose(got["scores"], want["scores"], rtol=1e-5, atol=1e-6)


def check_checkpoints(folder, losses):
    training, startup, loss = built(trainer)
    checkpoint = str(folder / "checkpoint")
    for load in [
        lambda exe: fluid.load(training, checkpoint, exe),
        lambda exe: fluid.set_program_state(training, fluid.load_program_state(checkpoint)),
        lambda exe: fluid.io.load_persistables(exe, str(folder), training, "persistables"),
    ]:
        with fresh_executor() as exe:
            exe.run(startup)
            load(exe)
            np.testing.assert_allclose(train(exe, training, loss), losses, rtol=1e-4)


if __name__ == "__main__":
    action, chosen = sys.argv[1:]
    {"write": write, "check": check}[action](Path(chosen))
    print(f"{action} {chosen}: ok")
