"""The public surface, as docs/compatibility.md defines it, and its record in `public.txt`.

`python tests/api/surface.py [CLASS.MEMBER...]` records what has been added, and refuses what would
break a program. Members of classes are public only once they are named so. Whatever of Fluid's
`signatures.json` and `layers.json` already hold is left to them.
"""

import argparse
import enum
import functools
import importlib
import inspect
import json
import pkgutil
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import reffluid
from reffluid import fluid
from reffluid.core.record import REGISTRY
from reffluid.fluid import _paths

reffluid.install_as_paddle()

HERE = Path(__file__).resolve().parent
ROOT, RECORD = HERE.parents[1], HERE / "public.txt"

MODULES = ["reffluid", "reffluid.debug", "reffluid.extension"]
MODULES += ["paddle.fluid", "paddle.fluid.layers", "paddle.fluid.core", "paddle.compat"]
MODULES += ["paddle.dataset.common", "paddle.dataset.image"]
NAMES = ["reffluid.__version__", "reffluid_conformance.case.UnclassifiedError"]
NAMES += ["reffluid_conformance.strategy.valid", "reffluid_conformance.strategy.invalid"]
# Users are handed these, so only the members are public: not the classes' names or constructors.
HANDED = {
    "<ProgramDesc>": "reffluid.fluid._descs:ProgramDesc",
    "<BlockDesc>": "reffluid.fluid._descs:BlockDesc",
    "<OpDesc>": "reffluid.fluid._descs:OpDesc",
    "<VarDesc>": "reffluid.fluid._descs:VarDesc",
    "<Draw>": "reffluid_conformance.draw:Draw",
    "<Explanation>": "reffluid.debug.explaining:Explanation",
    "<Reach>": "reffluid.debug.reach:Reach",
    "<NanCheck>": "reffluid.debug.non_finite:NanCheck",
    "<Location>": "reffluid.debug.location:Location",
    "<GradientCheck>": "reffluid.debug.gradient_check:GradientCheck",
    "<Verdict>": "reffluid.debug.gradient_check:Verdict",
    "<Comparison>": "reffluid.debug.diffing:Comparison",
    "<Trace>": "reffluid.debug.tracing:Trace",
    "<Stepper>": "reffluid.debug.tracing:Stepper",
    "<Event>": "reffluid.debug.events:Event",
    "<Value>": "reffluid.debug.events:Seen",
}
# Classes whose names are public, but whose constructors' arguments are not.
NOT_CALLED = {"Block", "Operator", "Variable", "Parameter", "Scope", "Tensor", "Run", "Report"}
NOT_CALLED |= {"BuildStrategy", "ExecutionStrategy", "PaddlePredictor", "ZeroCopyTensor"}
INTERNAL_VARIABLES = {"REFFLUID_DISABLE", "REFFLUID_OPENCL_MODE"}


def recorded():
    """For each entry, its parameters; or None, if it is not called."""
    lines = [line.partition("(") for line in RECORD.read_text().splitlines()]
    return {name: rest[:-1] if bracket else None for name, bracket, rest in lines}


def offered(members):
    """The same for today's code, with those of `members` that exist."""
    objects = _objects()
    classes = {name: value for name, value in objects.items() if inspect.isclass(value)}
    handed = {name: pkgutil.resolve_name(path) for name, path in HANDED.items()}
    entries = {name: _parameters(value) for name, value in objects.items()}
    for name in members:
        owner, _, member = name.rpartition(".")
        if (cls := classes.get(owner, handed.get(owner))) and _has(cls, member):
            entries[name] = _parameters(getattr(cls, member, None))
    for name, cls in classes.items():
        if issubclass(cls, Exception):
            bases = [
                base for base in cls.__mro__[1:-3] if base.__module__ in ("builtins", "reffluid")
            ]
            entries |= {f"{name} derives from {base.__name__}": None for base in bases}
    entries |= dict.fromkeys([*_keywords(), *_settings(), *(f"op {name}" for name in REGISTRY)])
    entries |= _commands()
    held_elsewhere = _fluids_signatures()
    return {name: value for name, value in entries.items() if name not in held_elsewhere}


def breaks(old, new):
    """A sentence for each entry of `old` with which a program would not work on `new`."""
    return [
        f"{name}({was}) has become ({new[name]})" if name in new else f"{name} is gone"
        for name, was in old.items()
        if name not in new or not _extends(was, new[name])
    ]


def _extends(old, new):
    """Parameters may be added if they have defaults, and take no earlier one's position."""
    if old is None or new is None:
        return old is None
    old, new = (
        re.split(r", (?=[*\w]+(?: by keyword)?(?:=|, |$))(?![^\[]*\])", s) for s in (old, new)
    )
    old = [part for part in old if part]
    placed = [part for part in old if " by keyword" not in part and part != "**"]
    added = [part for part in new if part and part not in old]
    is_kept = new[: len(placed)] == placed and set(old) <= set(new)
    return is_kept and all("=" in part or part[0] == "*" for part in added)


@functools.cache
def _fluids_signatures():
    files = HERE / "signatures.json", HERE / "layers.json"
    entries = {n: s for file in files for n, s in json.loads(file.read_text()).items()}
    return {name for name, signature in entries.items() if signature not in (None, "self, *, **")}


def _objects():
    """Each of Fluid's names once: `_paths` serves it wherever else Fluid had it."""
    found = {name: pkgutil.resolve_name(name) for name in NAMES}
    names = {(path, name) for path in _paths.MODULES for name in _paths.contents(path)}
    names |= {(path, name) for path in MODULES for name in importlib.import_module(path).__all__}
    seen = set()
    for path, name in sorted(names, key=_preference):
        value = getattr(importlib.import_module(path), name, fluid)
        key = name, id(value), path.startswith("reffluid") and path
        if not inspect.ismodule(value) and key not in seen:
            seen.add(key)
            found[f"{path}.{name}".replace("paddle.fluid", "fluid")] = value
    return found


def _preference(pair):
    path, name = pair
    entry = _paths.contents(path).get(name)
    return path not in MODULES, not (entry and entry.defined_in == path), len(path), pair


def _has(cls, member):
    """Also if only its instances do."""
    for base in cls.__mro__:
        start = getattr(vars(base).get("__init__"), "__code__", None)
        if member in inspect.get_annotations(base) or (start and member in start.co_names):
            return True
    return hasattr(cls, member)


def _parameters(value):
    from api.apikit import signature_of  # only once `paddle` is served

    if isinstance(value, enum.EnumType) or getattr(value, "__name__", None) in NOT_CALLED:
        return None
    return signature_of(value)


def _keywords():
    """Those that the debugging tools pass on."""
    from reffluid.debug.choosing import choose
    from reffluid.debug.selection import CONDITIONS

    for name, parameter in inspect.signature(choose).parameters.items():
        if parameter.kind == parameter.KEYWORD_ONLY and name != "needs_backward":
            yield f"the tools' keyword {name}"
    yield from (f"a trace's condition {name}" for name in CONDITIONS)


def _settings():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    yield from (f"backend {name}" for name in project["entry-points"]["reffluid.backends"])
    extras = project["optional-dependencies"].keys() - {"dev", "examples"}
    yield from (f"extra {name}" for name in extras)
    paths = [
        path for f in ("reffluid", "accel", "conformance") for path in (ROOT / f).rglob("*.py")
    ]
    names = {name for path in paths for name in re.findall(r'"(REFFLUID_\w+)"', path.read_text())}
    yield from (f"variable {name}" for name in names - INTERNAL_VARIABLES)
    plugin = (ROOT / "conformance" / "pytest_plugin.py").read_text()
    yield from (f"pytest {flag}" for flag in re.findall(r'addoption\("(--[\w-]+)"', plugin))


def _commands():
    entries = {}
    for entry in metadata.entry_points(group="reffluid.commands"):
        entry.load()(parser := argparse.ArgumentParser(add_help=False))
        entries |= _flags(f"reffluid {entry.name}", parser)
    return entries


def _flags(command, parser):
    """A command's parameters are its positional arguments. A flag's are its count and default."""
    entries, positional = {}, []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                entries |= _flags(f"{command} {name}", inner)
        elif not action.option_strings:
            positional.append(action.dest + "=" * (not action.required))
        for flag in set(action.option_strings) - {"-h", "--help"}:
            facts = {None: "one", 0: "none"}.get(action.nargs, "several")
            if action.default and action.default is not argparse.SUPPRESS:
                facts += f"={action.default}"
            entries[f"{command} {flag}"] = facts + ", required" * action.required
            entries |= {f"{command} {flag} {choice}": None for choice in action.choices or ()}
    return {command: ", ".join(positional), **entries}


if __name__ == "__main__":
    sys.path[0] = str(HERE.parent)
    old = recorded()
    new = offered([*old, *sys.argv[1:]])
    if faults := breaks(dict.fromkeys(sys.argv[1:]) | old, new):
        sys.exit("\n".join(faults))
    lines = [name if value is None else f"{name}({value})" for name, value in sorted(new.items())]
    RECORD.write_text("\n".join(lines) + "\n")
