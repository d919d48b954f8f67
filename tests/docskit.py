"""Read the manual's pages, and run the examples on them.

A page runs from top to bottom, in a folder that has links to the repository's folders of scripts.

| Block | What is done |
|---|---|
| `python` | Executed. What it prints must be the `text` block that follows it directly |
| `python`, starting with `# NAME.py` | Saved as that file, for later commands |
| `pycon` | Run as a doctest |
| `console` | Each `$ reffluid` command runs, and must print the lines below it |
| `sh` | Each `reffluid` command on a quick script that exists must run without a traceback |

`...` in an output matches anything. A block that imports `fluid` starts with new programs, and any
other continues the one before. A line `<!-- not run: REASON -->` exempts the block below it.
Blocks inside an HTML comment do run, so they can hold a setup that the reader need not see.
"""

import contextlib
import doctest
import io
import multiprocessing
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, fresh_state

from reffluid import cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SLOW_SCRIPTS = ["examples/g2p.py"]
OUTPUT = ".printed"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
FENCE = re.compile(
    r"^(?P<exempt><!-- not run: .+ -->\n+)?```(?P<language>\w*)\n(?P<code>(?:.*\n)*?)```$"
    r"(?:\n+```text\n(?P<output>(?:.*\n)*?)```$)?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    page: Path
    lines_above: int
    language: str
    code: str
    output: str


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for found in FENCE.finditer(text):
        if not found["exempt"]:
            above = text.count("\n", 0, found.start("code"))
            yield Block(page, above, found["language"], found["code"], found["output"] or "")


def run_examples(page, folder):
    for name in "conformance", "examples", "tests":
        (folder / name).symlink_to(ROOT / name)
    names = {"__name__": "__main__"}
    runners = {"python": _python, "pycon": _pycon, "console": _console, "sh": _sh}
    with contextlib.chdir(folder), contextlib.ExitStack() as scripts:
        for block in blocks(page):
            if re.search(r"import (paddle\.)?fluid\b", block.code):
                scripts.enter_context(fresh_state())
            if block.language in runners:
                runners[block.language](block, names)


def _python(block, names):
    code = compile("\n" * block.lines_above + block.code, str(block.page), "exec")
    if file := re.match(r"# (\w+\.py)\n", block.code):
        Path(file[1]).write_text(block.code, encoding="utf-8")
        return
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    _require_output(block, block.output, printed.getvalue())


def _pycon(block, names):
    name, report = block.page.name, []
    test = doctest.DocTestParser().get_doctest(block.code, {}, name, name, block.lines_above)
    test.globs = names  # not a copy, so that later blocks see what this one defines
    runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)


def _console(block, names):
    for step in re.split(r"^\$ ", block.code.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        program, *arguments = shlex.split(line, comments=True)
        assert program == "reffluid", f"{block.page}: only reffluid commands can be run: {line}"
        _require_output(block, shown, _reffluid(arguments)[1])


def _sh(block, names):
    for line in re.findall(r"^reffluid (.*)", block.code.replace("\\\n", ""), re.MULTILINE):
        arguments = shlex.split(line, comments=True)
        scripts = [word for word in arguments if word.endswith(".py") and Path(word).exists()]
        if scripts and scripts[0] not in SLOW_SCRIPTS:
            status, printed = _reffluid(arguments)
            assert status in (0, 1), printed  # a tool that finds a fault gives 1
            assert "Traceback" not in printed, printed


def _reffluid(arguments):
    """The status and output of a command. Forking it from a server saves importing reffluid."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["doctest", "reffluid.fluid", "reffluid.cli", "reffluid_accel.cpu"]
    )
    process = processes.Process(target=_command, args=(arguments, dict(os.environ)))
    process.start()
    process.join()
    return process.exitcode, Path(OUTPUT).read_text(encoding="utf-8")


def _command(arguments, environment):
    os.environ.update(environment)
    with open(OUTPUT, "w", encoding="utf-8") as output, contextlib.redirect_stdout(output):
        sys.stderr = output
        sys.exit(cli.main(arguments))


def _require_output(block, shown, printed):
    if not doctest.OutputChecker().check_output(shown, printed, FLAGS):
        raise AssertionError(
            f"{block.page}:{block.lines_above} shows\n{shown}\nbut the example prints\n{printed}"
        )
