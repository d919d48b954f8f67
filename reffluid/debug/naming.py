"""What the user's source calls a variable: `state`, say, for `shrink_memory_2.tmp_0`.

The names are read from assignments, and only where the op that gave the result is beyond doubt.
"""

import ast
import itertools
import linecache
from collections.abc import Iterator, Sequence

from ..core.operator import Operator
from ..core.program import Program
from ..core.variable import Parameter, Variable
from ..fluid import layers, nets

_SHRUNK = {"memory", "static_input"}
_LAYERS = {*dir(layers), *dir(nets), *_SHRUNK, "step_input"}
_MAIN_OUTPUTS = "Out", "Y", "Loss", "Output"


def source_names(program: Program) -> dict[str, str]:
    files = {operator.site.file for block in program.blocks for operator in block.ops}
    statements = {(file, line): s for file in files for line, s in _assignments(file)}
    names: dict[str, str] = {}
    for block in program.blocks:
        groups = itertools.groupby(block.ops, lambda o: statements.get((o.site.file, o.site.line)))
        for statement, operators in groups:
            if statement is not None:
                names = dict(_named(statement, list(operators))) | names
    return {name: called for name, called in names.items() if called not in (name, "_")}


def role(variable: Variable) -> str:
    """What the variable is to the model, or "" for an intermediate result."""
    if isinstance(variable, Parameter):
        return "parameter"
    if variable.is_data:
        return "feed"
    if variable.op is None or variable.op.type not in ("shrink_rnn_memory", "read_from_array"):
        return ""
    source = variable.block._var_recursive(variable.op.input("X")[0]).op
    return {
        ("read_from_array", "lod_tensor_to_array"): "step input",
        ("shrink_rnn_memory", "read_from_array"): "memory",
        ("shrink_rnn_memory", "reorder_lod_tensor_by_rank"): "static input",
    }.get((variable.op.type, source.type if source else ""), "")


def _assignments(file: str) -> Iterator[tuple[int, ast.Assign]]:
    """Each line that belongs to one assignment alone, which calls none of the file's functions."""
    try:
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    except (SyntaxError, ValueError):  # a notebook's cell, or a file that has changed
        return
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    starts = sorted(node.lineno for node in nodes if isinstance(node, ast.stmt))
    shared = {line for line, following in itertools.pairwise(starts) if line == following}
    for node in nodes:
        if isinstance(node, ast.Assign) and own.isdisjoint(map(_called, ast.walk(node))):
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            yield from ((line, node) for line in lines if shared.isdisjoint(lines))


def _named(statement: ast.Assign, operators: Sequence[Operator]) -> Iterator[tuple[str, str]]:
    target, value, last = statement.targets[0], statement.value, operators[-1]
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        shrunk = [o.output("Out")[0] for o in operators if o.type == "shrink_rnn_memory"]
        if set(map(_called, value.elts)) <= _SHRUNK and len(shrunk) == len(target.elts):
            yield from zip(shrunk, map(ast.unparse, target.elts), strict=True)
    elif isinstance(target, ast.Name):
        if _called(value) in {*_SHRUNK, "step_input"}:
            if last.block.idx == 0 or not role(last.block._var_recursive(last.output_arg_names[0])):
                return  # what these add ahead of the loop is not their result
        elif not (isinstance(value, ast.BinOp) or _called(value) in _LAYERS):
            return
        outputs = next(filter(None, map(last.output, _MAIN_OUTPUTS)), last.output_arg_names)
        if len(outputs) == 1 and last.type != "top_k":
            yield outputs[0], target.id


def _called(node: ast.AST) -> str | None:
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None)
