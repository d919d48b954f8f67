"""What a trace says about an event or a value, as text and on the page alike."""

import numpy as np

from ..core import lod as lods
from ..core.values import Array, LoDTensor, RankTable, TensorArray
from .events import Event, Part, Seen

# These pass a whole array along to touch one slot, which is also their input or output.
_ONE_SLOT = "write_to_array", "read_from_array", "lod_array_length"


def parts_to_show(event: Event, seen: Seen) -> list[Part]:
    is_passing = event.operator.type in _ONE_SLOT and isinstance(seen.value, TensorArray)
    return [] if is_passing else list(seen.parts())


def described(seen: Seen) -> str:
    value = seen.value
    if isinstance(value, TensorArray):
        return f"an array of length {len(value)}"
    if isinstance(value, RankTable):
        order, lengths = (
            lods.abridge(seen.owners.ranked(value).tolist()),
            lods.abridge(value.lengths),
        )
        return f"a rank table: sequences {order}, of lengths {lengths}"
    return str(value).removesuffix(", no LoD")


def remark(event: Event) -> str:
    """What is suspect about the event, if anything."""
    return "" if event.error else _birth(event) or _disorder(event)


def _birth(event: Event) -> str:
    """A NaN or an infinity that the op made, rather than passed on."""
    if event.operator.type == "backward" or event.operator.sub_block is not None:
        return ""
    results = [p for s in event.outputs if not s.stopped for p in parts_to_show(event, s)]
    floats = [part for part in results if part.tensor.dtype.kind == "f"]
    if all(np.isfinite(part.tensor.data).all() for part in floats):
        return ""
    if event.operator.type in _ONE_SLOT:
        return ""
    used = [*event.inputs, *(event.forward.inputs if event.forward else ())]
    sources = [part.tensor.data for seen in used for part in seen.parts()]
    for kind, test in ("a NaN", np.isnan), ("an infinity", np.isinf):
        made = [(part, mask) for part in floats if (mask := test(part.tensor.data)).any()]
        if made and not any(test(source).any() for source in sources):
            return f"makes {kind}{_in_sequences(*made[0])}"
    return ""


def _in_sequences(part: Part, mask: Array) -> str:
    if part.sequences is None:
        return ""
    found = np.unique(part.sequences[mask.reshape(len(mask), -1).any(1)]).tolist()
    return f" in sequence {found[0]}" if len(found) == 1 else f" in sequences {lods.abridge(found)}"


def _disorder(event: Event) -> str:
    if event.type != "shrink_rnn_memory":
        return ""
    [result] = event.outputs
    source = event[event.operator.input("X")[0]]
    given, taken = (seen.owners.of_items(seen.value) for seen in (source, result))
    if given is None or taken is None or np.array_equal(given[: len(taken)], taken):
        return ""
    value: LoDTensor = source.value
    if not value.lod and (value.data == value.data[:1]).all():
        return ""
    return (
        f"gives the rows of sequences {lods.abridge(given[: len(taken)].tolist())} to sequences "
        f"{lods.abridge(taken.tolist())}: memory(init) needs need_reorder=True"
    )
