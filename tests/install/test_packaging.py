"""No file is left out of the sdist or the wheel. `make installs` builds and uses them."""

import subprocess
import sys

from install import contents
from support import ROOT


def test_the_sdist_and_the_wheel_have_every_source(tmp_path):
    """These two steps choose the files, and compile nothing."""
    wheel = tmp_path / "wheel"
    steps = ["egg_info", "--egg-base", tmp_path, "build_py", "--build-lib", wheel]
    subprocess.run([sys.executable, "setup.py", "--quiet", *steps], cwd=ROOT, check=True)

    listed = (tmp_path / "reffluid.egg-info" / "SOURCES.txt").read_text().splitlines()
    assert not contents.sources(ROOT) - set(listed)

    files = {path.relative_to(wheel).as_posix() for path in wheel.rglob("*") if path.is_file()}
    assert files == contents.installed(ROOT)
    assert {f"{package.name}/py.typed" for package in wheel.iterdir()} <= files
