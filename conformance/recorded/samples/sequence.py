"""Ops that rearrange sequences, look along them, or work on their tokens."""

from ..kit import L, Maker, Outputs, fluid, sample

RAGGED = [[2, 4, 1, 4]]
WITH_EMPTY = [[2, 0, 3, 1]]
NESTED = [[1, 0, 3], [2, 0, 3, 1]]


@sample
def mask(m: Maker) -> Outputs:
    lengths = m.given([2, 0, 5], "int64")
    return [
        L.sequence_mask(lengths),
        L.sequence_mask(m.given([[1, 4], [0, 2]], "int32"), 3, "float32", name="named"),
        L.sequence_mask(lengths, m.given([6], "int32"), "bool"),
        L.sequence_mask(m.given([[1.5], [0.0]], lengths=[[2]], grad=False), 3, "int32"),
    ]


@sample
def unpad(m: Maker) -> Outputs:
    lengths = m.given([2, 0, 3], "int64", open_batch=True)
    return [
        L.sequence_unpad(m.floats(4, 2, 2, rows=3), lengths),
        L.sequence_unpad(m.floats(3, rows=3), lengths, name="named"),
    ]


@sample
def reshape_and_reverse(m: Maker) -> Outputs:
    x = m.floats(4, lengths=[[2, 0, 4]])
    return [
        L.sequence_reshape(x, 2),
        L.sequence_reshape(m.floats(4, lengths=[[2, 0, 4]]), 8),
        L.sequence_reverse(m.floats(2, 2, lengths=WITH_EMPTY), name="named"),
    ]


@sample
def expand_as(m: Maker) -> Outputs:
    y = m.floats(1, lengths=WITH_EMPTY, grad=False)
    return L.sequence_expand_as(m.floats(2, 2, rows=4), y, name="named")


@sample
def concat(m: Maker) -> Outputs:
    parts = [m.floats(2, lengths=[lengths]) for lengths in ([2, 0, 1], [1, 0, 3], [0, 0, 2])]
    return L.sequence_concat(parts, name="named")


@sample
def slices(m: Maker) -> Outputs:
    offset, length = m.given([[1], [1], [0], [0]], "int64"), m.given([[1], [3], [0], [2]], "int64")
    return L.sequence_slice(m.floats(2, 2, lengths=RAGGED), offset, length, name="named")


@sample
def scatter(m: Maker) -> Outputs:
    ids = m.given([[1], [1], [0], [3], [2], [0]], "int64", WITH_EMPTY)
    return L.sequence_scatter(m.floats(4, 4), ids, m.floats(1, lengths=WITH_EMPTY), name="named")


@sample
def lod_append(m: Maker) -> Outputs:
    x, offsets = m.floats(2, lengths=[[1, 2]]), [0, 1, 2, 3]
    return [
        L.lod_append(x, offsets),
        L.lod_append(x, m.given(offsets, "int32")),
        L.lod_append(m.floats(2, rows=3), [0, 0, 3]),
    ]


@sample
def conv(m: Maker) -> Outputs:
    x = m.floats(2, lengths=WITH_EMPTY)
    return [
        L.sequence_conv(x, 3, act="tanh"),
        L.sequence_conv(x, 2, 4, padding=False, bias_attr=False, name="named"),
        L.sequence_conv(x, 2, 2, padding_start=-1, param_attr="filter"),
        L.sequence_conv(x, 2, 3, padding_start=0),
    ]


@sample(fluid_wrong={"gradients": "wrong or refused for a window that does not hold its own row"})
def conv_beside(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED)
    return L.sequence_conv(x, 2, 2, padding_start=1), L.sequence_conv(x, 2, 2, padding_start=-3)


@sample
def row_conv(m: Maker) -> Outputs:
    return [
        L.row_conv(m.floats(3, lengths=RAGGED), 2, act="tanh"),
        L.row_conv(m.floats(4, 3, rows=2), 1, param_attr="filter"),
    ]


@sample
def position_encoding(m: Maker) -> Outputs:
    return [
        L.add_position_encoding(m.floats(6, lengths=WITH_EMPTY), 0.5, 2.0),
        L.add_position_encoding(m.floats(3, 2, rows=2), 1.0, 100.0, name="named"),
    ]


@sample
def enumerate_windows(m: Maker) -> Outputs:
    return [
        L.sequence_enumerate(m.ints(9, 1, lengths=WITH_EMPTY), 3),
        L.sequence_enumerate(m.ints(9, 1, lengths=RAGGED, dtype="int32"), 2, -1, name="named"),
    ]


@sample
def hash_op(m: Maker) -> Outputs:
    """The op itself, because Fluid 1.8.5's `layers.hash` raises whatever it is given."""
    block, outputs = fluid.default_main_program().current_block(), []
    for dtype, width, size in ("int32", 2, 1000), ("int64", 1, 2**31 - 1), ("int64", 5, 2**40):
        ids = m.ints(2**31 - 1, width, lengths=WITH_EMPTY, dtype=dtype)
        outputs.append(block.create_var(name=f"hashes{width}", dtype=dtype))
        attrs = {"num_hash": 3, "mod_by": size}
        block.append_op(type="hash", inputs={"X": ids}, outputs={"Out": outputs[-1]}, attrs=attrs)
    return outputs


@sample(not_in_fluid="Fluid refuses or misreads a second LoD level in these ops")
def two_levels(m: Maker) -> Outputs:
    x, ids = m.floats(2, lengths=NESTED), m.ints(3, 1, lengths=NESTED)
    offset, length = m.given([1, 0, 0, 0], "int64"), m.given([1, 0, 2, 1], "int64")
    return [
        L.sequence_reshape(x, 1),
        L.sequence_reverse(x),
        L.sequence_concat([x, m.floats(2, lengths=RAGGED)]),
        L.sequence_concat([x]),
        L.sequence_slice(x, offset, length),
        L.sequence_expand_as(m.floats(4, 2), x),
        L.sequence_scatter(m.floats(4, 3), ids, m.floats(1, lengths=NESTED)),
        L.sequence_conv(x, 2),
        L.row_conv(x, 1),
        L.add_position_encoding(x, 2.0, 1.0),
        L.sequence_enumerate(ids, 2),
        L.sequence_pad(x, m.floats(1, grad=False))[0],
    ]
