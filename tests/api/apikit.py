"""Record Fluid 1.8.5's API. Run `python tests/api/apikit.py` under Fluid itself, on Python 3.7.

That remakes `signatures.json`, for the names in `tiers.txt`; `layers.json`, for all the layers;
`attributes.json`, for all the ops; and `reffluid/fluid/_fluid185.py`, which says what each module
of Fluid had.
"""

import collections
import functools
import importlib
import inspect
import json
import pkgutil
import sys
import textwrap
from pathlib import Path

import paddle
import paddle.fluid

HERE = Path(__file__).resolve().parent
SIGNATURES = HERE / "signatures.json"
LAYERS = HERE / "layers.json"
ATTRIBUTES = HERE / "attributes.json"
NAMES = HERE.parent.parent / "reffluid" / "fluid" / "_fluid185.py"

# The modules whose contents are recorded. Of the others, only the names are.
DESCRIBED = """
    paddle paddle.batch paddle.compat paddle.reader paddle.reader.decorator paddle.version
    fluid fluid.average fluid.backward fluid.clip fluid.compiler fluid.contrib
    fluid.contrib.layers fluid.contrib.layers.rnn_impl fluid.contrib.memory_usage_calc
    fluid.core fluid.data fluid.data_feeder fluid.evaluator fluid.executor fluid.framework
    fluid.initializer fluid.input fluid.io fluid.layer_helper fluid.layers
    fluid.layers.control_flow fluid.layers.distributions fluid.layers.io
    fluid.layers.learning_rate_scheduler fluid.layers.loss fluid.layers.metric_op fluid.layers.nn
    fluid.layers.ops fluid.layers.rnn fluid.layers.sequence_lod fluid.layers.tensor
    fluid.layers.utils fluid.lod_tensor fluid.metrics fluid.nets fluid.optimizer
    fluid.parallel_executor fluid.param_attr fluid.profiler fluid.reader fluid.regularizer
    fluid.transpiler fluid.transpiler.memory_optimization_transpiler fluid.unique_name
"""


def tier_names():
    lines = [line for line in (HERE / "tiers.txt").read_text().splitlines() if line[:1].isalpha()]
    pairs = (line.split(":") for line in lines)
    return list(dict.fromkeys(f"{owner}.{n}" for owner, names in pairs for n in names.split()))


def layer_names():
    for name in sorted(set(paddle.fluid.layers.__all__)):
        yield f"fluid.layers.{name}"
        layer = getattr(paddle.fluid.layers, name)
        for method, _ in inspect.getmembers(layer, inspect.isfunction):
            if inspect.isclass(layer) and (method == "__call__" or not method.startswith("_")):
                yield f"fluid.layers.{name}.{method}"


def _full(name):
    return name if name.startswith("paddle") else "paddle." + name


def look_up(name):
    return functools.reduce(getattr, _full(name).split(".")[1:], paddle)


def signature_of(target):
    """Each parameter as it is written; None where C++ hides them, or there is nothing to call."""
    try:
        parameters = inspect.signature(target).parameters.values()
    except (TypeError, ValueError):
        return None
    return ", ".join(map(_written, parameters))


def _written(parameter):
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return "*" if parameter.kind == parameter.VAR_POSITIONAL else "**"
    name = parameter.name + (" by keyword" if parameter.kind == parameter.KEYWORD_ONLY else "")
    return name if parameter.default is parameter.empty else f"{name}={_plain(parameter.default)!r}"


def _plain(default):
    """Spellings that mean the same become one: a tuple is a list, and 1.0 is 1."""
    if type(default) in (list, tuple):
        return [_plain(item) for item in default]
    return int(default) if type(default) is float and default.is_integer() else default


def _groups(modules):
    """For each tuple of a defining module and those that offer an object, the objects' names."""
    holders = collections.defaultdict(list)
    for path, module in modules.items():
        exported = getattr(module, "__all__", None)
        for name, value in vars(module).items():
            home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
            is_api = callable(value) or inspect.ismodule(value)
            if is_api and str(home).startswith("paddle") and not name.startswith("_"):
                star = "*" if exported is not None and name in exported else ""
                holders[name, id(value), home].append(path + star)
    groups = collections.defaultdict(list)
    for (name, _, home), paths in holders.items():
        if (
            not home.startswith("paddle.fluid.core_")
            or paths != ["paddle.fluid.core"]
            or name[0].isupper()
        ):
            groups[(home, *sorted(paths, key=lambda path: (len(path), path)))].append(name)
    return groups


def _text(words):
    short = " ".join(word.replace("paddle.fluid", "fluid") for word in words)
    return "\n".join(textwrap.wrap(short, 100, subsequent_indent="    "))


def record_names():
    modules = {_full(name): importlib.import_module(_full(name)) for name in DESCRIBED.split()}
    packages = {path for path, module in modules.items() if hasattr(module, "__path__")}
    others = {
        f"{package}.{entry.name}"
        for package in packages
        for entry in pkgutil.iter_modules(modules[package].__path__)
    }
    others -= {*modules, "paddle.dataset"}
    lines = [
        _text([key[0] + ":", *sorted(names), "in", *key[1:]])
        for key, names in sorted(_groups(modules).items())
    ]
    NAMES.write_text(
        '"""What Fluid 1.8.5 had, and where. `tests/api/apikit.py` writes this file."""\n\n'
        f'MODULES = """\n{_text(sorted(modules))}\n"""\n\n'
        f'OTHER_MODULES = """\n{_text(sorted(others))}\n"""\n\n'
        "# The defining module: its names `in` each module that has them, * if in its __all__.\n"
        'NAMES = """\n' + "\n".join(lines) + '\n"""\n'
    )


def record_attributes():
    """For each op type, the attributes that have a default, with it."""
    lines = []
    for op_type in sorted(proto.type for proto in paddle.fluid.framework.get_all_op_protos()):
        defaults = paddle.fluid.core.get_op_attrs_default_value(op_type.encode())
        own = {name: value for name, value in defaults.items() if not name.startswith("op_")}
        if own:
            lines.append(f'"{op_type}":' + json.dumps(own, sort_keys=True, separators=(",", ":")))
    ATTRIBUTES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    assert "reffluid" not in sys.modules, "recordings must come from Fluid 1.8.5 itself"
    for path, names in (SIGNATURES, tier_names()), (LAYERS, layer_names()):
        signatures = {name: signature_of(look_up(name)) for name in names}
        path.write_text(json.dumps(signatures, indent=0) + "\n")
    record_attributes()
    record_names()
