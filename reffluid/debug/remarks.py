"""What a trace says about an event or a value, as text and on the page alike."""

from typing import NamedTuple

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


class Remark(NamedTuple):
    kind: str
    text: str
    """A predicate, whose subject is the op."""


def remark(event: Event) -> Remark | None:
    """What is suspect about the event, if anything."""
    return None if event.error else _not_finite(event) or _disorder(event)


def _not_finite(event: Event) -> Remark | None:
    """A NaN or an infinity that the op made, or that it brought into the run."""
    if event.operator.type in (*_ONE_SLOT, "backward") or event.operator.sub_block is not None:
        return None
    results = [part for seen in event.outputs if not seen.stopped for part in seen.parts()]
    if all(np.isfinite(part.tensor.data).all() for part in results):
        return None
    forward = (*event.forward.inputs, *event.forward.outputs) if event.forward else ()
    for kind, test in ("a NaN", np.isnan), ("an infinity", np.isinf):
        found = [(part, mask) for part in results if (mask := test(part.tensor.data)).any()]
        sources = [
            seen
            for seen in (*event.inputs, *forward)
            if any(test(part.tensor.data).any() for part in seen.parts())
        ]
        if found and not sources:
            return Remark(kind, f"makes {kind}{_in_sequences(*found[0])}")
        for seen in sources if found and not event.is_backward else ():
            variable = seen.binding.variable
            if variable is not None and (variable.is_data or variable.persistable):
                return Remark(kind, f"takes {kind} from {seen.name}{_in_sequences(*found[0])}")
    return None


def _in_sequences(part: Part, mask: Array) -> str:
    if part.sequences is None:
        return ""
    found = np.unique(part.sequences[mask.reshape(len(mask), -1).any(1)]).tolist()
    return f" in sequence {found[0]}" if len(found) == 1 else f" in sequences {lods.abridge(found)}"


def _disorder(event: Event) -> Remark | None:
    if event.type != "shrink_rnn_memory":
        return None
    [result] = event.outputs
    source = event[event.operator.input("X")[0]]
    given, taken = (seen.owners.of_items(seen.value) for seen in (source, result))
    if given is None or taken is None or np.array_equal(given[: len(taken)], taken):
        return None
    value: LoDTensor = source.value
    if not value.lod and (value.data == value.data[:1]).all():
        return None
    return Remark(
        "order",
        f"gives the rows of sequences {lods.abridge(given[: len(taken)].tolist())} to sequences "
        f"{lods.abridge(taken.tolist())}: memory(init) needs need_reorder=True",
    )
