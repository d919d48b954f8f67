"""Imports run one way, as docs/architecture.md says."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest
from install import contents
from support import ROOT

# A part may import only the parts on earlier lines of its own package, and `reffluid`.
LAYERS = {
    "reffluid": """
        core alias
        formats readers
        ops
        reference
        __init__
        fluid
        paddle extension debug
        cli
        __main__
    """,
    "reffluid_accel": """
        __init__ compiler
        cpu opencl
    """,
    "reffluid_conformance": """
        __init__ command pytest_plugin attributes case draw search recorded cases
        building judging real_fluid
        oracle strategy trial programs
        ops laws verdicts
        checks reports
        vectors
        runner
        test_checks
    """,
}
HEIGHTS = {
    (package, part): height
    for package, lines in LAYERS.items()
    for height, line in enumerate(lines.splitlines())
    for part in line.split()
}


def statements(node, runs=True):
    """Each import, also within functions, and whether it runs or only serves annotations."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child, runs
        elif not isinstance(child, ast.expr):
            is_for_types = isinstance(child, ast.If) and "TYPE_CHECKING" in ast.dump(child.test)
            yield from statements(child, runs and not is_for_types)


def imports_of(path, package, modules):
    text = path.read_text()
    for statement, runs in statements(ast.parse(text)):
        for alias in statement.names:
            name = alias.name
            if isinstance(statement, ast.ImportFrom):
                base = resolve_name("." * statement.level + (statement.module or ""), package)
                name = f"{base}.{name}" if f"{base}.{name}" in modules else base
            if name in modules:
                yield name, runs
    if "iter_modules(__path__)" in text:  # it imports all its modules
        yield from ((name, True) for name in modules if name.rpartition(".")[0] == package)


@pytest.fixture(scope="module")
def imports():
    """Each importing module, imported module, and whether the import runs."""
    modules = {}
    for folder, installed_as in contents.INSTALLED_AS.items():
        for path in (ROOT / folder).rglob("*.py"):
            package = ".".join([installed_as, *path.relative_to(ROOT / folder).parts[:-1]])
            modules[f"{package}.{path.stem}".removesuffix(".__init__")] = path, package
    return {
        (module, *found)
        for module, (path, package) in modules.items()
        for found in imports_of(path, package, modules)
    }


def part_of(module):
    return tuple(f"{module}.__init__".split(".")[:2])


def may_import(part, other):
    if part[0] != other[0]:
        return other[0] == "reffluid"
    return part == other or HEIGHTS[part] > HEIGHTS[other]


def test_each_part_imports_only_the_parts_below_it(imports):
    assert {part_of(module) for edge in imports for module in edge[:2]} <= HEIGHTS.keys()
    assert not {(a, b) for a, b, _ in imports if not may_import(part_of(a), part_of(b))}


def test_no_module_needs_itself(imports):
    """Annotations may go both ways within a part: an op knows its block, and a block its ops."""
    order = graphlib.TopologicalSorter()
    for module, imported, runs in imports:
        if runs:
            order.add(module, imported)
    ordered = list(order.static_order())  # or CycleError, which lists the cycle
    assert ordered.index("reffluid.core.record") < ordered.index("reffluid.ops")
