"""`fluid.evaluator`: totals over batches, kept in variables that the main program adds to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import unique_name
from ..core.program import Program
from ..core.variable import Variable
from ..ops.metrics import precision_recall_f1
from . import layers
from ._builder import state_variable
from .average import _numbers, _require_data
from .executor import Executor
from .framework import program_guard

__all__ = ["ChunkEvaluator", "EditDistance", "Evaluator"]


class Evaluator:
    """`metrics` are the variables that measure one batch, and `states` those that hold totals."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._name = unique_name.generate(name)
        self.states: list[Variable] = []
        self.metrics: list[Variable] = []

    def reset(self, executor: Executor, reset_program: Program | None = None) -> None:
        """Set the totals to zero."""
        program = reset_program or Program()
        with program_guard(program):
            for state in self._states_in(program):
                layers.fill_constant(state.shape, state.dtype, 0, out=state)
        executor.run(program)

    def eval(self, executor: Executor, eval_program: Program | None = None) -> Any:
        """The metric over the runs since the last `reset`."""
        raise NotImplementedError(f"{type(self).__name__} must define eval.")

    def _create_state(self, suffix: str, dtype: Any, shape: Sequence[int]) -> Variable:
        state = state_variable(f"{unique_name.generate(self._name)}_{suffix}", shape, dtype, 0)
        self.states.append(state)
        return state

    def _states_in(self, program: Program) -> list[Variable]:
        create = program.global_block().create_var
        return [create(s.name, s.shape, s.dtype, persistable=True) for s in self.states]

    def _totals(self, executor: Executor, program: Program | None) -> list[Any]:
        program = program or Program()
        return executor.run(program, fetch_list=self._states_in(program))


def _as_float32(ratios: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(_numbers(np.asarray(ratio, np.float32), "a ratio") for ratio in ratios)


class ChunkEvaluator(Evaluator):
    """Precision, recall and F1 of tagged chunks. The arguments are those of `layers.chunk_eval`."""

    def __init__(
        self,
        input: Variable,
        label: Variable,
        chunk_scheme: str,
        num_chunk_types: int,
        excluded_chunk_types: Sequence[int] | None = None,
    ) -> None:
        super().__init__("chunk_eval")
        self.num_infer_chunks = self._create_state("num_infer_chunks", "int64", [1])
        self.num_label_chunks = self._create_state("num_label_chunks", "int64", [1])
        self.num_correct_chunks = self._create_state("num_correct_chunks", "int64", [1])
        results = layers.chunk_eval(
            input, label, chunk_scheme, num_chunk_types, excluded_chunk_types
        )
        for total, count in zip(self.states, results[3:], strict=True):
            layers.sums([total, count], out=total)
        self.metrics += results[:3]

    def eval(self, executor: Executor, eval_program: Program | None = None) -> tuple[Any, ...]:
        return _as_float32(precision_recall_f1(*self._totals(executor, eval_program)))


class EditDistance(Evaluator):
    """The mean normalised edit distance, and the share of sequences with an error.

    `metrics` are a batch's total distance and its number of such sequences.
    """

    def __init__(
        self,
        input: Variable,
        label: Variable,
        ignored_tokens: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__("edit_distance", **kwargs)
        self.total_distance = self._create_state("total_distance", "float32", [1])
        self.seq_num = self._create_state("seq_num", "int64", [1])
        self.instance_error = self._create_state("instance_error", "int64", [1])
        distances, count = layers.edit_distance(input, label, ignored_tokens=ignored_tokens)
        is_right = layers.equal(distances, layers.zeros([1], "float32"))
        errors = layers.elementwise_sub(count, layers.reduce_sum(layers.cast(is_right, "int64")))
        distance = layers.reduce_sum(distances)
        for total, amount in zip(self.states, (distance, count, errors), strict=True):
            layers.sums([total, amount], out=total)
        self.metrics += [distance, errors]

    def eval(self, executor: Executor, eval_program: Program | None = None) -> tuple[Any, ...]:
        distance, count, errors = self._totals(executor, eval_program)
        _require_data(count, self, "Executor.run")
        return _as_float32([distance / count, errors / count])
