"""Programs and tensors as text and as HTML."""

import html

import numpy as np
from support import ROOT, lod

from reffluid import fluid

L = fluid.layers
HOSTILE = "</script><b>"


def codes(program):
    lines = (line.partition("  ->")[0].partition("  #")[0] for line in str(program).splitlines())
    return [line.rstrip() for line in lines if line.strip() and not line.lstrip().startswith("#")]


def test_a_program_shows_blocks_types_attributes_and_lines():
    x = fluid.data("x", [None, 2], lod_level=1)
    L.cond(L.reduce_all(x > x), lambda: L.scale(x, 0.1), lambda: x)
    text = str(fluid.default_main_program())
    assert codes(fluid.default_main_program())[0] == "feed x: float32[-1, 2], lod_level 1"
    assert "if reduce_all_0.tmp_0:\n    # " in text
    [scaled] = [line for line in text.splitlines() if "= scale(" in line]
    assert scaled.startswith("    scale_0.tmp_0 = scale(x, scale=0.1) ")
    assert scaled.endswith("-> float32[-1, 2], lod_level 1")
    assert f"test_display.py:{x.site.line + 1}  L.cond(L.reduce_all" in text


def test_a_static_rnn_shows_its_states_even_while_it_is_being_built():
    x, rnn = fluid.data("x", [4, 3, 2]), L.StaticRNN()
    first = fluid.data("first", [3, 2])
    with rnn.step():
        h = rnn.memory(first)
        rnn.update_memory(h, new := L.tanh(h + rnn.step_input(x)))
        assert "block 1:" in codes(fluid.default_main_program())
        rnn.output(new)
    lines = codes(fluid.default_main_program())
    start = lines.index("for each slice of x on axis 0:")
    assert lines[start + 1].startswith(f"    {h.name} = first at first, and then the last step's")
    assert lines[-1] == f"    stack {rnn().name}"


def test_a_program_that_cannot_run_here_still_prints():
    saved = (ROOT / "tests/interop/saved_by_fluid/checkpoint.pdmodel").read_bytes()
    text = str(fluid.Program.parse_from_string(saved))
    assert "while_grad:" in text and "mul_grad(" in text


def test_names_and_source_stay_text_in_a_notebook():
    L.tanh(fluid.data(HOSTILE, [1]))  # <img src=x>
    page = fluid.default_main_program()._repr_html_()
    assert html.escape(HOSTILE) in page and "&lt;img src=x&gt;" in page
    assert "<b>" not in page and "<img" not in page


def test_a_tensor_prints_by_sequence():
    tensor = lod(np.arange(4).reshape(4, 1), [2, 0, 1], [3, 0, 1])
    assert [line.split() for line in str(tensor).splitlines()[1:]] == [
        ["sequence", "0.0", "0"],
        ["1"],
        ["2"],
        ["sequence", "0.1", "empty"],
        ["sequence", "1", "empty"],
        ["sequence", "2.0", "3"],
    ]
    assert tensor._repr_html_().count("<tr") == 6


def test_a_large_tensor_shows_its_ends():
    tensor = lod(np.arange(3e5).reshape(1000, 3, 100), [10] * 100)
    lines = repr(tensor).splitlines()
    assert len(lines) < 50 and max(map(len, lines)) < 120 and len(tensor._repr_html_()) < 10_000
    assert lines[1].split()[:3] == ["sequence", "0", "0"] and lines[-1].endswith("3e+05")


def test_odd_tensors_print():
    tensor = fluid.LoDTensor()
    assert repr(tensor) == "LoDTensor(unset)" and tensor._repr_html_() is None
    for data in np.zeros((0, 2)), np.zeros((2, 0)), np.float32("nan"), np.array([True]):
        tensor.set(data)
        assert str(data.dtype) in repr(tensor) and str(data.dtype) in tensor._repr_html_()
    stale = lod(np.zeros((3, 1)), [3])
    stale.set(np.ones((1, 1)))
    assert repr(stale).endswith("lengths [3])\n  1")
