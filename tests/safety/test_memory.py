"""A lack of memory is a MemoryError, and never leaves half a step."""

import itertools
import resource
import sys
from pathlib import Path

import numpy as np
import pytest
from ctrl_c_delay import endless_while, trained
from reffluid_accel.compiler import backend as compiling
from reffluid_accel.cpu.runtime import CpuLaunch, CpuRuntime
from support import BACKENDS, fresh_state, in_child, on_backend, parameters, started

import reffluid
from reffluid import fluid
from reffluid.core import scope

L = fluid.layers
X = {"x": np.ones((2, 4), "float32")}

HUGE = {
    "a constant": lambda x, n: L.fill_constant([n, n], "float32", 1),
    "a value within a plan": lambda x, n: L.reduce_sum(L.expand(x, [1, min(n * n, 2**62)])),
    "a row": lambda x, n: L.softmax(L.fill_constant_batch_size_like(x, [-1, n, n], "float32", 1)),
    "padding": lambda x, n: L.pad(x, [0, n, 0, n]),
    "classes": lambda x, n: L.reduce_sum(fluid.one_hot(L.argmax(x, 1), min(n * n, 2**62))),
}


@pytest.mark.parametrize("name", [*BACKENDS, "opencl"])
@pytest.mark.parametrize("side", [2**24, 2**31 - 1, 2**40], ids=["petabytes", "2^63", "2^80"])
@pytest.mark.parametrize("what", HUGE)
def test_a_preposterous_shape(name, side, what, monkeypatch):
    huge = HUGE[what](fluid.data("x", [None, 4]), side)
    with pytest.raises(MemoryError, match=r"(?s)test_memory\.py.*Fix") as caught:
        on_backend(name, monkeypatch).run(feed=X, fetch_list=[huge])
    assert isinstance(caught.value, reffluid.ReffluidError)


def test_a_plan_whose_bytes_overflow_changes_nothing():
    x, extra = fluid.data("x", [None, 4]), fluid.data("extra", [None, 0])
    wide = L.fill_constant_batch_size_like(extra, [-1, 4], "float32", 1)
    fluid.optimizer.Adam().minimize(loss := L.mean(L.fc(x, 2)) * L.mean(L.softmax(wide)))
    exe = started()
    exe.run(feed=X | {"extra": np.ones((1, 0), "float32")}, fetch_list=[loss])
    before = parameters()
    with pytest.raises(MemoryError):
        exe.run(feed=X | {"extra": np.ones((2**60, 0), "float32")}, fetch_list=[loss])
    assert parameters() == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_saved_turns_that_fill_the_memory_change_nothing_and_are_freed():
    (loss, feed), exe = trained(lambda: endless_while(2048, 8)), started()
    exe.run(feed=feed(2), fetch_list=[loss])
    before = parameters()

    def child():
        limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (limit + 2**26,) * 2)
        with pytest.raises(MemoryError, match="saved turns") as caught:
            exe.run(feed=feed(np.inf), fetch_list=[loss])
        assert parameters() == before and caught.value.__traceback__
        assert np.empty(2**25, np.uint8).size
        exe.run(feed=feed(2), fetch_list=[loss])
        assert parameters() != before

    assert in_child(child) == 0


def mixed_step():
    """It updates some variables in place, one before its plan, and one that changes its shape."""
    fluid.default_startup_program().random_seed = 1
    x = fluid.data("x", [None, 4])
    early, late = (L.create_global_var([1], 0, "float32", True, name=n) for n in ("early", "late"))
    L.assign(early + L.reduce_sum(L.unique(L.reshape(x, [-1]))[0]), early)
    hidden = L.fc(x, 2)
    L.assign(L.reshape(hidden, [-1]), late)
    kept = L.array_write(x, L.cast(L.reduce_sum(x), "int64"))
    fluid.optimizer.Adam().minimize(L.mean(hidden))
    return kept


def test_each_failed_allocation_leaves_the_step_undone_or_whole(backend, monkeypatch):
    def step(failing):
        calls = itertools.count()

        def unreliable(allocate):
            def attempt(*arguments, **options):
                if next(calls) == failing:
                    raise MemoryError
                return allocate(*arguments, **options)

            return attempt

        with fresh_state(), monkeypatch.context() as patch:
            kept, exe = mixed_step(), started()
            before = parameters()
            allocators = (scope, "as_array"), (compiling, "as_array"), (CpuLaunch, "read")
            for owner, name in [*allocators, (CpuRuntime, "empty")]:
                patch.setattr(owner, name, unreliable(getattr(owner, name)))
            try:
                exe.run(feed=X, fetch_list=[kept])
            except MemoryError:
                return before, parameters()
            assert failing is None or next(calls) <= failing
            return None, parameters()

    _, after = step(None)
    for failing in itertools.count():
        before, left = step(failing)
        assert left in (before, after)
        if before is None:
            break
    assert failing > 5
