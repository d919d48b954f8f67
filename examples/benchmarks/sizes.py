"""Sizes and batches of the benchmark workloads, and the timer that every runner uses."""

import json
import math
import resource
import sys
import time

import numpy as np

BATCHES = 8
PRODUCT_SIDE = 2048
ANSWER = "timed: "

SIZES = {
    "gru": dict(batch=16, lengths=(5, 60), width=64, hidden=128, classes=10),
    "g2p": dict(batch=64, lengths=(3, 14), width=64, hidden=256, vocab=72),
    "nmt": dict(batch=32, lengths=(10, 40), width=512, hidden=512, vocab=10000),
    "attention": dict(batch=32, lengths=(5, 30), width=64, hidden=128, vocab=1000),
    "nested": dict(batch=8, lengths=(5, 20), width=256, hidden=64, rows=58),
    "lstm": dict(batch=32, lengths=(20, 200), width=128, hidden=128, vocab=30000, layers=3),
    "tagger": dict(batch=1, lengths=(10, 50), width=128, hidden=128, vocab=20000, tags=57),
    "beam": dict(batch=16, lengths=(10, 30), width=128, hidden=256, vocab=5000, beam=4, steps=30),
    "convnet": dict(batch=64, side=32, channels=(3, 32, 64, 64), classes=10),
}

CELLS = ("layer_norm_lstm", "minimal_gated_unit", "stacked_dropout")
for cell in CELLS:
    SIZES[cell] = dict(batch=32, lengths=(5, 40), width=128, hidden=256, classes=10)
    SIZES[cell + "_odd"] = dict(batch=7, lengths=(5, 40), width=50, hidden=100, classes=10)


def draw_lengths(size, rng):
    low, high = size.get("lengths", (1, 1))
    return rng.randint(low, high + 1, size["batch"]).tolist()


def all_lengths(size):
    """Source and target lengths of each batch, the same for every runner."""
    rng = np.random.RandomState(0)
    return [(draw_lengths(size, rng), draw_lengths(size, rng)) for _ in range(BATCHES)]


def matmul_flops(name):
    """Matrix-product FLOPs that one step needs on average, with no padding or repeated work."""
    s = SIZES[name]
    n, m = np.mean([[sum(a), sum(b)] for a, b in all_lengths(s)], axis=0)
    if name == "convnet":
        pairs = enumerate(zip(s["channels"], s["channels"][1:]))
        layers = [9 * a * b * (s["side"] >> k) ** 2 for k, (a, b) in pairs]
        return 2 * s["batch"] * (3 * sum(layers) - layers[0])  # the images need no gradient
    w, h = s["width"], s["hidden"]
    if name == "beam":
        rows = s["batch"] * (1 + s["beam"] * (s["steps"] - 1))
        return 2 * h * (3 * (n + rows) * (w + h) + rows * s["vocab"])
    if name.startswith(CELLS):
        gates = 2 if name.startswith("minimal_gated_unit") else 4
        above = 3 * 2 * h if name.startswith("stacked_dropout") else 0
        return 2 * n * gates * h * (2 * w + 3 * h + above)
    if name == "gru":
        return 2 * n * 3 * h * (2 * w + 3 * h)
    if name in ("g2p", "nmt"):
        cells = 4 * h * ((2 * n + m) * (w + h) + s["batch"] * 2 * h)
        return 6 * (cells + m * h * s["vocab"])
    if name == "attention":
        return 6 * (n * h * (3 * w + 4 * h) + m * h * (3 * w + 7 * h + s["vocab"]))
    if name == "nested":
        return 6 * (n * h * (h + s["rows"]) + s["rows"] * w * h)
    if name == "lstm":
        return 6 * n * 4 * h * (w + h + (s["layers"] - 1) * 2 * h)
    return 2 * n * (2 * 3 * h * (w + h) + 2 * 3 * h * 3 * h + 2 * h * s["tags"])


def timed(step, batches):
    """The milliseconds and the result of `step` on each batch, and the peak memory so far."""
    ms, results = [], []
    for k in batches:
        began = time.perf_counter()
        results.append(float(step(k)))
        ms.append(1e3 * (time.perf_counter() - began))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return dict(ms=ms, results=results, peak_mb=peak_mb)


def report(name, step, seconds):
    """Time passes of `step(k)` over all batches, unless `seconds` is 0, and print JSON.

    With infinite `seconds`, time the batches that each line of the input lists, for compare.py.
    """
    if math.isinf(seconds):
        for line in sys.stdin:
            print(ANSWER + json.dumps(timed(step, json.loads(line))), flush=True)
        return
    start = latest = timed(step, [*range(BATCHES), 0])
    passes, end = [], time.perf_counter() + seconds
    while seconds and (len(passes) < 2 or time.perf_counter() < end):
        latest = timed(step, range(BATCHES))
        passes.append(np.mean(latest["ms"]))
    figures = dict(
        workload=name,
        ms=round(float(np.median(passes)), 3) if passes else None,
        first_ms=round(start["ms"][0], 1),
        peak_mb=latest["peak_mb"],
        gflop=round(matmul_flops(name) / 1e9, 4) if name in SIZES else None,
        results=start["results"][::BATCHES],
    )
    print(json.dumps(figures))
