"""The generator of programs and the laws: what they reach, and what they catch."""

import ast
from dataclasses import replace

import pytest
from reffluid_accel.compiler.passes import OPTIONAL
from reffluid_conformance.case import observe
from reffluid_conformance.checks import all_checks
from reffluid_conformance.judging import Mismatch
from reffluid_conformance.programs.cases import cases_of, drafts_of
from reffluid_conformance.programs.recipes import RECIPES
from reffluid_conformance.programs.writer import STATEMENTS
from reffluid_conformance.search import search
from reffluid_conformance.trial import Trial

from reffluid import Report
from reffluid.core.backend import load_backend
from reffluid.core.values import LoDTensor
from reffluid.reference import ReferenceBackend


def examples(strategy, count):
    found = []
    search(strategy, found.append, count, "0")
    return found


def cases(family, count):
    return examples(cases_of(next(each for each in RECIPES if each.name == family)), count)


def report_of(case, backend):
    observe(replace(case, batches=case.batches[:1]), backend, report := Report())
    return report


def failure_of(name, backend, shrink):
    check = next(each for each in all_checks() if each.name == name)
    with pytest.raises(Mismatch) as failure:
        check.run(Trial(name, backend, shrink=shrink))
    return failure.value


def test_every_statement_belongs_to_some_recipe():
    named = {name for r in RECIPES for names in [*r.spine, r.focus, r.others] for name in names}
    assert {each.feature for each in STATEMENTS} <= named


def test_sources_are_python_3_7():
    for recipe in RECIPES:
        for draft in examples(drafts_of(recipe), 2):
            ast.parse(draft.source, feature_version=(3, 7))


@pytest.mark.parametrize("family", ["cells", "classifiers", "attention", "stacked"])
def test_row_wise_cells_are_compiled(family):
    for case in cases(f"dynamic_rnn/{family}", 6):
        assert not report_of(case, load_backend("cpu")).fallbacks, case.source


@pytest.mark.parametrize("name", sorted({*OPTIONAL} - {"reuse_buffers"}))  # it is not listed
def test_each_pass_changes_some_plan(name):
    cpu = load_backend("cpu")
    without = cpu.claims().compiler_variants[f"without {name}"]
    assert any(
        report_of(case, cpu).compiled != report_of(case, without).compiled
        for case in cases("dynamic_rnn/classifiers", 8)
    )


class WrongInALoop(ReferenceBackend):
    """Its results are off in any program whose While holds a product, given several rows."""

    def run(self, run, report=None):
        values = super().run(run, report)
        inner = [op.type for block in run.program.blocks[1:] for op in block.ops]
        if "mul" in inner and len(run.feeds["x1"].data) > 1:
            values[0] = values[0].with_data(values[0].data + 1)
        return values


def test_a_failure_shrinks_to_a_few_lines_and_rows(monkeypatch):
    monkeypatch.setattr("reffluid_conformance.search.SHRINKING_STEPS", 150)
    case = failure_of("program/while", WrongInALoop(), shrink=True).case
    assert len(case.source.splitlines()) < 30, case.source
    assert max(len(batch.feeds["x1"].data) for batch in case.batches) == 2


class Leaky(ReferenceBackend):
    """A little of each row of a result gets into the next."""

    def run(self, run, report=None):
        first, *rest = super().run(run, report)
        data = first.data.copy()
        data[1:] += first.data[:-1] / 16
        return [LoDTensor(data, first.lod), *rest]


class Drifting(ReferenceBackend):
    """Each run differs from the last, by much less than any tolerance."""

    runs = 0

    def run(self, run, report=None):
        first, *rest = super().run(run, report)
        self.runs += 1
        return [first.with_data(first.data * (1 + self.runs * 1e-15)), *rest]


@pytest.mark.parametrize(
    ("law", "backend"),
    [
        ("batch_equals_each_alone/cells", Leaky),
        ("reordering_reorders/cells", Leaky),
        ("same_bits_twice/anything", Drifting),
        ("training_resumes_from_a_checkpoint", Drifting),
    ],
)
def test_a_broken_law_gives_a_case_to_replay(law, backend):
    failure = failure_of(f"law/{law}", backend(), shrink=False)
    assert failure.case is not None
    assert len(failure.expected) == len(failure.case.batches)
