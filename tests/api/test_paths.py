"""Fluid's module paths, the names that are not provided, and the `paddle` alias."""

import importlib
import sys
import textwrap
import types

import paddle
import pytest
from support import command

import reffluid
from reffluid import fluid
from reffluid.fluid import _paths


@pytest.mark.parametrize("path", sorted(_paths.MODULES))
def test_every_path_has_the_objects_that_fluid_had_there(path):
    module = importlib.import_module(path)
    assert module is importlib.import_module(reffluid.alias.our_name(path))
    for name, entry in _paths.contents(path).items():
        offered = [vars(importlib.import_module(holder)).get(name) for holder in entry.holders]
        if objects := [found for found in offered if found is not None]:
            assert any(getattr(module, name) is found for found in objects), name
    exec(f"from {path} import *", {})


def test_names_import_from_fluids_paths():
    from paddle.fluid.layers.control_flow import DynamicRNN, less_than
    from paddle.fluid.layers.io import data
    from paddle.fluid.layers.nn import Variable, fc
    from paddle.fluid.layers.ops import sigmoid
    from paddle.fluid.layers.tensor import fill_constant
    from paddle.reader.decorator import shuffle

    for found in DynamicRNN, less_than, data, fc, sigmoid, fill_constant:
        assert found is getattr(fluid.layers, found.__name__)
    assert (Variable, shuffle) == (fluid.Variable, paddle.reader.shuffle)
    assert not hasattr(fluid.layers.nn, "While")


def test_a_star_import_brings_what_fluids_did():
    names = {}
    exec("from paddle.fluid.layers.tensor import *", names)
    assert {"concat", "fill_constant"} <= names.keys()
    assert not {"fc", "Variable", "sum"} & names.keys()


def test_importing_a_module_keeps_the_function_of_its_name():
    from paddle.batch import batch
    from paddle.fluid.data import data
    from paddle.fluid.layers.rnn import dynamic_gru

    assert (paddle.batch, fluid.data) == (batch, data)
    assert dynamic_gru is fluid.layers.dynamic_gru
    assert isinstance(data, types.FunctionType)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("fluid.dygraph.guard()", "eager mode"),
        ("fluid.enable_dygraph()", "eager mode"),
        ("fluid.layers.prior_box", "detection"),
        ("fluid.layers.nn.roi_align", "detection"),
        ("fluid.DistributeTranspiler()", "distributed"),
        ("fluid.DatasetFactory()", "from_generator"),
        ("fluid.contrib.mixed_precision.decorate", "float16"),
        ("fluid.profiler.cuda_profiler", "CUDA"),
        ("fluid.contrib.layers.tree_conv", "does not yet"),
        ("paddle.distributed", "distributed"),
    ],
)
def test_a_name_that_is_not_provided_says_why(expression, reason):
    with pytest.raises(reffluid.UnsupportedError, match=reason) as caught:
        eval(expression)
    assert isinstance(caught.value, AttributeError)


def test_such_a_name_can_be_imported_but_not_used():
    import paddle.fluid.incubate.fleet.base.role_maker as role_maker
    from paddle.fluid.core import VarBase
    from paddle.fluid.dygraph import Layer
    from paddle.fluid.layers import prior_box

    with pytest.raises(reffluid.UnsupportedError, match=r"layers\.prior_box.*detection"):
        prior_box(None)
    with pytest.raises(reffluid.UnsupportedError, match="distributed"):
        role_maker.PaddleCloudRoleMaker()
    with pytest.raises(reffluid.UnsupportedError, match="eager mode"):
        types.new_class("Net", (Layer,))
    assert not isinstance(1, VarBase)
    assert not hasattr(fluid.layers, "prior_box")
    assert not hasattr(fluid, "dygraph")
    assert "prior_box" not in dir(fluid.layers)


def test_a_name_that_fluid_lacked_is_an_ordinary_error():
    with pytest.raises(AttributeError, match=r"enable_static.*1\.8\.5") as caught:
        paddle.enable_static()
    assert not isinstance(caught.value, reffluid.ReffluidError)
    with pytest.raises(ImportError):
        from paddle.fluid.layers import no_such_layer  # noqa: F401
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("paddle.fluid.layers.nn.fc")


def run(tmp_path, script):
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    result = command("run", tmp_path / "script.py")
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_the_alias_wins_over_an_installed_paddle(tmp_path):
    (tmp_path / "paddle").mkdir()
    (tmp_path / "paddle" / "__init__.py").write_text("__version__ = '3.0.0'")
    (tmp_path / "paddle" / "nn.py").write_text("")
    printed = run(
        tmp_path,
        """
        import importlib.util, pathlib, sys, reffluid

        class EditableInstall:
            def find_spec(self, name, *_):
                if name == "paddle.nn":
                    file = pathlib.Path(__file__).parent / "paddle" / "nn.py"
                    return importlib.util.spec_from_file_location(name, file)

        sys.meta_path[0] = EditableInstall()  # as in a notebook that has imported Paddle 3
        import paddle.nn
        print(paddle.__version__)
        reffluid.install_as_paddle()
        import paddle
        print(paddle.__version__, paddle.version.full_version, paddle.fluid is reffluid.fluid)
        try:
            import paddle.nn
        except ModuleNotFoundError as error:
            print(error.name)
        """,
    )
    assert printed == ["3.0.0", "1.8.5", "1.8.5", "True", "paddle.nn"]


def test_heavy_modules_wait_until_they_are_used(tmp_path):
    printed = run(
        tmp_path,
        """
        import sys, paddle.fluid as fluid
        heavy = ["google.protobuf", "multiprocessing", "reffluid.fluid.io"]
        print([name for name in heavy if name in sys.modules])
        print(fluid.save is fluid.io.save, fluid.io.DataLoader is fluid.reader.DataLoader)
        """,
    )
    assert printed == ["[]", "True", "True"]


def test_a_dataset_says_how_to_supply_it():
    from paddle.dataset.conll05 import get_dict

    for function in paddle.dataset.mnist.train, get_dict:
        with pytest.raises(reffluid.UnsupportedError, match=r"downloads nothing(?s:.*)assign"):
            function()


def test_a_dataset_or_one_function_can_be_replaced(monkeypatch):
    importlib.import_module("paddle.dataset.mnist")
    original = paddle.dataset.mnist
    with monkeypatch.context() as patch:
        patch.setattr(paddle.dataset, "mnist", types.SimpleNamespace(train=list))
        patch.setattr(paddle.dataset.cifar, "train10", dict)
        import paddle.dataset.mnist as mnist
        from paddle.dataset.cifar import train10
        from paddle.dataset.mnist import train

        assert (mnist.train, train, paddle.dataset.mnist.train, train10) == (list, list, list, dict)
    assert paddle.dataset.mnist is original is sys.modules["paddle.dataset.mnist"]
