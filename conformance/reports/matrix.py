"""The report that people read: one page, with a matrix of op by part and precision."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources

from reffluid import __version__

from ..verdicts.coverage import form, native_summary, op_of
from ..verdicts.results import Result, Session, tally
from .data import printable

FORMS = {
    "native": "passed natively (* in part)",
    "fallback": "passed, but on the reference",
    "passed": "passed, with no report of how",
    "failed": "differs from the reference",
    "expected": "failed, as listed",
    "skipped": "not supported",
}
COLUMNS = [
    f"{dtype}/{part}" for part in ("forward", "gradient") for dtype in ("float32", "float64")
]
_WORST_FIRST = ("failed", "expected", "fallback", "passed", "native", "skipped")


def as_html(session: Session) -> str:
    settings, results = session.settings, session.results
    title = f"Conformance of {_text(settings.backend)}"
    style = resources.files(__package__).joinpath("matrix.css").read_text()
    facts = [f"{settings.profile} profile", f"seed {settings.seed}", f"{session.seconds:.0f} s"]
    facts += [f"{session.not_run} checks not run"] * bool(session.not_run)
    verdict = "native" if session.is_success() else "failed"
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{style}</style></head><body><main><h1>{title}</h1>",
        f'<p class="quiet">reffluid {__version__} · {_text(" · ".join(facts))}</p>',
        f'<p class="verdict {verdict}"><strong>{tally(results)}</strong>',
        f"<span>{native_summary(results)}</span></p>",
        *_groups(results),
        *_failures(results),
        *_matrix(results),
        *_others(results),
        "</main></body></html>\n",
    ]
    return "\n".join(lines)


def _text(text: str) -> str:
    return html.escape(printable(text))


def _groups(results: Sequence[Result]) -> Iterator[str]:
    """A card for each first part of a name, with a bar of its forms."""
    yield '<div class="cards">'
    for group, members in _by_group(results).items():
        counts = Counter(map(form, members))
        bar = "".join(f'<i class="{f}" style="flex:{counts[f]}"></i>' for f in FORMS if counts[f])
        passed = sum(result.status == "passed" for result in members)
        yield (
            f"<div><b>{_text(group)}</b><span>{passed} of {len(members)}</span>"
            f'<div class="bar">{bar}</div></div>'
        )
    yield "</div>"


def _by_group(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.name.partition("/")[0]].append(result)
    return groups


def _failures(results: Sequence[Result]) -> Iterator[str]:
    failures = [
        result for shown in ("failed", "expected") for result in results if form(result) == shown
    ]
    if failures:
        yield "<h2>Failures</h2>"
    for result in failures:
        # A link to something inside a closed <details> opens it.
        yield (
            f"<details{' open' * (len(failures) <= 5)}><summary>"
            f'<span class="chip {form(result)}">{form(result)}</span> {_text(result.name)}'
            f'</summary><pre id="{_text(result.name)}">{_text(result.details())}</pre></details>'
        )


def _matrix(results: Sequence[Result]) -> Iterator[str]:
    rows: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if result.name.startswith("op/"):
            op_type, _, rest = result.name.removeprefix("op/").partition("/")
            rows[op_type]["rejects" if rest.startswith("rejects/") else rest].append(result)
    if not rows:
        return
    yield '<h2>Ops</h2><dl class="legend">'
    for name, meaning in FORMS.items():
        yield f'<div><dt class="chip {name}">{name}</dt><dd>{meaning}</dd></div>'
    yield (
        '</dl><div class="wide"><table><thead><tr><th rowspan="2">Op</th>'
        '<th colspan="2">Forward</th><th colspan="2">Gradient</th>'
        '<th rowspan="2">Invalid inputs</th></tr>'
        f"<tr>{''.join(f'<th>{column[:7]}</th>' for column in COLUMNS)}</tr></thead><tbody>"
    )
    for op_type, row in rows.items():
        cells = "".join(f"<td>{_cell(row[column])}</td>" for column in [*COLUMNS, "rejects"])
        if row["strategy"]:
            cells = f'<td colspan="5">{_chip(row["strategy"][0], "no strategy")}</td>'
        yield f'<tr><th scope="row">{_text(op_type)}</th>{cells}</tr>'
    yield "</tbody></table></div>"


def _cell(results: Sequence[Result]) -> str:
    if not results:
        return '<span class="quiet">&ndash;</span>'
    worst = min(results, key=lambda result: _WORST_FIRST.index(form(result)))
    alike = sum(form(result) == form(worst) for result in results)
    count = f" {alike}/{len(results)}" if len(results) > 1 else ""
    return _chip(worst, form(worst) + count)


def _chip(result: Result, label: str) -> str:
    seen, shown = result.coverage, form(result)
    tip = result.message.partition("\n")[0] or f"{seen.examples} examples"
    tip += f", and {seen.skipped_examples} skipped" * bool(seen.examples and seen.skipped_examples)
    if shown == "native" and op_of(result.name) in seen.fallbacks:
        tip, label = f"{tip}, of which some fell back", f"{label}*"
    if result.status == "passed" and result.expected_to_fail:
        tip, label = f"unexpected pass ({tip})", f"{label} !"
    link = f' href="#{_text(result.name)}"' if shown in ("failed", "expected") else ""
    return f'<a class="chip {shown}"{link} title="{_text(tip)}">{_text(label)}</a>'


def _others(results: Sequence[Result]) -> Iterator[str]:
    groups = {group: each for group, each in _by_group(results).items() if group != "op"}
    if groups:
        yield "<h2>Other checks</h2>"
    for group, members in groups.items():
        chips = " ".join(_chip(each, each.name.partition("/")[2] or group) for each in members)
        yield (
            f"<details><summary>{_text(group)} <span class='quiet'>{tally(members)}</span>"
            f'</summary><p class="chips">{chips}</p></details>'
        )
