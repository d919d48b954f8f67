"""One step of beam search, and the tracing back of several."""

import numpy as np

from reffluid import DTypeError, LoDError, RangeError, ShapeError
from reffluid.core.variable import Variable
from reffluid.fluid import layers as L

from ..draw import Draw, Lengths
from ..strategy import invalid, valid

END, WORDS = 1, 4


def _beams(d: Draw, prefixes: list[int], beam: int) -> Lengths:
    """The LoD of a step that continues so many prefixes of each source, or else finishes it."""
    continued = []
    for count in filter(None, prefixes):
        rows = d.choice(beam, beam, d.integer(1, beam), 0)
        continued += np.bincount(d.rng.integers(0, count, rows), minlength=count).tolist()
    return [prefixes, continued]


def _rows_per_source(lengths: Lengths) -> list[int]:
    return [int(part.sum()) for part in np.split(np.array(lengths[1]), np.cumsum(lengths[0])[:-1])]


def _start(d: Draw) -> Lengths:
    return [[1] * {"small": d.small(), "edges": d.integer(1, 9), "large": 20}[d.scale]] * 2


def _ordered(d: Draw, lengths: Lengths, width: int, low: float, high: float) -> Variable:
    """Scores with ties and infinities, but no NaN, which has no place in an order."""
    values = d.values([sum(lengths[-1]), width], low, high)
    values[np.isnan(values) | (values > high) | (values < low)] = 0 if low > 0 else -np.inf
    return d.given(values, lengths=lengths, grad=False)


@valid("beam_search")
def beam_search(d: Draw, op_type: str) -> list[Variable]:
    beam, lengths = d.choice(2, 1, 3, 5), _start(d)
    for _ in range(d.choice(0, 1, 2)):
        lengths = _beams(d, _rows_per_source(lengths), beam)
    width = d.choice(beam, d.size())
    # Logarithms differ in their last bit, so sums that tie exactly need not tie on every backend.
    is_accumulated = d.flavour == "ties" or not d.flag()
    pre_ids, pre_scores = d.ints(WORDS, 1, lengths=lengths), _ordered(d, lengths, 1, -4, 0)
    scores = _ordered(d, lengths, width, *((-4, 0) if is_accumulated else (0.01, 1)))
    ids = None if d.flag() else d.ints(WORDS, width, lengths=lengths)
    level = d.choice(0, 0, 0, 1)
    return list(
        L.beam_search(
            pre_ids, pre_scores, ids, scores, beam, END, level, is_accumulated, None, True
        )
    )


def _searched(
    d: Draw, lengths: Lengths, prefixes: int, level: int = 0, ids_dtype: str = "int64"
) -> Variable:
    pre_ids = d.ints(WORDS, prefixes, 1, dtype=ids_dtype)
    scores = d.floats(*[prefixes] * (not lengths), 3, lengths=lengths)
    return L.beam_search(pre_ids, d.floats(prefixes, 1), None, scores, 2, END, level)[0]


@invalid(LoDError, "beam_search")
def scores_lack_the_level(d: Draw, op_type: str) -> Variable:
    start, levels = _start(d), d.choice(0, 2)
    return _searched(d, start[:levels], len(start[0]), level=levels)


@invalid(ShapeError, "beam_search")
def more_prefixes_than_scores(d: Draw, op_type: str) -> Variable:
    start = _start(d)
    return _searched(d, start, len(start[0]) + 1)


@invalid(DTypeError, "beam_search")
def ids_are_floats(d: Draw, op_type: str) -> Variable:
    start = _start(d)
    return _searched(d, start, len(start[0]), ids_dtype="float32")


def _decoded(d: Draw, steps: dict[int, Lengths], beam: int) -> list[Variable]:
    ids, scores = L.create_array("int64"), L.create_array(d.dtype)
    for step, lengths in steps.items():
        i = L.fill_constant([1], "int64", step)
        L.array_write(d.ints(WORDS, 1, lengths=lengths), i, ids)
        L.array_write(_ordered(d, lengths, 1, -4, 0), i, scores)
    return list(L.beam_search_decode(ids, scores, beam, END))


@valid("beam_search_decode")
def beam_search_decode(d: Draw, op_type: str) -> list[Variable]:
    beam, steps = d.choice(2, 1, 3, 5), [_start(d)]
    for _ in range(d.choice(1, 0, 2, 4)):
        steps.append(_beams(d, _rows_per_source(steps[-1]), beam))
    return _decoded(d, dict(enumerate(steps)), beam)


@invalid(LoDError, "beam_search_decode")
def step_has_one_level(d: Draw, op_type: str) -> list[Variable]:
    start = _start(d)
    return _decoded(d, dict(enumerate([start, start[:1]][:: d.choice(1, -1)])), 2)


@invalid(LoDError, "beam_search_decode")
def steps_differ_in_sources(d: Draw, op_type: str) -> list[Variable]:
    start = _start(d)
    return _decoded(d, {0: start, 1: [[*level, 1] for level in start]}, 2)


@invalid(RangeError, "beam_search_decode")
def step_is_missing(d: Draw, op_type: str) -> list[Variable]:
    return _decoded(d, dict.fromkeys([0, 2], _start(d)), 2)
