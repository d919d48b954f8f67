"""Inference models: a program, and the values of its persistable variables."""

from dataclasses import dataclass

from ..core.errors import UnsupportedError
from . import programs, variables
from .folder import Folder
from .programs import SavedProgram
from .validation import unsupported
from .variables import Values, stored_variables

PROGRAM_FILE = "__model__"


@dataclass(frozen=True)
class Model:
    """A model that was read to its end, and that holds no op which cannot run."""

    program: SavedProgram
    values: Values


def read(folder: Folder, program_file: str, params_file: str | None = None) -> Model:
    with folder.reading():
        program = runnable(folder.read(program_file), str(folder.path_of(program_file)))
        stored = stored_variables(program)  # a model without any has no combined file either
        return Model(program, variables.read(folder, stored, params_file) if stored else {})


def read_bytes(program_data: bytes, params_data: bytes) -> Model:
    program = runnable(program_data, "the buffer of the program")
    return Model(program, variables.read_bytes(params_data, stored_variables(program)))


def runnable(data: bytes, source: str) -> SavedProgram:
    program = programs.decode(data, source)
    if missing := unsupported(program):
        raise UnsupportedError(
            f"{source} needs ops that reffluid does not have: {', '.join(missing)}.",
            fix="save the model with targets that do not depend on them.",
        )
    return program
