"""Our side of the adapter: it turns runs into requests for `worker.py`, and answers into values."""

import os
import pickle
import re
import subprocess
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from reffluid import Backend, BackendError, Report, Run, UnsupportedError
from reffluid.core import dataflow
from reffluid.core.program import Program
from reffluid.core.values import LoDTensor, TensorArray, Value
from reffluid.formats.programs import encode

from ..attributes import attributes_in_use
from ..case import UnclassifiedError

WORKER = Path(__file__).with_name("worker.py")

_LACKS = re.compile(
    "NotImplementedError|does not have kernel for|There are no kernels|has not been registered"
    "|CPU is not support|holds (float|double), but desires to be (float|double)"
    "|the type it holds is .*SelectedRows"
)
"""How Fluid says that it has no kernel for an op, a dtype or sparse rows."""


class Crash(Exception):
    """Fluid's process died. Unlike an error that it raises, this never counts as a rejection."""


class FluidBackend(Backend):
    """Runs programs on the `paddle.fluid` that `python` imports, with Fluid's own backward pass."""

    def __init__(self, python: str) -> None:
        self.python = python
        self._start()

    def run(self, run: Run, report: Report | None = None) -> list[Value]:
        program = run.program
        persistables = [variable.name for variable in program.list_vars() if variable.persistable]
        stored = {name: value for name in persistables if (value := run.scope.read(name))}
        fetched, changed = self._ask(
            "run_program",
            program=encode(program),
            stopped=_stopped(program),
            in_use={
                name
                for op in dataflow.walk(program.global_block().ops)
                for name in attributes_in_use(op)
            },
            feeds={name: _packed(value) for name, value in run.feeds.items()},
            stored={name: _packed(value) for name, value in stored.items()},
            fetches=run.fetches,
        )
        values = dict(zip(run.fetches, fetched, strict=True))
        results = {name: _value(program, name, packed) for name, packed in values.items()}
        results |= _with_lods_of_sources(run, results)
        for name, packed in changed.items():
            run.scope.commit(name, _unpacked(packed))
        return [results[name] for name in run.fetches]

    def run_script(self, script: Path, search_path: Path) -> None:
        """Run a script that may import from `search_path`. Its exception is raised here."""
        self._ask("run_script", script=str(script), search_path=str(search_path))

    def _start(self) -> None:
        with tempfile.TemporaryFile("w+") as log:
            try:
                self._worker = subprocess.Popen(
                    [self.python, str(WORKER)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**os.environ, "OMP_NUM_THREADS": "1"},  # OpenMP does not survive a fork
                )
                self._stop = weakref.finalize(self, self._worker.communicate)
                self._receive()
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                log.seek(0)
                why = log.read().strip().rpartition("\n")[2] or str(error)
                raise BackendError(
                    f"{self.python} cannot run Fluid: {why.rstrip('.')}.",
                    fix="give the path of a Python that has paddlepaddle 1.8.5.",
                ) from None

    def _ask(self, action: str, **arguments: Any) -> Any:
        if self._worker.poll() is not None:
            self._stop()
            self._start()
        assert self._worker.stdin
        pickle.dump((action, arguments), self._worker.stdin, protocol=4)
        self._worker.stdin.flush()
        status, answer = self._receive()
        if status == "crashed":
            raise Crash(f"Fluid died: {answer}")
        if status == "raised":
            raise (UnsupportedError if _LACKS.search(answer) else UnclassifiedError)(answer)
        return answer

    def _receive(self) -> tuple[str, Any]:
        assert self._worker.stdout
        return pickle.load(self._worker.stdout)


def _stopped(program: Program) -> list[set[str]]:
    """For each `backward` op, the variables at which Fluid must stop to keep to its `path`.

    Nothing else is stopped, so Fluid meets unused results just as it does in a user's program.
    """
    flagged = {variable.name for variable in program.list_vars() if variable.stop_gradient}
    floats = {v.name for v in program.list_vars() if v.var_type.dtype.kind == "f"}
    ops, stopped = program.global_block().ops, []
    for backward in (op for op in ops if op.type == "backward"):
        path, links = set(backward.record.path), dataflow.gradient_links(ops[: backward.idx])
        before = dataflow.linked_to(path, links)
        after = dataflow.reachable(path, dataflow.reversed_links(links))
        stopped.append((flagged | (before & after & floats)) - path)
    return stopped


def _with_lods_of_sources(run: Run, results: dict[str, Value]) -> dict[str, Value]:
    """Only a gradient's numbers are judged: Fluid keeps its LoD by accident, and leaves it unset
    if it has no elements."""
    return {
        name: LoDTensor(gradient.data, fed.lod) if fed.data.size or gradient.data.size else fed
        for op in run.program.global_block().ops
        if op.type == "backward"
        for name, source in zip(op.output("Gradients"), op.record.sources, strict=True)
        if isinstance(gradient := results.get(name), LoDTensor)
        and isinstance(fed := run.feeds.get(source), LoDTensor)
    }


def _packed(value: Value) -> tuple[Any, ...]:
    """As plain data, because NumPy 1 cannot read the pickles of NumPy 2."""
    assert isinstance(value, LoDTensor)
    lod = [list(map(int, level)) for level in value.lod]
    return value.dtype.name, value.shape, value.data.tobytes(), lod


def _unpacked(packed: tuple[Any, ...]) -> LoDTensor:
    dtype, shape, data, lod = packed
    return LoDTensor(np.frombuffer(data, dtype).reshape(shape), tuple(map(tuple, lod)))


def _value(program: Program, name: str, packed: tuple[Any, ...] | list[Any]) -> Value:
    if isinstance(packed, tuple):
        return _unpacked(packed)
    array: TensorArray[LoDTensor] = TensorArray(program.global_block().var(name).var_type)
    for index, slot in enumerate(packed):
        array = array.write(index, slot and _unpacked(slot))
    return array
