"""Each argument of each layer is in a recorded sample away from its default, or is refused."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from reffluid import ReffluidError, fluid
from reffluid.fluid._paths import LAYERS, contents

from ..judging import Difference, Mismatch
from ..recorded.calls import Call, Log, methods_of
from ..recorded.kit import Sample, excuses_of, families, refusals_of, samples_of
from ..trial import Check, Trial
from .recorded import build

EXCUSED_EVERYWHERE = {
    "name": "the samples are built again with a name for each layer",
    "use_cudnn": "it chooses among kernels that compute the same",
    "force_cpu": "it says where a value lives, not what it is",
}


def checks() -> Iterator[Check]:
    yield Check("recorded/arguments", _is_complete)


def _is_complete(trial: Trial) -> None:
    if found := [Difference("error", layer, fault) for layer, fault in _faults()]:
        raise Mismatch(found)


def _faults() -> Iterator[tuple[str, str]]:
    """Each layer or method that is short of recordings, or has an excuse too many, and how."""
    samples = [s for f in families() for s in (*samples_of(f).values(), *refusals_of(f).values())]
    reached = {name for sample in samples for name in _reached_by(sample)}
    excused = {name for family in families() for key in excuses_of(family) for name in key.split()}
    unreached = set()
    for layer, function in dict(_callables()).items():
        arguments = inspect.signature(function).parameters.keys() - {"self", *EXCUSED_EVERYWHERE}
        lacking = {layer, *(f"{layer}.{argument}" for argument in arguments)} - reached
        unreached |= lacking
        if layer in lacking - excused:
            yield layer, "no recorded sample calls it"
        elif layer not in lacking and lacking - excused:
            names = sorted(name.rpartition(".")[2] for name in lacking - excused)
            yield layer, f"no recorded sample sets {', '.join(names)}"
    for name in sorted(excused - unreached):
        yield name, "it needs no excuse"


def layers_in_scope() -> list[str]:
    """Those of Fluid's `layers.__all__` that exist here."""
    return [name for name in fluids_layers() if hasattr(fluid.layers, name)]


def fluids_layers() -> list[str]:
    return sorted(name for name, entry in contents(LAYERS).items() if entry.exported)


def _callables() -> Iterator[tuple[str, Callable[..., Any]]]:
    for layer in layers_in_scope():
        if inspect.isclass(found := getattr(fluid.layers, layer)):
            yield from ((known_as, method) for _, known_as, method in methods_of(layer))
        else:
            yield layer, found


def _reached_by(sample: Sample) -> set[str]:
    log = Log()
    if sample.refuses:
        with contextlib.suppress(ReffluidError):  # its own check sees to the error
            build(sample, log=log)
    elif not sample.not_in_fluid:
        build(sample, log=log)
    reached = {name for call in log.calls for name in _set_by(call)}
    return reached & {sample.refuses} if sample.refuses else reached


def _set_by(call: Call) -> Iterator[str]:
    yield call.layer
    for name, value in call.arguments.arguments.items():
        if not _is_same(value, call.arguments.signature.parameters[name].default):
            yield f"{call.layer}.{name}"


def _is_same(value: Any, default: Any) -> bool:
    if isinstance(value, list | tuple) and isinstance(default, list | tuple):
        return len(value) == len(default) and all(map(_is_same, value, default))
    return value is default or (isinstance(value, int | float | str) and value == default)
