"""What the sdist and the wheel must hold."""

from pathlib import Path

INSTALLED_AS = {
    "reffluid": "reffluid",
    "accel": "reffluid_accel",
    "conformance": "reffluid_conformance",
}
C_SOURCES = "accel/cpu/src/"
LIBRARY = "reffluid_accel/cpu/_library.abi3.so"


def sources(root):
    """Every file of the three packages, of whatever kind, but for what running them leaves."""
    paths = [path for folder in INSTALLED_AS for path in Path(root, folder).rglob("*")]
    return {
        path.relative_to(root).as_posix()
        for path in paths
        if path.is_file() and path.suffix not in (".pyc", ".so") and not _is_hidden(path, root)
    }


def _is_hidden(path, root):
    return any(part.startswith(".") for part in path.relative_to(root).parts)


def installed(root):
    """The sources under their installed names. The C sources become LIBRARY instead."""
    parts = [name.partition("/") for name in sources(root) if not name.startswith(C_SOURCES)]
    return {f"{INSTALLED_AS[folder]}/{rest}" for folder, _, rest in parts}
