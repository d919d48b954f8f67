"""From Fluid layers to a Case: fresh programs, known parameters, and gradients of every input."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from reffluid import Run, fluid
from reffluid.core.backend import load_backend
from reffluid.core.program import Program
from reffluid.core.scope import Scope
from reffluid.core.types import TypeCode
from reffluid.core.values import LoDTensor
from reffluid.core.variable import Variable

from .case import Batch, Case, observe

REFERENCE = load_backend("reference")


@contextlib.contextmanager
def fresh_programs() -> Iterator[tuple[Program, Program]]:
    """A main and a startup program for the layers called inside, with new names and a new scope."""
    main, startup = Program(), Program()
    main.random_seed = startup.random_seed = 1  # random ops must draw the same on every backend
    with fluid.program_guard(main, startup), fluid.unique_name.guard(), fluid.scope_guard(Scope()):
        yield main, startup


def initial_state(
    main: Program, startup: Program, rng: np.random.Generator
) -> dict[str, LoDTensor]:
    """What the startup program stores, but with random parameters: a zero bias hides faults."""
    scope = Scope()
    REFERENCE.run(Run(startup, {}, (), scope))
    names = [variable.name for variable in startup.list_vars() if variable.persistable]
    state = {name: value for name in names if (value := scope.read(name))}
    return state | random_parameters(main, rng)


def random_parameters(main: Program, rng: np.random.Generator) -> dict[str, LoDTensor]:
    """Scaled so that a product keeps the size of its input, and a recurrence is not chaotic."""
    values = {}
    for parameter in main.all_parameters():
        if parameter.trainable:
            bound = 0.5 * min(1.0, (8 / max(parameter.shape)) ** 0.5)
            data = rng.uniform(-bound, bound, parameter.shape).astype(parameter.var_type.dtype)
            values[parameter.name] = LoDTensor(data)
    return values


def with_gradients(case: Case, rng: np.random.Generator) -> Case:
    """Also fetch the gradient of every unstopped feed and parameter. This extends the program.

    Each float output gets a random gradient of its own, as a feed, so no two errors can cancel.
    """
    block = case.program.global_block()
    outcomes = observe(case, REFERENCE)
    given = {**case.batches[0].feeds, **case.batches[0].stored}
    sources = [block.var(name) for name in given if _varies(block.var(name))]
    targets = [block.var(name) for name in case.fetches if _varies(block.var(name))]
    if not sources or not targets or any(outcome.error for outcome in outcomes):
        return case
    with fluid.program_guard(case.program):
        seeds = [_seed_for(target) for target in targets]
        gradients = fluid.gradients(targets, sources, seeds)
    batches = []
    for batch, outcome in zip(case.batches, outcomes, strict=True):
        fed = _seed_values(seeds, [outcome.fetched[target.name] for target in targets], rng)  # type: ignore[misc]
        batches.append(Batch({**batch.feeds, **fed}, batch.stored))
    fetches = (*case.fetches, *(gradient.name for gradient in gradients if gradient is not None))
    return replace(case, fetches=fetches, batches=tuple(batches))


def _varies(variable: Variable) -> bool:
    is_float = variable.type == TypeCode.LOD_TENSOR and variable.var_type.dtype.kind == "f"
    return is_float and not variable.stop_gradient and getattr(variable, "trainable", True)


def _seed_for(target: Variable) -> Variable:
    name, shape = f"{target.name}_seed", target.shape
    return fluid.layers.data(name, shape, False, target.dtype, target.lod_level)


def _seed_values(
    seeds: Sequence[Variable], outputs: Sequence[LoDTensor], rng: np.random.Generator
) -> Mapping[str, LoDTensor]:
    return {
        seed.name: output.with_data(rng.uniform(-1, 1, output.shape).astype(output.dtype))
        for seed, output in zip(seeds, outputs, strict=True)
    }
