"""Layers that take their inputs from a Python reader instead of a feed."""

from collections.abc import Sequence
from typing import Any

from ...core import unique_name
from ...core.block import Block
from ...core.errors import ProgramError, UnsupportedError
from ...core.program import Program
from ...core.variable import Variable
from ..framework import default_main_program
from ..reader import GeneratorLoader, ReaderVariable

__all__ = ["create_py_reader_by_data", "double_buffer", "py_reader", "read_file"]


class _Unread(GeneratorLoader):
    """A loader that feeds nothing until `read_file` gives it variables."""

    def _join(self, block: Block) -> None:
        pass


def py_reader(
    capacity: int,
    shapes: Sequence[Sequence[int | None]],
    dtypes: Sequence[Any],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> ReaderVariable:
    """A reader of inputs with these shapes, batch axis included. `read_file` gives the inputs."""
    lod_levels = [0] * len(shapes) if lod_levels is None else lod_levels
    if not len(shapes) == len(dtypes) == len(lod_levels):
        raise ProgramError(
            f"there are {len(shapes)} shapes, {len(dtypes)} dtypes and {len(lod_levels)} levels.",
            fix="give one of each for every input.",
        )
    declarations = enumerate(zip(shapes, dtypes, lod_levels, strict=True))
    scratch = Program().global_block()
    patterns = [scratch.create_var(f"input {n}", *declared) for n, declared in declarations]
    return create_py_reader_by_data(capacity, patterns, name, use_double_buffer)


def create_py_reader_by_data(
    capacity: int,
    feed_list: Sequence[Variable],
    name: str | None = None,
    use_double_buffer: bool = True,
) -> ReaderVariable:
    """A reader of inputs declared like `feed_list`. `read_file` gives new variables for them."""
    kind = "double_buffer" if use_double_buffer else "reader"
    generated = "double_buffer" if use_double_buffer else "create_py_reader"
    top = default_main_program().global_block()
    loader = _Unread(feed_list, capacity, iterable=False)
    reader = ReaderVariable(
        top, f"{name}_{kind}" if name else unique_name.generate(generated), loader
    )
    top.add(reader)
    return reader


def read_file(reader: ReaderVariable) -> Variable | list[Variable]:
    """The variables that get the reader's next batch on each run; a lone one is not in a list."""
    top = default_main_program().current_block()
    if top.idx != 0:
        raise UnsupportedError(
            "read_file inside a loop or branch is not provided: batches are read before a run.",
            fix="call read_file outside, and use its variables inside.",
        )
    prefix = unique_name.generate("read_file")
    inputs = [
        top.create_var(
            unique_name.generate(f"{prefix}.tmp"),
            pattern.shape,
            pattern.dtype,
            pattern.lod_level,
            stop_gradient=True,
            is_data=True,
            need_check_feed=pattern.need_check_feed,
        )
        for pattern in _checked(reader).loader._feeder._variables
    ]
    here = top.vars.get(reader.name)
    earlier = here.reads if isinstance(here, ReaderVariable) else ()
    reads = (*earlier, tuple(variable.name for variable in inputs))
    top.add(ReaderVariable(top, reader.name, reader.loader, reads))
    return inputs[0] if len(inputs) == 1 else inputs


def double_buffer(
    reader: ReaderVariable, place: Any = None, name: str | None = None
) -> ReaderVariable:
    """The reader itself: the batches are the same, and nothing has to be copied to a device."""
    return _checked(reader)


def _checked(reader: Any) -> ReaderVariable:
    if not isinstance(reader, ReaderVariable):
        raise ProgramError(
            f"a {type(reader).__name__} is not a reader variable.",
            fix="pass what py_reader or create_py_reader_by_data returned.",
        )
    return reader
