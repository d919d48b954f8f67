"""DataFeeder, DataLoader, PyReader and py_reader. Shapes and names are those that Fluid gives."""

import itertools
import multiprocessing
import threading

import numpy as np
import paddle
import pytest
from support import lod, started

from reffluid import FeedError, LoDError, ProgramError, UnsupportedError, fluid

L, PLACE = fluid.layers, fluid.CPUPlace()
from_generator = fluid.io.DataLoader.from_generator


@pytest.mark.parametrize(
    ("declared", "lod_level", "items", "shape", "lengths"),
    [
        ([-1, 1], 0, [1, 2], (2, 1), []),
        ([-1], 0, [[1], [2]], (2,), []),
        ([-1, 2, 2], 0, [[1, 2, 3, 4]] * 3, (3, 2, 2), []),
        ([-1, 3], 0, [[1, 2]] * 3, (3, 2), []),
        ([-1, -1, 1], 0, [[1, 2]] * 3, (3, 2), []),
        ([-1, 1], 0, [], (0, 1), []),
        ([-1, 1], 0, ["1", "2"], (2, 1), []),
        ([-1, 1], 1, [[1, 2], [3]], (3, 1), [[2, 1]]),
        ([-1], 1, [np.array([1, 2]), (3,)], (3,), [[2, 1]]),
        ([-1, 2], 1, [[[1, 2]], []], (1, 2), [[1, 0]]),
        ([-1, 1], 1, [[], []], (0, 1), [[0, 0]]),
        ([-1, 1], 2, [[[1], [2, 3]], [[4]]], (4, 1), [[2, 1], [1, 2, 1]]),
    ],
)
def test_feeder_stacks_as_fluid_does(declared, lod_level, items, shape, lengths):
    fluid.data("x", declared, "int64", lod_level)
    tensor = fluid.DataFeeder(["x"], PLACE).feed([(item,) for item in items])["x"]
    assert (np.array(tensor).shape, np.array(tensor).dtype) == (shape, np.int64)
    assert tensor.recursive_sequence_lengths() == lengths


@pytest.mark.parametrize(
    ("lod_level", "samples", "error", "message"),
    [
        (0, [([1, 2], 0)], FeedError, "each of x, but has 2"),
        (0, [1, 2], FeedError, "bare int"),
        (0, [([1, 2],), ([1],)], FeedError, "lod_level=1"),
        (1, [(1,)], FeedError, "do not fit x"),
        (1, [([1, 2],), ([3, 4],)], LoDError, "4 elements in all, but make 2 rows"),
    ],
)
def test_feeder_refuses_samples_that_do_not_fit(lod_level, samples, error, message):
    feeder = fluid.DataFeeder([fluid.data("x", [-1, 2], "int64", lod_level)], PLACE)
    with pytest.raises(error, match=message):
        feeder.feed(samples)


def samples():
    return (([n], [1] * n) for n in range(1, 6))


def sample_lists():
    return paddle.batch(samples, 2)()


def batches():
    for batch in sample_lists():
        lengths = [len(words) for _, words in batch]
        yield [x for x, _ in batch], lod(np.ones((sum(lengths), 1), "int64"), lengths)


def inputs():
    return [fluid.data("x", [-1, 1]), fluid.data("words", [-1, 1], "int64", 1)]


def totals(x, words):
    return [L.reduce_sum(x), L.reduce_sum(words)]


TOTALS = [[3, 3], [7, 7], [5, 5]]
SOURCES = {
    "sample_generator": (samples, 2, False),
    "sample_list_generator": (sample_lists,),
    "batch_generator": (batches,),
}


def until_eof(exe, fetches, program=None):
    seen = []
    with pytest.raises(fluid.core.EOFException):
        for _ in range(10):
            seen.append([int(value) for value in exe.run(program, fetch_list=fetches)])
    return seen


def test_feeder_for_several_devices():
    feeder = fluid.DataFeeder(inputs(), PLACE)
    assert [len(feeds) for feeds in feeder.decorate_reader(sample_lists, True, 2)()] == [2]
    assert len(list(feeder.decorate_reader(sample_lists, False)())) == 3
    assert [f["x"].shape()[0] for f in feeder.feed_parallel(list(sample_lists()), 3)] == [2, 2, 1]
    with pytest.raises(FeedError, match="3 batches for 2 devices"):
        feeder.feed_parallel(list(sample_lists()), 2)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("iterable", [True, False])
@pytest.mark.parametrize(
    ("make", "verb"), [(from_generator, "set"), (fluid.io.PyReader, "decorate")]
)
def test_every_form_gives_the_same_passes(backend, make, verb, iterable, source):
    loader = make(variables := inputs(), capacity=4, iterable=iterable)
    getattr(loader, f"{verb}_{source}")(*SOURCES[source], places=fluid.cpu_places(1))
    fetches, exe = totals(*variables), started()
    for _ in range(2):
        if iterable:
            seen = [list(map(int, exe.run(feed=feed, fetch_list=fetches))) for feed in loader()]
        else:
            loader.start()
            seen = until_eof(exe, fetches)
            loader.reset()
        assert seen == TOTALS


@pytest.mark.parametrize(("drop_last", "sizes"), [(True, [2]), (False, [2, 1])])
def test_a_step_has_one_batch_for_each_place(drop_last, sizes):
    def refilled():
        array = np.zeros((1, 1), "float32")
        for array[0, 0] in range(3):
            yield [array]

    loader = from_generator(inputs()[:1], 4, return_list=True, drop_last=drop_last)
    steps = list(loader.set_batch_generator(refilled, fluid.cpu_places(2)))
    assert [len(step) for step in steps] == sizes
    assert [np.array(tensor).item() for [tensor] in steps[0]] == [0, 1]


@pytest.mark.parametrize("by_data", [True, False])
def test_py_reader(backend, by_data):
    if by_data:
        reader = L.create_py_reader_by_data(4, inputs(), name="train")
        reader.decorate_tensor_provider(batches)
    else:
        reader = L.py_reader(4, [[-1, 1], [-1, 1]], ["float32", "int64"], [0, 1])
        reader.decorate_paddle_reader(sample_lists)
    x, words = L.read_file(L.double_buffer(reader))
    assert reader.name == ("train_double_buffer" if by_data else "double_buffer_0")
    assert (x.name, words.name, words.lod_level) == ("read_file_0.tmp_0", "read_file_0.tmp_1", 1)
    fetches, exe = totals(x, words), started()
    reader.start()
    exe.run(fetch_list=fetches)
    reader.reset()
    reader.start()
    assert until_eof(exe, fetches) == TOTALS
    assert until_eof(exe, fetches) == []


def test_a_clone_shares_the_readers_that_it_was_made_with(backend):
    variables = inputs()
    fetches = totals(*variables)
    other = fluid.default_main_program().clone(for_test=True)
    loader = from_generator(variables, 4, iterable=False).set_batch_generator(batches)
    with fluid.program_guard(other):
        shorter = from_generator(variables, 4, iterable=False).set_sample_generator(samples, 5)
    clone, exe = fluid.default_main_program().clone(for_test=True), started()
    loader.start()
    shorter.start()
    assert int(exe.run(fetch_list=fetches)[0]) == 3
    assert until_eof(exe, fetches, other) == [[15, 15]]
    assert until_eof(exe, fetches, clone) == TOTALS[1:]


def test_a_program_with_a_reader_is_saved_without_it(backend, tmp_path):
    reader = L.py_reader(4, [[-1, 1]], ["float32"])
    x = L.read_file(reader)
    y = L.fc(x, 1, param_attr=fluid.initializer.Constant(2))
    exe = started()
    fluid.io.save_inference_model(tmp_path, [x.name], [y], exe)
    fluid.io.save_persistables(exe, tmp_path / "all")
    fluid.save(fluid.default_main_program(), str(tmp_path / "checkpoint"))
    fluid.load(fluid.default_main_program(), str(tmp_path / "checkpoint"), exe)
    program, [name], fetches = fluid.io.load_inference_model(tmp_path, exe)
    assert float(exe.run(program, {name: np.ones((1, 1), "float32")}, fetches)[0]) == 2
    assert fluid.core.VarDesc.VarType.READER not in [v.type for v in program.list_vars()]


def test_a_reader_must_be_started_unless_its_variables_are_fed(backend):
    x = fluid.data("x", [-1, 1])
    from_generator([x], 4, iterable=False)
    total, exe = L.reduce_sum(x), started()
    assert float(exe.run(feed={"x": [[4.0]]}, fetch_list=[total])[0]) == 4
    with pytest.raises(FeedError, match="reader of x has not been started"):
        exe.run(fetch_list=[total])


@pytest.mark.parametrize("iterable", [True, False])
def test_an_error_in_the_reader_reaches_the_loop(backend, iterable):
    def broken():
        yield from samples()
        raise KeyError("line 7")

    loader = from_generator(variables := inputs(), 4, iterable=iterable)
    loader.set_sample_generator(broken, 2)
    fetches, exe, seen = totals(*variables), started(), []
    with pytest.raises(KeyError, match="line 7"):
        for feed in loader() if iterable else loader.start() or [None] * 5:
            seen.append(int(exe.run(feed=feed, fetch_list=fetches)[0]))
    assert seen == [3, 7]


@pytest.mark.parametrize("ending", ["error", "reset"])
@pytest.mark.parametrize("kind", ["DataLoader", "PyReader", "py_reader"])
def test_a_loader_hears_from_its_workers_and_ends_them(kind, ending):
    def source():
        for n in itertools.count():
            yield [({}["line 7"] if n == 3 and ending == "error" else [n],)]

    readers, earlier = paddle.reader, set(threading.enumerate())
    ahead = readers.buffered(readers.multiprocess_reader([source]), 2)
    if kind == "py_reader":
        x = L.read_file(loader := L.py_reader(4, [[-1, 1]], ["float32"]))
        loader.decorate_paddle_reader(ahead)
    else:
        make = from_generator if kind == "DataLoader" else fluid.io.PyReader
        loader = make([x := fluid.data("x", [-1, 1])], 4, iterable=False)
        loader.set_sample_list_generator(ahead)
    exe = started()
    loader.start()
    assert [exe.run(fetch_list=[x])[0].item() for _ in range(3)] == [0, 1, 2]
    if ending == "error":
        with pytest.raises(KeyError, match="line 7"):
            exe.run(fetch_list=[x])
    else:
        loader.reset()
    for thread in set(threading.enumerate()) - earlier:
        thread.join(120)
        assert not thread.is_alive()
    assert not multiprocessing.active_children()


def test_misuse_is_explained(backend):
    iterable, started_kind = (from_generator(inputs(), 4, iterable=kind) for kind in (True, False))
    for call, error, message in [
        (iterable, FeedError, "nothing to read"),
        (lambda: iterable.queue, AttributeError, "no queue"),
        (iterable.start, ProgramError, "neither started"),
        (started_kind, ProgramError, "iterable=False"),
        (lambda: iterable.set_batch_generator(batches()), FeedError, "without calling"),
        (lambda: iterable.set_sample_generator(samples, 0), FeedError, "batch_size"),
        (lambda: list(iterable.set_sample_list_generator(samples)), FeedError, "paddle.batch"),
        (lambda: L.read_file(iterable), ProgramError, "py_reader"),
        (lambda: L.py_reader(4, [[1]], []), ProgramError, "0 dtypes"),
        (lambda: fluid.io.DataLoader([1]), UnsupportedError, "from_generator"),
        (started().train_from_dataset, UnsupportedError, "out of reffluid's scope"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_reader_whose_variables_are_pruned_is_not_read(backend):
    L.read_file(L.py_reader(4, [[-1, 1]], ["float32"]))
    one = L.fill_constant([1], "float32", 1)
    assert float(started().run(fluid.default_main_program()._prune(one), None, [one])[0]) == 1
