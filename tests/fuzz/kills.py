"""Kills a process at random moments while it saves, and checks that one whole model is left.

The child saves one generation after another into the same folder. Every number of a generation,
and a constant in its program, is the generation's number, so a mixture of two shows.
"""

import argparse
import mmap
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np

from reffluid import ReffluidError, fluid
from reffluid.formats.folder import STAGING

L, io = fluid.layers, fluid.io
BEGUN, FINISHED, LOADING = range(3)


class Model:
    def __init__(self):
        hidden = fluid.data("x", [None, 16])
        for layer in range(4):
            hidden = L.fc(hidden, 16, param_attr=f"layer_{layer}/w")
        self.result = L.scale(hidden, 1.0)
        self.program = fluid.default_main_program()
        fluid.optimizer.Momentum(0.1, 0.9).minimize(L.mean(self.result))

    def become(self, generation):
        self.result.op._set_attr("scale", float(generation))
        for variable in io.get_program_persistable_vars(self.program):
            tensor = fluid.global_scope().var(variable.name).get_tensor()
            tensor.set(np.full(variable.shape, generation, "float32"))

    def save(self, kind, folder, filename):
        if kind == "save":
            fluid.save(self.program, folder / "epoch")
        elif kind == "save_inference_model":
            io.save_inference_model(folder, "x", self.result, None, params_filename=filename)
        else:
            getattr(io, kind)(None, folder, filename=filename)

    def generations_in(self, kind, folder, filename):
        """Loads it, into a scope of its own."""
        program, is_wanted = None, io.is_parameter
        with fluid.scope_guard(scope := fluid.Scope()):
            if kind == "save":
                fluid.load(self.program, folder / "epoch")
                program = fluid.Program.parse_from_string((folder / "epoch.pdmodel").read_bytes())
            elif kind == "save_inference_model":
                program, _, _ = io.load_inference_model(folder, None, params_filename=filename)
            else:
                getattr(io, kind.replace("save", "load"))(None, folder, filename=filename)
        if kind in ("save", "save_persistables"):
            is_wanted = io.is_persistable
        wanted = filter(is_wanted, self.program.list_vars())
        found = {x for v in wanted for x in np.unique(scope.read(v.name).data).tolist()}
        if program is not None:
            found.add(
                next(o for o in program.global_block().ops if o.type == "scale").attr("scale")
            )
        return found


SAVES = [
    ("save", None),
    *[
        (kind, filename)
        for kind in ("save_inference_model", "save_persistables", "save_params")
        for filename in (None, "combined")
    ],
]


def kill_during(work, is_ready, seconds):
    """Runs `work` in a child, which is killed that long after `is_ready` holds."""
    if not (child := os.fork()):
        try:
            work()
            signal.pause()
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    deadline = time.monotonic() + 60
    while not is_ready() and time.monotonic() < deadline:
        time.sleep(0.0002)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
        raise RuntimeError("the child failed before it was killed")


def trial(model, save, kills, rng, folder):
    """Counts only the kills that fall inside a save."""
    kind, filename = save
    progress, counts = np.frombuffer(mmap.mmap(-1, 24), np.int64), Counter()

    def save_next():
        model.become(generation := progress[BEGUN] + 1)
        progress[BEGUN] = generation
        model.save(kind, folder, filename)
        progress[FINISHED] = generation

    def keep_saving():
        while True:
            save_next()

    def recover():
        progress[LOADING] = True
        model.generations_in(kind, folder, filename)

    save_next()
    start = time.monotonic()
    save_next()
    duration = time.monotonic() - start
    while counts["kills"] < kills:
        before, progress[LOADING] = progress[BEGUN], False
        kill_during(keep_saving, lambda b=before: progress[BEGUN] > b, rng.uniform(0, 2 * duration))
        if progress[BEGUN] == progress[FINISHED]:
            continue
        counts["kills"] += 1
        if (folder / STAGING / "journal").exists():
            counts["with a journal"] += 1
            kill_during(recover, lambda: progress[LOADING], rng.uniform(0, duration / 4))
        try:
            found = model.generations_in(kind, folder, filename)
        except ReffluidError as error:
            found = error.cause
        if found not in ({progress[FINISHED]}, {progress[BEGUN]}):
            print(f"{kind} left {found}, saving {progress[BEGUN]} over {progress[FINISHED]}")
            break
        counts["survived"] += 1
        [progress[FINISHED]] = found
    return counts


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=150, help="for each kind of save")
    parser.add_argument("--within", help="a folder on the file system to try")
    options, model, total = parser.parse_args(arguments), Model(), Counter()
    for save in SAVES:
        with tempfile.TemporaryDirectory(dir=options.within) as folder:
            counts = trial(model, save, options.kills, random.Random(0), Path(folder))
        print(" ".join(filter(None, save)), dict(counts), flush=True)
        total += counts
    print(
        f"{total['survived']:,} of {total['kills']:,} kills left one whole model. "
        f"{total['with a journal']:,} left a journal, and the next load was killed too."
    )
    return total["survived"] != total["kills"]


if __name__ == "__main__":
    sys.exit(main())
