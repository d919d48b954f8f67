"""Every op type, and each of its attributes away from its default, is in a recorded sample."""

from collections.abc import Iterator

from reffluid.core import dataflow
from reffluid.core.operator import Operator
from reffluid.core.record import REGISTRY, OpSpec

from ..attributes import attributes_in_use
from ..judging import Difference, Mismatch
from ..recorded.kit import families, samples_of
from ..trial import Check, Trial
from .recorded import build

UNRECORDABLE = {
    "cudnn_lstm": "Fluid has it only on a GPU",
    "where": "Fluid 1.8.5 uses this name for another op; `where_index` is the same record",
    "assign_value.fp64_values": "reffluid's own; Fluid refuses float64",
    "auc.curve": "Fluid ignores it",
    "cross_entropy2.soft_label logical_and.axis logical_or.axis logical_xor.axis "
    "mean.dim mean.keep_dim mean.out_dtype mean.reduce_all": "Fluid's op has no such attribute",
    "bilinear_interp.out_size nearest_interp.out_size trilinear_interp.out_size "
    "bicubic_interp.out_size": "reffluid's own; it holds what OutSize or SizeTensor gives",
    "sequence_conv.contextStride "
    "sequence_conv.paddingTrainable": "the reference refuses any other value",
    "load.seek": "it is for Fluid's servers, and the reference refuses it",
    "truncated_gaussian_random.dtype": "Fluid has only a float32 kernel",
}
"""Why op types, and attributes written as `type.attribute`, cannot have a recording."""


def checks() -> Iterator[Check]:
    yield Check("recorded/coverage", _is_complete)


def _is_complete(trial: Trial) -> None:
    excused = {name for names in UNRECORDABLE for name in names.split()}
    op_types = [t for t, spec in REGISTRY.items() if t not in excused and _is_ours(spec)]
    attributes = {f"{t}.{name}" for t in op_types for name in REGISTRY[t].attributes}
    reached = {
        name
        for operator in _recorded_ops()
        for name in (operator.type, *attributes_in_use(operator))
    }
    missing = {*op_types, *attributes} - reached - excused
    needless = {name for name in excused if name in reached or name not in {*REGISTRY, *attributes}}
    found = [Difference("error", name, "no recorded sample has it") for name in sorted(missing)]
    found += [Difference("error", name, "it needs no excuse") for name in sorted(needless)]
    if found:
        raise Mismatch(found)


def _is_ours(spec: OpSpec) -> bool:
    return spec.record_class.__module__.startswith("reffluid.")


def _recorded_ops() -> Iterator[Operator]:
    for family in families():
        for sample in samples_of(family).values():
            if not sample.not_in_fluid:
                built = build(sample)
                for program in built.main, built.startup:
                    yield from dataflow.walk(program.global_block().ops)
