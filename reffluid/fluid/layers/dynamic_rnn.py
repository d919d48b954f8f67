"""DynamicRNN: a While over the steps of a ragged batch, with no padding."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from ...core import unique_name
from ...core.block import Block, Slots
from ...core.errors import ProgramError
from ...core.types import TypeCode
from ...core.variable import Variable
from .._builder import Builder, as_list, constant_attrs, current_block
from ._control import require_made_before
from .comparison import less_than
from .creation import fill_constant
from .loops import While, increment
from .tensor_arrays import array_read, array_write

__all__ = [
    "DynamicRNN",
    "array_to_lod_tensor",
    "lod_rank_table",
    "lod_tensor_to_array",
    "max_sequence_len",
    "reorder_lod_tensor_by_rank",
    "shrink_memory",
]


def lod_rank_table(x: Variable, level: int = 0) -> Variable:
    """The sequences of `x` at `level`, ranked longest first."""
    builder = Builder("lod_rank_table")
    table = current_block().create_var(unique_name.generate("lod_rank_table"))
    return builder.op("lod_rank_table", {"X": x}, out=table, level=level)


def max_sequence_len(rank_table: Variable) -> Variable:
    """The length of the longest sequence in a rank table."""
    return Builder("max_seqence_len").op("max_sequence_len", {"RankTable": rank_table})  # sic


def lod_tensor_to_array(x: Variable, table: Variable) -> Variable:
    """An array whose slot t holds step t of each sequence that has one, in rank order."""
    builder = Builder("lod_tensor_to_array")
    array = current_block().create_var(unique_name.generate("lod_tensor_to_array"))
    return builder.op("lod_tensor_to_array", {"X": x, "RankTable": table}, out=array)


def array_to_lod_tensor(x: Variable, table: Variable) -> Variable:
    """The inverse of `lod_tensor_to_array`."""
    return Builder("array_to_lod_tensor").op("array_to_lod_tensor", {"X": x, "RankTable": table})


def shrink_memory(x: Variable, i: Variable, table: Variable) -> Variable:
    """The first rows, or sequences, of `x`: one for each sequence still running at step `i`."""
    return Builder("shrink_memory").op("shrink_rnn_memory", {"X": x, "I": i, "RankTable": table})


def reorder_lod_tensor_by_rank(x: Variable, rank_table: Variable) -> Variable:
    """The rows, or sequences, of `x` in the order of a rank table."""
    op_type = "reorder_lod_tensor_by_rank"
    return Builder(op_type).op(op_type, {"X": x, "RankTable": rank_table})


class DynamicRNN:
    """Run the ops of `with rnn.block():` once per time step, on the sequences still running.

    The batch is ranked longest first, so it only ever shrinks from its end. Calling the object
    after the block gives the outputs, back in the order and with the LoD of the first step input.
    The ops that this expands to are specified in `reffluid.ops.rank_table`.
    """

    def __init__(self, name: str | None = None) -> None:
        self._builder = Builder("dynamic_rnn", name)
        self.cond = self._builder.temporary("bool", stop_gradient=True)
        self._loop = While(self.cond)
        self._outer: Block = current_block()
        self._body: Block | None = None
        self._table: Variable | None = None
        self._zero: Variable | None = None
        self._input_arrays: list[Variable] = []
        self._array_of_memory: dict[str, Variable] = {}
        self._updates: list[tuple[Variable, Variable]] = []
        self._output_arrays: list[Variable] = []
        self._outputs: list[Variable] | None = None

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        if self._body is not None:
            raise ProgramError("a DynamicRNN has only one block.", fix="make another DynamicRNN.")
        self._outer = current_block()
        self.step_idx = fill_constant([1], "int64", 0, force_cpu=True)
        self.step_idx.stop_gradient = False
        with self._loop.block():
            self._body = current_block()
            yield
            table = self._rank_table("the end of the block")
            self._require_updates()
            increment(self.step_idx)
            for new_value, array in self._updates:
                array_write(new_value, self.step_idx, array)
            less_than(self.step_idx, self._steps, cond=self.cond)
        self._outputs = [array_to_lod_tensor(array, table) for array in self._output_arrays]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The output, or a list if there are several."""
        if self._outputs is None:
            raise ProgramError(
                "a DynamicRNN has no outputs until its block has ended.",
                fix="call rnn() after the `with rnn.block():` statement.",
            )
        return self._outputs[0] if len(self._outputs) == 1 else list(self._outputs)

    def step_input(self, x: Variable, level: int = 0) -> Variable:
        """This step's element of each running sequence of `x`. The first call sets the steps."""
        self._require_open("step_input")
        require_made_before(x, self._outer, "a step input")
        if self._table is None:
            self._table = self._before("lod_rank_table", "lod_rank_table", {"X": x}, level=level)
            self._steps = self._before(
                "dynamic_rnn_max_seq_len", "max_sequence_len", {"RankTable": self._table}
            )
            first_test = {"X": self.step_idx, "Y": self._steps}
            self._outer.append_op("less_than", first_test, {"Out": self.cond})
        inputs = {"X": x, "RankTable": self._table}
        array = self._before("dynamic_rnn_input_array", "lod_tensor_to_array", inputs)
        self._input_arrays.append(array)
        return array_read(array, self.step_idx)

    def static_input(self, x: Variable) -> Variable:
        """The whole of `x`, a row or a sequence per batch item, for the items still running."""
        inputs = {"X": x, "RankTable": self._rank_table("static_input")}
        require_made_before(x, self._outer, "a static input")
        name = "dynamic_rnn_static_input_reordered"
        return self._shrunk(self._before(name, "reorder_lod_tensor_by_rank", inputs))

    def memory(
        self,
        init: Variable | None = None,
        shape: Sequence[int] | None = None,
        value: float = 0.0,
        need_reorder: bool = False,
        dtype: Any = "float32",
    ) -> Variable:
        """A state that `update_memory` carries to the next step.

        It starts as `init`, or as rows of `shape` filled with `value`. Row i of `init` goes to
        sequence i with `need_reorder`; without it, to the i-th *longest* sequence.
        """
        table = self._rank_table("memory")
        if self._zero is None:
            zero = constant_attrs("int64", 0)
            self._zero = self._before("zero_idx", "fill_constant", {}, shape=[1], **zero)
        is_given = init is not None
        if init is None:
            init = self._filled(shape, value, dtype)
        require_made_before(init, self._outer, "the first value of a memory")
        if need_reorder and is_given:
            name, inputs = "dynamic_rnn_mem_init_reordered", {"X": init, "RankTable": table}
            init = self._before(name, "reorder_lod_tensor_by_rank", inputs)
        array = self._array("dynamic_rnn_mem_array")
        self._outer.append_op("write_to_array", {"X": init, "I": self._zero}, {"Out": array})
        array.var_type = array.var_type.but(shape=(-1, *init.shape[1:]))  # later slots are shorter
        memory = self._shrunk(array_read(array, self.step_idx))
        self._array_of_memory[memory.name] = array
        return memory

    def update_memory(self, ex_mem: Variable, new_mem: Variable) -> None:
        """Make `new_mem` the value that the memory `ex_mem` has at the next step."""
        self._require_open("update_memory")
        if getattr(ex_mem, "name", None) not in self._array_of_memory:
            raise ProgramError(
                "the first argument of update_memory is not a memory of this DynamicRNN.",
                fix="pass what rnn.memory() returned first, and its new value second.",
            )
        self._updates.append((new_mem, self._array_of_memory[ex_mem.name]))

    def output(self, *outputs: Variable) -> None:
        """Collect each of these at every step."""
        self._require_open("output")
        for each in outputs:
            array = self._array(f"{self._builder.name}_output_array_{getattr(each, 'name', '')}")
            self._output_arrays.append(array_write(each, self.step_idx, array))

    def _filled(self, shape: Sequence[int] | None, value: float, dtype: Any) -> Variable:
        if shape is None:
            raise ProgramError("a memory needs a first value.", fix="pass init= or shape=.")
        first = self._before(
            "in0", "read_from_array", {"X": self._input_arrays[0], "I": self._zero}
        )
        attrs = {"shape": [-1, *as_list(shape)], **constant_attrs(dtype, value)}
        return self._before("mem_init", "fill_constant_batch_size_like", {"Input": first}, **attrs)

    def _before(self, name: str, op_type: str, inputs: Slots, **attrs: Any) -> Variable:
        """Add an op ahead of the loop."""
        out = self._outer.create_var(unique_name.generate(name))
        self._outer.append_op(op_type, inputs, {"Out": out}, attrs)
        return out

    def _array(self, name: str) -> Variable:
        return self._outer.create_var(unique_name.generate(name), type=TypeCode.LOD_TENSOR_ARRAY)

    def _shrunk(self, x: Variable) -> Variable:
        return shrink_memory(x, self.step_idx, self._rank_table("memory"))

    def _require_open(self, what: str) -> None:
        if self._body is None or self._outputs is not None:
            raise ProgramError(
                f"{what} was called outside the DynamicRNN's block.",
                fix="call it inside `with rnn.block():`.",
            )

    def _rank_table(self, what: str) -> Variable:
        self._require_open(what)
        if self._table is None:
            raise ProgramError(
                f"a DynamicRNN needs a step input before {what}: that is what sets the steps.",
                fix="call rnn.step_input(x) first.",
            )
        return self._table

    def _require_updates(self) -> None:
        updated = {array.name for _, array in self._updates}
        for name, array in self._array_of_memory.items():
            if array.name not in updated:
                raise ProgramError(
                    f"the memory {name}, made at {array.site}, has no value for the next step.",
                    fix="call rnn.update_memory(memory, new_value) inside the block.",
                )
