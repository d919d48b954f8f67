"""`dynamic_decode`, and the decoders that it runs over dense batches."""

from typing import Any, NamedTuple

import numpy as np

from ...core.block import Block
from ...core.errors import ProgramError, ReffluidError, ShapeError
from ...core.types import TypeCode
from ...core.variable import Variable
from .._builder import Builder, current_block
from . import creation
from ._control import assign_all, variables_in
from ._padding import choose, swap_time_and_batch
from .activations import log, softmax
from .arithmetic import elementwise_add, reduce_all
from .comparison import equal, less_equal, logical_and, logical_not, logical_or
from .creation import assign, cast, fill_constant, fill_constant_batch_size_like, zeros_like
from .indexing import gather_nd
from .loops import While, increment
from .shaping import expand, reshape, shape, stack, topk, unsqueeze
from .tensor_arrays import array_write, tensor_array_to_tensor
from .utils import assert_same_structure, flatten, map_structure, pack_sequence_as

__all__ = ["BasicDecoder", "BeamSearchDecoder", "Decoder", "dynamic_decode", "gather_tree"]


def gather_tree(ids: Variable, parents: Variable) -> Variable:
    """The ids along the ancestry of each last beam. All three are [steps, batch, beams]."""
    return Builder("gather_tree").op("gather_tree", {"Ids": ids, "Parents": parents})


class Decoder:
    """What `dynamic_decode` runs. Inputs, states and outputs may all be nested."""

    def initialize(self, inits: Any) -> tuple[Any, Any, Variable]:
        """The first inputs, the first states, and for each entry whether it has finished."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize(inits).")

    def step(self, time: Variable, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        """This step's outputs, the next states, the next inputs, and which entries finished."""
        raise NotImplementedError(f"{type(self).__name__} must define step(time, inputs, states).")

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """The final outputs and states, from the outputs of all steps [steps, batch, ...]."""
        return outputs, final_states


class BasicDecoder(Decoder):
    """Run `cell`, and let a DecodeHelper pick an id and the next input from each output."""

    class OutputWrapper(NamedTuple):
        cell_outputs: Any
        sample_ids: Any

    def __init__(self, cell: Any, helper: Any, output_fn: Any = None) -> None:
        self.cell = cell
        self.helper = helper
        self.output_fn = output_fn

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Variable]:
        inputs, finished = self.helper.initialize()
        return inputs, initial_cell_states, finished

    def step(self, time: Variable, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        outputs, states = self.cell(inputs, states, **kwargs)
        outputs = outputs if self.output_fn is None else self.output_fn(outputs)
        ids = self.helper.sample(time=time, outputs=outputs, states=states)
        ids.stop_gradient = True
        finished, inputs, states = self.helper.next_inputs(
            time=time, outputs=outputs, states=states, sample_ids=ids
        )
        return self.OutputWrapper(outputs, ids), states, inputs, finished


class BeamSearchDecoder(Decoder):
    """Keep the `beam_size` likeliest continuations of each entry. The result is their ids.

    The decoder's values are [batch, beams, ...], and the cell sees [batch * beams, ...]; use
    `tile_beam_merge_with_batch` for anything else that the cell reads. `embedding_fn` turns ids
    into the cell's inputs, and `output_fn` turns its outputs into logits.
    """

    class OutputWrapper(NamedTuple):
        scores: Any
        predicted_ids: Any
        parent_ids: Any

    class StateWrapper(NamedTuple):
        cell_states: Any
        log_probs: Any
        finished: Any
        lengths: Any

    kinf = 1e9  # stands for infinity, which would give NaN when it is masked

    def __init__(
        self,
        cell: Any,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Any = None,
        output_fn: Any = None,
    ) -> None:
        if beam_size < 1:
            raise ProgramError(f"beam_size is {beam_size}.", fix="make it 1 or more.")
        self.cell = cell
        self.start_token = start_token
        self.end_token = end_token
        self.beam_size = beam_size
        self.embedding_fn = embedding_fn
        self.output_fn = output_fn

    @staticmethod
    def tile_beam_merge_with_batch(x: Variable, beam_size: int) -> Variable:
        """[batch, ...] -> [batch * beam_size, ...], with each row repeated in its place."""
        return _merged(_repeated(x, beam_size))

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Variable]:
        state = variables_in(initial_cell_states, "the initial states of a beam search")[0]
        self.batch_size = shape(state)[0]
        self.batch_size.stop_gradient = True
        self.start_token_tensor = fill_constant([1], "int64", self.start_token)
        self.end_token_tensor = fill_constant([1], "int64", self.end_token)
        cell_states = map_structure(self._expand_to_beam_size, initial_cell_states)

        def per_beam(dtype: Any, value: float) -> Variable:
            beams, rows = [-1, self.beam_size], flatten(cell_states)[0]
            return fill_constant_batch_size_like(rows, beams, dtype, value)

        ids, finished = per_beam("int64", self.start_token), per_beam("bool", False)
        dtype = state.dtype if state.var_type.dtype.kind == "f" else "float32"
        only_the_first = _constant([0] + [-self.kinf] * (self.beam_size - 1), dtype)
        log_probs = per_beam(dtype, 0) + only_the_first  # or all beams would make the same choice
        states = self.StateWrapper(cell_states, log_probs, finished, per_beam("int64", 0))
        return self._embedded(ids), states, finished

    def step(self, time: Variable, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        inputs, cell_states = map_structure(self._merge_batch_beams, (inputs, states.cell_states))
        results = self.cell(inputs, cell_states, **kwargs)
        logits, cell_states = map_structure(self._split_batch_beams, tuple(results))
        logits = logits if self.output_fn is None else self.output_fn(logits)
        outputs, states = self._beam_search_step(time, logits, cell_states, states)
        return outputs, states, self._embedded(outputs.predicted_ids), states.finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        return gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states

    def _beam_search_step(
        self, time: Variable, logits: Variable, next_cell_states: Any, beam_state: Any
    ) -> tuple[Any, Any]:
        self.vocab_size = words = logits.shape[-1]
        if not 0 <= self.end_token < words:
            raise ShapeError(
                f"the logits, {logits}, have no column for the end token {self.end_token}.",
                fix="have output_fn give [batch, beams, vocabulary size], the last as a number.",
            )
        gains = self._mask_probs(log(softmax(logits)), beam_state.finished)
        totals = elementwise_add(gains, beam_state.log_probs, axis=0)
        totals = reshape(totals, [-1, self.beam_size * words])
        scores, best = topk(totals, self.beam_size)
        self.vocab_size_tensor = fill_constant([1], "int64", words)
        parents, ids = best // self.vocab_size_tensor, best % self.vocab_size_tensor
        cell_states, finished, lengths = map_structure(
            lambda x: self._gather(x, parents, self.batch_size),
            (next_cell_states, beam_state.finished, beam_state.lengths),
        )
        states = self.StateWrapper(
            cell_states,
            self._gather(totals, best, self.batch_size),
            logical_or(finished, equal(ids, self.end_token_tensor)),
            _one_longer(lengths, finished),
        )
        return self.OutputWrapper(scores, ids, parents), states

    def _mask_probs(self, probs: Variable, finished: Variable) -> Variable:
        """A finished beam can only add the end token, which costs it nothing."""
        only_the_end = np.where(np.arange(self.vocab_size) == self.end_token, 0, -self.kinf)
        return choose(finished, zeros_like(probs) + _constant(only_the_end, probs.dtype), probs)

    def _gather(self, x: Variable, indices: Variable, batch_size: Variable) -> Variable:
        """`x[b, indices[b, k]]` for each entry b and beam k."""
        entries = creation.range(0, cast(batch_size, indices.dtype), 1, indices.dtype)
        return gather_nd(x, stack([self._expand_to_beam_size(entries), indices], 2))

    def _expand_to_beam_size(self, x: Variable) -> Variable:
        return _repeated(x, self.beam_size)

    def _merge_batch_beams(self, x: Variable) -> Variable:
        return _merged(x)

    def _split_batch_beams(self, x: Variable) -> Variable:
        return _reshaped(x, [-1, self.beam_size], 1)

    def _embedded(self, ids: Variable) -> Any:
        return self.embedding_fn(ids) if self.embedding_fn else ids


def _constant(values: Any, dtype: Any) -> Variable:
    return cast(assign(np.array(values, "float32")), dtype)


def _repeated(x: Variable, times: int) -> Variable:
    return expand(unsqueeze(x, [1]), [1, times] + [1] * (len(x.shape) - 1))


def _merged(x: Variable) -> Variable:
    return _reshaped(x, [-1], 2)


def _reshaped(x: Variable, front: list[int], replaced: int) -> Variable:
    """`x` with `front` in place of its first axes. The others keep their sizes, known or not."""
    rest = enumerate(x.shape[replaced:], replaced)
    return reshape(x, [*front, *(shape(x)[k] if n < 0 else n for k, n in rest)])


def _one_longer(lengths: Variable, finished: Variable) -> Variable:
    return lengths + cast(logical_not(finished), lengths.dtype)


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Step `decoder` until every entry has finished, or for at most `max_step_num + 1` steps.

    Returns the outputs [batch, steps, ...] and the final states; with `return_length`, also the
    steps that each entry took, the one that finished it included. `impute_finished` freezes the
    states of finished entries. `kwargs` go to each step.

    As in Fluid, a beam search stops once each place in the ranking has held a finished beam at
    some step. The best beam has then finished, but a worse one may not have.
    """
    inputs, states, finished = decoder.initialize(inits)
    lengths = cast(zeros_like(finished), "int64")
    first = inputs, states, finished, lengths, finished
    variables_in(first, "what a decoder's initialize returns")
    inputs, states, finished, lengths, ever_finished = carried = map_structure(assign, first)
    time = fill_constant([1], "int64", 0)
    running, outer = logical_not(reduce_all(finished)), current_block()

    with While(running, is_test).block():
        own_inputs, own_states = map_structure(lambda v: v, (inputs, states))
        outputs, next_states, next_inputs, ended = decoder.step(
            time, own_inputs, own_states, **kwargs
        )
        assert_same_structure((inputs, states), (next_inputs, next_states), check_types=False)
        was_finished, old_lengths = _inherited(decoder, outputs, (finished, lengths))
        if impute_finished:
            old_states = _inherited(decoder, outputs, states)
            next_states = map_structure(
                lambda old, new: choose(was_finished, old, new), old_states, next_states
            )
        arrays = [
            array_write(output, time, _new_array(outer))
            for output in variables_in(outputs, "the outputs of a decoder's step")
        ]
        following = (
            next_inputs,
            next_states,
            logical_or(ended, was_finished),
            _one_longer(old_lengths, was_finished),
            logical_or(ended, ever_finished),
        )
        assign_all(variables_in(following, "what a decoder's step returns"), flatten(carried))
        increment(time)
        logical_not(reduce_all(ever_finished), out=running)
        if max_step_num is not None:
            in_time = less_equal(time, fill_constant([1], "int64", max_step_num))
            logical_and(running, in_time, out=running)

    stacked = [tensor_array_to_tensor(array, 0, use_stack=True)[0] for array in arrays]
    outputs = pack_sequence_as(outputs, stacked)
    try:
        outputs, states = decoder.finalize(outputs, states, lengths)
    except NotImplementedError as error:  # Fluid's way for a decoder to say that it needs none
        if isinstance(error, ReffluidError):
            raise
    outputs = outputs if output_time_major else map_structure(swap_time_and_batch, outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)


def _new_array(block: Block) -> Variable:
    return block.create_var(f"{Builder('array').name}.out", type=TypeCode.LOD_TENSOR_ARRAY)


def _inherited(decoder: Decoder, outputs: Any, values: Any) -> Any:
    """Values from before a step, in the order of the entries after it. Only beams change places."""
    if not isinstance(decoder, BeamSearchDecoder):
        return values
    parents, batch_size = outputs.parent_ids, decoder.batch_size
    return map_structure(lambda x: decoder._gather(x, parents, batch_size), values)
