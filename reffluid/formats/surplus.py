"""What an op in a file may hold that its record does not read."""

from collections.abc import Iterator
from typing import Any

from ..core import dataflow
from ..core.operator import Operator

named_paths: set[str] = set()
"""What this process's own load ops read. A program from a file may read no other path."""

_HARMLESS = {
    "they say who made the op": "op_role op_role_var op_namescope op_device out_threshold",
    "they choose among kernels that compute the same": "use_cudnn use_mkldnn use_quantizer "
    "exhaustive_search workspace_size_MB min_row_size_to_use_multithread force_cpu "
    "numeric_stable_mode x_data_format y_data_format force_fp32_output "
    "@ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@",
    "they save memory": "inplace grad_inplace skip_eager_deletion_vars",
    "they prepare Fluid's gradient": "is_test is_train in_dtype",
    "they say where a table is trained": "is_distributed remote_prefetch epmap height_sections "
    "table_names trainer_id",
}
"""Attributes that change no result at any value, in an op whose record does not have them."""

_HARMLESS_IN = {
    "data_format": "softmax sequence_softmax transpose transpose2",
    "data_layout": "data_norm",
    "dtype": "rnn_memory_helper",
    "has_states": "recurrent",
    "is_forward": "print",
    "max_len": "cudnn_lstm",
    "overwrite": "gather",
    "summary_decay_rate": "data_norm",
    "sync_stats": "data_norm",
    "uniq": "sample_logits",
}
"""The same, for these op types only."""

_NEUTRAL: dict[str, Any] = {
    **dict.fromkeys(["Scale_in", "Scale_in_eltwise", "Scale_out", "Scale_x", "Scale_y"], 1),
    **dict.fromkeys(["scale_x", "scale_out", "head_number"], 1),
    "Scale_weights": [1],
    "scale_y": [1],
    "fuse_brelu_threshold": 6,
}
"""The value at which an attribute does nothing. For any other it is False, 0 or empty."""

_HARMLESS_INPUTS = {("read_from_array", "X_W")}  # it shapes Fluid's own gradient

_ANYWHERE = frozenset(name for names in _HARMLESS.values() for name in names.split())


def is_inert(op_type: str, attribute: str, value: Any) -> bool:
    """Whether an attribute that the op's record lacks can be ignored at this value."""
    if attribute in _ANYWHERE or op_type in _HARMLESS_IN.get(attribute, "").split():
        return True
    return value == _NEUTRAL[attribute] if attribute in _NEUTRAL else not value


def unheeded(operator: Operator) -> Iterator[str]:
    """What running the op would ignore though it could matter, or must not do for a file."""
    spec = operator.spec
    if spec.type == "load" and (path := operator.record.file_path) not in named_paths:
        yield f"load of a path that this process has not given to layers.load ({path!r:.80})"
    for name, value in operator.attrs.items():
        if name not in spec.attributes and not is_inert(spec.type, name, value):
            yield f"{spec.type} with {name}={value!r:.40}"
    if hasattr(operator.record, "forward"):
        known = {slot.name for slot in spec.inputs} | set(spec.overrides)
        read = set(dataflow.reads(operator))
        for slot in operator.inputs.keys() - known:
            if (
                not read.isdisjoint(operator.input(slot))
                and (spec.type, slot) not in _HARMLESS_INPUTS
            ):
                yield f"{spec.type} with the input {slot}"
