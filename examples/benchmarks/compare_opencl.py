"""Time the OpenCL backend beside a peer: `compare_opencl.py [--fluid PYTHON] [WORKLOAD...]`.

Where PyTorch finds an NVIDIA GPU, the peer is PyTorch on CUDA in float32. Elsewhere it is Fluid
1.8.5 on the CPU. Exits 0 when every result agrees with the one recorded from Fluid, nothing falls
back, and every target is met.
"""

import argparse
import contextlib
import json
import os
import sys
from pathlib import Path

import numpy as np
from compare import HERE, IN_TORCH, count_fallbacks, output_of, print_line, reffluid
from runners import Runner, at_its_best, take_turns

RESULTS = json.loads((HERE / "fluid_results.json").read_text())
WORKLOADS = "gru", "g2p", "nmt", "attention", "nested", "lstm", "tagger", "beam", "convnet"
TARGETS = {
    "torch": dict(gru=1, attention=1, g2p=0.5, lstm=0.5, nmt=0.5),
    "fluid": dict(gru=1, attention=1, g2p=1, lstm=1),
}
HAS_CUDA = "import torch; print(torch.cuda.is_available())"
WARM_UP_PASSES = 3
"""A plan gets kernels of its own only once it has run for a while."""


def measure(args, peer, name):
    script, runners = HERE / "fluid_models.py", {}
    with contextlib.ExitStack() as stack:
        if peer == "fluid":
            runners[peer] = at_its_best(stack, [args.fluid, script, name], ["plain", "cached"])
        elif name in IN_TORCH:
            twin = [args.torch, HERE / "torch_models.py", name]
            runners[peer] = at_its_best(stack, twin, ["packed", "padded"], threads=[1])
        ours = stack.enter_context(Runner([*reffluid("run", args), script, name])).warm_up()
        ours.time([*range(len(ours.start["ms"]) - 1)] * WARM_UP_PASSES)
        runners["reffluid"] = ours
        take_turns(runners.values(), args.seconds)
    row = {key: runner.figures() for key, runner in runners.items()}
    speed_up = row[peer]["ms"] / row["reffluid"]["ms"] if peer in row else None
    met = {
        "results": np.allclose(row["reffluid"]["results"], RESULTS[name], rtol=2e-4),
        "fallback": count_fallbacks(args, script, name) == 0,
        "speed": name not in TARGETS[peer] or speed_up >= TARGETS[peer][name],
    }
    return dict(row, speed_up=speed_up, missed=[aspect for aspect in met if not met[aspect]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(RESULTS)}")
    parser.add_argument("--fluid", help="a Python that has Fluid 1.8.5")
    parser.add_argument("--torch", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--seconds", type=float, default=2, help="for each runner of a workload")
    parser.add_argument("--json", type=Path, help="where to write every figure")
    parser.set_defaults(backend="opencl")
    args = parser.parse_args()
    for name in set(args.workloads) - set(RESULTS):
        parser.error(f"{name} is not a workload")
    peer = "torch" if output_of(args.torch, "-c", HAS_CUDA).strip() == "True" else "fluid"
    if peer == "fluid" and not args.fluid:
        parser.error("PyTorch finds no NVIDIA GPU, so the peer is Fluid: give --fluid PYTHON")
    os.environ["TORCH_DEVICE"] = "cuda"
    print(output_of(sys.executable, "-m", "reffluid", "devices"))
    print_line("ms/step", peer, "reffluid", "speed-up", "target", note="missed")
    rows = {}
    for name in args.workloads or WORKLOADS:
        row = rows[name] = measure(args, peer, name)
        times = [f"{row[key]['ms']:.2f}" if key in row else "-" for key in (peer, "reffluid")]
        gains = [f"{x:.2f}x" if x else "-" for x in (row["speed_up"], TARGETS[peer].get(name))]
        print_line(name, *times, *gains, note=", ".join(row["missed"]))
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1) + "\n")
    return any(row["missed"] for row in rows.values())


if __name__ == "__main__":
    sys.exit(main())
