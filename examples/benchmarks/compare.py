"""Time reffluid beside its peers in one run: `compare.py --fluid PYTHON [WORKLOAD...]`.

Each peer gets its best of one or all threads and of its modes. The limit is the workload's
matrix FLOPs at the rate of a large NumPy float32 product. Exits 0 when every workload
agrees with Fluid 1.8.5 and beats the faster peer by its target.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from sizes import SIZES, matmul_flops

HERE = Path(__file__).resolve().parent
TARGETS = dict(gru=5, g2p=2, nmt=1.5, attention=3, nested=10, lstm=3, tagger=3)
PEAK = """
import timeit, numpy
a = numpy.ones((2048, 2048), "float32")
print(2 * 2048**3 / min(timeit.repeat(lambda: a @ a, number=1, repeat=9)))
"""


def run(command, **env):
    done = subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True)
    return json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else None


def best(command, modes):
    runs = [
        run([*command, mode], OMP_NUM_THREADS=str(threads), FLAGS_paddle_num_threads=str(threads))
        for threads in {1, len(os.sched_getaffinity(0))}
        for mode in modes
    ]
    return min(filter(None, runs), key=lambda figures: figures["ms"], default=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(SIZES))
    parser.add_argument("--fluid", required=True, help="a Python that has Fluid 1.8.5")
    parser.add_argument("--torch", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--seconds", default="2")
    args = parser.parse_args()

    peak, met = run([sys.executable, "-c", PEAK]), []
    print(f"ms per step; large float32 products run at {peak / 1e9:.0f} GFLOP/s")
    print("workload      limit    fluid    torch reffluid  speed-up  target")
    for name in args.workloads:
        model = [HERE / "fluid_models.py", name, args.seconds]
        fluid = best([args.fluid, *model], ["plain", "cached"])
        exact = run([args.fluid, HERE / "fluid_models.py", name, "0", "exact"])
        twin = [args.torch, HERE / "torch_models.py", name, args.seconds]
        torch = best(twin, ["packed", "padded"])
        ours = run([sys.executable, "-m", "reffluid", "run", "--backend", args.backend, *model])
        times = "".join(f"{r['ms']:9.2f}" if r else f"{'-':>9}" for r in (fluid, torch, ours))
        if not ours or not fluid or not exact or not (torch or name == "nested"):
            verdict = "  did not run"
        elif not np.allclose(ours["results"], exact["results"], rtol=2e-4):
            verdict = f"  results {ours['results']} differ from {exact['results']}"
        else:
            ratio = min(peer["ms"] for peer in (fluid, torch) if peer) / ours["ms"]
            verdict = f"{ratio:9.1f}x{TARGETS[name]:7}x"
            met += [name] * (ratio >= TARGETS[name])
        print(f"{name:10}{1e3 * matmul_flops(name) / peak:9.2f}{times}{verdict}", flush=True)
    print(f"{len(met)} of {len(args.workloads)} workloads meet their target")
    return len(met) < len(args.workloads)


if __name__ == "__main__":
    sys.exit(main())
