"""How a sample is declared, built and observed, in the same way on reffluid and on Fluid."""

from __future__ import annotations

import contextlib
import functools
import importlib
import pkgutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence, Union

import numpy as np

from .calls import IN_FLUID as IN_FLUID
from .calls import L as L
from .calls import Log
from .calls import fluid as fluid

HERE = Path(__file__).resolve().parent
FIRST_VALUES = 4
"""How many elements of each parameter are recorded as the startup program leaves them."""

Variable = Any
Outputs = Union[Variable, Sequence[Variable]]
Lengths = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Sample:
    build: Callable[[Maker], Outputs]
    fluid_wrong: Mapping[str, str] = field(default_factory=dict)
    """Maps "gradients", "shapes", "names" or "initial" to why Fluid's are not compared."""
    not_in_fluid: str = ""
    """Why Fluid cannot run it at all, if so. Backends are then compared with the reference."""
    no_differences: str = ""
    """Why finite differences do not apply, as at a deliberate tie."""
    steps: int = 1
    """How often to run. A sample that calls `minimize` has its persistables compared."""
    refuses: str = ""
    """An argument, as `layer.argument`, whose value here must raise an error that names it."""


def sample(build: Callable[[Maker], Outputs] | None = None, **options: Any) -> Any:
    """Make a function into a Sample, as `@sample` or as `@sample(steps=3)`."""
    return Sample(build, **options) if build else functools.partial(Sample, **options)


class Maker:
    """Declares inputs and remembers what to feed them. Pass `dtype` on to layers that take one."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.rng = np.random.RandomState(0)
        self.arrays: dict[str, np.ndarray] = {}
        self.lengths: dict[str, Lengths] = {}
        self.differentiable: list[str] = []

    def floats(
        self,
        *shape: int,
        lengths: Lengths = (),
        rows: int | None = None,
        low: float = -1.0,
        high: float = 1.0,
        grad: bool = True,
    ) -> Variable:
        """Random floats. With `lengths`, a list per level, or `rows`, `shape` is a row's."""
        batch = [sum(lengths[-1])] if lengths else [] if rows is None else [rows]
        values = self.rng.uniform(low, high, [*batch, *shape]).astype("float32")
        return self.given(values, lengths=lengths, grad=grad, open_batch=bool(batch))

    def ints(
        self, limit: int, *shape: int, lengths: Lengths = (), dtype: str = "int64"
    ) -> Variable:
        rows = [sum(lengths[-1])] if lengths else []
        return self.given(self.rng.randint(0, limit, [*rows, *shape]), dtype, lengths)

    def given(
        self,
        values: Any,
        dtype: str | None = None,
        lengths: Lengths = (),
        grad: bool = True,
        open_batch: bool = False,
    ) -> Variable:
        """Exactly these values. Axis 0 is declared as -1 with `lengths` or `open_batch`."""
        array, name = np.array(values, dtype or self.dtype), f"input{len(self.arrays)}"
        shape = [-1, *array.shape[1:]] if lengths or open_batch else list(array.shape)
        variable = fluid.layers.data(name, shape, False, array.dtype.name, len(lengths))
        variable.stop_gradient = not (grad and array.dtype.kind == "f")
        return self.fed(variable, array, lengths)

    def fed(self, variable: Variable, array: np.ndarray, lengths: Lengths = ()) -> Variable:
        """An input that the sample has declared itself."""
        self.arrays[variable.name] = array
        self.lengths[variable.name] = [list(level) for level in lengths]
        if not variable.stop_gradient:
            self.differentiable.append(variable.name)
        return variable

    def op(
        self, type: str, inputs: Mapping[str, Any], outputs: str = "Out", **attrs: Any
    ) -> list[Variable]:
        """Add an op as no layer makes it. `outputs` lists slots, each with any other `:dtype`."""
        block, made = fluid.default_main_program().current_block(), {}
        for slot, _, dtype in (text.partition(":") for text in outputs.split()):
            name = fluid.unique_name.generate(f"{type}_result")
            made[slot] = block.create_var(name=name, dtype=dtype or self.dtype)
        block.append_op(type=type, inputs=dict(inputs), outputs=made, attrs=attrs)
        return list(made.values())

    def feed(self) -> dict[str, Any]:
        return {
            name: fluid.create_lod_tensor(array, self.lengths[name], fluid.CPUPlace())
            if self.lengths[name]
            else array
            for name, array in self.arrays.items()
        }


class Built:
    """A sample made into a program, with a loss over its outputs and values for its parameters."""

    def __init__(
        self,
        sample: Sample,
        dtype: str = "float32",
        gradients: bool = True,
        place: Any = None,
        log: Log | None = None,
    ) -> None:
        self.sample, self.maker = sample, Maker(dtype)
        self.main, self.startup, self.scope = fluid.Program(), fluid.Program(), fluid.Scope()
        self.startup.random_seed = 1
        self.gradient_names: list[str] = []
        with _building(self.main, self.startup, self.scope, log or Log()):
            outputs = sample.build(self.maker)
            self.outputs: list[Variable] = (
                list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
            )
            self.trains = any(op.attr("op_role") & 2 for op in self.main.global_block().ops)
            if gradients and not self.trains:
                self._add_backward()
        self.persistables = _tensor_names(v for v in self.startup.list_vars() if v.persistable)
        self.exe = fluid.Executor(place or fluid.CPUPlace())
        self.exe.run(self.startup, scope=self.scope)
        self.initial: dict[str, np.ndarray] = {}
        for param in sorted(self.main.all_parameters(), key=lambda p: p.name):
            old = self.get(param.name)
            self.initial[param.name] = old.ravel()[:FIRST_VALUES]
            if param.trainable:
                new = self.maker.rng.uniform(-0.5, 0.5, old.shape).astype("float32")
                self.put(param.name, new.astype(old.dtype))
        if not IN_FLUID:
            self._feed_what_is_read()

    def _feed_what_is_read(self) -> None:
        """A backend never meets a reader: the executor turns its batch into feeds."""
        reads = [names for v in self.main.list_vars() for names in getattr(v, "reads", ())]
        read = [self.main.global_block().var(name) for names in reads for name in names]
        for variable, tensor in zip(read, self.run(read) if read else ()):
            self.maker.fed(variable, np.array(tensor), tensor.recursive_sequence_lengths())

    def _add_backward(self) -> None:
        floats = fluid.core.VarDesc.VarType.FP32, fluid.core.VarDesc.VarType.FP64
        sources = self.maker.differentiable + [p.name for p in self.main.all_parameters()]
        outputs = [v for v in self.outputs if v.dtype in floats and not v.stop_gradient]
        if sources and outputs:
            L = fluid.layers  # these calls are not the sample's
            terms = [
                L.reduce_sum(L.square(L.scale(v, 0.5, 0.3 + k))) for k, v in enumerate(outputs)
            ]
            loss = L.sums([L.cast(term, self.maker.dtype) for term in terms])
            fluid.backward.append_backward(loss)
            block = self.main.global_block()
            self.gradient_names = sorted(name for name in sources if block.has_var(name + "@GRAD"))

    @property
    def fetches(self) -> list[str]:
        return [v.name for v in self.outputs] + [name + "@GRAD" for name in self.gradient_names]

    def get(self, name: str) -> np.ndarray:
        return np.array(self.scope.find_var(name).get_tensor())

    def put(self, name: str, value: np.ndarray) -> None:
        self.scope.find_var(name).get_tensor().set(value, fluid.CPUPlace())

    def run(self, fetches: Sequence[Variable | str]) -> list[Any]:
        feed = self.maker.feed()
        return self.exe.run(self.main, feed, fetches, scope=self.scope, return_numpy=False)

    def declared(self) -> dict[str, Any]:
        """What the layers said while the sample was built, as JSON data."""
        return {
            "names": [v.name for v in self.outputs] + self.persistables,
            "shapes": [list(v.shape) for v in self.outputs],
        }

    def named(self) -> list[str]:
        """Nothing for a sample that trains, which may look variables up by generated names."""
        return [] if self.trains else _names_when_given(self.sample)

    def observe(self) -> dict[str, Any]:
        """Everything that is compared, as JSON data."""
        for _ in range(self.sample.steps):
            tensors = self.run(self.fetches)
        described, count = [_described(tensor) for tensor in tensors], len(self.outputs)
        return {
            **self.declared(),
            "initial": {name: _described(first) for name, first in self.initial.items()},
            "outputs": described[:count],
            "lods": [tensor.lod() for tensor in tensors[:count]],
            "gradients": dict(zip(self.gradient_names, described[count:])),
            "state": {n: _described(self.get(n)) for n in self.persistables if self.trains},
        }


@contextlib.contextmanager
def _building(main: Any, startup: Any, scope: Any, log: Log) -> Iterator[None]:
    guards = fluid.program_guard(main, startup), fluid.unique_name.guard(), fluid.scope_guard(scope)
    with guards[0], guards[1], guards[2], log.listening():
        yield


def _names_when_given(sample: Sample) -> list[str]:
    """The results of each layer that takes a `name`, and the persistables, once all have one."""
    log, startup = Log(give_names=True), fluid.Program()
    with _building(fluid.Program(), startup, fluid.Scope(), log):
        sample.build(Maker("float32"))
    results = [call.result for call in log.calls if "name" in call.arguments.arguments]
    made = [v for v in L.utils.flatten(results) if isinstance(v, fluid.Variable)]
    return _tensor_names(made + [v for v in startup.list_vars() if v.persistable])


def _tensor_names(variables: Iterable[Variable]) -> list[str]:
    """Fluid keeps its readers in variables too."""
    return sorted(v.name for v in variables if v.type != fluid.core.VarDesc.VarType.READER)


def _described(tensor: Any) -> list[Any]:
    """A float has the fewest digits that give it back in its own dtype."""
    array = np.array(tensor)
    values = [float(str(x)) if array.dtype.kind == "f" else x.item() for x in array.ravel()]
    return [array.dtype.name, list(array.shape), values]


def families() -> list[str]:
    return [module.name for module in pkgutil.iter_modules([str(HERE / "samples")])]


def _contents(family: str) -> dict[str, Any]:
    return vars(importlib.import_module(f"{__package__}.samples.{family}"))


def samples_of(family: str) -> dict[str, Sample]:
    return {n: s for n, s in _contents(family).items() if isinstance(s, Sample) and not s.refuses}


def refusals_of(family: str) -> dict[str, Sample]:
    return {n: s for n, s in _contents(family).items() if isinstance(s, Sample) and s.refuses}


def excuses_of(family: str) -> Mapping[str, str]:
    """Its EXCUSED: why a `layer.argument`, or a whole layer, needs or can have no recording."""
    return _contents(family).get("EXCUSED", {})


def results_path(family: str) -> Path:
    return HERE / "results" / f"{family}.json"
