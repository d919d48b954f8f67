"""Each mistake on which Fluid crashes or computes from garbage gets one error on every backend."""

import re
import types

import numpy as np
import pytest
from spoiling import Sweep
from support import fresh_state, lod, reporting, stored

import reffluid
from reffluid import fluid
from reffluid.core.backend import load_backend

L = fluid.layers
PLACES = [reffluid.ReferencePlace(), fluid.CPUPlace(), fluid.OpenCLPlace(0)]


def tagger():
    """Reads its inputs at the top, in a DynamicRNN and in a While, and trains with Adam."""
    words, tags = (L.data(name, [1], dtype="int64", lod_level=1) for name in ("words", "tags"))
    frames, label = L.data("frames", [2], lod_level=1), L.data("label", [1], dtype="int64")
    row, slot, place, over, floor, modulus = (
        L.data(name, [1], False, "int64")
        for name in ("row", "slot", "place", "over", "floor", "modulus")
    )
    table, rnn = L.create_parameter([3, 2], "float32", "table"), L.DynamicRNN()
    with rnn.block():
        word, frame, state = rnn.step_input(words), rnn.step_input(frames), rnn.memory(shape=[2])
        new = L.embedding(word, [5, 2]) + L.fc(frame, 2) + state
        rnn.update_memory(state, new)
        rnn.output(new)
    states = rnn()
    costs = L.linear_chain_crf(states, tags, "moves")
    costs += L.cross_entropy(L.softmax(L.sequence_pool(states, "sum")), label)
    i, total = L.zeros([1], "int64"), L.zeros([1, 2], "float32")
    total.stop_gradient = False
    slots = L.array_write(total, L.zeros([1], "int64"))
    going = L.less_than(i, two := L.fill_constant([1], "int64", 2))
    with L.While(going).block():
        L.array_write(L.gather(table, row + i), place, slots)
        L.assign(total + L.array_read(slots, slot), total)
        L.elementwise_div(i, over), L.elementwise_floordiv(i, floor), L.elementwise_mod(i, modulus)
        L.less_than(L.increment(i), two, cond=going)
    loss = L.mean(costs) + L.mean(total)
    fluid.optimizer.Adam(0.1).minimize(loss)
    return loss


def replaced(rows):
    tensor = lod(GOOD["words"], [2, 1])
    tensor.set(np.zeros((rows, 1), "int64"), fluid.CPUPlace())
    return tensor


GOOD = {
    "words": lod([[1], [4], [0]], [2, 1]),
    "tags": lod([[1], [0], [1]], [2, 1]),
    "frames": lod(np.float32([[1, 2], [3, 4], [5, 6]]), [2, 1]),
    "label": [[0], [1]],
    **dict(row=[1], slot=[1], place=[1], over=[1], floor=[1], modulus=[1]),
}

MISTAKES = {
    "fewer rows set after the LoD": (
        {"words": replaced(2)},
        "LoD",
        "feed words, the lengths [2, 1]",
    ),
    "more rows set after the LoD": ({"words": replaced(4)}, "LoD", "the data has 4 rows"),
    "no LoD": ({"words": np.array(GOOD["words"])}, "LoD", "feed words as fluid.create_lod"),
    "unequal step inputs": ({"frames": lod(GOOD["frames"], [1, 2])}, "LoD", "lengths [1, 2]"),
    "id too large": ({"words": lod([[1], [5], [0]], [2, 1])}, "Range", "at step 1 of the Dynamic"),
    "id negative": ({"words": lod([[1], [1], [-2]], [2, 1])}, "Range", "holds -2"),
    "id beyond 32 bits": ({"words": lod([[2**32]] * 3, [2, 1])}, "Range", "holds 4294967296"),
    "label too large": ({"label": [[0], [2]]}, "Range", "holds 2 at position 1"),
    "label negative": ({"label": [[-1], [0]]}, "Range", "holds -1"),
    "too few labels": ({"label": [[0]]}, "Shape", "one label per row"),
    "tag of -1": ({"tags": lod([[1], [-1], [1]], [2, 1])}, "Range", "holds -1"),
    "tags of other lengths": ({"tags": lod(GOOD["tags"], [1, 2])}, "LoD", "same lengths"),
    "gather just past the end": ({"row": [2]}, "Range", "at step 1 of the While"),
    "gather far past the end": ({"row": [10**12]}, "Range", "holds 1000000000000"),
    "gather at -1": ({"row": [-1]}, "Range", "holds -1"),
    "array_read past the end": ({"slot": [2]}, "Range", "L.array_read(slots, slot)"),
    "array_read at -1": ({"slot": [-1]}, "Range", "L.array_read(slots, slot)"),
    "array_write at -1": ({"place": [-1]}, "Range", "L.array_write("),
    "float64": ({"frames": lod(np.ones((3, 2)), [2, 1])}, "DType", "the feed frames has the wrong"),
    "float ids": ({"words": lod(np.ones((3, 1)), [2, 1])}, "DType", "feed words as int64"),
    "wrong width": ({"frames": lod(np.ones((3, 3), "f"), [2, 1])}, "Shape", "feed frames with"),
    "missing feed": ({"label": None}, "Feed", "label was not fed"),
    "division by 0": ({"over": [0]}, "Range", "y = over"),
    "floor division by 0": ({"floor": [0]}, "Range", "y = floor"),
    "remainder by 0": ({"modulus": [0]}, "Range", "y = modulus"),
}


@pytest.fixture(scope="module")
def model():
    with fresh_state():
        main, startup = fluid.default_main_program(), fluid.default_startup_program()
        startup.random_seed = 1
        loss = tagger()
    names = [variable.name for variable in startup.list_vars() if variable.persistable]
    return types.SimpleNamespace(main=main, startup=startup, loss=loss, names=names)


def train(model, place, mistake=None, warm=True):
    """The error of the mistake, and all that is stored after good steps around it."""
    exe, error = fluid.Executor(place), None
    with fluid.scope_guard(fluid.Scope()):
        fluid.Executor(PLACES[0]).run(model.startup)
        for _ in range(2 * warm):
            exe.run(model.main, GOOD, [model.loss])
        if mistake:
            with pytest.raises(reffluid.ReffluidError) as caught:
                mistake(exe)
            error = caught.value
        exe.run(model.main, GOOD, [model.loss])
        return error, [stored(name).tobytes() for name in model.names]


def refused(model, mistake, warm=True):
    """The one error. Training goes on, bit for bit, as if the mistake had not been made."""
    errors = []
    for place in PLACES:
        error, state = train(model, place, mistake, warm)
        assert state == train(model, place, warm=warm)[1], place
        errors.append(error)
    [(_, text)] = {(type(error), str(error)) for error in errors}
    assert len(text.splitlines()) <= 20
    assert "test_bad_input.py:" in text
    assert "\nFix: " in text
    return errors[0]


def test_the_model_runs_natively(model):
    for place in PLACES[1:]:
        with reporting() as report:
            train(model, place)
        assert not report.fallbacks


@pytest.mark.parametrize("name", MISTAKES)
def test_a_bad_batch_after_good_ones(model, name):
    change, kind, words = MISTAKES[name]
    feed = {key: value for key, value in (GOOD | change).items() if value is not None}
    error = refused(model, lambda exe: exe.run(model.main, feed, [model.loss]))
    assert type(error).__name__ == f"{kind}Error"
    assert words in str(error)
    assert "DType" not in kind or "fc_0.w_0" not in str(error)


def test_a_bad_first_batch(model):
    fresh = types.SimpleNamespace(**vars(model) | {"main": model.main.clone()})
    feed = GOOD | MISTAKES["id too large"][0]
    error = refused(fresh, lambda exe: exe.run(fresh.main, feed, [fresh.loss]), warm=False)
    assert isinstance(error, reffluid.RangeError)


def test_a_scope_without_parameters(model):
    error = refused(model, lambda exe: exe.run(model.main, GOOD, [model.loss], scope=fluid.Scope()))
    assert isinstance(error, reffluid.UnsetError)


@pytest.mark.parametrize("damage", ["cut in the data", "cut in the header", "empty", "other shape"])
def test_a_bad_parameter_file(model, damage, tmp_path):
    exe = fluid.Executor(PLACES[0])
    exe.run(model.startup)
    fluid.io.save_persistables(exe, tmp_path, model.main)
    whole = (tmp_path / "table").read_bytes()
    kept = {"cut in the data": whole[:-4], "cut in the header": whole[:9], "empty": b""}
    (tmp_path / "table").write_bytes(kept.get(damage, (tmp_path / "moves").read_bytes()))
    error = refused(model, lambda exe: fluid.io.load_persistables(exe, tmp_path, model.main))
    assert isinstance(error, reffluid.FileError)
    assert "table" in error.cause


@pytest.mark.parametrize("where", ["top", "branch", "loop"])
def test_the_gradient_of_array_read_waits_for_the_check_of_its_index(where):
    x, slot = L.data("x", [2], stop_gradient=False), L.data("slot", [1], False, "int64")
    zero, one = L.zeros([1], "int64"), L.ones([1], "int64")
    slots = L.array_write(L.tanh(x), one, L.array_write(x, zero))

    def added(to=x):
        return to + L.array_read(slots, slot)

    def turn(i, total):
        return i + 1, added(total)

    out = {
        "top": added,
        "branch": lambda: L.cond(slot != one, added, lambda: x * 1),
        "loop": lambda: L.while_loop(lambda i, _: i <= slot * zero, turn, [zero + 0, x * 1])[1],
    }[where]()
    fetches = [out, *fluid.gradients(out, x, L.data("seed", [2]))]
    feed = {"x": [[1, 2]], "seed": [[1, 1]], "slot": [0]}
    with reporting() as report:
        fluid.Executor(PLACES[1]).run(None, feed, fetches)
    uses = re.findall(r"(load|store)_slots\(\w+, slot\b", "".join(map(str, report.compiled)))
    assert uses == ["load", "store"]
    for exe in map(fluid.Executor, PLACES):
        for index in -1, 2, 2**40:
            assert exe.run(None, feed, fetches)[1].tolist() == [[2, 2]]
            with pytest.raises(reffluid.RangeError, match=f"slot {index}"):
                exe.run(None, feed | {"slot": [index]}, fetches)


def test_a_mistake_that_only_the_backward_pass_meets():
    x, weights = L.data("x", [2]), L.data("weights", [2])
    out = L.fc(x, 2, bias_attr=False)
    [parameter] = fluid.default_main_program().all_parameters()
    fluid.optimizer.SGD(1.0).apply_gradients(
        [(parameter, *fluid.gradients(out, parameter, weights))]
    )
    texts = set()
    for exe in map(fluid.Executor, PLACES):
        exe.run(fluid.default_startup_program())
        exe.run(feed={"x": [[1, 2]] * 3, "weights": [[1, 1]] * 3})
        before = stored(parameter.name)
        with pytest.raises(reffluid.ShapeError, match="target gradient") as caught:
            exe.run(feed={"x": [[1, 2]] * 3, "weights": [[1, 1]] * 2})
        np.testing.assert_array_equal(stored(parameter.name), before)
        texts.add(str(caught.value))
    assert len(texts) == 1


@pytest.mark.parametrize(
    "layer", [L.reduce_sum, L.mean, L.cumsum, L.abs, lambda x: x + x, lambda x: L.scale(x, 2.0)]
)
def test_arithmetic_refuses_a_mask_of_bools(backend, layer):
    out = layer(L.data("mask", [2]))
    with pytest.raises(reffluid.DTypeError, match="the feed mask"):
        fluid.Executor().run(feed={"mask": np.ones((2, 2), bool)}, fetch_list=[out])


def test_a_loss_that_a_feed_has_made_an_integer(backend):
    x = L.data("x", [2], stop_gradient=False)
    gradients = fluid.gradients(L.reduce_sum(x * x), x)
    with pytest.raises(reffluid.DTypeError, match="the feed x"):
        fluid.Executor().run(feed={"x": np.int64([[1, 2]])}, fetch_list=gradients)


def test_a_size_that_no_memory_holds(backend):
    out = L.sequence_mask(L.data("lengths", [1], False, "int64"))
    with pytest.raises(MemoryError, match="needs more memory"):
        fluid.Executor().run(feed={"lengths": [2**55]}, fetch_list=[out])


@pytest.mark.parametrize(
    "op_type", ["beam_search_decode", "crf_decoding", "lookup_table", "sequence_pool", "top_k"]
)
def test_spoiled_inputs_give_the_references_result_or_error(op_type):
    sweep = Sweep(load_backend("cpu"), every=5 if op_type == "beam_search_decode" else 1)
    sweep.op(op_type, examples=1)
    assert not sweep.faults
    assert sweep.counts["refused"]
    assert sweep.counts["accepted"]
