"""Draw compare.py's figures: `chart.py FIGURES.json CHART.svg`."""

import json
import math
import sys
from html import escape
from pathlib import Path

SERIES = {"reffluid": ("reffluid", "#1a73b8"), "torch": ("PyTorch", "#e08a1e")}
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 170, 50, 44, 11, 8


def chart(figures):
    """Each workload's speed over Fluid's, as bars from 1x on a logarithmic axis."""
    gains = {
        name: {key: row["fluid"]["ms"] / row[key]["ms"] for key in SERIES if key in row}
        for name, row in figures["workloads"].items()
        if "fluid" in row
    }
    powers = [0, 1, *(math.log2(gain) for row in gains.values() for gain in row.values())]
    low, high = math.floor(min(powers)), math.ceil(max(powers))

    def x_of(gain):
        return round(LEFT + (math.log2(gain) - low) / (high - low) * (WIDTH - LEFT - RIGHT), 1)

    marks, y = [_text(8, 18, "Speed over Fluid 1.8.5", 'font-weight="bold"')], TOP
    for k, (label, colour) in enumerate(SERIES.values()):
        x = WIDTH - 200 + 95 * k
        marks += [_bar(x, x + BAR, 8, colour), _text(x + 16, 18, label)]
    for name, row in gains.items():
        marks.append(_text(LEFT - 8, y + BAR * len(row) / 2 + 4, name, 'text-anchor="end"'))
        for key, gain in row.items():
            start, end = sorted([x_of(1), x_of(gain)])
            marks.append(_bar(start, end, y, SERIES[key][1]))
            marks.append(_text(end + 4, y + BAR - 2, f"{gain:.1f}x", 'font-size="10"'))
            y += BAR
        y += GAP
    grid = []
    for gain in (2.0**power for power in range(low, high + 1)):
        grid.append(f'<path d="M{x_of(gain)} {TOP - 4}V{y}" stroke="#ddd"/>')
        grid.append(_text(x_of(gain), TOP - 8, f"{gain:g}x", 'text-anchor="middle" fill="#666"'))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + GAP}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([head, *grid, *marks, "</svg>", ""])


def _bar(start, end, y, colour):
    return (
        f'<rect x="{start}" y="{y}" width="{end - start:.1f}" height="{BAR - 1}" fill="{colour}"/>'
    )


def _text(x, y, text, attributes=""):
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{escape(text)}</text>'


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    target.write_text(chart(json.loads(source.read_text())))
