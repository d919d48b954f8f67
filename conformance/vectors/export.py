"""`reffluid conform export`: the generated cases of every check, with the reference's outcomes."""

import argparse
import contextlib
import hashlib
import io
import re
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from reffluid import FileError, UnsupportedError, __version__
from reffluid.core.values import LoDTensor
from reffluid.debug.tolerances import TOLERANCES
from reffluid.formats import programs, records

from ..building import REFERENCE
from ..case import Case, observe
from ..checks import all_checks
from ..search import search
from ..trial import Check
from ..verdicts.selecting import select
from .files import write_document, writing
from .vector import Vector, save

MANIFEST, CASES = "manifest.json", "cases"
EXAMPLES = 5
"""Enough for every scale and every flavour."""


def export(arguments: argparse.Namespace) -> int:
    root: Path = arguments.folder
    checks = {check.name: check for check in all_checks() if check.cases is not None}
    chosen = select(list(checks), arguments.only, arguments.exclude)
    with writing(root / MANIFEST):
        if any(root.iterdir()):
            raise FileError(f"{root} is not empty.", fix="remove it, or export to a new folder.")
    listed: dict[str, list[str]] = {}
    for name in tqdm(chosen, unit="check", leave=False, disable=None):
        with contextlib.redirect_stdout(io.StringIO()):  # some programs print
            vectors = list(_vectors(checks[name], arguments))
        for number, vector in enumerate(vectors, 1):
            folder = "/".join([CASES, *map(file_name, name.split("/")), str(number)])
            save(vector, root / folder)
            listed.setdefault(name, []).append(folder)
    tolerances: dict[str, dict[str, float]] = {}
    for (dtype, kind), tolerance in TOLERANCES.items():
        if kind in ("value", "gradient"):
            tolerances.setdefault(dtype, {})[kind] = tolerance
    fields = {"reffluid": __version__, "seed": arguments.seed, "tolerances": tolerances}
    write_document(root / MANIFEST, {**fields, "checks": listed})
    print(f"Wrote {sum(map(len, listed.values())):,} cases of {len(listed):,} checks to {root}.")
    if left_out := [name for name in chosen if name not in listed]:
        print(f"Left out, as too large or not fit for a program file: {', '.join(left_out)}.")
    return 0


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+|^\.", "-", text, flags=re.ASCII)


def _vectors(check: Check, arguments: argparse.Namespace) -> Iterator[Vector]:
    assert check.cases is not None
    cases: list[Case] = []
    search(
        check.cases, cases.append, arguments.examples or EXAMPLES, f"{arguments.seed} {check.name}"
    )
    seen, limit = set(), 1024 * arguments.largest
    for case in cases:
        inputs = [v for b in case.batches for v in [*b.feeds.values(), *b.stored.values()]]
        if (size := sum(tensor.data.nbytes for tensor in inputs)) > limit:
            continue
        try:
            pieces = [
                programs.encode(case.program),
                *(p for t in inputs for p in records.encode(t)),
            ]
        except UnsupportedError:
            continue
        if (digest := hashlib.sha256(b"".join(pieces)).digest()) in seen:
            continue
        seen.add(digest)
        expected = observe(case, REFERENCE)
        outputs = [v for each in expected for v in [*each.fetched.values(), *each.stored.values()]]
        if size + sum(v.data.nbytes for v in outputs if isinstance(v, LoDTensor)) <= limit:
            yield Vector(check.name, case, expected)
