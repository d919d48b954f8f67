"""Spoils one input of an op or a program at a time, and holds a backend to the reference.

    python tests/spoiling.py --backend cpu [--examples 3] [PATTERN ...]

The inputs start from the conformance suite's valid examples. A backend must give the reference's
result, or its error in the same words, and leave the same scope. The error must be one that the op
words itself. A good batch runs before the bad ones, so the plan is warm, and again after them.
"""

import argparse
import collections
import faulthandler
import fnmatch
import resource
import sys
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from reffluid_conformance import ops  # noqa: F401  (importing registers the strategies)
from reffluid_conformance.building import REFERENCE, _varies
from reffluid_conformance.case import Batch, observe
from reffluid_conformance.checks.ops import has_gradient
from reffluid_conformance.judging import compare
from reffluid_conformance.programs.cases import cases_of
from reffluid_conformance.programs.recipes import RECIPES
from reffluid_conformance.search import search
from reffluid_conformance.strategy import VALID

from reffluid import Report, fluid
from reffluid.core import lod as lods
from reffluid.core.backend import load_backend
from reffluid.core.values import LoDTensor, TensorArray

PER_PROGRAM = 6
"""Bad batches for one copy of a program. After many more, a backend stops compiling for it."""

PER_EXAMPLE = 18
"""Bad batches for one generated program, besides those with a wrong index."""

LARGEST_INPUT = 5000
MEMORY = 3 << 30
"""A spoiled size may ask for any amount."""


def wrong_values(x):
    if not x.data.size or x.dtype.kind == "b":
        return
    if x.dtype.kind == "i":
        far = min(np.iinfo(x.dtype).max, (1 << 40) + 1)  # cut to 32 bits, it would be in range
        values = {"one more": int(x.data.max()) + 1, "301": 301, "far": far, "far below": -far}
    else:
        values = {"NaN": np.nan, "infinity": np.inf}
    for name, value in (values | {"-1": -1, "0": 0}).items():
        data = x.data.copy()
        data.flat[-1] = np.array(value).astype(x.dtype)
        yield f"value {name}", x.with_data(data)


def wrong_shapes(x):
    yield "axis added", x.with_data(x.data[..., None])
    yield "axis in front", x.with_data(x.data[None])
    if x.data.ndim > 1:
        yield "flat", x.with_data(x.data.ravel())
    if x.data.ndim > 1 and x.shape[-1]:
        yield "axis dropped", x.with_data(x.data[..., 0])
    for axis, size in enumerate(x.shape):
        what = "rows" if axis == 0 else "width" if axis == x.data.ndim - 1 else f"axis {axis}"
        for change, new in {"+1": size + 1, "-1": size - 1, "=1": 1, "=0": 0}.items():
            if size and new != size and (change[0] == "=" or new > 1):
                yield f"{what} {change}", _resized(x, axis, new)


def _resized(x, axis, size):
    """A LoD still covers the rows: its last sequences take up the difference."""
    data = x.data.take(np.arange(size) % x.shape[axis], axis)
    if axis or not x.lod:
        return LoDTensor(data, x.lod)
    return LoDTensor(data, (*x.lod[:-1], (*(min(n, size) for n in x.lod[-1][:-1]), size)))


def wrong_lods(x):
    if not x.shape:
        return
    rows = x.shape[0]
    if not x.lod:
        yield "LoD added", LoDTensor(x.data, ((0, rows // 2, rows),))
        return
    last, count = x.lod[-1], len(x.lod[-1]) - 1
    yield "LoD missing", LoDTensor(x.data)
    yield "LoD deeper", LoDTensor(x.data, ((0, len(x.lod[0]) - 1), *x.lod))
    yield "LoD of no sequences", LoDTensor(x.data[:0], ((0,),) * len(x.lod))
    if len(x.lod) > 1:
        yield "LoD shallower", LoDTensor(x.data, (last,))
    if count > 1:
        yield "LoD all in the last", LoDTensor(x.data, (*x.lod[:-1], (0,) * count + (rows,)))
        moved = (0, min(last[1] + 1, last[2]), *last[2:])
        yield "LoD moved", LoDTensor(x.data, (*x.lod[:-1], moved))
    if len(x.lod) == 1:
        yield "LoD with an empty one", LoDTensor(x.data, ((*last, rows),))
        yield "LoD of one sequence", LoDTensor(x.data, ((0, rows),))


def wrong_dtypes(x):
    for dtype in ("float64", "float32", "float16", "int64", "int32", "uint8", "bool"):
        if x.dtype != dtype:
            with np.errstate(all="ignore"):
                yield f"{x.dtype} as {dtype}", x.with_data(x.data.astype(dtype))


def bad_batches(good):
    """Each with a label. Parameters can be spoiled too, by `set` on the scope's tensor."""
    for spoil in (wrong_values, wrong_shapes, wrong_lods, wrong_dtypes):
        for name, value in good.feeds.items():
            for how, bad in spoil(value):
                yield f"{name}: {how}", Batch({**good.feeds, name: bad}, good.stored)
        for name, value in good.stored.items():
            for how, bad in spoil(value):
                yield f"{name}: {how}", Batch(good.feeds, {**good.stored, name: bad})
    for dtype in ("float64", "float16", "int64", "bool"):
        feeds, stored = (_floats_as(dtype, values) for values in (good.feeds, good.stored))
        yield f"all: floats as {dtype}", Batch(feeds, stored)
    if all(value.shape for value in good.feeds.values()):
        emptied = {n: LoDTensor(x.data[:0], ((0,),) * len(x.lod)) for n, x in good.feeds.items()}
        yield "all: empty batch", Batch(emptied, good.stored)


def _floats_as(dtype, values):
    with np.errstate(all="ignore"):
        return {
            name: x.with_data(x.data.astype(dtype)) if x.dtype.kind == "f" else x
            for name, x in values.items()
        }


def with_backward(case):
    """The targets get no seeds, which would have the shapes of the good batch."""
    block, good = case.program.global_block(), case.batches[0]
    sources = list(filter(_varies, map(block.var, {**good.feeds, **good.stored})))
    targets = list(filter(_varies, map(block.var, case.fetches)))
    if not sources or not targets:
        return case
    with fluid.program_guard(case.program):
        gradients = fluid.gradients(targets, sources)
    return replace(case, fetches=(*case.fetches, *(g.name for g in gradients if g is not None)))


@dataclass
class Sweep:
    backend: object
    every: int = 1
    """Takes every so-manyth bad input."""
    counts: collections.Counter = field(default_factory=collections.Counter)
    faults: list = field(default_factory=list)
    log: object = None

    def op(self, op_type, examples, seed=0):
        for case in _small_ones(VALID[op_type].cases("float32", smooth=True), examples, seed):
            case = with_backward(case) if has_gradient(op_type) else case
            self._spoil(op_type, case, list(bad_batches(case.batches[0])))

    def programs(self, recipe, examples, seed=0):
        """Loops and branches, nested. A number that is far out could be a count of turns."""
        for case in _small_ones(cases_of(recipe), (examples + 1) // 2, seed):
            bad = [pair for pair in bad_batches(case.batches[0]) if not pair[0].endswith(" far")]
            indices = {n for n, x in case.batches[0].feeds.items() if x.dtype.kind == "i"}
            chosen = [pair for pair in bad if pair[0].partition(": value")[0] in indices]
            chosen += bad[:: 1 + len(bad) // PER_EXAMPLE]
            self._spoil(f"program/{recipe.name}", case, list(dict(chosen).items()))

    def _spoil(self, name, case, bad):
        good, bad = case.batches[0], bad[self.counts["examples"] % self.every :: self.every]
        self.counts["examples"] += 1
        for start in range(0, len(bad), PER_PROGRAM):
            group = [("good", good), *bad[start : start + PER_PROGRAM], ("good again", good)]
            self._try(name, replace(case, program=case.program.clone()), group)

    def _try(self, name, case, group):
        for label, batch in group:
            one = replace(case, batches=(batch,))
            try:
                [want] = observe(one, REFERENCE)
                [got] = observe(one, self.backend, Report())
                fault = _fault(one, got, want)
            except Exception as error:
                want, fault = None, f"raised {error!r}"
            if not label.startswith("good"):
                self.counts["refused" if want is None or want.error else "accepted"] += 1
            if fault:
                self.faults.append(f"{name}, {label}: {fault}")
            if self.log:
                self.log(name, label, one, want, fault)


def _small_ones(strategy, count, seed):
    """The simplest example, which comes first, is the last resort."""
    cases = []
    search(strategy, cases.append, 2 * count, str(seed))
    return list(filter(_is_small, cases[1:] + cases[:1]))[:count]


def _is_small(case):
    good = case.batches[0]
    return all(x.data.size <= LARGEST_INPUT for x in (*good.feeds.values(), *good.stored.values()))


def _fault(case, got, want):
    cause = want.message.partition("\n")[0]
    if "cannot work on these inputs" in cause:
        return f"the op has no words for it: {cause}"
    if want.error and ("\nFix: " not in want.message or len(want.message.splitlines()) > 20):
        return f"the message is long, or has no remedy: {cause}"
    for name, value in want.fetched.items():
        if isinstance(value, LoDTensor) and value.lod and value.lod[-1][-1:] != value.shape[:1]:
            return f"{name} has {value.shape[:1]} rows, and {lods.describe(value.lod)}"
    for difference in compare(case, [_rounded(got)], [_rounded(want)]):
        if "elements differ" not in difference.detail or _is_finite(case, want):
            return str(difference)
    if _dtypes(got) != _dtypes(want):
        return f"got {_dtypes(got)}, expected {_dtypes(want)}"
    if got.message != want.message and want.error != "AllocationError":  # a plan has no one op
        return f"the message differs: {got.message!r}"
    return ""


def _tensors(*groups):
    return [x for group in groups for x in group.values() if isinstance(x, LoDTensor)]


def _dtypes(outcome):
    return [x.dtype for x in _tensors(outcome.fetched, outcome.stored)]


def _is_finite(case, outcome):
    """How far NaN and infinity spread is left to the conformance suite."""
    tensors = _tensors(case.batches[0].feeds, outcome.fetched, outcome.stored)
    return all(np.isfinite(x.data).all() for x in tensors)


def _rounded(outcome):
    """With one input in another precision, a result is as good as float32."""

    def single(x):
        if isinstance(x, TensorArray):
            slots = TensorArray(x.element)
            for index, slot in x.items():
                slots = slots.write(index, single(slot))
            return slots
        is_float = isinstance(x, LoDTensor) and x.dtype.kind == "f"
        return x.with_data(x.data.astype("float32")) if is_float else x

    return replace(
        outcome,
        fetched={name: single(x) for name, x in outcome.fetched.items()},
        stored={name: single(x) for name, x in outcome.stored.items()},
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="op types, or program/*")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--examples", type=int, default=2, help="valid examples of each")
    parser.add_argument("--every", type=int, default=1, help="try every so-manyth bad input")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    sweep = Sweep(load_backend(options.backend), options.every)
    subjects = {op_type: partial(sweep.op, op_type) for op_type in sorted(VALID)}
    subjects |= {f"program/{recipe.name}": partial(sweep.programs, recipe) for recipe in RECIPES}
    for name, spoil in subjects.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
            print(name, end=" ", file=sys.stderr, flush=True)  # in case it crashes
            spoil(options.examples, options.seed)
    accepted, refused = sweep.counts["accepted"], sweep.counts["refused"]
    print("", *sweep.faults, sep="\n")
    print(
        f"{accepted + refused} spoiled inputs: {refused} refused, "
        f"{accepted} still valid, {len(sweep.faults)} faults"
    )
    return bool(sweep.faults)


if __name__ == "__main__":
    sys.exit(main())
