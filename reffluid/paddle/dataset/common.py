"""`paddle.dataset.common`: files of data on this machine."""

import glob
import os
import pickle
from collections.abc import Callable, Iterator
from typing import IO, Any

from ...core.errors import UnsupportedError
from ...readers import Reader
from ..batch import batch

__all__ = ["DATA_HOME", "cluster_files_reader", "download", "md5file", "must_mkdirs", "split"]

DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")


def must_mkdirs(path: str) -> None:
    os.makedirs(path, exist_ok=True)


def md5file(fname: str) -> str:
    import hashlib

    with open(fname, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def download(url: str, module_name: str, md5sum: str, save_name: str | None = None) -> str:
    """The path under DATA_HOME where Fluid would have put the file, which must be there already."""
    path = os.path.join(DATA_HOME, module_name, save_name or url.rpartition("/")[2])
    if os.path.isfile(path) and md5file(path) == md5sum:
        return path
    fault = f"its MD5 sum is not {md5sum}" if os.path.isfile(path) else "it is missing"
    raise UnsupportedError(
        f"{path} is needed, but {fault}, and reffluid downloads nothing.",
        fix=f"fetch {url} yourself, and save it there.",
    )


def split(
    reader: Reader,
    line_count: int,
    suffix: str | os.PathLike[str] = "%05d.pickle",
    dumper: Callable[[list[Any], IO[bytes]], Any] = pickle.dump,
) -> None:
    """Write the samples to numbered files, `line_count` in each."""
    for number, samples in enumerate(batch(reader, line_count)()):
        with open(os.fspath(suffix) % number, "wb") as file:
            dumper(samples, file)


def cluster_files_reader(
    files_pattern: str | os.PathLike[str],
    trainer_count: int,
    trainer_id: int,
    loader: Callable[[IO[bytes]], Any] = pickle.load,
) -> Reader:
    """Read one trainer's share of the files that `split` wrote. Unpickle only your own files."""

    def samples() -> Iterator[Any]:
        for path in sorted(glob.glob(os.fspath(files_pattern)))[trainer_id::trainer_count]:
            with open(path, "rb") as file:
                yield from loader(file)

    return samples
