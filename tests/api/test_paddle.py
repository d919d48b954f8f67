"""`paddle.batch`, `paddle.reader`, `paddle.compat` and the helpers in `paddle.dataset`."""

import itertools
import multiprocessing
import os
import random
import sys
import threading

import numpy as np
import paddle
import pytest
from support import in_child

from reffluid import FeedError, UnsupportedError

R = paddle.reader


def counting(n, start=0):
    return lambda: iter(range(start, n))


def broken():
    yield 0
    raise KeyError("line 7")


def test_batch():
    assert list(paddle.batch(counting(5), 2, drop_last=True)()) == [[0, 1], [2, 3]]
    assert list(paddle.batch(counting(0), 2)()) == []
    with pytest.raises(FeedError, match="batch_size is 0"):
        paddle.batch(counting(5), 0)


def test_plain_decorators_can_be_read_twice():
    once = iter(range(3))
    cases = [
        (R.cache(lambda: once), [0, 1, 2]),
        (R.map_readers(pow, counting(3), counting(9, 2)), [0, 1, 16]),
        (R.chain(counting(2), counting(1)), [0, 1, 0]),
        (R.firstn(itertools.count, 2), [0, 1]),
        (R.buffered(counting(50), 3), list(range(50))),
        (R.xmap_readers(str, counting(20), 3, 2, order=True), list(map(str, range(20)))),
        (R.compose(counting(1), counting(2), check_alignment=False), [(0, 0)]),
    ]
    for reader, expected in cases:
        assert list(reader()) == list(reader()) == expected


def test_compose_refuses_unequal_lengths():
    with pytest.raises(R.ComposeNotAligned):
        list(R.compose(counting(1), counting(2))())


def test_shuffle_gives_fluids_order_for_a_seed():
    random.seed(1)
    assert list(R.shuffle(counting(7), 4)()) == [3, 0, 2, 1, 6, 4, 5]


@pytest.mark.parametrize("use_pipe", [True, False])
def test_multiprocess_reader_gives_every_sample_once(use_pipe):
    def arrays():
        yield np.arange(3), os.getpid()

    reader = R.multiprocess_reader([counting(300), counting(600, 300)], use_pipe)
    assert sorted(reader()) == list(range(600))
    [(array, process)] = R.multiprocess_reader([arrays], use_pipe)()
    assert array.tolist() == [0, 1, 2] and process != os.getpid()


@pytest.mark.parametrize(
    "reader",
    [
        R.buffered(broken, 1),
        R.xmap_readers(str, broken, 2, 2),
        R.xmap_readers(lambda _: {}["line 7"], counting(3), 2, 2),
        R.multiprocess_reader([broken, itertools.count]),
    ],
)
def test_an_error_in_a_worker_reaches_the_consumer(reader):
    with pytest.raises(KeyError, match="line 7"):
        list(reader())
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, BaseException, StopIteration])
@pytest.mark.parametrize(
    "decorated",
    [
        lambda reader: R.buffered(reader, 1),
        lambda reader: R.multiprocess_reader([reader]),
        lambda reader: R.xmap_readers(lambda _: reader(), counting(3), 2, 2),
        lambda reader: R.map_readers(lambda _: reader(), counting(3)),
    ],
)
def test_no_kind_of_error_passes_for_the_end_or_for_silence(decorated, error):
    def failing():
        raise error

    with pytest.raises((error, RuntimeError) if error is StopIteration else error):
        list(decorated(failing)())


WORKING_AHEAD = [
    R.buffered(itertools.count, 1),
    R.multiprocess_reader([itertools.count]),
    R.xmap_readers(int, itertools.count, 2, 2),
    R.xmap_readers(int, R.buffered(R.multiprocess_reader([itertools.count]), 2), 2, 2),
]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("reader", WORKING_AHEAD)
def test_a_pass_stays_with_the_process_that_began_it(reader):
    def child():
        with pytest.raises(FeedError, match="forked"):
            next(samples)

    samples = reader()
    assert next(samples) == 0
    assert in_child(child) == 0
    assert list(itertools.islice(samples, 50)) == list(range(1, 51))


def test_a_reader_process_that_dies_is_reported():
    with pytest.raises(FeedError, match="exit code 3"):
        list(R.multiprocess_reader([lambda: os._exit(3)])())


def test_workers_stop_when_a_pass_is_abandoned():
    before = set(threading.enumerate())
    for reader in WORKING_AHEAD:
        assert list(R.firstn(reader, 3)()) == [0, 1, 2]
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
    assert not multiprocessing.active_children()


def test_compat():
    compat, words = paddle.compat, ["é", 1]
    assert compat.to_text({b"a": b"b"}) == {"a": "b"}
    assert compat.to_bytes(words, inplace=True) is words
    assert words == [b"\xc3\xa9", 1]
    assert [compat.round(x) for x in (0.5, 2.5, -1.5)] == [1, 3, -2]


def test_download_only_finds_what_is_there(tmp_path, monkeypatch):
    common = paddle.dataset.common
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    arguments = "somewhere/words.txt", "mine", "900150983cd24fb0d6963f7d28e17f72"
    with pytest.raises(UnsupportedError, match="it is missing"):
        common.download(*arguments)
    file = tmp_path / "mine" / "words.txt"
    common.must_mkdirs(file.parent)
    file.write_text("ab")
    with pytest.raises(UnsupportedError, match="MD5"):
        common.download(*arguments)
    file.write_text("abc")
    assert common.download(*arguments) == str(file)


def test_split_files_are_shared_among_trainers(tmp_path):
    common = paddle.dataset.common
    common.split(counting(5), 2, str(tmp_path / "%d.part"))
    shares = [list(common.cluster_files_reader(str(tmp_path / "*"), 2, k)()) for k in (0, 1)]
    assert shares == [[0, 1, 4], [2, 3]]


def test_image_crops():
    image, rows = paddle.dataset.image, np.arange(24).reshape(2, 4, 3)
    assert np.array_equal(image.center_crop(rows, 2), rows[:, 1:3])
    assert np.array_equal(image.to_chw(image.left_right_flip(rows))[0, 0], [9, 6, 3, 0])
    assert {image.random_crop(rows, 2)[0, 0, 0] for _ in range(200)} == {0, 3, 6}
    with pytest.raises(FeedError, match="cannot be cut"):
        image.center_crop(rows, 3)


def test_loading_an_image_names_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    (tmp_path / "a.pgm").write_bytes(b"P5 1 1 255 \x07")
    with pytest.raises(UnsupportedError, match="opencv-python"):
        paddle.dataset.image.load_image(tmp_path / "a.pgm")
