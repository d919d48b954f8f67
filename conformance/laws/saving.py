"""Saving and then loading changes nothing."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from reffluid import fluid
from reffluid.core.program import Program
from reffluid.core.scope import Scope
from reffluid.core.values import LoDTensor
from reffluid.formats import programs

from ..case import Batch, Case, Outcome
from ..programs.cases import write_program
from ..programs.recipes import CONSTRUCTS, DECODERS, EVERYTHING, TRAINING, make_recipe
from ..programs.writer import Writer
from .law import Consequence, Instance, law

ANYTHING = make_recipe("", [*CONSTRUCTS, "two LoD levels"], others=EVERYTHING)
DECODER = replace(
    DECODERS[0], name="beam_search", others=frozenset(["attention", "gathered state"])
)


@contextlib.contextmanager
def _scope_with(values: Mapping[str, LoDTensor]) -> Iterator[Scope]:
    scope = Scope()
    for name, value in values.items():
        scope.commit(name, value)
    with fluid.scope_guard(scope):
        yield scope


def _held(scope: Scope, program: Program) -> dict[str, LoDTensor]:
    return {v.name: value for v in program.list_vars() if (value := scope.read(v.name))}


@law(replace(ANYTHING, name="anything", modes=["inference"]), DECODER)
def loaded_model_equals_the_saved(w: Writer) -> Instance:
    case, together = replace(write_program(w), resets=()).case(), w.choice(None, "parameters")
    case = replace(case, program=case.program.clone(for_test=True))  # saving turns dropout off

    def consequence(outcomes: Sequence[Outcome]) -> Consequence:
        executor, first = fluid.Executor(fluid.ReferencePlace()), case.batches[0]
        program = case.program.clone()  # saving adds ops to it
        targets = [program.global_block().var(name) for name in case.fetches]
        with tempfile.TemporaryDirectory() as folder:
            with _scope_with(first.stored):
                fluid.io.save_inference_model(
                    folder, list(first.feeds), targets, executor, program, None, together
                )
            with _scope_with({}) as scope:
                loaded, _, targets = fluid.io.load_inference_model(folder, executor, None, together)
        fetches = tuple(target.name for target in targets)
        batches = (Batch(first.feeds, _held(scope, loaded)), *case.batches[1:])
        return Case(loaded, fetches, batches), [
            Outcome(dict(zip(fetches, outcome.fetched.values(), strict=True)), {})
            for outcome in outcomes
        ]

    return Instance(case, consequence)


@law(replace(ANYTHING, modes=TRAINING, batches=(2, 3), scales=("small", "edges")))
def training_resumes_from_a_checkpoint(w: Writer) -> Instance:
    case = replace(write_program(w), resets=()).case()
    done, way = w.integer(1, len(case.batches) - 1), w.choice("pickles", "files", "one file")

    def consequence(outcomes: Sequence[Outcome]) -> Consequence:
        executor = fluid.Executor(fluid.ReferencePlace())
        program = programs.decode(programs.encode(case.program), "the saved program")
        filename = "state" if way == "one file" else None
        with tempfile.TemporaryDirectory() as folder:
            with _scope_with(outcomes[done - 1].stored):
                if way == "pickles":
                    fluid.save(case.program, f"{folder}/state")
                else:
                    fluid.io.save_persistables(executor, folder, case.program, filename)
            with _scope_with(case.batches[0].stored) as scope:
                if way == "pickles":
                    fluid.load(case.program, f"{folder}/state", executor)
                else:
                    fluid.io.load_persistables(executor, folder, program, filename)
        resumed, *later = case.batches[done:]
        batches = (Batch(resumed.feeds, _held(scope, program)), *later)
        return replace(case, program=program, batches=batches), outcomes[done:]

    return Instance(case, consequence, is_exact=True)
