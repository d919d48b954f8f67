"""A folder whose files are replaced all together or not at all.

No system call swaps several files, so a save keeps a journal, in the subfolder `.reffluid-save`:

1. Write each new file there, and link each file that is to be replaced there too.
2. Write the journal, which lists the names. From now on, the save can be undone.
3. Move the new files into place.
4. Remove the journal. This is the moment at which the save has happened.

A save that fails undoes itself. One that is killed is undone by the next load or save. A lock on
the folder, which ends with its process, keeps them from meeting a save that is still running.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from ..core.errors import FileError
from . import mistaken
from .errors import damaged, printable, too_new

STAGING = ".reffluid-save"
JOURNAL_VERSION = 1

LONGEST_PART, LONGEST_NAME = 255, 1024
"""In bytes. File systems allow no more between two slashes."""

Files = Mapping[str, Iterable[bytes]]
"""For each name in a folder, the pieces of the file's content."""


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._staging = self.path / STAGING
        self._journal = self._staging / "journal"

    def path_of(self, name: str) -> Path:
        """Where the file `name` lies. A slash makes a subfolder, but nothing leads outside."""
        if _is_plain(name):
            holder = os.path.realpath((self.path / name).parent)  # a subfolder may be a link
            if Path(holder).is_relative_to(os.path.realpath(self.path)):
                return self.path / name
        raise FileError(
            f"the name {name[:80]!r} does not lead to a file inside {self.path}"
            + (": it is too long." if len(name) > LONGEST_PART else "."),
            fix="rename the variable, or keep all variables in one file by giving a filename.",
        )

    def has(self, name: str) -> bool:
        return os.path.isfile(self.path_of(name))

    def names(self) -> list[str]:
        """All files, those of subfolders too, except hidden ones."""
        found = (path.relative_to(self.path) for path in self.path.rglob("*") if path.is_file())
        return sorted(str(path) for path in found if not any(p[0] == "." for p in path.parts))

    def open(self, name: str) -> BinaryIO:
        if not self.has(name):
            raise self._missing(name)
        return self.path_of(name).open("rb")

    def _missing(self, name: str) -> FileError:
        if self.path_of(name).is_symlink():
            return FileError(
                f"{printable(str(self.path / name))} is a link that leads to no file.",
                fix="fetch or copy what it links to; for git-annex, run git annex get.",
            )
        held = sorted(os.listdir(self.path))
        listed = ", ".join(held[:5]) + f" and {len(held) - 5:,} more" * (len(held) > 5)
        return FileError(
            printable(
                f"there is no file {name} in {self.path}, which holds {listed or 'nothing'}."
            ),
            fix="check the folder, and give the same file names as when it was saved.",
        )

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    @contextlib.contextmanager
    def reading(self) -> Iterator["Folder"]:
        """Inside the `with`, the folder holds what the last finished save left."""
        with self._reporting("read", "check the path, and that you may read it."):
            if self.path.is_file():
                raise self._no_folder()
            if self._journal.exists():
                with self._locked(exclusive=True):
                    self._undo()
            with self._locked(exclusive=False):
                if not self._journal.exists():
                    yield self
                    return
        with self.reading():  # a save was killed while we waited for the lock
            yield self

    def _no_folder(self) -> FileError:
        with self.path.open("rb") as file:
            kind, fix = mistaken.recognised(file.read(mistaken.HEAD)) or ("a file", "")
        if not fix or kind in (mistaken.PROGRAM, mistaken.TENSORS):
            fix = "give the folder that holds the model's files, and any file's name apart."
        return FileError(f"{self.path} is {kind}, and not a folder.", fix=fix)

    def write(self, files: Files) -> None:
        """Add or replace these files, and leave all others alone."""
        targets = [self.path_of(name) for name in files]
        with self._reporting("save to", "check the path, your permissions and the free space."):
            self.path.mkdir(parents=True, exist_ok=True)
            with self._locked(exclusive=True):
                self._undo()
                try:
                    self._stage(files)
                    for index, target in enumerate(targets):
                        target.parent.mkdir(parents=True, exist_ok=True)
                        os.replace(self._staging / f"{index}.new", target)
                    _sync_folders(targets)
                    self._journal.unlink()
                except BaseException:
                    self._undo()
                    raise
                with contextlib.suppress(OSError):  # the save stands, and the next one clears up
                    _sync_folders([self._journal])
                    shutil.rmtree(self._staging)

    def _stage(self, files: Files) -> None:
        self._staging.mkdir()
        existed = {name: os.path.lexists(self.path / name) for name in files}
        for index, (name, pieces) in enumerate(files.items()):
            _write_file(self._staging / f"{index}.new", pieces)
            if existed[name]:
                _keep(self.path / name, self._staging / f"{index}.earlier")
        journal = json.dumps({"version": JOURNAL_VERSION, "existed": existed})
        _write_file(self._staging / "journal.new", [journal.encode()])
        os.replace(self._staging / "journal.new", self._journal)
        _sync_folders([self._journal, self._staging])

    def _undo(self) -> None:
        """Put back what an unfinished save replaced, and clear up. It may be killed and rerun."""
        if self._staging.is_symlink():
            raise damaged(str(self._staging), "it is a link")
        if self._journal.exists():
            existed = self._read_journal()
            targets = [self.path_of(name) for name in existed]
            for index, (name, replaced) in enumerate(existed.items()):
                # Checked again, since what has just been put back may be a link to elsewhere.
                target, earlier = self.path_of(name), self._staging / f"{index}.earlier"
                if not replaced and os.path.isfile(target):
                    target.unlink()
                elif os.path.lexists(earlier):
                    os.replace(earlier, target)
            _sync_folders(target for target in targets if os.path.isdir(target.parent))
            self._journal.unlink()
        if self._staging.exists():
            shutil.rmtree(self._staging)

    def _read_journal(self) -> dict[str, bool]:
        """For each file of the unfinished save, whether it replaces one."""
        try:
            is_plain = self._journal.is_file() and not self._journal.is_symlink()
            journal = json.loads(self._journal.read_bytes() if is_plain else b"")
            if not journal["version"] > JOURNAL_VERSION:
                return dict(journal["existed"].items())
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise damaged(str(self._journal), "it lists no files") from None
        raise too_new(str(self._journal), journal["version"], JOURNAL_VERSION)

    @contextlib.contextmanager
    def _locked(self, exclusive: bool) -> Iterator[None]:
        import fcntl

        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child would hold on to it
            os.close(descriptor)

    @contextlib.contextmanager
    def _reporting(self, action: str, fix: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(f"cannot {action} the folder {self.path}: {error}.", fix=fix) from None


def _is_plain(name: str) -> bool:
    """Whether it is a relative path that only descends, and that a file system can hold."""
    try:
        parts = (encoded := os.fsencode(name)).split(b"/")
    except UnicodeEncodeError:
        return False
    return (
        len(encoded) <= LONGEST_NAME
        and b"\0" not in encoded
        and all(part not in (b"", b".", b"..") and len(part) <= LONGEST_PART for part in parts)
        and parts[0].lower() != STAGING.encode()  # macOS does not tell the cases apart
    )


def _write_file(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


def _keep(path: Path, keepsake: Path) -> None:
    try:
        os.link(path, keepsake, follow_symlinks=False)
    except OSError:  # FAT and many network file systems have no hard links
        shutil.copy2(path, keepsake, follow_symlinks=False)


def _sync_folders(paths: Iterable[Path]) -> None:
    """Make the creation, removal or renaming of these paths survive a power cut."""
    for folder in {path.parent for path in paths}:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
