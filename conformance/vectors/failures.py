"""A failure's folder: its case as a vector, and pages for people to read."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from reffluid.core.operator import Operator
from reffluid.core.values import LoDTensor, TensorArray, Value

from ..judging import Mismatch
from .files import writing
from .vector import Vector, save

LISTING, SOURCE = "failure.txt", "source.py"


def save_failure(check: str, mismatch: Mismatch, folder: Path, heading: str) -> None:
    case = mismatch.case
    assert case is not None
    with writing(folder / LISTING):
        listing = "\n".join([heading, *_listing(mismatch), ""])
        (folder / LISTING).write_text(listing, "utf-8", "backslashreplace")
        (folder / SOURCE).unlink(missing_ok=True)
        if case.source:
            (folder / SOURCE).write_text(case.source, "utf-8")
    if mismatch.expected:
        save(Vector(check, case, mismatch.expected, mismatch.variant), folder)


def _listing(mismatch: Mismatch) -> Iterator[str]:
    case = mismatch.case
    assert case is not None
    for block in case.program.blocks:
        yield f"\nBlock {block.idx}:"
        yield from (f"  {operator}{_attributes(operator)}" for operator in block.ops)
    for index, batch in enumerate(case.batches):
        yield from _section(f"Run {index + 1}, set in the scope", batch.stored)
        yield from _section(f"Run {index + 1}, fed", batch.feeds)
        for title, outcomes in [("expected", mismatch.expected), ("got", mismatch.got)]:
            for outcome in outcomes[index : index + 1]:
                if outcome.error:
                    yield f"\nRun {index + 1}, {title}: {outcome.error}: {outcome.message}"
                yield from _section(f"Run {index + 1}, {title}", outcome.fetched)
                yield from _section(f"Run {index + 1}, {title} in the scope", outcome.stored)


def _attributes(operator: Operator) -> str:
    attrs = operator.all_attrs()
    names = operator.spec.attributes if operator.is_known else attrs
    return "".join(f"  {n}={getattr(attrs[n], 'idx', attrs[n])!r:.200}" for n in names)


def _section(title: str, values: Mapping[str, Value]) -> Iterator[str]:
    if values:
        yield f"\n{title}:"
    for name, value in values.items():
        yield from _value(name, value)


def _value(name: str, value: Value) -> Iterator[str]:
    yield f"  {name}: {value}"
    if isinstance(value, LoDTensor):
        yield "    " + np.array2string(value.data, 100, threshold=400, prefix="    ")
    elif isinstance(value, TensorArray):
        for slot, tensor in value.items():
            yield from _value(f"{name}[{slot}]", tensor)
