"""Exchange a model made of every control construct with Fluid 1.8.5, as `exchange.py` does.

    exchange_control_flow.py write FOLDER   save the model and note its results
    exchange_control_flow.py check FOLDER   load it, and require the same results

`control_flow_by_fluid` is what Fluid wrote.
"""

import json
import sys
from pathlib import Path

import numpy as np
import paddle.fluid as fluid
from exchange import built, fresh_executor, strip_call_stacks

L = fluid.layers
FEEDS = ["x", "lengths", "count"]


def feeds():
    rng = np.random.RandomState(0)
    for count, lengths in enumerate([[3], [1, 3, 2], [2, 2]]):
        x = rng.uniform(-1, 1, (len(lengths), 3, 2)).astype("float32")
        yield {"x": x, "lengths": np.array(lengths, "int64"), "count": np.array([count], "int64")}


def integer(value):
    return L.fill_constant([1], "int64", value)


def branches(state, count):
    rows = L.IfElse(L.reduce_sum(state, 1, keep_dim=True) > L.zeros([1], "float32"))
    with rows.true_block():
        rows.output(L.exp(rows.input(state)))
    with rows.false_block():
        rows.output(L.tanh(rows.input(state)))
    number = L.zeros([1], "int64")
    with L.Switch() as switch:
        with switch.case(count > integer(1)):
            L.assign(integer(7), number)
        with switch.default():
            L.assign(count, number)
    return [*rows(), number, L.switch_case(count, [lambda: state, lambda: L.fc(state, 2)])]


def network():
    x, lengths = fluid.data("x", [None, 3, 2]), fluid.data("lengths", [None], "int64")
    count, cell = fluid.data("count", [1], "int64"), L.GRUCell(2)
    steps, state = L.rnn(cell, x, sequence_length=lengths, is_reverse=True)
    first = [integer(0), L.assign(state)]
    _, looped = L.while_loop(lambda i, _: i < count, lambda i, h: [i + 1, h * state], first)
    search = L.BeamSearchDecoder(
        cell,
        start_token=0,
        end_token=1,
        beam_size=2,
        embedding_fn=lambda ids: fluid.embedding(ids, [5, 2], param_attr="table"),
        output_fn=lambda h: L.fc(h, 5, num_flatten_dims=2),
    )
    return [steps, looped, *branches(state, count), L.dynamic_decode(search, state, 3)[0]]


def write(folder):
    main, startup, targets = built(network)
    with fresh_executor() as exe:
        exe.run(startup)
        results = [[a.tolist() for a in exe.run(main, feed, targets)] for feed in feeds()]
        fluid.io.save_inference_model(str(folder), FEEDS, targets, exe, main, None, "parameters")
    (folder / "results.json").write_text(json.dumps(results) + "\n")
    if "reffluid" not in sys.modules:
        strip_call_stacks(folder / "__model__")


def check(folder):
    results = json.loads((folder / "results.json").read_text())
    with fresh_executor() as exe:
        program, _, targets = fluid.io.load_inference_model(str(folder), exe, None, "parameters")
        for feed, wanted in zip(feeds(), results):
            for got, want in zip(exe.run(program, feed, targets), wanted):
                np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


if __name__ == "__main__":
    action, chosen = sys.argv[1:]
    {"write": write, "check": check}[action](Path(chosen))
    print(f"{action} {chosen}: ok")
