"""`reffluid conform`: choosing checks, catching wrong backends, and surviving broken ones."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conformkit import TANH, TINY
from hypothesis import strategies as st
from reffluid_conformance.command import OPTIONS
from reffluid_conformance.draw import Draw
from reffluid_conformance.judging import Mismatch
from reffluid_conformance.runner import attempt
from reffluid_conformance.search import search
from reffluid_conformance.trial import PROFILES
from reffluid_conformance.vectors.vector import load
from support import ROOT, command

from reffluid.debug.tolerances import TOLERANCES

MANUAL = (ROOT / "docs/conformance.md").read_text(encoding="utf-8")
SAVED = Path("conform-failures/op-tanh-float32-forward")


def test_example_backend_passes_natively(conform):
    ops = "'op/tanh/*' 'op/square/*' 'op/sequence_reverse/*' 'op/exp/*'"
    ended = conform(f"--backend {TINY} -j0 --only {ops} kernel/")
    assert ended.status == 0
    assert "Ops: 3 native, 1 fell back. Gradients: 3 native, 1 fell back." in ended.out
    assert re.fullmatch(r"\d+ passed, 0 failed, 0 skipped", ended.tally)
    assert not list(Path().iterdir())


def test_example_backend_passes_on_whole_programs(conform):
    assert (
        conform(f"--backend {TINY} -j0 --examples 1 --only program/mixed op/backward/").status == 0
    )


def test_a_failure_is_shrunk_saved_and_replayed(conform):
    ended = conform(f"--backend faulty_backends:LostTail -j0 --only {TANH}")
    assert (ended.status, ended.tally) == (1, "0 passed, 1 failed, 0 skipped")
    (fed,) = load(SAVED).case.batches[0].feeds.values()
    assert 8 < fed.data.size <= 16
    listing = (SAVED / "failure.txt").read_text()
    assert all(part in listing for part in ["got 7.0", "= tanh(X=input0)", "expected:", "got:"])
    assert ended.command() == f"replay {SAVED} --backend faulty_backends:LostTail"
    replayed = conform(ended.command() + " -j0")
    assert replayed.status == 1
    assert replayed.out.splitlines()[:2] == ended.out.splitlines()[:2]
    assert conform(f"--backend {TINY} -j0 replay conform-failures").status == 0


def test_a_failure_of_a_variant_replays_on_that_variant(conform):
    ended = conform(f"--backend faulty_backends:WithBadVariant -j0 --no-shrink --only {TANH}")
    assert "on wide" in ended.out
    assert conform(ended.command() + " -j0").status == 1


def test_a_failure_is_reported_even_if_it_cannot_be_saved(conform):
    Path("taken").touch()
    ended = conform(
        f"--backend faulty_backends:LostTail -j0 --no-shrink --only {TANH} --failures taken"
    )
    assert ended.status == 1
    assert "could not be saved" in ended.out
    assert ended.command().endswith(f"--seed 0 --only {TANH}")


def test_gradients_are_judged_apart(conform):
    faulty = "--backend faulty_backends:WrongSlope -j0 --no-shrink --only op/tanh/float64"
    assert conform(faulty).tally == "1 passed, 1 failed, 0 skipped"
    assert conform(f"{faulty} --aspect gradient").status == 1
    assert conform(f"{faulty} --aspect lod").status == 0


def test_results_of_the_wrong_type_fail(conform):
    assert conform(f"--backend faulty_backends:BareArrays -j0 --only {TANH}").status == 1


@pytest.mark.parametrize(
    ("fault", "fate"), [("Segfault", "Segmentation fault"), ("Hang", "hung"), ("Exit", "status 0")]
)
def test_a_lost_worker_fails_only_its_check(conform, fault, fate):
    checks = f"{TANH} op/tanh/rejects/integers"
    patience = "--timeout 3" * (fault == "Hang")
    ended = conform(f"--backend faulty_backends:{fault} -j1 {patience} --only {checks}")
    assert (ended.status, ended.tally) == (1, "1 passed, 1 failed, 0 skipped")
    assert fate in ended.out
    assert load(SAVED).case.batches[0].feeds["input0"].data.size > 8


def test_stopping_at_the_first_failure(conform):
    ended = conform("--backend faulty_backends:LostTail -j0 --no-shrink -x --only 'op/tanh/float*'")
    assert ended.out.endswith("Checks not run: 3.\n0 passed, 1 failed, 0 skipped\n")


def test_unsupported_examples_are_skipped_and_any_rejection_counts(conform):
    ended = conform("--backend faulty_backends:Limited -j0 --only 'op/tanh/*'")
    assert (ended.status, ended.tally) == (0, "3 passed, 0 failed, 2 skipped")
    assert conform("--backend faulty_backends:Limited -j0 --only op/tanh/float64").status == 1


def test_a_claimed_op_must_run_natively(conform):
    boastful = "--backend faulty_backends:Boastful"
    ended = conform(f"{boastful} -j0 --seed 3 --only op/exp/float32/forward")
    assert "claims exp, but ran none" in ended.out
    assert ended.command() == f"{boastful} --profile quick --seed 3 --only op/exp/float32/forward"


def test_a_claimed_kernel_must_run_in_a_whole_run(conform, monkeypatch):
    few = [check for check in attempt.all_checks() if check.name.startswith("op/tanh/float32")]
    monkeypatch.setattr(attempt, "all_checks", lambda: few)
    boastful = "--backend faulty_backends:Boastful -j0"
    assert "FAILED kernel/unused/float32" in conform(boastful).out
    assert conform(f"{boastful} --exclude gradient").tally == "1 passed, 0 failed, 1 skipped"


def test_filters(conform):
    listed = conform(f"--backend {TINY} --list --only '*/tanh' kernel/tanh --exclude 64").out
    assert listed.split() == ["reference/tanh", "kernel/tanh/float32"]
    assert conform("--list --only reference/tanh").out == "reference/tanh\n"


def test_expected_failures(conform):
    text = f"\ufeff# ours\r\n\r\n  {TANH}\t# the tail\r\nop/square/float32/f*\r\n"
    Path("known.txt").write_bytes(text.encode())
    run = f"--backend faulty_backends:LostTail -j0 --expected-failures known.txt -k {TANH}"
    ended = conform(f"{run} op/square/float32/forward --no-shrink")
    assert (ended.status, ended.tally) == (0, "1 passed, 0 failed, 1 skipped")
    assert "UNEXPECTED PASS op/square/float32/forward (known.txt, line 4)" in ended.out
    Path("known.txt").write_bytes(f"{text}op/tanhh/*".encode())
    assert "known.txt, line 5: no check matches 'op/tanhh/*'" in conform(run).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--backend nowhere", "no backend called 'nowhere'"),
        ("--backend nowhere:Backend", "cannot be loaded"),
        ("--backend pathlib:Path", "cannot be started"),
        ("--backend reffluid:Backend", "cannot be started"),
        ("--only op/tanhh/float32/forward", f"did you mean {TANH}?"),
        ("--only tanh --exclude tanh", "every check is excluded"),
        ("--expected-failures absent.txt", "absent.txt cannot be read"),
        ("--html .", ". cannot be written"),
        ("replay absent", "absent holds no cases"),
    ],
)
def test_slips_get_a_short_message(conform, arguments, cause):
    ended = conform(arguments)
    assert (ended.status, ended.out, len(ended.err.splitlines())) == (2, "", 2)
    assert cause in ended.err


def test_the_missing_extra_is_named(conform, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "Fix: pip install 'reffluid[conformance]'" in conform("").err


def test_other_commands_do_not_import_the_suite():
    imported = set(re.findall(r"import '(\S+)'", command("--version", PYTHONVERBOSE="1").stderr))
    assert "reffluid_conformance.command" in imported
    assert imported.isdisjoint({"hypothesis", "tqdm", "pytest", "reffluid_conformance.trial"})


def test_the_checks_run_under_pytest(tmp_path):
    (tmp_path / "known.txt").write_text(TANH)
    options = "--conform-backend=faulty_backends:LostTail --conform-expected-failures=known.txt"
    chosen = "--conform-only=op/tanh/float32 --conform-only=op/square/float32/forward"
    arguments = f"-m pytest -q --pyargs reffluid_conformance.test_checks {options} {chosen}"
    ended = subprocess.run(
        [sys.executable, *arguments.split()],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert "1 failed, 1 passed, 1 xfailed" in ended.stdout
    assert "To see it again: reffluid conform replay" in ended.stdout


@st.composite
def styles(draw):
    d = Draw(draw, "float32", smooth=False)
    return d.scale, d.flavour, d.size()


def dealt(seed, examples=5):
    seen = []
    search(styles(), seen.append, examples, seed)
    return seen


@pytest.mark.parametrize("seed", "abcde")
def test_five_examples_have_every_scale_and_flavour(seed):
    scales, flavours, _ = map(set, zip(*dealt(seed), strict=True))
    assert (scales, flavours) == ({"small", "edges", "large"}, {"smooth", "ties", "special"})


def test_examples_follow_from_the_seed_alone(conform, tmp_path):
    assert dealt("a") != dealt("b")
    conform(f"export here --only op/exp/float32/forward {TANH}")
    command("conform", "export", tmp_path / "there", "--only", TANH, PYTHONHASHSEED="7")
    here, there = (
        {path.parts[-2:]: path.read_bytes() for path in Path(root, "cases", TANH).glob("*/*")}
        for root in ("here", "there")
    )
    assert here == there != {}


def test_a_failure_that_comes_and_goes_is_a_failure():
    calls = []

    def third_fails(example):
        calls.append(example)
        if len(calls) == 3:
            raise Mismatch([])

    with pytest.raises(Mismatch):
        search(styles(), third_fails, 5, "a")


def test_the_manual_has_the_tolerances_profiles_and_options():
    rows = re.findall(r"^\| (float\d+) \| ([a-z ]+) \| (\S+) \|$", MANUAL, re.MULTILINE)
    assert {(dtype, kind): float(number) for dtype, kind, number in rows} == TOLERANCES
    for name, p in PROFILES.items():
        assert f"| `{name}` | {p.native_op} | {p.other_op} | {p.programs:,} | {p.law} |" in MANUAL
    assert [flags for flags in OPTIONS if f"`{flags.split()[-1]}" not in MANUAL] == []
