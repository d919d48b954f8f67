"""Install the checkout in each way, on each Python, and use it from outside. See `make installs`.

Each installation has a new virtual environment. The wheel is built once, from the sdist and by the
last Python. It is also tried with the oldest dependencies that pyproject.toml allows.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

import contents

ROOT = Path(__file__).resolve().parents[2]
ROUTES = ("wheel", "oldest", "sdist", "git")
SCRIPT = "ragged_memory.py"
# One check for each kind of file that the suite reads: a strategy, a recording, a case.
CHECKS = ("op/tanh/float32/gradient", "recorded/sequence/unpad", "case/founding/pad_rnn_output")
OURS = ("PYTHON", "REFFLUID_", "VIRTUAL_ENV", "OCL_ICD_", "GIT_")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}


def run(folder, *command, status=0):
    """All that the command prints."""
    caches = {"XDG_CACHE_HOME": str(Path(folder, "cache"))} if command[0] == "bin/reffluid" else {}
    ended = subprocess.run(
        command,
        cwd=folder,
        env=ENVIRONMENT | caches,  # so that the OpenCL kernels are compiled from what was installed
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    said = f"{' '.join(map(str, command))} ended with {ended.returncode}:\n{ended.stdout}"
    assert ended.returncode == status, said
    return ended.stdout


def snapshot(folder):
    """A repository whose one commit is the working tree, without what git ignores."""
    names = run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=reffluid", "-c", "user.email=reffluid@example.invalid"]
    for step in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Snapshot"]:
        run(folder, "git", *step)
    return folder


def environment(python, folder):
    run(folder.parent, python, "-m", "venv", folder)
    return folder


def install(venv, *requirements):
    run(venv, "bin/pip", "install", *requirements)


def build(python, tree, folder):
    """The sdist and the wheel, once they are seen to hold the right files."""
    install(environment(python, folder), "build")
    run(folder, "bin/python", "-m", "build", "--outdir", "dist", tree)
    [sdist], [wheel] = folder.glob("dist/*.tar.gz"), folder.glob("dist/*.whl")
    with tarfile.open(sdist) as archive:
        missing = contents.sources(tree) - {name.partition("/")[2] for name in archive.getnames()}
    assert not missing, f"the sdist lacks {sorted(missing)}"
    with zipfile.ZipFile(wheel) as archive:
        check_files({name for name in archive.namelist() if not name.endswith("/")}, tree)
    for path in sdist, wheel:
        print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB", flush=True)
    return sdist, wheel


def check_files(names, tree):
    ours = {name for name in names if not re.match(r"reffluid-[^/]+\.dist-info/", name)}
    wrong = ours ^ {*contents.installed(tree), contents.LIBRARY}
    assert not wrong, f"missing or extra: {sorted(wrong)}"
    assert all(name.startswith("reffluid") for name in names)
    assert {name.partition("/")[0] + "/py.typed" for name in ours} <= ours


def oldest_releases(tree):
    project = tomllib.loads((tree / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needed = [*project["dependencies"], *extras["conformance"], *extras["opencl"]]
    return [re.sub(r">=([\d.]+).*", r"==\1", requirement) for requirement in needed]


def trained(venv, backend):
    """The script's losses, after all of its training step is seen to be native."""
    if backend != "reference":
        explained = run(venv, "bin/reffluid", "explain", "--backend", backend, SCRIPT)
        assert re.search(r"^[1-9]\d* ops ran natively, 0 fell back", explained, re.M), explained
    printed = run(venv, "bin/reffluid", "run", "--backend", backend, SCRIPT)
    assert re.fullmatch(r"(step \d+: loss \S+\n){3}", printed), printed  # and no warning
    return [float(loss) for loss in re.findall(r"loss (\S+)", printed)]


def follow_remedy(venv, extra, *arguments):
    """The command must fail briefly, and name the extra that it needs."""
    said = run(venv, "bin/reffluid", *arguments, status=2)
    assert f"pip install 'reffluid[{extra}]'" in said and "Traceback" not in said, said
    install(venv, f"reffluid[{extra}]")


def use(venv, tree, has_extras):
    [site] = venv.glob("lib/*/site-packages")
    [record] = site.glob("reffluid-*.dist-info/RECORD")
    names = {line.partition(",")[0] for line in record.read_text().splitlines()}
    check_files({name for name in names if not name.endswith((".pyc", "bin/reffluid"))}, tree)

    shutil.copy(tree / "examples" / SCRIPT, venv)
    expected, losses = trained(venv, "reference"), [trained(venv, "cpu")]
    run(venv, "bin/reffluid", "trace", "--html", "trace.html", SCRIPT)
    assert "<script" in (venv / "trace.html").read_text()

    if not has_extras:
        follow_remedy(venv, "conformance", "conform")
        follow_remedy(venv, "opencl", "run", "--backend", "opencl", SCRIPT)
        if "OpenCLPlace(0)" not in run(venv, "bin/reffluid", "devices"):
            follow_remedy(venv, "pocl", "run", "--backend", "opencl", SCRIPT)
    losses.append(trained(venv, "opencl"))
    assert expected[-1] < expected[0] / 2, expected
    assert all(abs(a - b) < 0.002 for got in losses for a, b in zip(got, expected, strict=True))

    for backend in "cpu", "opencl":
        options = ["--backend", backend, "--examples", "1", "--jobs", "1", "--html", "report.html"]
        said = run(venv, "bin/reffluid", "conform", *options, "--only", *CHECKS)
        assert said.endswith(f"{len(CHECKS)} passed, 0 failed, 0 skipped\n"), said


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", metavar="PYTHON", nargs="+", help="the oldest first")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    arguments = parser.parse_args()
    pythons = [os.path.abspath(shutil.which(python) or python) for python in arguments.pythons]
    failures = 0
    with tempfile.TemporaryDirectory(prefix="reffluid-installs-") as name:
        folder = Path(name)
        tree = snapshot(folder / "tree")
        sdist, wheel = build(pythons[-1], tree, folder / "builder")
        requirements = {
            "wheel": [wheel],
            "oldest": [f"{wheel}[conformance,pocl]", *oldest_releases(tree)],
            "sdist": [sdist],
            "git": [f"git+{tree.as_uri()}"],
        }
        for route in arguments.routes:
            for python in pythons[:1] if route == "oldest" else pythons:
                venv = environment(python, folder / "venv")
                try:
                    install(venv, *requirements[route])
                    use(venv, tree, has_extras=route == "oldest")
                    verdict = "ok"
                except AssertionError as error:
                    failures, verdict = failures + 1, f"FAILED\n{error}"
                print(f"{route}, {run(venv, python, '--version').strip()}: {verdict}", flush=True)
                shutil.rmtree(venv)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
