"""Ctrl-C, forks and threads. Timeouts here only end a hang."""

import os
import signal
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from ctrl_c_delay import endless_while, long_scan, trained
from reffluid_accel.compiler import backend as compiling
from reffluid_accel.compiler import interrupts, threads
from support import BACKENDS, command, fresh_state, in_child, lod, parameters, started

from reffluid import fluid
from reffluid.core.scope import Scope
from reffluid.fluid.core import AnalysisConfig, PaddleTensor, create_paddle_predictor

L = fluid.layers
HANG_SECONDS = 120

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(params=[*BACKENDS, "opencl"])
def any_backend(request, monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", request.param)


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    """A shell ignores the signal for jobs in the background."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler


@pytest.mark.parametrize("trains", [False, True])
def test_ctrl_c_stops_an_endless_while_and_changes_nothing(any_backend, trains):
    loss, feed = trained(endless_while) if trains else endless_while()
    exe = started()
    exe.run(feed=feed(2), fetch_list=[loss])
    before = parameters()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        exe.run(feed=feed(np.inf), fetch_list=[loss])
    assert parameters() == before
    assert np.isfinite(exe.run(feed=feed(2), fetch_list=[loss])[0])


@pytest.mark.parametrize("trains", [False, True])
def test_the_c_library_looks_for_ctrl_c_within_a_scan(trains, monkeypatch):
    loss, feed = trained(long_scan) if trains else long_scan()
    exe, deliver = started(), interrupts.deliver
    before = parameters()
    monkeypatch.setattr(
        interrupts, "deliver", lambda: (signal.raise_signal(signal.SIGINT), deliver())
    )
    with pytest.raises(KeyboardInterrupt):
        exe.run(feed=feed(50_000), fetch_list=[loss])
    assert parameters() == before


def test_ctrl_c_while_the_scope_is_written_leaves_a_whole_step(backend, monkeypatch):
    store, results = Scope._store, []

    def interrupting(*arguments):
        monkeypatch.setattr(Scope, "_store", store)
        store(*arguments)
        signal.raise_signal(signal.SIGINT)

    for is_interrupted in False, True:
        with fresh_state():
            fluid.default_startup_program().random_seed = 1
            (_, feed), exe = trained(endless_while), started()
            if is_interrupted:
                monkeypatch.setattr(Scope, "_store", interrupting)
                with pytest.raises(KeyboardInterrupt):
                    exe.run(feed=feed(2))
            else:
                exe.run(feed=feed(2))
            results.append(parameters())
    assert results[0] == results[1]


def run_script(tmp_path, text, **environment):
    (path := tmp_path / "script.py").write_text(textwrap.dedent(text))
    done = command("run", path, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


TRAINER = """
        import os, numpy as np, paddle.fluid as fluid
        fluid.default_startup_program().random_seed = 1
        loss = fluid.layers.mean(fluid.layers.fc(fluid.data("x", [None, 256]), 256, act="tanh"))
        fluid.optimizer.SGD(0.1).minimize(loss)
        def train(_=None):
            exe, feed = fluid.Executor(), {"x": np.ones((256, 256), "f")}
            exe.run(fluid.default_startup_program())
            return [exe.run(feed=feed, fetch_list=[loss])[0].item() for _ in range(3)]
        def thread_count():
            return len(os.listdir("/proc/self/task"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it counts and denies threads as Linux does")
def test_children_train_after_their_parents_team_has_and_so_does_a_thread_denied_one(tmp_path):
    script = """
        import ctypes, multiprocessing, threading
        first = train()
        print(thread_count())
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(np.allclose(pool.map_async(train, range(2)).get(120), first))
        print(train() == first)

        def denied():
            libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
            libc.pthread_attr_init(attributes)
            libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(1 << 60))
            libc.pthread_setattr_default_np(attributes)
            before = thread_count()
            print(train() == first, thread_count() <= before)
        threading.Thread(target=denied).start()
    """
    said = run_script(tmp_path, TRAINER + script, OMP_NUM_THREADS="3", OPENBLAS_NUM_THREADS="1")
    assert int(said[0]) >= 3 and said[1:] == ["True"] * 4


def test_opencl_refuses_a_child_whose_parent_only_listed_the_devices(tmp_path):
    script = """
        import os, signal, reffluid, paddle.fluid as fluid
        from reffluid_accel.opencl import discovery
        discovery.devices()
        if os.fork() == 0:
            signal.alarm(120)
            try:
                fluid.Executor(fluid.OpenCLPlace(0))
            except reffluid.BackendError as error:
                print("spawn" in error.fix)
        else:
            os.wait()
    """
    assert run_script(tmp_path, script) == ["True"]


def test_a_child_compiles_although_a_thread_of_its_parent_was_doing_so():
    loss, feed = endless_while()
    with ThreadPoolExecutor(1) as other:
        other.submit(threads.compiling.current.acquire).result()
        status = in_child(lambda: started().run(feed=feed(2), fetch_list=[loss]))
        other.submit(threads.compiling.current.release).result()
    assert status == 0


def test_a_child_starts_afresh_on_the_cpu_after_its_parent_used_opencl():
    (loss, feed), exe = trained(endless_while), fluid.Executor(fluid.OpenCLPlace(0))
    exe.run(fluid.default_startup_program())
    exe.run(feed=feed(2))
    assert in_child(lambda: started().run(feed=feed(2), fetch_list=[loss])) == 0


@pytest.fixture
def tagger(tmp_path):
    """A saved model with a scan, packed weights, and an op that falls back."""
    ids = fluid.data("ids", [None, 1], "int64", lod_level=1)
    hidden = L.dynamic_gru(L.fc(L.embedding(ids, [50, 32]), 3 * 32), 32)
    targets = [L.fc(hidden, 5, act="softmax"), L.unique(L.reshape(ids, [-1]))[0]]
    with fluid.scope_guard(fluid.Scope()):
        exe = fluid.Executor(fluid.CPUPlace())
        exe.run(fluid.default_startup_program())
        fluid.io.save_inference_model(tmp_path, ["ids"], targets, exe)
    return lambda: create_paddle_predictor(AnalysisConfig(tmp_path))


@pytest.fixture
def eager_switches():
    earlier = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(earlier)


def test_clones_in_threads_give_the_bits_of_serial_runs(
    tagger, any_backend, eager_switches, monkeypatch
):
    count, decisions, decide = 6, [], compiling.decide
    monkeypatch.setattr(compiling, "decide", lambda *x: decisions.append(None) or decide(*x))

    def tag(predictor, seed):
        random, results = np.random.default_rng(seed), []
        for _ in range(5):
            lengths = random.integers(1, 9, random.integers(1, 6)).tolist()
            ids = lod(random.integers(0, 50, (sum(lengths), 1)), lengths)
            outputs = predictor.run([PaddleTensor(np.array(ids), "ids", ids.lod())])
            results.append([output.as_ndarray().tolist() for output in outputs])
        return results

    alone = tagger()
    want, compiled_alone = [tag(alone, seed) for seed in range(count)], len(decisions)
    predictor, together = tagger(), threading.Barrier(count)

    def work(seed):
        clone = predictor.clone()
        together.wait(HANG_SECONDS)
        return tag(clone, seed)

    with threadpoolctl.threadpool_limits(2, "blas"), ThreadPoolExecutor(count) as pool:
        blas = threadpoolctl.threadpool_info()
        assert list(pool.map(work, range(count), timeout=HANG_SECONDS)) == want
        assert threadpoolctl.threadpool_info() == blas
    assert len(decisions) == 2 * compiled_alone
