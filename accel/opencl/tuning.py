"""The shapes of work-groups and tiles, from a device's limits."""

from dataclasses import dataclass
from typing import Any

from ..compiler.primitives import PACK_WIDTH
from . import discovery

NUMBERS = 14
"""How many settings of its own a primitive may have."""

VECTOR_BYTES = 64
"""On a CPU: a cache line, which the compiler cuts into the registers that there are."""


@dataclass(frozen=True)
class Tuning:
    units: int
    team: int
    """The size of a work-group. It is 1 on a CPU, whose kernels use vectors instead."""
    side: int
    """A matrix product's work-group is a square with this side."""
    grain: int
    """How many elements are worth one more team."""
    tiles: tuple[tuple[str, int, int], ...]
    """The name, rows and columns of each general matrix product, the largest first."""
    lane_bytes: int
    """The weights that one unit reads in the time that it takes to launch a step by itself."""
    has_float64: bool

    @classmethod
    def of(cls, device: Any, shapes: str) -> "Tuning":
        units, doubles = device.max_compute_units, discovery.has_float64(device)
        if shapes == "cpu":
            return cls(units, 1, 1, 8192, (("multiply_blocks", 144, 256),), 4 << 20, doubles)
        most = min(device.max_work_group_size, device.max_work_item_sizes[0])
        wanted = 64 if shapes == "small" else 512
        team = min(wanted, _power_within(most), _power_within(device.local_mem_size // 64))
        side = 16 if team >= 256 and device.local_mem_size >= 32 << 10 else 8
        tiles = ("multiply_large", 8 * side, 8 * side), ("multiply_small", 4 * side, 4 * side)
        return cls(units, team, side, team, tiles, 5 << 18, doubles)

    @property
    def is_gpu(self) -> bool:
        return self.team > 1

    @property
    def most_teams(self) -> int:
        return 4 * self.units

    def few_rows(self, real_bytes: int) -> int:
        """How many rows of a loop's step share each weight that is read."""
        return 16 // real_bytes

    def rows_per_team(self, sequences: int) -> int:
        """How many sequences a team takes through a whole scan."""
        return 1 if self.is_gpu else min(12, -(-sequences // (2 * self.units)))

    def keeps_sequences(self, weight_bytes: int, sequences: int) -> bool:
        """Whether each team should read all of a scan's weights, and never wait for another."""
        turns = -(-sequences // self.units) if self.is_gpu else 1
        is_spread = self.is_gpu or sequences >= self.units or 16 * weight_bytes <= self.lane_bytes
        return weight_bytes * turns <= self.lane_bytes and is_spread

    def definitions(self, real_bytes: int) -> str:
        values = {
            "REAL": "double" if real_bytes == 8 else "float",
            "REAL_BYTES": real_bytes,
            "HAS_DOUBLE": int(self.has_float64),
            "LANES": 1 if self.is_gpu else VECTOR_BYTES // real_bytes,
            "TEAM": self.team,
            "SIDE": self.side,
            "TILE_HEIGHT": self.tiles[0][1],
            "TILE_SPAN": self.tiles[0][2],
            "FEW_ROWS": self.few_rows(real_bytes),
            "PACK_WIDTH": PACK_WIDTH,
            "NUMBERS": NUMBERS,
        }
        return "".join(f"#define {name} {value}\n" for name, value in values.items())


def _power_within(limit: int) -> int:
    return 1 << limit.bit_length() - 1
