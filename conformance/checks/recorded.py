"""The samples: the reference and the backend, held to what Fluid 1.8.5 gave for each."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from operator import ne
from typing import Any

import numpy as np

from reffluid import ReffluidError, fluid
from reffluid.core import lod as lods
from reffluid.core.values import Array, LoDTensor, Value

from ..building import REFERENCE
from ..case import Batch, Case, Outcome, observe
from ..judging import Difference, Mismatch, compare
from ..oracle import require_derivatives, require_success
from ..recorded.calls import Log
from ..recorded.kit import Built, Sample, families, refusals_of, results_path, samples_of
from ..trial import Check, Skipped, Trial

Recording = Mapping[str, Any]


def checks() -> Iterator[Check]:
    for family in families():
        for name, sample in samples_of(family).items():
            run = functools.partial(_agrees, family, name, sample)
            yield Check(f"recorded/{family}/{name}", run)
        for name, sample in refusals_of(family).items():
            yield Check(f"recorded/{family}/{name}", functools.partial(_is_refused, sample))


@functools.cache
def recordings(family: str) -> Mapping[str, Recording]:
    return json.loads(results_path(family).read_text())


def build(sample: Sample, dtype: str = "float32", log: Log | None = None) -> Built:
    return Built(sample, dtype, place=fluid.ReferencePlace(), log=log)


def _is_refused(sample: Sample, trial: Trial) -> None:
    argument = sample.refuses.rpartition(".")[2]
    try:
        built = build(sample)
        built.run(built.fetches)
    except ReffluidError as error:
        if argument in str(error).partition("\n")[0]:
            return
        detail = f"the error does not name it: {error}"
    else:
        detail = "it is accepted"
    raise Mismatch([Difference("error", sample.refuses, detail)])


def _agrees(family: str, name: str, sample: Sample, trial: Trial) -> None:
    """The reference supplies what no recording holds: earlier steps, and what Fluid gets wrong."""
    built = build(sample)
    case = case_of(built)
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
    """The samples replace the values of trainable parameters, which often start as zeros."""
    trainable = {parameter.name for parameter in built.main.all_parameters() if parameter.trainable}
    if names := tuple(name for name in built.persistables if name not in trainable):
        case = Case(built.startup, names, (Batch({}),))
        trial.hold(case, observe(case, REFERENCE))


def _hold_in_float64(sample: Sample, trial: Trial) -> None:
    built = build(sample, "float64")
    case = case_of(built)
    expected = observe(case, REFERENCE)
    require_success(case, expected)
    if built.gradient_names:
        require_derivatives(case, expected[0])
    with contextlib.suppress(Skipped):  # a backend without float64 has still matched Fluid
        trial.hold(case, expected)


def case_of(built: Built) -> Case:
    maker, sample = built.maker, built.sample
    feeds = {n: LoDTensor(a, lods.from_lengths(maker.lengths[n])) for n, a in maker.arrays.items()}
    stored = {name: LoDTensor(built.get(name)) for name in built.persistables}
    batches = (Batch(feeds, stored), *[Batch(feeds)] * (sample.steps - 1))
    fetches = tuple(dict.fromkeys(built.fetches))
    return Case(built.main, fetches, batches, is_smooth=not sample.no_differences)


def _compare_declarations(built: Built, recording: Recording) -> Iterator[Difference]:
    ours, skipped = {**built.declared(), "named": built.named()}, built.sample.fluid_wrong
    for kind in () if "names" in skipped else ("names", "named"):
        if wrong := [pair for pair in zip_longest(ours[kind], recording[kind]) if ne(*pair)]:
            listed = "; ".join(f"{our} for its {their}" for our, their in wrong)
            given = ", once each layer is given a `name`" if kind == "named" else ""
            yield Difference("error", "", f"our names are not Fluid's{given}: {listed}")
    for name, described in () if "initial" in skipped else recording["initial"].items():
        first, wanted = built.initial.get(name), _tensor(described).data
        if first is not None and not _starts_alike(first, wanted):
            yield Difference("stored", name, f"it starts as {first!r}, and in Fluid {wanted!r}")
    if "gradients" not in skipped and built.gradient_names != list(recording["gradients"]):
        detail = f"we give {built.gradient_names} one, and Fluid {list(recording['gradients'])}"
        yield Difference("gradient", "", detail)
    for name, shape, theirs in zip(
        ours["names"], ours["shapes"], recording["shapes"], strict=False
    ):
        if "shapes" not in skipped and not _is_as_specific(shape, theirs):
            yield Difference("shape", name, f"we declare {shape}, and Fluid {theirs}")


def _starts_alike(ours: Array, theirs: Array) -> bool:
    is_same_type = (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    return is_same_type and np.allclose(ours, theirs, rtol=1e-5, atol=1e-7)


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
