"""Reading a tensor from a file while a program runs."""

from pathlib import Path

import numpy as np

from ..core.errors import UnsupportedError
from ..core.record import op
from ..core.values import LoDTensor
from ..formats.surplus import named_paths


@op("load", "")
class Load:
    """The one tensor in the file `file_path`, as `save_params` wrote it, read anew on every run.

    It has the file's shape, dtype and LoD, whatever Out was declared as. `load_as_fp16` converts it
    to float16. `seek`, with which Fluid's servers read a share of a tensor, is refused.
    """

    file_path: str
    load_as_fp16: bool = False
    seek: int = -1

    def infer(self) -> None:
        named_paths.add(self.file_path)
        if self.seek != -1:
            raise UnsupportedError(
                "load cannot seek to a part of a tensor.", fix="load all of it, and slice that."
            )

    def forward(self) -> LoDTensor:
        from ..formats.folder import Folder  # slow to import, and seldom needed
        from ..formats.records import RecordReader

        path = Path(self.file_path)
        with Folder(path.parent).reading() as folder, folder.open(path.name) as file:
            reader = RecordReader(file, self.file_path)
            tensor = reader.read(path.name)
            reader.require_end()
        return tensor.with_data(tensor.data.astype(np.float16)) if self.load_as_fp16 else tensor
