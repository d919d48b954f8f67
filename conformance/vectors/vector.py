"""A vector: a folder with one case, and the outcomes that are expected of it.

A backend's results are files like the expected ones, so one pair of functions serves both.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reffluid.core.program import Program
from reffluid.core.values import TensorArray
from reffluid.formats import programs

from ..case import Batch, Case, Outcome, UnclassifiedError
from .files import (
    read_bytes,
    read_values,
    reading_document,
    strings,
    write_document,
    write_values,
    writing,
)

DESCRIPTION, PROGRAM = "case.json", "program.pb"


@dataclass(frozen=True)
class Vector:
    check: str
    case: Case
    expected: Sequence[Outcome]
    variant: str = ""
    """The variant of the backend on which it failed, if it is a saved failure."""


def save(vector: Vector, folder: Path) -> None:
    """The description is written last, so a folder that has one is complete."""
    case, program = vector.case, programs.encode(vector.case.program)
    with writing(folder / PROGRAM):
        (folder / DESCRIPTION).unlink(missing_ok=True)
        (folder / PROGRAM).write_bytes(program)
    for number, batch in enumerate(case.batches, 1):
        write_values(folder / f"{number}.before", batch.stored.values())
        write_values(folder / f"{number}.feeds", batch.feeds.values())
    write_outcomes(folder, vector.expected)
    fields = {
        "check": vector.check,
        "variant": vector.variant,
        "fetches": case.fetches,
        "gradients": case.gradients(),
        "runs": list(map(_described, case.batches, vector.expected)),
    }
    write_document(folder / DESCRIPTION, fields)


def _described(batch: Batch, outcome: Outcome) -> dict[str, Any]:
    return {
        "before": list(batch.stored),
        "feeds": list(batch.feeds),
        "error": outcome.error,
        "fetched": list(outcome.fetched),
        "arrays": _arrays(outcome),
        "after": list(outcome.stored),
    }


def _arrays(outcome: Outcome) -> list[str]:
    return [name for name, value in outcome.fetched.items() if isinstance(value, TensorArray)]


def write_outcomes(folder: Path, outcomes: Sequence[Outcome]) -> None:
    for number, outcome in enumerate(outcomes, 1):
        write_values(folder / f"{number}.fetched", outcome.fetched.values())
        write_values(folder / f"{number}.after", outcome.stored.values())
        with writing(error := folder / f"{number}.error"):
            error.unlink(missing_ok=True)
            if outcome.error:
                error.write_text(f"{outcome.error}\n")


def load(folder: Path) -> Vector:
    with reading_document(folder / DESCRIPTION) as document:
        program = programs.decode(read_bytes(folder / PROGRAM), str(folder / PROGRAM))
        runs = [_run(folder, number, run) for number, run in enumerate(document["runs"], 1)]
        if not runs:
            raise ValueError("it has no runs")
        batches, expected = zip(*runs, strict=True)
        case = Case(program, tuple(strings(document["fetches"])), batches)
        _require_declared(program, [*case.fetches, *(n for batch in batches for n in batch.feeds)])
        return Vector(str(document["check"]), case, expected, str(document["variant"]))


def _run(folder: Path, number: int, run: Mapping[str, Any]) -> tuple[Batch, Outcome]:
    def values(kind: str, arrays: Sequence[str] = ()) -> dict[str, Any]:
        return read_values(folder / f"{number}.{kind}", strings(run[kind]), arrays)

    outcome = Outcome(values("fetched", strings(run["arrays"])), values("after"), run["error"])
    return Batch(values("feeds"), values("before")), outcome


def _require_declared(program: Program, names: Sequence[str]) -> None:
    for name in names:
        if all(name not in block.vars for block in program.blocks):
            raise ValueError(f"it names {name}, which {PROGRAM} does not declare")


def read_outcomes(folder: Path, expected: Sequence[Outcome]) -> Iterator[Outcome]:
    """Someone's results, which hold the variables that the expected outcomes do."""
    for number, want in enumerate(expected, 1):
        fetched, after, error = (folder / f"{number}.{k}" for k in ("fetched", "after", "error"))
        if error.exists():
            name, _, message = read_bytes(error).decode("utf-8-sig", "replace").partition("\n")
            stored = read_values(after, list(want.stored)) if after.exists() else want.stored
            yield Outcome({}, stored, name.strip() or UnclassifiedError.__name__, message.strip())
        elif want.error:
            yield Outcome({}, {})
        else:
            values = read_values(fetched, list(want.fetched), _arrays(want))
            yield Outcome(values, read_values(after, list(want.stored)))
