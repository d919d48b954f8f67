"""Write docs/ops/ from the op records: an index, and a page for each family. `make docs` runs it.

A family is a module that holds records.
"""

import ast
import dataclasses
import functools
import inspect
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin

from reffluid import ops, reference  # noqa: F401  (importing registers the records)
from reffluid.core.record import PREVIOUS, REGISTRY, OpSpec, Slot

FOLDER = Path(__file__).parent / "ops"
NOTICE = "<!-- Made from the op records by `make docs`. Edit those, not this page. -->"

INTRODUCTION = """\
# Ops

These pages are made from the op records, and with [the specification](../spec/README.md) they
define every op type. [How to read them](../spec/README.md#op-records).

| Family | Topic | Ops |
|---|---|---|"""


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    families: dict[ModuleType, list[OpSpec]] = defaultdict(list)
    for spec in REGISTRY.values():
        families[module_of(spec.record_class)].append(spec)
    modules = sorted(families, key=page_name)
    index = "\n".join([INTRODUCTION, *(index_row(m, families[m]) for m in modules)])
    texts = {page_name(m): "\n\n".join(family_page(m, families[m])) for m in modules}
    return {name: f"{NOTICE}\n\n{text}\n" for name, text in {"README.md": index, **texts}.items()}


def module_of(thing: Any) -> ModuleType:
    return thing if isinstance(thing, ModuleType) else sys.modules[thing.__module__]


def page_name(module: ModuleType) -> str:
    return module.__name__.rpartition(".")[2] + ".md"


def title(module: ModuleType) -> str:
    return module.__name__.rpartition(".")[2].replace("_", " ")


def index_row(module: ModuleType, specs: Iterable[OpSpec]) -> str:
    topic = " ".join(paragraphs(own_text(module))[0].split())
    links = ", ".join(op_link(spec.type) for spec in specs)
    return f"| [{title(module)}]({page_name(module)}) | {escaped(topic)} | {links} |"


def family_page(module: ModuleType, specs: list[OpSpec]) -> Iterator[str]:
    definitions = definitions_behind([module, *(spec.record_class for spec in specs)])
    yield f"# Ops: {title(module)}"
    yield from as_markdown(module, definitions)
    yield "See also [all ops](README.md), and [how to read them](../spec/README.md#op-records)."
    for spec in specs:
        yield f"## {spec.type}"
        yield from as_markdown(spec.record_class, definitions, {spec.type, *spec.attributes})
        yield "\n".join(f"- {label}: {text}" for label, text in facts(spec) if text)
        if spec.attributes:
            rows = (attribute_row(name, field) for name, field in spec.attributes.items())
            yield "\n".join(["| Attribute | Type | Default |", "|---|---|---|", *rows])
    if definitions:
        yield "## Shared definitions"
    for definition in definitions:
        yield f"### Definition of {definition.__name__}"
        yield from as_markdown(definition, definitions, fields_of(definition))
        yield f"Code: {code_link(definition)}"


def facts(spec: OpSpec) -> Iterator[tuple[str, str]]:
    record = spec.record_class
    yield "Inputs", ", ".join(slot_text(spec, slot) for slot in spec.inputs) or "none"
    yield "Outputs", ", ".join(slot_text(spec, slot) for slot in spec.outputs)
    overrides = (f"`{slot}` for `{name}`" for slot, name in spec.overrides.items())
    yield "Optional inputs that replace attributes", ", ".join(overrides)
    yield "Gradient", gradient_text(spec)
    types = {each.record_class: each.type for each in REGISTRY.values()}
    bases = [base for base in record.__mro__[1:] if base in types or own_text(base)]
    links = (op_link(types[base]) if base in types else definition_link(base) for base in bases)
    yield "Builds on", ", ".join(links)
    yield "Code", code_link(record)


def slot_text(spec: OpSpec, slot: Slot) -> str:
    if slot is PREVIOUS:
        return f"the earlier value of `{spec.updates}`"
    flags = {"list": slot.variadic, "optional": slot.optional, "may be sparse": slot.takes_sparse}
    notes = ", ".join(note for note, holds in flags.items() if holds)
    return f"`{slot.name}` ({notes})" if notes else f"`{slot.name}`"


def gradient_text(spec: OpSpec) -> str:
    record = spec.record_class
    if not spec.differentiable:
        steers = hasattr(record, "run")
        return "follows [what ran](../spec/backward.md#the-derivative)" if steers else "none"
    plain = (slot_text(spec, s) if s is PREVIOUS else f"`{s.name}`" for s in spec.differentiable)
    order = "first and second order" if hasattr(record, "grad_grad") else "first order only"
    return f"for {', '.join(plain)}; {order}"


def attribute_row(name: str, field: dataclasses.Field[Any]) -> str:
    default = list(field.default) if isinstance(field.default, tuple) else field.default
    shown = "required" if default is dataclasses.MISSING else f"`{default!r}`"
    return f"| `{name}` | {type_text(field.type)} | {shown} |"


def type_text(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return ", ".join(f"`{choice!r}`" for choice in arguments)
    if origin is tuple:
        return f"list of {type_text(arguments[0])}"
    if arguments:
        return " or ".join(type_text(each) for each in arguments if each is not type(None))
    return annotation.__name__


def op_link(op_type: str) -> str:
    return f"[`{op_type}`]({page_name(module_of(REGISTRY[op_type].record_class))}#{op_type})"


def definition_link(definition: Any) -> str:
    return f"[`{definition.__name__}`](#definition-of-{definition.__name__.lower()})"


def code_link(thing: Any) -> str:
    return f"[`{thing.__name__}`](../../{thing.__module__.replace('.', '/')}.py)"


def own_text(thing: Any) -> str:
    """The docstring of a module, class or function of reffluid; "" for anything else."""
    module = module_of(thing)
    is_ours = module.__name__.startswith("reffluid.")
    return docstrings(module).get(thing.__name__, "") if is_ours else ""


@functools.cache
def docstrings(module: ModuleType) -> dict[str, str]:
    """From the source: `__doc__` may lose a formula's indentation, or come from `dataclass`."""
    tree = ast.parse(inspect.getsource(module))
    texts = {module.__name__: ast.get_docstring(tree) or ""}
    for node in tree.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            text = ast.get_docstring(node, clean=False) or ""
            texts[node.name] = text.replace("\n    ", "\n").strip()
    return texts


def fields_of(thing: Any) -> set[str]:
    return set(getattr(thing, "__dataclass_fields__", ()))


def definitions_behind(owners: Iterable[Any]) -> list[Any]:
    """The bases of the owners, and the helpers that their texts name, and so on, but no ops."""
    records = {spec.record_class for spec in REGISTRY.values()}
    pending, found = list(owners), []
    for owner in pending:
        names = re.findall(r"`(\w+)`", own_text(owner))
        named = [vars(module_of(owner)).get(name) for name in names if name not in REGISTRY]
        for each in [*getattr(owner, "__mro__", ())[1:], *named]:
            is_code = inspect.isclass(each) or inspect.isfunction(each)
            if is_code and each not in pending and each not in records and own_text(each):
                pending.append(each)
                found.append(each)
    return found


def paragraphs(text: str) -> list[str]:
    """A line such as "Gradient: ..." or the first of an example starts a paragraph too."""
    return re.split(r"\n\n+|(?<=\.)\n(?=\w+: |>>> )", text)


def as_markdown(owner: Any, definitions: list[Any], plain: Container[str] = ()) -> Iterator[str]:
    """A docstring. The names of ops and definitions become links, but for those in `plain`."""
    links = {each.__name__: definition_link(each) for each in definitions if each is not owner}

    def linked(match: re.Match[str]) -> str:
        name = match[1]
        if name in plain:
            return match[0]
        return op_link(name) if name in REGISTRY else links.get(name, match[0])

    for paragraph in paragraphs(own_text(owner)):
        if paragraph.startswith((">>> ", " ")):
            language = "pycon" if paragraph.startswith(">") else "text"
            yield f"```{language}\n{textwrap.dedent(paragraph)}\n```"
        else:
            yield re.sub(r"`(\w+)`", linked, escaped(paragraph))


def escaped(text: str) -> str:
    """Outside backticks, a formula's signs must not be read as Markdown."""
    signs = r"`[^`]*`|(\*(?! )|(?<!\S )\*|<(?=[\w/])|\||\](?=\()|^[-+>#](?= ))"
    return re.sub(signs, lambda m: "\\" + m[1] if m[1] else m[0], text, flags=re.MULTILINE)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
