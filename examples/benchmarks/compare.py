"""Time reffluid beside its peers in one run: `compare.py --fluid PYTHON [WORKLOAD...]`.

Each peer gets the best of its modes, on one thread or all. The limit is the workload's matrix FLOPs
at the rate of a large NumPy float32 product. Exits 0 when every result agrees with Fluid 1.8.5,
nothing falls back, and every target is met.
"""

import argparse
import contextlib
import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np
from chart import chart
from runners import CORES, Failed, Runner, at_its_best, take_turns
from sizes import BATCHES, CELLS, PRODUCT_SIDE, SIZES, matmul_flops

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / "build" / "fluid_results"

OVER_THE_FASTER_PEER = dict(gru=5, g2p=2, nmt=1.5, attention=3, nested=10, lstm=3, tagger=3)
OVER_FLUID = {name: 2 for name in SIZES if name.startswith(CELLS)}
OVER_FLUID.update(beam=1, convnet=1, lac=1, lac_batch=1)
TARGETS = {**OVER_THE_FASTER_PEER, **OVER_FLUID}
IN_TORCH = {*OVER_THE_FASTER_PEER, "convnet"} - {"nested"}
PEERS = ("fluid", "torch")
SHARE_OF_NUMPY, FIRST_EXTRA_MS, IMPORT_SECONDS = 0.9, 300, 0.4

IMPORT = (
    "import time; t = time.perf_counter(); import reffluid.fluid; print(time.perf_counter() - t)"
)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def reffluid(subcommand, args):
    return [sys.executable, "-m", "reffluid", subcommand, "--backend", args.backend]


def measure_basics(args):
    """The rate of a large product in NumPy and in ours, and the time that importing takes."""
    script = HERE / "product.py"
    commands = {
        "numpy": [sys.executable, script, "numpy"],
        "reffluid": [*reffluid("run", args), script, "fluid"],
    }
    with contextlib.ExitStack() as stack:
        runners = [stack.enter_context(Runner(each)).warm_up() for each in commands.values()]
        take_turns(runners, args.seconds)
    rates = [2e-6 * PRODUCT_SIDE**3 / min(map(min, runner.passes)) for runner in runners]
    imports = [float(output_of(sys.executable, "-c", IMPORT)) for _ in range(5)]
    return dict(cores=CORES, gflops=dict(zip(commands, rates)), import_seconds=median(imports))


def fluids_results(args, script, name):
    """They depend only on the workload's source, and are slow to get, so they are kept."""
    source = script.read_bytes() + (HERE / "sizes.py").read_bytes()
    kept = CACHE / f"{name}-{hashlib.sha256(source).hexdigest()[:16]}.json"
    if not kept.exists():
        with Runner([args.fluid, script, name], "exact") as runner:
            results = runner.warm_up().start["results"][::BATCHES]
        CACHE.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(results))
    return json.loads(kept.read_text())


def count_fallbacks(args, script, name):
    explanation = output_of(*reffluid("explain", args), script, name, "0")
    explained = re.search(r"(\d+) fell back", explanation)
    return explained and int(explained[1])


def measure(args, name):
    script = HERE / ("fluid_models.py" if name in SIZES else "lac.py")
    expected, modes = fluids_results(args, script, name), ["plain", "cached"][: 1 + (name in SIZES)]
    with contextlib.ExitStack() as stack:
        runners = {"fluid": at_its_best(stack, [args.fluid, script, name], modes)}
        if name in IN_TORCH:
            twin = [args.torch, HERE / "torch_models.py", name]
            runners["torch"] = at_its_best(stack, twin, ["packed", "padded"])
        ours = Runner([*reffluid("run", args), script, name])
        runners["reffluid"] = stack.enter_context(ours).warm_up()
        take_turns(runners.values(), args.seconds)
    row = {key: runner.figures() for key, runner in runners.items()}
    rivals = [key for key in (["fluid"] if name in OVER_FLUID else PEERS) if key in row]
    tolerance = 2e-4 if name in SIZES else 0  # the others give checksums
    return dict(
        row,
        speed_up=min(row[key]["ms"] for key in rivals) / row["reffluid"]["ms"],
        target=TARGETS[name],
        fallbacks=count_fallbacks(args, script, name),
        agrees=bool(np.allclose(row["reffluid"]["results"], expected, rtol=tolerance)),
    )


def missed_by(row):
    ours = row["reffluid"]
    met = {
        "results": row["agrees"],
        "fallback": row["fallbacks"] == 0,
        "speed": row["speed_up"] >= row["target"],
        "memory": all(ours["peak_mb"] < row[key]["peak_mb"] for key in PEERS if key in row),
        "first step": ours["first_extra_ms"] < FIRST_EXTRA_MS,
    }
    return [aspect for aspect, is_met in met.items() if not is_met]


def print_line(name, *cells, note=""):
    print(f"{name:23}" + "".join(f"{cell:>9}" for cell in cells) + f"  {note}", flush=True)


def print_row(name, row):
    def of_each(figure, form):
        return [format(row[k][figure], form) if k in row else "-" for k in (*PEERS, "reffluid")]

    print_line(
        name,
        f"{row['limit_ms']:.2f}" if "limit_ms" in row else "-",
        *of_each("ms", ".2f"),
        f"{row['speed_up']:.1f}x",
        f"{row['target']}x",
        *of_each("peak_mb", "d"),
        f"{row['reffluid']['first_extra_ms']:+.0f}",
        note=", ".join(row["missed"]),
    )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--fluid", required=True, help="a Python that has Fluid 1.8.5")
    parser.add_argument("--torch", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--lac", type=Path, help="LAC 2.1.2's unpacked source, with its models")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--seconds", type=float, default=2, help="for each runner of a workload")
    parser.add_argument("--json", type=Path, help="where to write every figure")
    parser.add_argument("--chart", type=Path, help="where to draw an SVG")
    args = parser.parse_args()
    available = [name for name in TARGETS if name in SIZES or args.lac]
    for name in set(args.workloads) - set(available):
        parser.error(f"{name} needs --lac" if name in TARGETS else f"{name} is not a workload")
    args.workloads = args.workloads or available
    return args


def main():
    args = parse_arguments()
    if args.lac:
        paths = [str(args.lac.resolve()), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    figures = dict(measure_basics(args), workloads={})
    numpy_rate, our_rate = figures["gflops"].values()
    print(
        f"Large float32 product on {CORES} cores: {our_rate:.0f} GFLOP/s, "
        f"{our_rate / numpy_rate:.0%} of NumPy's {numpy_rate:.0f} (target {SHARE_OF_NUMPY:.0%})\n"
        f"import reffluid.fluid: {figures['import_seconds']:.2f} s (target {IMPORT_SECONDS} s)\n"
    )
    print_line("", "ms/step", *[""] * 5, "peak MB", "", "", "first")
    names = [*PEERS, "reffluid"]
    print_line("workload", "limit", *names, "speed-up", "target", *names, "step, ms", note="missed")
    for name in args.workloads:
        try:
            row = measure(args, name)
        except Failed as failure:
            figures["workloads"][name] = dict(missed=["did not run"])
            print_line(name, note=f"did not run: {failure}")
            continue
        if name in SIZES:
            row["limit_ms"] = 1e-6 * matmul_flops(name) / numpy_rate
        row = figures["workloads"][name] = dict(row, missed=missed_by(row))
        print_row(name, row)
    if args.json:
        args.json.write_text(json.dumps(figures, indent=1) + "\n")
    if args.chart:
        args.chart.write_text(chart(figures))
    met = sum(not row["missed"] for row in figures["workloads"].values())
    print(f"{met} of {len(args.workloads)} workloads meet their targets")
    is_fast = our_rate >= SHARE_OF_NUMPY * numpy_rate and figures["import_seconds"] < IMPORT_SECONDS
    return met < len(args.workloads) or not is_fast


if __name__ == "__main__":
    sys.exit(main())
