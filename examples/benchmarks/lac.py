"""Time an unmodified LAC 2.1.2 as it cuts and tags Chinese text. `make clients` downloads it.

usage: lac.py {lac|lac_batch} SECONDS

Runs on Fluid 1.8.5, and under `reffluid run`. A step of `lac` is four calls with one sentence each,
and a step of `lac_batch` is one call with all 32. The time includes LAC's own Python. The results
are checksums of the words and their tags.
"""

import json
import sys
import zlib
from pathlib import Path

from sizes import BATCHES, report

SENTENCES = (Path(__file__).parent / "sentences.txt").read_text(encoding="utf-8").splitlines()


def checksum(tagged):
    return zlib.crc32(json.dumps(tagged).encode())


def main(workload, seconds):
    from LAC import LAC

    lac = LAC(mode="lac")
    steps = {
        "lac": lambda k: checksum([lac.run(sentence) for sentence in SENTENCES[k::BATCHES]]),
        "lac_batch": lambda k: checksum(lac.run(SENTENCES[k:] + SENTENCES[:k])),
    }
    report(workload, steps[workload], float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:3])
