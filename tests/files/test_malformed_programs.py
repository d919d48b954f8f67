"""Programs from files that no layer would have built. `tests/fuzz/runs.py` tries many more."""

import numpy as np
import pytest
from support import ROOT, lod, started

import reffluid
from reffluid import fluid
from reffluid.formats import schema

L = fluid.layers
X = np.float32([[1, 2], [3, 4], [5, 6]])


def changed(op_type, change):
    """The default program, as from a file in which its first op of that type was changed."""
    desc = schema.parse("ProgramDesc", fluid.default_main_program().desc.serialize_to_string(), "")
    ops = (op for block in desc.blocks for op in block.ops)
    change(next(op for op in ops if op.type == op_type.encode()))
    return fluid.Program.parse_from_string(desc.SerializeToString())


def setting(name, **fields):
    def change(op):
        [attr] = [attr for attr in op.attrs if attr.name == name.encode()]
        attr.CopyFrom(schema.new("Attr", name=attr.name, **fields))

    return change


def swap_inputs(op):
    op.inputs[0].parameter, op.inputs[-1].parameter = (
        op.inputs[-1].parameter,
        op.inputs[0].parameter,
    )


@pytest.mark.parametrize(
    ("op_type", "change", "message"),
    [
        ("mul", setting("x_num_col_dims", type=1, f=np.inf), "cannot take x_num_col_dims=inf"),
        ("mul", setting("x_num_col_dims", type=2, s=b"1"), "cannot take x_num_col_dims='1'"),
        ("mul", lambda op: op.outputs[0].arguments.append(b"x"), "2 variables for its Out"),
        ("backward", setting("path", type=3, ints=[1]), "cannot take path"),
        ("backward", setting("path", type=5), "one gradient for each source on its path"),
        ("backward", setting("sources", type=5), "one gradient for each source"),
        ("backward", setting("seeded", type=3, ints=[0]), "one target for each seed"),
    ],
)
def test_an_op_that_does_not_fit_its_record_is_refused(op_type, change, message):
    fluid.backward.append_backward(L.mean(L.fc(fluid.data("x", [None, 2]), 2)))
    with pytest.raises(reffluid.FileError, match=message):
        changed(op_type, change)


def test_a_tensor_in_the_place_of_a_rank_table(backend):
    x, rnn = fluid.data("x", [None, 2], lod_level=1), L.DynamicRNN()
    with rnn.block():
        total = rnn.step_input(x) + (state := rnn.memory(shape=[2]))
        rnn.update_memory(state, total)
        rnn.output(total)
    result = rnn()
    program = changed("shrink_rnn_memory", swap_inputs).clone(for_test=True)
    with pytest.raises(reffluid.ReffluidError, match="shrink_rnn_memory"):
        fluid.Executor().run(program, {"x": lod(X, [1, 2])}, [result.name], return_numpy=False)


def test_a_gradient_that_is_declared_sparse_and_is_not(backend):
    rows = L.embedding(fluid.data("ids", [None, 1], "int64"), [3, 1], True, param_attr="table")
    fluid.optimizer.SGD(1).minimize(L.reduce_sum(rows))
    program, exe = changed("lookup_table", setting("is_sparse", type=6, b=False)), started()
    [gradient] = exe.run(program, {"ids": np.int64([[2], [2]])}, ["table@GRAD"])
    assert gradient.tolist() == [[0], [0], [2]]


@pytest.mark.parametrize(
    ("build", "op_type", "change"),
    [
        (lambda x: x + L.ones([2], "float32"), "elementwise_add", setting("axis", type=9, l=2**40)),
        (lambda x: L.pad(x, [0] * 4), "pad", setting("paddings", type=11, longs=[2**61, 0, 0, 0])),
        (
            lambda x: L.expand(x, [1, 1]),
            "expand",
            setting("expand_times", type=11, longs=[2**61, 4]),
        ),
    ],
)
def test_a_number_that_would_wrap_around(backend, build, op_type, change):
    result = L.reduce_sum(build(fluid.data("x", [None, 2])))
    with pytest.raises(reffluid.ReffluidError, match=r"more memory|does not fit"):
        fluid.Executor().run(changed(op_type, change), {"x": X}, [result.name])


@pytest.mark.parametrize(
    ("build", "op_type", "name"),
    [
        (lambda x: L.resize_bilinear(x, [2, 2]), "bilinear_interp", "out_w"),
        (lambda x: L.pad2d(x, [1] * 4), "pad2d", "paddings"),
        (lambda x: L.pool2d(x, 2), "pool2d", "paddings"),
    ],
)
def test_a_size_for_which_numpy_counts_no_elements(backend, build, op_type, name):
    """`np.arange(2**63 - 5)` is empty, so a plan's table would be shorter than its result."""
    result, size = build(fluid.data("x", [None, 1, 3, 2])), 2**63 - 5
    fields = dict(type=9, l=size) if name == "out_w" else dict(type=11, longs=[0, 0, size, 0])
    program = changed(op_type, setting(name, **fields))
    with pytest.raises(reffluid.AllocationError):
        fluid.Executor().run(program, {"x": X[None, None]}, [result.name])


def test_declared_shapes_are_not_believed(backend):
    path = ROOT / "tests/released/1/inference"
    program, _, targets = fluid.io.load_inference_model(path, exe := fluid.Executor())
    fluid.global_scope().find_var("table").get_tensor().set(np.ones((2, 2), "float32"))
    with pytest.raises(reffluid.RangeError):
        exe.run(program, {"words": lod(np.int64([[1], [4]]), [2])}, targets)
