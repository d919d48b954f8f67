"""The C backend under AddressSanitizer and UBSan. In a checkout, on Linux with GCC:

    python tests/sanitize/sanitize.py quick            every kernel, at the baseline level
    python tests/sanitize/sanitize.py full [LEVEL...]  the quick profile, at each SIMD level
    python tests/sanitize/sanitize.py run ARGUMENTS... `python ARGUMENTS...` on the quick build

The first two begin with planted faults, which the sanitizers must report.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from overruns import PLANTED
from reffluid_accel.cpu.runtime import available_levels
from variantkit import ROOT, Builder, copy_packages, environment_of, installed

FOLDER = ROOT / "build/sanitize"
FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DRF_SANITIZED", "-g1"]
QUICK_CHECKS = Path(__file__).with_name("quick_checks.txt")


def build(name, optimisation="-O0", levels=("baseline",), planted=()):
    copy = FOLDER / name
    copy_packages(copy)
    for fault in planted:
        file = copy / installed("accel/cpu/src/kernels") / fault.file
        assert file.read_text().count(fault.right) == 1, f"{file.name} has changed: {fault.right}"
        file.write_text(file.read_text().replace(fault.right, fault.wrong))
    Builder(FOLDER / "objects", [*FLAGS, optimisation], levels=levels).build_in(copy)
    return copy


def run(copy, arguments, level="baseline"):
    """Python's exit status, and what the sanitizers said in any of its processes."""
    shutil.rmtree(logs := copy / "logs", ignore_errors=True)
    logs.mkdir()
    # Python has no sanitizer of its own. libstdc++ is for NumPy, whose exceptions ASan intercepts.
    ask = [["cc", f"-print-file-name={name}"] for name in ("libasan.so", "libstdc++.so.6")]
    # Python leaves memory behind on purpose, and a failed allocation must reach our own code.
    options = "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0"
    environment = environment_of(copy) | {
        "LD_PRELOAD": " ".join(subprocess.check_output(each, text=True).strip() for each in ask),
        "ASAN_OPTIONS": f"{options}:quarantine_size_mb=32:log_path={logs}/report",
        "UBSAN_OPTIONS": f"print_stacktrace=1:log_path={logs}/report",
        "REFFLUID_SIMD": level,
    }
    done = subprocess.run([sys.executable, *arguments], env=environment, stderr=subprocess.PIPE)
    return done.returncode, "".join(map(Path.read_text, logs.iterdir())) + done.stderr.decode()


def catches_planted_faults():
    copy = build("planted", planted=PLANTED)
    _, said = run(copy, [Path(__file__).with_name("overruns.py")])
    missed = [fault for fault in PLANTED if f" in {fault.kernel} " not in said]
    print(
        f"{len(PLANTED) - len(missed)} of {len(PLANTED)} planted faults were reported", flush=True
    )
    if missed:
        print("Missed:", *(fault.meet.__name__ for fault in missed), "\n", said)
    return not missed


def conforms(copy, level, *arguments):
    """Whether the checks pass, no sanitizer objects, and each kernel has run in some dtype."""
    results = copy / "results.json"
    command = ["-m", "reffluid", "conform", "--backend", "cpu", "--no-shrink", "--json", results]
    status, said = run(copy, [*command, *arguments], level)
    print(said, end="", flush=True)
    checks = json.loads(results.read_text())["checks"] if status == 0 else []
    kernels = {check["name"].split("/")[1] for check in checks if check["name"][:7] == "kernel/"}
    unseen = kernels - {name for check in checks for name, _ in check["kernels"]}
    if unseen:
        print(f"These did not run. Add checks to {QUICK_CHECKS.name}:", *sorted(unseen))
    return kernels and not unseen and "Sanitizer:" not in said and "runtime error" not in said


def main(form, *arguments):
    if form == "run":
        status, said = run(build("quick"), arguments)
        print(said, end="", file=sys.stderr)
        return status or "Sanitizer:" in said
    results = [catches_planted_faults()]
    if form == "quick":
        checks = ["--examples", "5", "--only", "kernel/*", *QUICK_CHECKS.read_text().split()]
        results.append(conforms(build("quick"), "baseline", *checks))
    else:
        copy = build("full", "-O1", available_levels())
        results += [conforms(copy, level) for level in arguments or available_levels()]
    return not all(results)


if __name__ == "__main__":
    if sys.argv[1:2] not in (["quick"], ["full"], ["run"]):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
