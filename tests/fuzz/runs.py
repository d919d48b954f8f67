"""Runs malformed programs on the reference and on a backend, which must agree and never crash.

The seeds are the cases of the conformance suite. Each mutant has a changed program, or a value that
is not what the program declares, and follows from --seed, its check and its number alone.
"""

import argparse
import contextlib
import faulthandler
import io
import mmap
import multiprocessing
import random
import re
import resource
import signal
import sys
import traceback
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
from mutations import CHANGES, mutated_program
from reffluid_conformance.building import REFERENCE
from reffluid_conformance.case import Batch, observe
from reffluid_conformance.checks import all_checks
from reffluid_conformance.judging import compare
from reffluid_conformance.search import search
from reffluid_conformance.verdicts.selecting import select

from reffluid import ReffluidError
from reffluid.core import lod as lods
from reffluid.core.backend import load_backend
from reffluid.core.values import LoDTensor
from reffluid.formats import programs

SEEDS = 4
LARGEST_SEED = 20_000
"""In bytes of input."""
REFERENCE_SECONDS, BACKEND_SECONDS = 0.5, 20
MEMORY = 2**29
ABSURD = re.compile(r"=(nan|inf|-?1\.0+\d*e\+30)|epsilon'=-|was float64")
"""With such a float, or with mixed precisions, the order of the arithmetic decides the result."""


class TooSlow(BaseException):
    """A changed loop may never end, and that is the program's right."""


@contextlib.contextmanager
def at_most(seconds):
    def stop(*_):
        raise TooSlow

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)  # again, since a finalizer may swallow it
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def seeds_of(check, seed):
    cases = []
    search(check.cases, cases.append, SEEDS, f"{seed} {check.name}")
    return [case for case in cases if _size(case.batches[0]) <= LARGEST_SEED]


def _size(batch):
    return sum(value.data.nbytes for value in [*batch.feeds.values(), *batch.stored.values()])


def unfit(value, rng):
    """A value that is whole in itself, as one from a file is, but of another type."""
    data, axis = value.data, rng.randrange(value.data.ndim or 1)
    match rng.randrange(6 if data.size and data.ndim else 1):
        case 0:
            return value.with_data(data.astype(rng.choice(["f2", "f4", "f8", "i4", "i8", "?"])))
        case 1:
            return value.with_data(data.take(range(rng.randrange(data.shape[axis])), axis))
        case 2:
            return value.with_data(np.concatenate([data, data.take([0], axis)], axis))
        case 3:
            return value.with_data(rng.choice([data.ravel(), data[..., None], data[None], data.T]))
        case 4:
            cut = rng.randint(0, len(data))
            lengths = [[cut, len(data) - cut]]
            return LoDTensor(data, lods.from_lengths(rng.choice([[], lengths, [[2], *lengths]])))
    extreme = rng.choice([-1, 100, 2**31 - 1]) if data.dtype.kind == "i" else 0
    return value.with_data(np.full(data.shape, extreme).astype(data.dtype))


def mutant(case, rng, favourite, only):
    """A program's bytes, the batches to run it on, and what was changed."""
    data, first = programs.encode(case.program), case.batches[0]
    values = {**first.feeds, **first.stored}
    if only or not values or rng.random() < 0.75:
        data, change = mutated_program(data, rng, favourite, only)
        return data, case.batches[:2], change
    value = unfit(values[name := rng.choice(sorted(values))], rng)
    was = f", and was {values[name].dtype}" * (values[name].dtype != value.dtype)
    feeds, stored = (
        {key: value if key == name else held for key, held in part.items()}
        for part in (first.feeds, first.stored)
    )
    # After a sound batch, there is a plan that might be used again.
    return data, (first, Batch(feeds, stored))[rng.randrange(2) :], f"{name} is {value}{was}"


def verdict(case, data, batches, backend, is_absurd):
    """How the mutant ended. Raises if that is a fault."""
    try:
        case = replace(case, program=programs.decode(data, "the mutant"), batches=batches)
    except ReffluidError:
        return "refused on loading"
    try:
        with at_most(REFERENCE_SECONDS):
            expected = observe(case, REFERENCE)
    except TooSlow:
        return "too slow for the reference"
    try:
        with at_most(BACKEND_SECONDS):
            got = observe(case, backend)
    except MemoryError:
        return "out of memory, in Python's words"
    if any("more memory" in outcome.message for outcome in [*expected, *got]):
        return "out of memory"
    if differences := compare(case, got, expected):
        if compare(case, observe(case, REFERENCE), expected):
            return "random, without a seed"
        if is_absurd and differences[0].aspect != "error":
            return "other numbers, from absurd ones"
        raise AssertionError(f"{differences[0]} {expected[-1].message:.150}")
    return "the same error" if any(outcome.error for outcome in got) else "the same result"


def run_check(check, cases, options, current, tally):
    """In a process of its own, which may crash. `current` then tells on which mutant."""
    _limit_memory()
    backend, counts = load_backend(options.backend), Counter()
    for number in options.mutant or range(options.mutants * (10 if "program/" in check else 1)):
        rng = random.Random(f"{options.seed} {check} {number}")
        case = rng.choice(cases)
        data, batches, change = mutant(case, rng, check.split("/")[1], options.change)
        label = f"{check} --mutant {number}: {change}"
        current[:] = label.encode()[: len(current)].ljust(len(current))
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # some programs print
                counts[ending := verdict(case, data, batches, backend, ABSURD.search(change))] += 1
            if options.verbose and not ending.startswith(("the same", "refused")):
                print(f"{label}\n    {ending}", flush=True)
        except (Exception, TooSlow) as error:
            counts["faults"] += 1
            last = traceback.extract_tb(error.__traceback__)[-1]
            print(f"FAULT {label}\n    {error!r:.400} in {last.name}", flush=True)
            if options.mutant:
                traceback.print_exc()
    tally.put(counts)


def _limit_memory():
    """AddressSanitizer reserves terabytes, which this counts as used already."""
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (10 * BACKEND_SECONDS,) * 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--only", nargs="*", default=["op/*/float32/*", "program"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mutants", type=int, default=20, help="for each check")
    parser.add_argument("--mutant", type=int, nargs="*", help="run these again, with tracebacks")
    changes = {change.__name__: change for change in CHANGES}
    parser.add_argument("--change", type=changes.__getitem__, help=f"only one of {[*changes]}")
    parser.add_argument("--patience", type=int, default=300, help="seconds for each check")
    parser.add_argument("--verbose", action="store_true", help="list the slow and the large too")
    options = parser.parse_args()
    faulthandler.enable()
    warnings.simplefilter("ignore")
    checks = {check.name: check for check in all_checks() if check.cases is not None}
    forking, current, counts = multiprocessing.get_context("fork"), mmap.mmap(-1, 500), Counter()
    tally = forking.SimpleQueue()
    native = load_backend("cpu").claims().ops  # now no child has to import the compiler, either
    for name in select(list(checks), options.only, []):
        if name.startswith("op/") and name.split("/")[1] not in native:
            continue
        if not (cases := seeds_of(checks[name], options.seed)):
            continue
        child = forking.Process(target=run_check, args=(name, cases, options, current, tally))
        child.start()
        child.join(options.patience)
        child.kill()  # if it waits for ever, no limit on its CPU time ends it
        child.join()
        if child.exitcode:
            print(f"FAULT {current[:].decode().strip()}\n    exit {child.exitcode}", flush=True)
        counts += Counter(faults=1) if child.exitcode else tally.get()
        if options.verbose:
            print(f"{name}: {counts.total():,} mutants so far", flush=True)
    print(f"{counts.total():,} mutants on {options.backend}:", dict(counts.most_common()))
    print(f"{counts['faults']} faults")
    return bool(counts["faults"])


if __name__ == "__main__":
    sys.exit(main())
