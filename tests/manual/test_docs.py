"""The manual is true: its examples run, what it cites exists, and the op pages are current."""

import ast
import functools
import re
import runpy

import pytest
from docskit import PAGES, blocks, prose, run_examples
from reffluid_conformance.checks import all_checks
from support import BACKENDS, ROOT

OPS, SPEC = ROOT / "docs/ops", ROOT / "docs/spec"
# The examples on the op pages are those of the docstrings, which run as doctests.
WITH_EXAMPLES = [page for page in PAGES if page.parent != OPS and any(blocks(page))]
LINK = re.compile(r"\[((?:[^][]|\[[^][]*\])*)(?<!\\)\]\(([^):\s]+)\)")
CHECK = re.compile(r"`((?:op|reference|program|law|recorded|case|between_runs)/[a-z0-9_/]+)`")
RULE = re.compile(r"^- \*\*([A-Z]+)(\d+)\.\*\*(.*(?:\n  .*|\n(?=\n  ))*)", re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.filterwarnings("ignore::reffluid.ReffluidWarning")  # examples show traps on purpose
@pytest.mark.parametrize(
    ("page", "chosen"),
    [
        pytest.param(page, chosen, id=f"{name_of(page)} {chosen}".strip())
        for page in WITH_EXAMPLES
        for chosen in (BACKENDS if page.parent == SPEC else [""])
    ],
)
def test_examples_print_what_the_page_shows(page, chosen, tmp_path, monkeypatch):
    monkeypatch.setenv("REFFLUID_BACKEND", chosen)
    run_examples(page, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```python\nprint(1)\n```\n",
        "```pycon\n>>> 1\n2\n```\n",
        "```console\n$ reffluid --version\nfluid 1.8.5\n```\n",
    ],
)
def test_a_wrong_output_is_noticed(text, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=r"page\.md"):
        run_examples(tmp_path / "page.md", tmp_path)


def test_the_tutorial_holds_every_line_of_its_script_in_order():
    shown = (line for b in blocks(ROOT / "docs/tutorial.md") for line in b.code.splitlines())
    _, *script = (ROOT / "examples/reverse_digits.py").read_text(encoding="utf-8").splitlines()
    assert [line for line in script if line and line not in shown] == []


def test_the_op_pages_are_current():
    wanted = runpy.run_path(str(ROOT / "docs/op_pages.py"))["pages"]()
    found = {page.name: page.read_text(encoding="utf-8") for page in OPS.iterdir()}
    stale = sorted(name for name in wanted | found if wanted.get(name) != found.get(name))
    assert not stale, "docs/ops is stale: run `make docs`, or `python docs/op_pages.py`"


def test_the_table_of_layers_is_current():
    """Making it raises if a layer that is in scope is missing, or has no sample."""
    wanted = runpy.run_path(str(ROOT / "docs/layer_table.py"))["page"]().splitlines()
    found = (ROOT / "docs/layers.md").read_text(encoding="utf-8").splitlines()
    assert found == wanted, "docs/layers.md is stale: run `make docs`"
    assert sum(line.startswith("| `") for line in found) == 355


@functools.cache
def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@functools.cache
def symbols(file):
    def defined(node, prefix=""):
        for child in node.body:
            if isinstance(child, ast.ClassDef | ast.FunctionDef):
                yield prefix + child.name
            if isinstance(child, ast.ClassDef):
                yield from defined(child, f"{prefix}{child.name}.")

    return set(defined(ast.parse(file.read_text(encoding="utf-8"))))


def leads_somewhere(page, label, target):
    """A link into Python code, if its label is a name in backticks, is a link to that symbol."""
    path, _, anchor = target.partition("#")
    file = (page.parent / path).resolve() if path else page
    symbol = re.fullmatch(r"`([\w.]+)(?<!\.py)`", label)
    if file.is_file() and file.suffix == ".py" and symbol:
        return symbol[1] in symbols(file)
    return file.exists() and (not anchor or anchor in anchors(file))


def test_every_link_leads_to_its_file_heading_or_symbol():
    links = [(page, *link) for page in PAGES for link in LINK.findall(prose(page))]
    assert len(links) > 500
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_every_check_that_the_specification_cites_exists():
    pages = [*SPEC.iterdir(), ROOT / "docs/founding-bugs.md"]
    cited = {name for page in pages for name in CHECK.findall(prose(page))}
    assert len(cited) > 100
    assert cited - {check.name for check in all_checks()} == set()


@pytest.mark.parametrize("page", sorted(set(SPEC.iterdir()) - {SPEC / "README.md"}), ids=name_of)
def test_rules_are_numbered_and_each_has_its_code_and_check(page):
    rules = RULE.findall(prose(page))
    assert rules
    for position, (letter, number, text) in enumerate(rules, 1):
        assert (letter, int(number)) == (rules[0][0], position)
        code, _, checks = text.partition("Code:")[2].partition("Checks:")
        assert "](../../reffluid/" in code, f"{letter}{number}"
        assert CHECK.search(checks) or "](../../tests/" in checks, f"{letter}{number}"
