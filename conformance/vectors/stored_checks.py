"""Checks whose cases come from a folder: exported vectors, or saved failures."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from reffluid import FileError

from ..judging import Mismatch
from ..trial import Check, Trial, require_agreement
from .export import MANIFEST
from .files import reading_document, strings
from .vector import DESCRIPTION, load, read_outcomes


def stored_checks(root: Path, results: Path | None = None) -> list[Check]:
    """They run the backend, unless there is a folder of `results` to judge in its place."""
    if results and not results.is_dir():
        raise FileError(f"{results} is not a folder.", fix="name the folder of results.")
    return [
        Check(name, partial(_hold_each, root, results, folders))
        for name, folders in _folders(root).items()
    ]


def _folders(root: Path) -> dict[str, list[str]]:
    """Each check's cases, relative to `root`."""
    found: dict[str, list[str]] = {}
    if (root / MANIFEST).exists():
        with reading_document(root / MANIFEST) as manifest:
            found = {name: strings(folders) for name, folders in manifest["checks"].items()}
            if not all(found.values()):
                raise ValueError("it lists a check without cases")
    else:
        for path in sorted([*root.glob(DESCRIPTION), *root.glob(f"*/{DESCRIPTION}")]):
            folder = str(path.parent.relative_to(root))
            found.setdefault(load(path.parent).check, []).append(folder)
    if not found:
        raise FileError(
            f"{root} holds no cases: there is no {MANIFEST} that lists any, and no {DESCRIPTION}.",
            fix="name a saved failure, or a folder that `reffluid conform export` wrote.",
        )
    return found


def _hold_each(root: Path, results: Path | None, folders: Sequence[str], trial: Trial) -> None:
    def hold(folder: str) -> None:
        vector = load(root / folder)
        try:
            if results:
                if not (results / folder).is_dir():
                    raise FileError(
                        f"{results / folder} is missing.",
                        fix="write its results, or UnsupportedError in its 1.error to skip it.",
                    )
                got = list(read_outcomes(results / folder, vector.expected))
                require_agreement(vector.case, got, vector.expected)
            else:
                variant = vector.variant if vector.variant in trial.variants() else ""
                trial.hold(vector.case, vector.expected, variant)
        except Mismatch as mismatch:
            mismatch.args = (f"{mismatch}\nin {root / folder}",)
            raise

    trial.each(folders, hold)
