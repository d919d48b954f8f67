"""Samples: small programs that run on both reffluid and Fluid 1.8.5, so this folder is Python 3.7.

A sample is a function in a `sample_*.py` file. It declares its inputs through a `Maker`, builds
on them, and returns its outputs. `tests/test_samples.py` holds every backend to what Fluid gave
for it, and the reference's gradients to finite differences.

To remake recordings, run `python tests/samples/samplekit.py [FAMILY...]` under Fluid 1.8.5.
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import paddle.fluid as fluid

HERE = Path(__file__).resolve().parent
PLACE = fluid.CPUPlace()


def sample(function=None, *, fluid_wrong=None, not_in_fluid=None, no_differences=None, steps=1):
    """Mark a sample. Each option but `steps` takes the reason as its value.

    fluid_wrong: maps "gradients", "shapes" or "names" to why Fluid's are not compared.
    not_in_fluid: Fluid cannot run it at all; backends are compared with the reference instead.
    no_differences: finite differences do not apply, as at a deliberate tie.
    steps: how often to run. A sample that calls `minimize` has its persistables compared.
    """

    def mark(function):
        function.options = dict(
            fluid_wrong=fluid_wrong or {},
            not_in_fluid=not_in_fluid,
            no_differences=no_differences,
            steps=steps,
        )
        return function

    return mark(function) if function else mark


class Maker:
    """Declares inputs and remembers what to feed them. Pass `dtype` on to layers that take one."""

    def __init__(self, dtype):
        self.dtype = dtype
        self.rng = np.random.RandomState(0)
        self.arrays, self.lengths, self.differentiable = {}, {}, []

    def floats(self, *shape, lengths=(), rows=None, low=-1.0, high=1.0, grad=True):
        """Random floats. With `lengths`, a list per level, or `rows`, `shape` is a row's."""
        batch = [sum(lengths[-1])] if lengths else [] if rows is None else [rows]
        values = self.rng.uniform(low, high, [*batch, *shape]).astype("float32")
        return self.given(values, lengths=lengths, grad=grad, open_batch=bool(batch))

    def ints(self, limit, *shape, lengths=(), dtype="int64"):
        rows = [sum(lengths[-1])] if lengths else []
        return self.given(self.rng.randint(0, limit, [*rows, *shape]), dtype, lengths)

    def given(self, values, dtype=None, lengths=(), grad=True, open_batch=False):
        """Exactly these values. Axis 0 is declared as -1 with `lengths` or `open_batch`."""
        array, name = np.array(values, dtype or self.dtype), f"input{len(self.arrays)}"
        shape = [-1, *array.shape[1:]] if lengths or open_batch else list(array.shape)
        variable = fluid.layers.data(name, shape, False, array.dtype.name, len(lengths))
        self.arrays[name], self.lengths[name] = array, [list(level) for level in lengths]
        if grad and array.dtype.kind == "f":
            variable.stop_gradient = False
            self.differentiable.append(name)
        return variable

    def feed(self):
        return {
            name: fluid.create_lod_tensor(array, self.lengths[name], PLACE)
            if self.lengths[name]
            else array
            for name, array in self.arrays.items()
        }


class Built:
    """A sample made into a program, with a loss over its outputs and values for its parameters."""

    def __init__(self, function, dtype="float32", gradients=True):
        self.function, self.maker = function, Maker(dtype)
        self.main, self.startup, self.scope = fluid.Program(), fluid.Program(), fluid.Scope()
        self.loss, self.gradient_names = None, []
        with fluid.program_guard(self.main, self.startup), fluid.unique_name.guard():
            outputs = function(self.maker)
            self.outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
            self.trains = any(op.attr("op_role") & 2 for op in self.main.global_block().ops)
            if gradients and not self.trains:
                self._add_backward()
        self.exe = fluid.Executor(PLACE)
        self.exe.run(self.startup, scope=self.scope)
        for param in sorted(self.main.all_parameters(), key=lambda p: p.name):
            if param.trainable:
                old = self.get(param.name)
                new = self.maker.rng.uniform(-0.5, 0.5, old.shape).astype("float32")
                self.put(param.name, new.astype(old.dtype))

    def _add_backward(self):
        L, floats = fluid.layers, (fluid.core.VarDesc.VarType.FP32, fluid.core.VarDesc.VarType.FP64)
        sources = self.maker.differentiable + [p.name for p in self.main.all_parameters()]
        outputs = [v for v in self.outputs if v.dtype in floats and not v.stop_gradient]
        if sources and outputs:
            terms = [
                L.reduce_sum(L.square(L.scale(v, 0.5, 0.3 + k))) for k, v in enumerate(outputs)
            ]
            self.loss = L.sums([L.cast(term, self.maker.dtype) for term in terms])
            fluid.backward.append_backward(self.loss)
            block = self.main.global_block()
            self.gradient_names = sorted(name for name in sources if block.has_var(name + "@GRAD"))

    def get(self, name):
        return np.array(self.scope.find_var(name).get_tensor())

    def put(self, name, value):
        self.scope.find_var(name).get_tensor().set(value, PLACE)

    def run(self, fetches):
        feed = self.maker.feed()
        return self.exe.run(self.main, feed, fetches, scope=self.scope, return_numpy=False)

    def observe(self):
        """Everything that is compared, as JSON data."""
        for _ in range(self.function.options["steps"]):
            tensors = self.run(self.outputs + [name + "@GRAD" for name in self.gradient_names])
        state = sorted(v.name for v in self.startup.list_vars() if v.persistable)
        return {
            "names": [v.name for v in self.outputs] + state,
            "shapes": [list(v.shape) for v in self.outputs],
            "outputs": [_described(tensor) for tensor in tensors[: len(self.outputs)]],
            "lods": [tensor.lod() for tensor in tensors[: len(self.outputs)]],
            "gradients": dict(
                zip(self.gradient_names, map(_described, tensors[len(self.outputs) :]))
            ),
            "state": {name: _described(self.get(name)) for name in state if self.trains},
        }


def _described(tensor):
    array = np.array(tensor)
    values = array.ravel().tolist()
    values = [float(f"{value:.7g}") for value in values] if array.dtype.kind == "f" else values
    return [array.dtype.name, list(array.shape), values]


def families():
    return sorted(path.stem[len("sample_") :] for path in HERE.glob("sample_*.py"))


def samples_of(family):
    module = importlib.import_module("sample_" + family)
    return {name: value for name, value in vars(module).items() if hasattr(value, "options")}


def recording_path(family):
    return HERE / "recorded" / (family + ".json")


def record(family):
    lines = []
    for name, function in samples_of(family).items():
        if not function.options["not_in_fluid"]:
            print(family, name, flush=True)
            gradients = "gradients" not in function.options["fluid_wrong"]
            observed = Built(function, gradients=gradients).observe()
            lines.append(f'"{name}":' + json.dumps(observed, separators=(",", ":")))
    recording_path(family).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    assert "reffluid" not in sys.modules, "recordings must come from Fluid 1.8.5 itself"
    for chosen in sys.argv[1:] or families():
        record(chosen)
