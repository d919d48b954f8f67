"""Workloads in processes of their own, which take turns at being timed."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from statistics import mean, median

from sizes import ANSWER, BATCHES

CORES = len(os.sched_getaffinity(0))
ROUNDS = 5
PROBE_SECONDS = 0.2


class Failed(Exception):
    """A runner ended. The message is the last that it said."""


class Runner(contextlib.AbstractContextManager):
    """`command` is a script with its workload's name, and ends in `sizes.report`."""

    def __init__(self, command, mode="", threads=CORES):
        self.mode, self.threads, self.passes = mode, threads, []
        pools = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "FLAGS_paddle_num_threads"
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [*command, "inf", mode],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            env={**os.environ, **dict.fromkeys(pools, str(threads))},
        )

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        self._errors.close()

    def time(self, batches):
        """Between calls the process is stopped, or its idle threads would spin on others' cores."""
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(list(batches)), file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith(ANSWER):
                self._process.send_signal(signal.SIGSTOP)
                self.latest = json.loads(line[len(ANSWER) :])
                return self.latest
        self._errors.seek(0)
        raise Failed(" ".join(self._errors.read().strip().splitlines()[-2:]) or "it crashed")

    def warm_up(self):
        """One pass, and the first batch again, which shows what the pass has learnt."""
        self.start = self.time([*range(BATCHES), 0])
        return self

    @property
    def seconds_timed(self):
        return sum(map(sum, self.passes)) / 1e3

    def figures(self):
        later_firsts = median(ms[0] for ms in self.passes)
        return dict(
            ms=median(map(mean, self.passes)),
            first_extra_ms=self.start["ms"][0] - later_firsts,
            peak_mb=self.latest["peak_mb"],
            results=self.start["results"][::BATCHES],
            mode=self.mode,
            threads=self.threads,
        )


def probe(command, mode, threads):
    """The shortest time for the first batch, after a step to warm up. Infinite if it fails."""
    with Runner(command, mode, threads) as runner, contextlib.suppress(Failed):
        times = runner.time([0, 0, 0])["ms"][1:]
        while sum(times) < 1e3 * PROBE_SECONDS:
            times += runner.time([0] * len(times))["ms"]
        return min(times)
    return float("inf")


def at_its_best(stack, command, modes, threads=(1, CORES)):
    """A warm runner, in the mode and with the threads that probed fastest and last for a pass."""
    settings = [(mode, count) for mode in modes for count in sorted(set(threads))]
    *better, last = sorted(settings, key=lambda setting: probe(command, *setting))
    for setting in better:
        with contextlib.suppress(Failed):
            return stack.enter_context(Runner(command, *setting)).warm_up()
    return stack.enter_context(Runner(command, *last)).warm_up()


def take_turns(runners, seconds):
    """Give each `seconds` of passes, and at least two, in rounds so that noise hits all alike."""
    for done in range(1, ROUNDS + 1):
        for runner in runners:
            while (
                len(runner.passes) < min(done, 2) or runner.seconds_timed < seconds * done / ROUNDS
            ):
                runner.passes.append(runner.time(range(BATCHES))["ms"])
