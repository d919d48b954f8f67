"""`paddle.version`: the release of Fluid whose API this is. `commit` tells who serves it."""

from .. import __version__ as _own_version
from ..fluid.framework import FLUID_VERSION

full_version = FLUID_VERSION
major, minor, patch = full_version.split(".")
rc = "0"
istaged = True
commit = f"reffluid-{_own_version}"
with_mkl = "OFF"


def show() -> None:
    print(f"full_version: {full_version}\nmajor: {major}\nminor: {minor}\npatch: {patch}\nrc: {rc}")


def mkl() -> str:
    return with_mkl
