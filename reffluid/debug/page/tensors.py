"""The numbers of a page: each tensor once, with figures for the whole and a corner to draw."""

import base64
import math
from typing import Any

import numpy as np

from ...core.values import Array
from ..events import Part
from ..transcript import telling

MOST_SIDE = 256


def number(value: Any) -> float | str:
    """Four digits. JSON has no NaN or infinity, so those are texts that JavaScript reads."""
    if math.isfinite(value):
        rounded = float(f"{value:.4g}")
        return rounded if math.isfinite(rounded) else float(value)
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


class Tensors:
    def __init__(self) -> None:
        self.figures: list[dict[str, Any]] = []
        self._parts: list[Part] = []
        self._numbers: dict[tuple[int, bytes], int] = {}

    def add(self, part: Part) -> int:
        key = id(part.tensor.data), b"" if part.sequences is None else part.sequences.tobytes()
        if key not in self._numbers:
            self._numbers[key] = len(self._parts)
            self._parts.append(part)
            self.figures.append(_figures(part.matrix()))
        return self._numbers[key]

    def least_bytes(self, cells: int) -> int:
        return sum(
            math.prod(_corner(figures, cells)) * _stored_as(part).itemsize * 4 // 3 + 24
            for figures, part in zip(self.figures, self._parts, strict=True)
        )

    def count_cropped(self, cells: int) -> int:
        return sum(_corner(each, cells) != tuple(each["size"]) for each in self.figures)

    def crops(self, cells: int) -> list[dict[str, Any]]:
        pairs = zip(self._parts, self.figures, strict=True)
        return [_crop(part, *_corner(figures, cells), figures) for part, figures in pairs]


def _figures(matrix: Array) -> dict[str, Any]:
    figures: dict[str, Any] = {"size": matrix.shape}
    finite = matrix
    if matrix.dtype.kind == "f" and not (mask := np.isfinite(matrix)).all():
        finite, nans = matrix[mask], int(np.isnan(matrix).sum())
        figures |= {"nan": nans, "inf": matrix.size - finite.size - nans}
    if finite.size:
        convert = number if matrix.dtype.kind == "f" else int
        figures["range"] = convert(finite.min()), convert(finite.max())
    return figures


def _corner(figures: dict[str, Any], cells: int) -> tuple[int, int]:
    """How many rows and columns fit in `cells`. Rows come first, as they are the batch."""
    rows, columns = (min(side, MOST_SIDE) for side in figures["size"])
    columns = min(columns, max(math.isqrt(cells // 2), cells // max(rows, 1)))
    return min(rows, cells // max(columns, 1)), columns


def _stored_as(part: Part) -> np.dtype:
    return np.dtype("<f4" if np.can_cast(part.tensor.dtype, np.float32) else "<f8")


def _crop(part: Part, height: int, width: int, figures: dict[str, Any]) -> dict[str, Any]:
    matrix = part.matrix()
    crop: dict[str, Any] = {"size": (height, width)}
    rows, columns = np.arange(height), np.arange(width)
    if "nan" in figures and matrix.shape != (height, width):
        rows, columns = telling(matrix, height, width)
        crop |= {"rows": rows.tolist(), "columns": columns.tolist()}
    if part.sequences is not None:
        crop["sequences"] = part.sequences[rows].tolist()
    cells = matrix[np.ix_(rows, columns)].astype(_stored_as(part))
    return crop | {"cells": base64.b64encode(cells.tobytes()).decode()}
