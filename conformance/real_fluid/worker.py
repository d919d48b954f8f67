"""Fluid's side of the adapter, in Python 3.7: answers pickled requests until its input ends.

Fluid takes seconds to import, and a bad program may crash it or corrupt its memory. So it is
imported once, and each request is served by a fork.
"""

from __future__ import annotations

import gc
import os
import pickle
import runpy
import signal
import sys
from typing import Any, BinaryIO

import numpy as np
import paddle.fluid as fluid
from worker_program import Rebuilt

PLACE = fluid.CPUPlace()
SECONDS = 60
"""After which a request is taken to run for ever."""


def run_program(
    program: bytes,
    stopped: list[set[str]],
    in_use: set[str],
    feeds: dict[str, Any],
    stored: dict[str, Any],
    fetches: tuple[str, ...],
) -> tuple[list[Any], dict[str, Any]]:
    """The fetched values, and those of the persistable variables after the run."""
    rebuilt = Rebuilt(fluid.Program.parse_from_string(program), stopped, in_use, fetches)
    scope = fluid.Scope()
    for name, packed in stored.items():
        _fill(scope.var(name).get_tensor(), *packed)
    feed = {name: _fill(fluid.LoDTensor(), *packed) for name, packed in feeds.items()}
    results = fluid.Executor(PLACE).run(
        rebuilt.program, feed, rebuilt.fetches, scope=scope, return_numpy=False
    )
    fetched = [
        _packed(result)
        if isinstance(result, fluid.LoDTensor)
        else [_packed(slot) if slot._is_initialized() else None for slot in result]
        for result in results
    ]
    held = {name: scope.find_var(name) for name in rebuilt.persistables()}
    tensors = {name: variable.get_tensor() for name, variable in held.items() if variable}
    return fetched, {name: _packed(t) for name, t in tensors.items() if t._is_initialized()}


def run_script(script: str, search_path: str) -> None:
    sys.path.insert(0, search_path)
    runpy.run_path(script, run_name="__main__")


def _fill(tensor: Any, dtype: str, shape: tuple[int, ...], data: bytes, lod: Any) -> Any:
    tensor.set(np.frombuffer(data, dtype).reshape(shape), PLACE)
    if lod:
        tensor.set_lod(lod)
    return tensor


def _packed(tensor: Any) -> tuple[Any, ...]:
    array = np.array(tensor)
    return array.dtype.name, array.shape, array.tobytes(), tensor.lod()


def _answer(action: str, arguments: dict[str, Any]) -> tuple[str, Any]:
    function: Any = {"run_program": run_program, "run_script": run_script}[action]
    try:
        return "done", function(**arguments)
    except Exception as error:
        summary = str(error).rpartition("Error Message Summary:")[2].strip("-\n")  # no call stacks
        return "raised", " ".join(f"{type(error).__name__}: {summary}".split())


def _answer_in_fork(action: str, arguments: dict[str, Any]) -> tuple[str, Any]:
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            signal.alarm(SECONDS)
            with open(writing, "wb") as pipe:
                pickle.dump(_answer(action, arguments), pipe, protocol=4)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as received:
        answer = received.read()
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        return "crashed", signal.Signals(os.WTERMSIG(status)).name
    return pickle.loads(answer) if answer else ("crashed", "it exited")


def _send(answer: tuple[str, Any], answers: BinaryIO) -> None:
    pickle.dump(answer, answers, protocol=4)
    answers.flush()


def _warm_up() -> None:
    """Fluid loads its matrix library at the first product, which each fork would do again."""
    with fluid.program_guard(fluid.Program()), fluid.unique_name.guard():
        x = fluid.layers.ones([1, 1], "float32")
        fluid.Executor(PLACE).run(fetch_list=[fluid.layers.mul(x, x)], scope=fluid.Scope())


def serve() -> None:
    with open(os.dup(1), "wb") as answers, open(os.devnull, "w") as nowhere:
        _warm_up()
        gc.freeze()  # or each fork would copy every page that the collector visits
        for stream in 1, 2:  # Fluid prints from C++ too
            os.dup2(nowhere.fileno(), stream)
        _send(("ready", None), answers)
        while True:
            try:
                action, arguments = pickle.load(sys.stdin.buffer)
            except EOFError:
                return
            _send(_answer_in_fork(action, arguments), answers)


if __name__ == "__main__":
    serve()
