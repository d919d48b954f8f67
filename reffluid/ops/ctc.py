"""Connectionist temporal classification.

A path gives one class to each step. It spells the label that is left after runs of equal classes
are merged, and then the blanks removed. Under several LoD levels, a sequence is an outermost one.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..core import lod as lods
from ..core.errors import RangeError
from ..core.record import op
from ..core.types import INT64, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import indices_below, require_float, require_integer, require_shape, sequence_spans
from .spans import batch_spans, padded_lengths, require_same_count
from .tokens import require_both_or_neither, require_tokens


@op("warpctc", "Logits Label LogitsLength? LabelLength?", "Loss", differentiable="Logits")
class WarpCtc:
    """-log of the probability of all paths that spell each label: [sequences, 1], without LoD.

    A step's probabilities are the softmax of its logits. Logits is [rows, classes] and Label
    [tokens, 1], both with LoD; or, with the lengths, [steps, batch, classes] and [batch, longest].
    A label that is too long for any path to spell costs 0 and has no gradient.
    Gradient: `norm_by_times` divides it by the number of steps, and leaves the loss as it is.

    >>> loss = WarpCtc().forward(ragged([[[0.0, 0.0]] * 2]), ragged([[[1]]]), None, None)
    >>> np.exp(-loss.data).round(6).tolist()  # 01, 10 and 11, but not 00
    [[0.75]]
    """

    blank: int = 0
    norm_by_times: bool = False

    def infer(
        self,
        logits: VarType,
        label: VarType,
        logits_length: VarType | None,
        label_length: VarType | None,
    ) -> VarType:
        require_both_or_neither(logits_length=logits_length, label_length=label_length)
        require_shape((-1,) * (3 if logits_length else 2), "a logit per class", logits=logits)
        require_tokens(label_length is not None, label=label)
        if self.blank < 0 or 0 <= logits.shape[-1] <= self.blank:
            raise RangeError(
                f"blank={self.blank} is not one of the {logits.shape[-1]} classes.",
                blame="logits",
                fix="give the logits one more class than the labels use, and name it as blank.",
            )
        return VarType(logits.dtype, (logits.shape[1] if logits_length else -1, 1))

    def forward(
        self,
        logits: LoDTensor,
        label: LoDTensor,
        logits_length: LoDTensor | None,
        label_length: LoDTensor | None,
    ) -> LoDTensor:
        require_float(logits=logits)
        losses = []
        for steps, states in self._sequences(logits, label, logits_length, label_length):
            log_p = _log_softmax(logits.data[steps])[:, states]
            spelt = np.logaddexp.reduce(_path_sums(log_p, states)[-1, -2:]) if len(log_p) else 0
            losses.append(0 - spelt if _can_spell(states, len(log_p)) else 0)
        return dense(np.reshape(losses, (-1, 1)), logits.dtype)

    def grad(
        self,
        logits: LoDTensor,
        label: LoDTensor,
        logits_length: LoDTensor | None,
        label_length: LoDTensor | None,
        d_loss: Array,
    ) -> Array:
        d_logits = np.zeros_like(logits.data)
        sequences = self._sequences(logits, label, logits_length, label_length)
        for (steps, states), weight in zip(sequences, d_loss.ravel(), strict=True):
            log_all = _log_softmax(logits.data[steps])
            if len(log_all) and _can_spell(states, len(log_all)):
                log_p = log_all[:, states]
                up_to = _path_sums(log_p, states)
                onward = _path_sums(log_p[::-1, ::-1], states[::-1])[::-1, ::-1]
                spelt = np.logaddexp.reduce(up_to[-1, -2:])
                visits = np.where(np.isneginf(log_p), 0, np.exp(up_to + onward - log_p - spelt))
                d_steps = np.exp(log_all)
                np.subtract.at(d_steps.T, states, visits.T)
                d_logits[steps] = d_steps * weight / (len(log_p) if self.norm_by_times else 1)
        return d_logits

    def _sequences(
        self,
        logits: LoDTensor,
        label: LoDTensor,
        logits_length: LoDTensor | None,
        label_length: LoDTensor | None,
    ) -> Iterator[tuple[tuple[slice, int | slice], Array]]:
        """Each sequence's index into Logits, and its states: its tokens, each between blanks."""
        if logits_length is None:
            spans, label_spans = _outermost_spans(logits=logits), _outermost_spans(label=label)
        else:
            lengths = padded_lengths(logits.shape[1], len(logits.data), logits_length=logits_length)
            spans, label_spans = [slice(n) for n in lengths], batch_spans(label_length, label=label)
        require_same_count(logits=spans, label=label_spans)
        labels = label.data.ravel()
        for i, (span, label_span) in enumerate(zip(spans, label_spans, strict=True)):
            tokens = dense(labels[label_span])
            states = np.full(2 * len(tokens.data) + 1, self.blank)
            states[1::2] = indices_below(logits.shape[-1], "classes", label=tokens)
            if self.blank in tokens.data:
                raise RangeError(
                    f"label {i} holds {self.blank}, which is the blank.",
                    blame="label",
                    fix="set blank to a class that no label uses.",
                )
            yield (span, slice(None) if logits_length is None else i), states


def _outermost_spans(**inputs: LoDTensor) -> list[slice]:
    sequence_spans(**inputs)
    [tensor] = inputs.values()
    return [slice(*lods.select(tensor.lod, i)[1:]) for i in range(len(tensor.lod[0]) - 1)]


def _log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def _can_spell(states: Array, steps: int) -> bool:
    """Each token takes a step, and so does the blank that must part two equal ones."""
    tokens = states[1::2].tolist()
    return len(tokens) + sum(a == b for a, b in pairwise(tokens)) <= steps


def _path_sums(log_p: Array, states: Array) -> Array:
    """Entry [t, s] is the log of the probability of all paths that are in state s at step t.

    A path starts in one of the first two states. At each step it stays, moves on by one, or skips
    the blank between two different tokens.
    """
    skips_to = np.flatnonzero(states[2:] != states[:-2]) + 2
    sums = np.full(log_p.shape, -np.inf)
    sums[0, :2] = log_p[0, :2]
    for t in range(1, len(log_p)):
        before, reached = sums[t - 1], sums[t - 1].copy()
        reached[1:] = np.logaddexp(reached[1:], before[:-1])
        reached[skips_to] = np.logaddexp(reached[skips_to], before[skips_to - 2])
        sums[t] = reached + log_p[t]
    return sums


@op("ctc_align", "Input InputLength?", "Output OutputLength")
class CtcAlign:
    """The label that each path spells. Without `merge_repeated`, only the blanks are removed.

    Input is [rows, 1] with LoD, and so is Output. With InputLength it is [batch, steps]; Output
    is then filled up to that shape with `padding_value`, and OutputLength is [batch, 1].

    >>> CtcAlign().forward(ragged([[[1], [1], [0], [1], [2]]]), None)[0].data.tolist()
    [[1], [1], [2]]
    """

    blank: int = 0
    merge_repeated: bool = True
    padding_value: int = 0

    def infer(self, input: VarType, input_length: VarType | None) -> tuple[VarType, VarType | None]:
        require_tokens(input_length is not None, input=input)
        if input_length is None:
            return VarType(input.dtype, (-1, 1), 1), None
        return input.but(lod_level=0), VarType(INT64, (input.shape[0], 1))

    def forward(
        self, input: LoDTensor, input_length: LoDTensor | None
    ) -> tuple[LoDTensor, LoDTensor | None]:
        require_integer(input=input)
        padded = input_length is not None
        spans = batch_spans(input_length, input=input) if padded else _outermost_spans(input=input)
        path = input.data.ravel().tolist()
        labels = [self._spelt(path[span]) for span in spans]
        lengths = [len(label) for label in labels]
        if not padded:
            tokens = np.array([token for label in labels for token in label], input.dtype)
            return LoDTensor(tokens[:, None], lods.from_lengths([lengths])), None
        out = np.full(input.shape[:2], self.padding_value, input.dtype)
        for row, label in zip(out, labels, strict=True):
            row[: len(label)] = label
        return dense(out.reshape(input.shape)), dense(np.reshape(lengths, (-1, 1)), INT64)

    def _spelt(self, path: list[int]) -> list[int]:
        return [
            token
            for before, token in pairwise([self.blank, *path])
            if token != self.blank and not (self.merge_repeated and token == before)
        ]
