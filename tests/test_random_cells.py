"""Random DynamicRNN cells: the compiled scan, with each pass on and off, against the reference."""

import random

import numpy as np
import pytest
from support import fresh_state, lod, on_backend, reporting

from reffluid import fluid

L = fluid.layers
PASSES = [
    "split_products",
    "work_before_gathers",
    "merge_products",
    "fuse_softmax_with_pick",
    "shorten_gathers",
    "add_within_products",
    "fuse_maps",
    "reuse_buffers",
]
CLASSES = 5


class RandomModel:
    def __init__(self, seed):
        self.choice, self.rng = random.Random(seed), np.random.RandomState(seed)
        self.widths = self.choice.sample([1, 2, 3, 4, 8, 17, 64, 70], 2)
        self.width_of_feed = {}
        self.loss, self.outputs = self.build()

    def data(self, name, lod_level):
        self.width_of_feed[name] = self.choice.choice(self.widths)
        variable = fluid.data(name, [None, self.width_of_feed[name]], "float64", lod_level)
        variable.stop_gradient = self.choice.random() < 0.3
        return variable

    def fit(self, x, width):
        return x if x.shape[1] == width else L.fc(x, width, bias_attr=self.choice.random() < 0.5)

    def derive(self, values, keys=None):
        pick = self.choice.choice
        a, b = pick(values[-3:]), pick(values)
        width = a.shape[1]

        def stopped():
            copy = L.assign(a)
            copy.stop_gradient = True
            return copy

        def attend():
            scores = L.fc(L.tanh(L.sequence_expand(self.fit(a, keys.shape[1]), keys) + keys), 1)
            weights = L.sequence_softmax(L.lod_reset(scores, keys))
            return L.sequence_pool(keys * weights, pick(["sum", "max", "last", "average"]))

        ways = [
            lambda: pick([L.tanh, L.sigmoid, L.relu, L.softmax, L.square, L.assign])(a),
            lambda: pick([L.elementwise_add, L.elementwise_sub, L.elementwise_mul])(
                a, self.fit(b, width)
            ),
            lambda: L.elementwise_max(a, self.fit(b, width) * 0.5),
            lambda: L.fc([a, b], pick(self.widths), act=pick([None, "tanh"])),
            lambda: L.fc(L.concat([a, b, pick(values)], 1), pick(self.widths)),
            lambda: L.concat([a, b], 1) if width < 40 else a,
            lambda: pick(L.split(L.fc(a, 3 * pick(self.widths)), 3)),
            lambda: pick(L.split(a, [1, -1])) if width > 1 else a,
            lambda: a * L.reduce_mean(b, 1, keep_dim=True),
            lambda: a * L.tanh(L.create_parameter([width], "float64")) + 0.5,
            lambda: (
                L.reshape(L.softmax(L.reshape(a, [-1, 2])), [-1, width]) if width % 2 == 0 else a
            ),
            lambda: L.sums([a, a, self.fit(b, width)]),
            lambda: L.gru_unit(L.fc(b, 3 * width), a, 3 * width)[pick([0, 1])],
            stopped,
        ]
        return pick(ways + [attend] * 2 * (keys is not None))()

    def scan(self, x, context, source):
        rnn, maybe = L.DynamicRNN(), lambda: self.choice.random() < 0.5
        with rnn.block():
            values = [rnn.step_input(x)]
            if maybe():
                ids = rnn.step_input(fluid.data("label", [None, 1], "int64", 1))
                size = [CLASSES, self.widths[0]]
                values.append(L.embedding(ids, size, maybe(), padding_idx=1, dtype="float64"))
            if maybe():
                values.append(rnn.static_input(context))
            keys = rnn.static_input(source) if maybe() else None
            memories = [
                rnn.memory(context, need_reorder=maybe())
                if maybe()
                else rnn.memory(shape=[width], value=0.3 * maybe(), dtype="float64")
                for width in self.widths[: self.choice.randint(0, 2)]
            ]
            values += memories
            for _ in range(self.choice.randint(1, 7)):
                values.append(self.derive(values, keys))
            for memory in memories:
                new = self.fit(self.choice.choice(values[-4:]), memory.shape[1])
                rnn.update_memory(memory, L.tanh(new) if self.choice.random() < 0.8 else memory)
            rnn.output(values[-1], self.choice.choice(values))
        return rnn()

    def build(self):
        x, context, source = self.data("x", 1), self.data("context", 0), self.data("source", 1)
        label = fluid.data("label", [None, 1], "int64", 1)
        outputs = []
        for _ in range(self.choice.randint(1, 2)):
            x, other = self.scan(x, context, source)
            outputs.append(L.sequence_pool(other, self.choice.choice(["first", "sqrt", "max"])))
            if self.choice.random() < 0.3:
                x = L.dynamic_lstm(L.fc(x, 12), 12, is_reverse=True, dtype="float64")[0]
        losses = L.cross_entropy(L.fc(x, CLASSES, act="softmax"), label)
        return L.sums([L.mean(losses), *(L.mean(L.tanh(out)) for out in outputs)]), [x, *outputs]

    def feed(self):
        lengths = [self.choice.randint(0, 6) for _ in range(self.choice.randint(0, 8))] + [2]
        source_lengths = [self.choice.randint(0, 4) for _ in lengths]

        def rows(name, count):
            return self.rng.randn(count, self.width_of_feed[name])

        return {
            "x": lod(rows("x", sum(lengths)), lengths),
            "context": rows("context", len(lengths)),
            "source": lod(rows("source", sum(source_lengths)), source_lengths),
            "label": lod(self.rng.randint(0, CLASSES, (sum(lengths), 1)), lengths),
        }


def observe(seed, backend, monkeypatch, through_tape=False):
    """Results, gradients and updated parameters over three batches, and how they were run."""
    with fresh_state():
        fluid.default_startup_program().random_seed = seed + 1
        model = RandomModel(seed)
        loss = L.reduce_prod(model.loss) if through_tape else model.loss
        fluid.optimizer.SGD(0.05).minimize(loss)
        block = fluid.default_main_program().global_block()
        parameters = [parameter.name for parameter in block.all_parameters()]
        wanted = [f"{name}@GRAD" for name in [*parameters, *model.width_of_feed]]
        fetches = [loss, *model.outputs, *filter(block.has_var, wanted), *parameters]
        exe = on_backend(backend, monkeypatch)
        exe.run(fluid.default_startup_program())
        with reporting() as report:
            runs = [
                exe.run(feed=model.feed(), fetch_list=fetches, return_numpy=False) for _ in range(3)
            ]
        return [tensor for run in runs for tensor in run], report


def assert_same(got, want):
    for ours, theirs in zip(got, want, strict=True):
        assert ours.lod() == theirs.lod()
        np.testing.assert_allclose(np.array(ours), np.array(theirs), 1e-8, 1e-10, strict=True)


@pytest.mark.parametrize("seed", range(60))
def test_compiled_cell_equals_the_reference(seed, monkeypatch):
    want, _ = observe(seed, "reference", monkeypatch)
    for disabled in ["", PASSES[seed % len(PASSES)], ",".join(PASSES)]:
        monkeypatch.setenv("REFFLUID_DISABLE", disabled)
        got, report = observe(seed, "cpu", monkeypatch)
        assert not report.fallbacks
        assert_same(got, want)


@pytest.mark.parametrize("seed", range(60, 80))
def test_region_gradient_through_the_tape_equals_the_reference(seed, monkeypatch):
    got, report = observe(seed, "cpu", monkeypatch, through_tape=True)
    fallen = {op.type for op in report.fallbacks if op.type != "sgd"}  # sparse rows fall back
    assert fallen == {"reduce_prod", "backward"}
    assert_same(got, observe(seed, "reference", monkeypatch, through_tape=True)[0])
