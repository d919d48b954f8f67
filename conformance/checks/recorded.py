"""The samples: the reference and the backend, held to what Fluid 1.8.5 gave for each."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reffluid import fluid
from reffluid.core import lod as lods
from reffluid.core.values import LoDTensor, Value

from ..building import REFERENCE
from ..case import Batch, Case, Outcome, observe
from ..judging import Difference, Mismatch, compare
from ..oracle import require_derivatives, require_success
from ..recorded.kit import Built, Sample, families, results_path, samples_of
from ..trial import Check, Skipped, Trial

Recording = Mapping[str, Any]


def checks() -> Iterator[Check]:
    for family in families():
        for name, sample in samples_of(family).items():
            run = functools.partial(_agrees, family, name, sample)
            yield Check(f"recorded/{family}/{name}", run)


@functools.cache
def recordings(family: str) -> Mapping[str, Recording]:
    return json.loads(results_path(family).read_text())


def build(sample: Sample, dtype: str = "float32") -> Built:
    return Built(sample, dtype, place=fluid.ReferencePlace())


def _agrees(family: str, name: str, sample: Sample, trial: Trial) -> None:
    """The reference supplies what no recording holds: earlier steps, and what Fluid gets wrong."""
    built = build(sample)
    case = _case(built)
    expected = ours = observe(case, REFERENCE)
    require_success(case, ours)
    if not sample.not_in_fluid:
        if name not in recordings(family):
            raise Mismatch([Difference("error", "", "it has no recording: run `make record`")])
        recording = recordings(family)[name]
        if differences := list(_compare_declarations(built, recording)):
            raise Mismatch(differences)
        expected = [*ours[:-1], _as_recorded(built, recording, ours[-1])]
        if differences := compare(case, ours, expected):
            blamed = [replace(d, detail=f"{d.detail}, on the reference") for d in differences]
            raise Mismatch(blamed, case, expected)
    _hold_startup(built, trial)
    trial.hold(case, expected)
    _hold_in_float64(sample, trial)


def _hold_startup(built: Built, trial: Trial) -> None:
    """Trainable parameters may start unseeded, so the samples replace their values."""
    trainable = {parameter.name for parameter in built.main.all_parameters() if parameter.trainable}
    if names := tuple(name for name in built.persistables if name not in trainable):
        case = Case(built.startup, names, (Batch({}),))
        trial.hold(case, observe(case, REFERENCE))


def _hold_in_float64(sample: Sample, trial: Trial) -> None:
    built = build(sample, "float64")
    case = _case(built)
    expected = observe(case, REFERENCE)
    require_success(case, expected)
    if built.gradient_names:
        require_derivatives(case, expected[0])
    with contextlib.suppress(Skipped):  # a backend without float64 has still matched Fluid
        trial.hold(case, expected)


def _case(built: Built) -> Case:
    maker, sample = built.maker, built.sample
    feeds = {n: LoDTensor(a, lods.from_lengths(maker.lengths[n])) for n, a in maker.arrays.items()}
    stored = {name: LoDTensor(built.get(name)) for name in built.persistables}
    batches = (Batch(feeds, stored), *[Batch(feeds)] * (sample.steps - 1))
    fetches = tuple(dict.fromkeys(built.fetches))
    return Case(built.main, fetches, batches, is_smooth=not sample.no_differences)


def _compare_declarations(built: Built, recording: Recording) -> Iterator[Difference]:
    ours, skipped = built.declared(), built.sample.fluid_wrong
    if "names" not in skipped and ours["names"] != recording["names"]:
        yield Difference("error", "", f"we name {ours['names']}, and Fluid {recording['names']}")
    if "gradients" not in skipped and built.gradient_names != list(recording["gradients"]):
        detail = f"we give {built.gradient_names} one, and Fluid {list(recording['gradients'])}"
        yield Difference("gradient", "", detail)
    for name, shape, theirs in zip(
        ours["names"], ours["shapes"], recording["shapes"], strict=False
    ):
        if "shapes" not in skipped and not _is_as_specific(shape, theirs):
            yield Difference("shape", name, f"we declare {shape}, and Fluid {theirs}")


def _is_as_specific(ours: Sequence[int], theirs: Sequence[int]) -> bool:
    """We may know a size that Fluid leaves open, but not the reverse."""
    sizes = zip(ours, theirs, strict=True)
    return len(ours) == len(theirs) and all(their in (-1, our) for our, their in sizes)


def _as_recorded(built: Built, recording: Recording, ours: Outcome) -> Outcome:
    fetched: dict[str, Value] = dict(ours.fetched)
    outputs = zip(built.outputs, recording["outputs"], recording["lods"], strict=True)
    for variable, described, lod in outputs:
        fetched[variable.name] = _tensor(described, lod)
    for source, described in recording["gradients"].items():
        # Fluid's gradient ops keep or drop the LoD by accident; ours has its source's.
        lod = lods.from_lengths(built.maker.lengths.get(source, ()))
        fetched[f"{source}@GRAD"] = _tensor(described, lod)
    stored = {name: _tensor(described) for name, described in recording["state"].items()}
    return replace(ours, fetched=fetched, stored={**ours.stored, **stored})


def _tensor(described: Sequence[Any], lod: Sequence[Sequence[int]] = ()) -> LoDTensor:
    dtype, shape, values = described
    return LoDTensor(np.array(values, dtype).reshape(shape), tuple(map(tuple, lod)))
