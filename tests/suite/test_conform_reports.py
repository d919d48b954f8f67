"""The JSON, JUnit and HTML reports, of one run that has every kind of result."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from conformkit import TANH

FORMS = {
    "op/exp/float32/forward": "fallback",
    "op/square/float32/forward": "native",
    TANH: "failed",
    "op/tanh/float64/forward": "expected",
}


def report(conform, kind):
    Path("known.txt").write_text("op/tanh/float64/* # <b>known</b>")
    checks = f"--only {' '.join(FORMS)} kernel/tanh/float32 --expected-failures known.txt"
    ended = conform(f"--backend faulty_backends:Shout -j0 --no-shrink {checks} --{kind} new/report")
    assert ended.tally == "2 passed, 1 failed, 2 skipped"
    return Path("new/report").read_text(encoding="utf-8")


def test_json(conform):
    data = json.loads(report(conform, "json"))
    assert [data[key] for key in ("version", "passed", "failed", "skipped")] == [1, 2, 1, 2]
    assert {c["name"]: c["form"] for c in data["checks"]} == {**FORMS, "kernel/tanh/float32": None}
    assert data["checks"][1]["kernels"] == [["square", "float32"]]
    assert data["checks"][2]["command"].startswith("reffluid conform replay")


def test_junit(conform):
    (suite,) = ElementTree.fromstring(report(conform, "junit").encode())
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["5", "1", "2"]
    assert "<script>alert(1)</script> & \\x1b" in suite.find(f"*[@name='{TANH}']/failure").text


def test_html(conform):
    page, tags = report(conform, "html"), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(page)
    assert tags.isdisjoint({"script", "link", "img"})
    assert "&lt;b&gt;known" in page
    assert "&lt;script&gt;alert(1)" in page
    assert re.findall(r'<td><a class="chip (\w+)"', page) == list(FORMS.values())
    assert f'href="#{TANH}"' in page
    assert f'id="{TANH}"' in page
