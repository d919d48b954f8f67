"""Plant each known fault in a copy of the sources, and see that the quick profile catches it.

`make faults`, or `python tests/faults/plant.py [PART_OF_A_NAME...]` in a checkout. Each fault names
the checks most likely to catch it, which run first. If they pass, the whole quick profile runs. A
check's examples depend only on its name and the seed, so this order changes nothing but the time.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from known_faults import FAULTS
from reffluid_accel.cpu.runtime import available_levels
from variantkit import Builder, copy_packages, environment_of, installed


def first_failure(copy, patterns):
    """The name of the first check of the quick profile that fails, if any does."""
    command = [
        sys.executable,
        "-m",
        "reffluid",
        "conform",
        "--backend",
        "cpu",
        "--json",
        "out.json",
    ]
    command += ["--exit-first", "--no-shrink", "--jobs", "1", "--timeout", "60"]
    chosen = ["--only", *patterns] if patterns else []
    done = subprocess.run(
        command + chosen, cwd=copy, env=environment_of(copy), capture_output=True, text=True
    )
    if done.returncode not in (0, 1):
        sys.exit(f"the suite itself could not run:\n{done.stderr}")
    checks = json.loads((copy / "out.json").read_text())["checks"]
    return next((check["name"] for check in checks if check["status"] == "failed"), None)


def try_fault(fault, builder):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        copy_packages(copy)
        changed = copy / installed(fault.path)
        changed.write_text(fault.planted_in(changed.read_text()))
        if changed.suffix != ".py":
            builder.build_in(copy)
        caught_by = first_failure(copy, fault.likely.split()) or first_failure(copy, [])
    print(f"{fault.name:70} {caught_by or 'MISSED'}", flush=True)
    return caught_by


def main(parts):
    faults = [fault for fault in FAULTS if not parts or any(part in fault.name for part in parts)]
    with tempfile.TemporaryDirectory() as folder:
        builder = Builder(Path(folder), ["-O1"], levels=available_levels())
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            caught = list(filter(None, pool.map(lambda fault: try_fault(fault, builder), faults)))
    print(f"{len(caught)} of {len(faults)} planted faults were caught")
    return len(caught) < len(faults)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
