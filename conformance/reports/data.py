"""The reports that machines read."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

from reffluid import __version__

from ..verdicts.coverage import form, op_of
from ..verdicts.results import Result, Session

JSON_VERSION = 1

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def printable(text: str) -> str:
    """Control characters and lone surrogates, which no XML or HTML may hold, are spelt out."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def as_json(session: Session) -> str:
    settings, counts = session.settings, Counter(result.status for result in session.results)
    report = {
        "format": "reffluid-conformance",
        "version": JSON_VERSION,
        "reffluid": __version__,
        "backend": settings.backend,
        "profile": settings.profile,
        "seed": settings.seed,
        "examples": settings.examples,
        "seconds": round(session.seconds, 3),
        **{status: counts[status] for status in ("passed", "failed", "skipped")},
        "not_run": session.not_run,
        "checks": list(map(_entry, session.results)),
    }
    return json.dumps(report, indent=1) + "\n"


def _entry(result: Result) -> dict[str, object]:
    seen = result.coverage
    return {
        "name": result.name,
        "status": result.status,
        "expected_to_fail": result.expected_to_fail,
        "form": form(result) if op_of(result.name) else None,
        "message": result.message,
        "command": result.command,
        "seconds": round(result.seconds, 3),
        "examples": seen.examples,
        "skipped_examples": seen.skipped_examples,
        "native": sorted(seen.native),
        "native_gradients": sorted(seen.native_gradients),
        "fallbacks": sorted(seen.fallbacks),
        "kernels": sorted(seen.kernels),
    }


def as_junit(session: Session) -> str:
    counts = Counter(result.status for result in session.results)
    root = ElementTree.Element("testsuites")
    suite = _element(
        root,
        "testsuite",
        name=f"reffluid conform: {session.settings.backend}",
        tests=str(len(session.results)),
        failures=str(counts["failed"]),
        errors="0",
        skipped=str(counts["skipped"]),
        time=f"{session.seconds:.3f}",
    )
    for result in session.results:
        group, time = ".".join(result.name.split("/")[:-1][:2]), f"{result.seconds:.3f}"
        test = _element(suite, "testcase", classname=group, name=result.name, time=time)
        if result.status != "passed":
            tag = "failure" if result.status == "failed" else "skipped"
            note = _element(test, tag, message=result.message.partition("\n")[0])
            note.text = printable(result.details())
        elif result.expected_to_fail:
            _element(test, "system-out").text = printable(f"unexpected pass ({result.message})")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True).decode() + "\n"


def _element(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {k: printable(v) for k, v in attributes.items()})
