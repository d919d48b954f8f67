"""Sampling classes, so that a softmax over very many need look at only a few."""

import math

import numpy as np

from ..core.errors import ProgramError, RangeError
from ..core.record import op
from ..core.types import INT64, VarType
from ..core.values import Array, LoDTensor, dense
from .checks import indices_below, require_float, require_integer, require_shape
from .engine import twister_uniforms
from .probability import LARGEST_LOSS


@op(
    "sample_logits",
    "Logits Labels CustomizedSamples? CustomizedProbabilities?",
    "Samples Probabilities SampledLogits SampledLabels",
    differentiable="Logits",
)
class SampleLogits:
    """Of each row of Logits, pick the classes in its Labels and then `num_samples` more.

    Samples lists these classes. The further ones are the same for all rows: they are drawn, class
    c with probability log((c + 2) / (c + 1)) / log(classes + 1), until enough differ. The draws
    come from `twister_uniforms`.
    Probabilities holds each class's expected count in those draws. With `use_customized_samples`,
    both are given instead, and these outputs stay as they are: Fluid names the inputs in them.

    SampledLogits is each picked logit minus the log of its probability. `remove_accidental_hits`
    takes a further 1e20 from a drawn class that is among the row's labels. SampledLabels gives
    the labels' positions: 0, 1, ... No result has LoD.
    """

    num_samples: int
    seed: int = 0
    use_customized_samples: bool = False
    remove_accidental_hits: bool = True

    def infer(
        self,
        logits: VarType,
        labels: VarType,
        customized_samples: VarType | None = None,
        customized_probabilities: VarType | None = None,
    ) -> tuple[VarType | None, ...]:
        require_shape((-1, -1), "a row of scores for each example", logits=logits)
        rows, classes = logits.shape
        require_shape((rows, -1), "the true classes of each row of logits", labels=labels)
        true = labels.shape[1]
        shape = (rows, -1 if true == -1 else true + self.num_samples)
        if self.use_customized_samples:
            if customized_samples is None or customized_probabilities is None:
                raise ProgramError(
                    "use_customized_samples needs both the samples and their probabilities.",
                    fix="pass customized_samples and customized_probabilities.",
                )
            require_shape(
                shape,
                "the labels, then the samples",
                customized_samples=customized_samples,
                customized_probabilities=customized_probabilities,
            )
        elif self.num_samples < 1 or 0 <= classes < self.num_samples:
            raise RangeError(
                f"{self.num_samples} different classes cannot be drawn from {classes}.",
                fix="choose num_samples from 1 to the number of classes.",
            )
        floats = VarType(logits.dtype, shape)
        drawn = (None, None) if self.use_customized_samples else (VarType(INT64, shape), floats)
        return *drawn, floats, VarType(INT64, (rows, true))

    def forward(
        self,
        logits: LoDTensor,
        labels: LoDTensor,
        customized_samples: LoDTensor,
        customized_probabilities: LoDTensor,
    ) -> tuple[LoDTensor | None, ...]:
        require_float(logits=logits)
        require_integer(labels=labels)
        classes, true = logits.shape[1], labels.shape[1]
        if self.use_customized_samples:
            indices_below(classes, "classes", customized_samples=customized_samples)
            samples, probabilities = customized_samples.data, customized_probabilities.data
        else:
            indices_below(classes, "classes", labels=labels)
            samples, probabilities = self._drawn(labels.data, classes)
        probabilities = probabilities.astype(logits.dtype)
        picked = np.take_along_axis(logits.data, samples, 1)
        if self.remove_accidental_hits:
            hits = (samples[:, true:, None] == samples[:, None, :true]).any(-1)
            picked[:, true:][hits] -= LARGEST_LOSS
        picked -= np.clip(np.log(probabilities), -LARGEST_LOSS, LARGEST_LOSS)
        positions = np.tile(np.arange(true), (len(samples), 1))
        drawn = dense(samples, INT64), dense(probabilities)
        results = dense(picked), dense(positions, INT64)
        return (None, None, *results) if self.use_customized_samples else (*drawn, *results)

    def grad(
        self,
        logits: LoDTensor,
        customized_samples: LoDTensor,
        samples: LoDTensor,
        d_sampled_logits: Array,
    ) -> Array:
        classes = (customized_samples if self.use_customized_samples else samples).data
        d_logits = np.zeros_like(logits.data)
        np.add.at(d_logits, (np.arange(len(d_logits))[:, None], classes), d_sampled_logits)
        return d_logits

    def _drawn(self, labels: Array, classes: int) -> tuple[Array, Array]:
        log_range, uniforms = math.log(classes + 1), twister_uniforms(self.seed)
        drawn: dict[int, None] = {}
        tries = 0
        while len(drawn) < self.num_samples:
            drawn[(int(math.exp(next(uniforms) * log_range)) - 1) % classes] = None
            tries += 1
        samples = np.hstack([labels, np.tile(list(drawn), (len(labels), 1))])
        per_try = np.log((samples + 2) / (samples + 1)) / log_range
        if tries == self.num_samples:
            return samples, per_try * tries
        return samples, -np.expm1(tries * np.log1p(-per_try))
