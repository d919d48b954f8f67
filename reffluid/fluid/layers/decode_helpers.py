"""The ways in which a BasicDecoder picks an id, and its next input, from each output."""

from typing import Any

from ...core.errors import ProgramError
from ...core.variable import Variable
from ._control import variables_in
from .activations import softmax
from .border import pad
from .comparison import equal, less_equal
from .creation import cast, fill_constant, fill_constant_batch_size_like
from .sampling import sampling_id
from .shaping import argmax
from .utils import map_structure

__all__ = ["DecodeHelper", "GreedyEmbeddingHelper", "SampleEmbeddingHelper", "TrainingHelper"]


class DecodeHelper:
    """Subclass it and define all three methods."""

    def initialize(self) -> tuple[Any, Variable]:
        """The first inputs, and for each entry whether it has finished already."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize().")

    def sample(self, time: Variable, outputs: Any, states: Any) -> Variable:
        """An id for each entry."""
        raise NotImplementedError(f"{type(self).__name__} must define sample(time, ...).")

    def next_inputs(
        self, time: Variable, outputs: Any, states: Any, sample_ids: Variable
    ) -> tuple[Variable, Any, Any]:
        """Which entries have finished, the next inputs, and the next states."""
        raise NotImplementedError(f"{type(self).__name__} must define next_inputs(time, ...).")


class TrainingHelper(DecodeHelper):
    """Feed the steps of `inputs` [batch, steps, ...], whatever the cell predicts."""

    def __init__(self, inputs: Any, sequence_length: Variable, time_major: bool = False) -> None:
        variables_in([inputs, sequence_length], "the arguments of a TrainingHelper")
        self.inputs = inputs
        self.sequence_length = sequence_length
        self.time_major = time_major
        self._axis = 0 if time_major else 1
        self._padded = map_structure(self._one_step_longer, inputs)

    def initialize(self) -> tuple[Any, Variable]:
        zero = fill_constant([1], self.sequence_length.dtype, 0)
        return self._inputs_at(0), equal(self.sequence_length, zero)

    def sample(self, time: Variable, outputs: Any, states: Any) -> Variable:
        return argmax(outputs, axis=-1)

    def next_inputs(
        self, time: Variable, outputs: Any, states: Any, sample_ids: Variable
    ) -> tuple[Variable, Any, Any]:
        following = cast(time, "int32") + 1
        finished = less_equal(cast(self.sequence_length, "int32"), following)
        return finished, self._inputs_at(following), states

    def _one_step_longer(self, x: Variable) -> Variable:
        """The last step asks for a next input too."""
        paddings = [0, 0] * len(x.shape)
        paddings[2 * self._axis + 1] = 1
        return pad(x, paddings)

    def _inputs_at(self, step: int | Variable) -> Any:
        return map_structure(lambda x: x[step] if self.time_major else x[:, step], self._padded)


class GreedyEmbeddingHelper(DecodeHelper):
    """Take the likeliest id, and feed `embedding_fn` of it, until that id is `end_token`."""

    def __init__(self, embedding_fn: Any, start_tokens: Variable, end_token: int) -> None:
        variables_in([start_tokens], "start_tokens")
        self.embedding_fn = embedding_fn
        self.start_tokens = start_tokens
        self.end_token = fill_constant([1], "int64", end_token)

    def initialize(self) -> tuple[Any, Variable]:
        finished = fill_constant_batch_size_like(self.start_tokens, [-1], "bool", False)
        return self.embedding_fn(self.start_tokens), finished

    def sample(self, time: Variable, outputs: Any, states: Any) -> Variable:
        return argmax(outputs, axis=-1)

    def next_inputs(
        self, time: Variable, outputs: Any, states: Any, sample_ids: Variable
    ) -> tuple[Variable, Any, Any]:
        return equal(sample_ids, self.end_token), self.embedding_fn(sample_ids), states


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Draw each id from the softmax of the outputs, divided by `softmax_temperature`."""

    def __init__(
        self,
        embedding_fn: Any,
        start_tokens: Variable,
        end_token: int,
        softmax_temperature: float | None = None,
        seed: int | None = None,
    ) -> None:
        if softmax_temperature is not None and softmax_temperature <= 0:
            raise ProgramError(
                f"softmax_temperature is {softmax_temperature}.",
                fix="make it positive; GreedyEmbeddingHelper is the limit at 0.",
            )
        super().__init__(embedding_fn, start_tokens, end_token)
        self.softmax_temperature = softmax_temperature
        self.seed = seed

    def sample(self, time: Variable, outputs: Any, states: Any) -> Variable:
        if self.softmax_temperature is not None:
            outputs = outputs / fill_constant([1], outputs.dtype, self.softmax_temperature)
        probabilities = softmax(outputs)
        probabilities.stop_gradient = True
        return sampling_id(probabilities, seed=self.seed or 0, dtype=self.start_tokens.dtype)
