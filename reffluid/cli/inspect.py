"""`reffluid inspect`: what a saved model takes, gives and holds, and whether it can run."""

import argparse
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core import dataflow
from ..core.errors import FileError
from ..core.variable import Variable
from ..formats import models, programs, variables
from ..formats.errors import printable
from ..formats.folder import Folder
from ..formats.programs import SavedProgram
from ..formats.validation import unsupported
from ..formats.variables import stored_variables
from . import Handler


def configure(parser: argparse.ArgumentParser) -> Handler:
    """List a saved model's feeds, fetches, ops and parameters, and anything unsupported."""
    parser.add_argument(
        "model", metavar="MODEL_DIR", type=Path, help="an inference model, or its program file"
    )
    parser.add_argument(
        "--params", metavar="NAME", help="the combined file, if the parameters are all in one"
    )
    return _inspect


def _inspect(arguments: argparse.Namespace) -> int:
    """The exit status is 0 if the model would load, and 1 if not."""
    path = arguments.model if arguments.model.is_file() else arguments.model / models.PROGRAM_FILE
    with Folder(path.parent).reading() as folder:
        program = programs.decode(folder.read(path.name), str(path))
        is_checkpoint = path.suffix == ".pdmodel" and arguments.params is None
        problems = [] if is_checkpoint else _file_problems(folder, program, arguments.params)
    missing = unsupported(program)
    print(f"{path}: {_origin(program)}", *_contents(program), sep="\n")
    print(*_section("Unsupported", [[name] for name in missing]), sep="\n")
    if problems:
        print(*_section("Cannot be loaded", [[problem] for problem in problems]), sep="\n")
    return 1 if missing or problems else 0


def _origin(program: SavedProgram) -> str:
    version = programs.version_text(program.file_version) if program.file_version else "1.x"
    return f"in the format of Fluid {version}, {program.num_blocks} block(s)"


def _contents(program: SavedProgram) -> Iterator[str]:
    top, stored = program.global_block(), stored_variables(program)
    counts = Counter(operator.type for operator in dataflow.walk(top.ops))
    numbers = sum(math.prod(variable.shape) for variable in stored if -1 not in variable.shape)
    yield from _section("Feeds", _typed([top.var(name) for name in program.feed_names]))
    yield from _section("Fetches", _typed([top.var(name) for name in program.fetch_names]))
    yield from _section(f"Ops ({counts.total()})", [[t, str(n)] for t, n in sorted(counts.items())])
    yield from _section(
        f"Parameters ({numbers:,} numbers)", _typed(sorted(stored, key=lambda v: v.name))
    )


def _typed(listed: Sequence[Variable]) -> list[list[str]]:
    return [[variable.name, str(variable.var_type)] for variable in listed]


def _section(title: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    yield f"\n{title}:" + ("" if rows else " none")
    width = min(max((len(row[0]) for row in rows), default=0), 100)
    for first, *others in rows:
        yield printable("  ".join(["", first.ljust(width), *others]).rstrip())


def _file_problems(folder: Folder, program: SavedProgram, params_file: str | None) -> list[str]:
    stored, problems = stored_variables(program), []
    for group in [stored] if params_file else [[variable] for variable in stored]:
        try:
            variables.read(folder, group, params_file)
        except FileError as error:
            problems.append(error.cause)
    if problems and not params_file and {v.name for v in stored}.isdisjoint(folder.names()):
        return ["no parameter has a file of its own; name the combined file with --params."]
    return problems
