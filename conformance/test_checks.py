"""Every check as a test: `pytest --pyargs reffluid_conformance.test_checks`."""

import functools
import os
import sys
from pathlib import Path

import pytest

from reffluid import ReffluidError

from .runner.attempt import checks_for, open_backend, run_check
from .trial import claims_of
from .verdicts.coverage import kernel_checks, kernel_results
from .verdicts.results import Result, Settings
from .verdicts.selecting import read_expected_failures, select


class Suite:
    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        sys.path.append(os.getcwd())
        self.settings = Settings(
            option.conform_backend,
            option.conform_profile,
            option.conform_seed,
            failures=Path("conform-failures"),
        )
        self.checks = checks_for(self.settings)
        self.kernels = kernel_checks(claims_of(open_backend(self.settings.backend)))
        names, listed = [*self.checks, *self.kernels], option.conform_expected_failures
        self.chosen = select(names, option.conform_only)
        self.reasons = read_expected_failures(listed, names) if listed else {}
        self.results: dict[str, Result] = {}

    def run(self, name: str) -> Result:
        """A kernel can fail only if every other check has run in this same process."""
        if name in self.kernels:
            kernel, results = {name: self.kernels[name]}, list(self.results.values())
            is_whole = len(results) == len(self.checks)
            return next(kernel_results(kernel, results, self.settings, is_whole))
        self.results[name] = run_check(self.checks[name], self.settings)
        return self.results[name]


_suite = functools.cache(Suite)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    try:
        suite = _suite(metafunc.config)
    except ReffluidError as error:
        raise pytest.Collector.CollectError(f"{error.cause}\nFix: {error.fix}") from None
    marks = {name: [pytest.mark.xfail(reason=why)] for name, why in suite.reasons.items()}
    tests = [pytest.param(name, id=name, marks=marks.get(name, [])) for name in suite.chosen]
    metafunc.parametrize("name", tests)


def test_check(name: str, pytestconfig: pytest.Config) -> None:
    result = _suite(pytestconfig).run(name)
    if result.status == "failed":
        pytest.fail(result.details(), pytrace=False)
    if result.status == "skipped":
        pytest.skip(result.message)
