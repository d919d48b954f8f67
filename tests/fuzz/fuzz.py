"""Fuzzes one reader of files with atheris: `fuzz.py READER FOLDER [libFuzzer's options]`.

FOLDER keeps the corpus from run to run, and the input of any fault. To keep such an input as a
test, copy it to `tests/fuzz/found/READER/`.
"""

import contextlib
import random
import resource
import sys
from pathlib import Path

import atheris

import reffluid

with atheris.instrument_imports():
    import reffluid.formats.checkpoints
    import reffluid.formats.models

import mutations
import readers

MEMORY = 2**28
"""How many more bytes than at the start the process may take. A MemoryError is a fault."""

LONGEST = {"tensors": 2048, "program": 2**14, "checkpoint": 4096}
KNOWING = {"program": mutations.mutated_program, "checkpoint": mutations.mutated_pickle}
"""Mutators that know the format, and so get past its outermost checks."""


def main(name, folder, *options):
    reader, seeds = readers.READERS[name]
    (corpus := Path(folder, name)).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
        assert readers.attempt(reader, seed)

    def mutate(data, longest, seed):
        rng = random.Random(seed)
        if name in KNOWING and rng.random() < 0.7:
            with contextlib.suppress(reffluid.FileError, ValueError):  # too broken to take apart
                return KNOWING[name](data, rng)[0][:longest]
        return atheris.Mutate(data, longest)

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY,) * 2)
    settings = [f"-max_len={LONGEST[name]}", f"-artifact_prefix={corpus}-", "-timeout=10"]
    arguments = [sys.argv[0], str(corpus), *settings, "-print_final_stats=1", *options]
    atheris.Setup(arguments, lambda data: readers.attempt(reader, data), custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
