"""The primitives in `kernels/`, and the kernel that is wrapped around each.

Every kernel takes its settings as int64 by value, then the run's status, and then pointers. The
settings are the first and last row, the depth, which word of the status to read, the width, the
primitive's numbers, and then for each operand its offset in bytes, stride, width and dtype.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import resources

from .tuning import NUMBERS, Tuning

HEAD = 5 + NUMBERS
MOST_MEMORIES, MOST_REGISTERS = 32, 64
"""The interpreter's limits, as in functions.cl."""

FAMILIES = (
    *("functions", "rows", "segments", "integers", "random", "ranking", "layout", "product"),
    *("images", "tagging", "likelihoods", "beam"),
)


@dataclass(frozen=True)
class Signature:
    family: str
    is_tiled: bool
    parameters: tuple[str, ...]
    """The type of each, after the task: View, Indexed or Memories."""


@functools.cache
def text_of(file: str) -> str:
    return (resources.files(__package__) / "kernels" / f"{file}.cl").read_text()


def listed(file: str, pattern: str) -> list[str]:
    return re.findall(pattern, text_of(file), re.MULTILINE)


FUNCTIONS = listed("functions", r"^    F\((\w+),")
EXACT_FUNCTIONS = listed("integers", r"enum Exact \{ (.*) \}")[0].lower().split(", ")


class Library:
    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        self.signatures = {
            name: Signature(family, kind == "TILED", tuple(re.findall(r",\s+(\w+) ", parameters)))
            for family in FAMILIES
            for kind, name, parameters in re.findall(
                r"^(PRIMITIVE|TILED) (\w+)\(([^)]*)\)", self._text(family), re.MULTILINE
            )
        }
        self.family_source = functools.cache(self._family_source)

    def _text(self, family: str) -> str:
        own = "product_gpu" if self.tuning.is_gpu else "product_cpu"
        return text_of(family) + text_of(own) * (family == "product")

    def source(self, families: Iterable[str], kernels: Iterable[str], real_bytes: int) -> str:
        head = [self.tuning.definitions(real_bytes), text_of("task")]
        return "\n".join([*head, *map(self._text, sorted(families)), *kernels])

    def _family_source(self, family: str, real_bytes: int) -> str:
        """Each family is a program of its own, so a run compiles little that it does not use."""
        own = [(name, each) for name, each in self.signatures.items() if each.family == family]
        return self.source([family], [_wrapped(*each) for each in own], real_bytes)


def kernel_text(name: str, settings: int, pointers: int, body: Sequence[str], tiled: bool) -> str:
    """A kernel whose `body` has the task `t`, the settings `s.v` and the pointers m0, m1 and so on.

    After a failure it only passes that on, into the word of the status that it may itself set.
    It ends in a barrier, without which PoCL sends all members down the first one's last branches.
    """
    team, shared = ("TILE_TEAM", "TILE_SHARED") if tiled else ("TEAM", "TEAM_SHARED")
    parameters = "".join(f", global char *m{k}" for k in range(pointers))
    numbers = ", ".join(f"s.v[{k}]" if k < settings else "0" for k in range(5, HEAD))
    return (
        "\n    ".join(
            [
                f"typedef struct {{ long v[{settings}]; }} Settings_{name};\n"
                f"kernel __attribute__((reqd_work_group_size({team}, 1, 1)))\n"
                f"void {name}(Settings_{name} s, global int *status{parameters}) {{",
                f"local real shared[{shared}] __attribute__((aligned(32)));",
                f"Task t = {{s.v[0], s.v[1], s.v[2], s.v[4], {{{numbers}}}, get_group_id(0),",
                "          get_num_groups(0), get_local_id(0), shared, status + 1 - s.v[3]};",
                "if (status[s.v[3]]) { fail(t); return; }",
                *body,
                "barrier(CLK_LOCAL_MEM_FENCE);" if tiled else "MEET();",
            ]
        )
        + "\n}\n"
    )


def _wrapped(name: str, signature: Signature) -> str:
    arguments, body, at, pointers = ["t"], [], HEAD, 0
    for kind in signature.parameters:
        if kind == "Memories":
            each = ", ".join(f"m{pointers + k}" for k in range(MOST_MEMORIES))
            body, pointers = [f"Memories memories = {{{each}}};"], pointers + MOST_MEMORIES
            arguments.append("memories")
            continue
        index = f"(global const long *)m{pointers + 1}" if kind == "Indexed" else "0"
        layout = ", ".join(f"s.v[{at + k}]" for k in (1, 2, 3))
        arguments.append(f"(View){{m{pointers} + s.v[{at}], {index}, {layout}}}")
        at, pointers = at + 4, pointers + 1 + (kind == "Indexed")
    body.append(f"{name}({', '.join(arguments)});")
    return kernel_text(f"run_{name}", at, pointers, body, signature.is_tiled)
