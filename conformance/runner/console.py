"""Results as they appear in a terminal."""

import sys
import textwrap
from collections.abc import Iterable, Iterator

from tqdm import tqdm

from ..reports.data import printable
from ..verdicts.coverage import native_summary, proven
from ..verdicts.results import Result, Session, tally


def showing(results: Iterable[Result], total: int, verbose: bool = False) -> Iterator[Result]:
    """Pass results on, under a progress bar if there is a terminal, and print what is news."""
    with tqdm(total=total, unit="check", leave=False, disable=None, dynamic_ncols=True) as bar:
        failed = 0
        for result in results:
            failed += result.status == "failed"
            bar.set_postfix_str(f"{failed} failed", refresh=False)
            bar.update()
            if text := _news(result, verbose):
                bar.write(text)
                sys.stdout.flush()
            yield result


def _news(result: Result, verbose: bool) -> str:
    if result.status == "failed":
        return f"FAILED {result.name}\n" + textwrap.indent(printable(result.details()), "  ")
    if result.status == "passed" and result.expected_to_fail:
        return f"UNEXPECTED PASS {result.name} ({result.message})"
    why = result.message.partition("\n")[0]
    line = f"{result.status} {result.name} ({result.seconds:.2f} s){why and f': {why}'}"
    return line if verbose else ""


def summary(session: Session) -> str:
    """Its last line is the tally, which scripts may read."""
    results, seconds, not_run = session.results, session.seconds, session.not_run
    seen = proven(results)
    listed = [result.status for result in results if result.expected_to_fail]
    expected, surprises = listed.count("skipped"), listed.count("passed")
    skipped = f", {seen.skipped_examples:,} skipped" * bool(seen.skipped_examples)
    is_idle = {result.status for result in results} == {"skipped"}
    lines = [
        native_summary(results),
        f"Examples: {seen.examples:,} passed{skipped}. Time: {seconds:.0f} s.",
        f"Expected failures, which count as skipped: {expected}." * bool(expected),
        f"Unexpected passes: {surprises}. Take them off the list." * bool(surprises),
        f"Stopped early. Checks not run: {not_run}." * bool(not_run),
        "Every check was skipped, so nothing was shown." * (is_idle and not session.is_success()),
        tally(results),
    ]
    return "\n".join(filter(None, lines))
