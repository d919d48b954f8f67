"""Resizing, warping, padding and cropping images."""

from __future__ import annotations

from ..kit import L, Maker, Outputs, Variable, sample

ALIGNMENTS = (True, 1), (True, 0), (False, 1), (False, 0)


def _sizes(m: Maker, *sizes: int) -> Variable:
    return m.given(sizes, "int32")


@sample
def resize_bilinear(m: Maker) -> Outputs:
    x, last = m.floats(1, 3, 5, lengths=[[1]]), m.floats(2, 3, 2, rows=2)
    return [
        *[L.resize_bilinear(x, [5, 3], align_corners=c, align_mode=k) for c, k in ALIGNMENTS],
        L.resize_bilinear(x, [1, 5], align_corners=False, align_mode=0),
        L.resize_bilinear(last, scale=1.5, data_format="NHWC"),
    ]


@sample
def resize_nearest(m: Maker) -> Outputs:
    x, last = m.floats(1, 3, 10, lengths=[[1]]), m.floats(2, 3, 2, rows=2)
    return [
        L.resize_nearest(x, [5, 4]),
        L.resize_nearest(x, scale=0.7, align_corners=False),
        L.resize_nearest(m.floats(1, 2, 26, rows=1), [1, 22], align_corners=False),
        L.resize_nearest(last, [3, 2], data_format="NHWC"),
    ]


@sample
def resize_trilinear(m: Maker) -> Outputs:
    x, last = m.floats(1, 2, 3, 2, lengths=[[1]]), m.floats(2, 1, 2, 2, rows=1)
    return [
        *[L.resize_trilinear(x, [3, 2, 3], align_corners=c, align_mode=k) for c, k in ALIGNMENTS],
        L.resize_trilinear(last, scale=1.5, data_format="NDHWC"),
    ]


@sample
def resize_bicubic(m: Maker) -> Outputs:
    x, last = m.floats(1, 3, 5, lengths=[[1]]), m.floats(2, 3, 2, rows=1)
    return [
        *[L.interpolate(x, [5, 3], None, "up", "BICUBIC", None, c, k) for c, k in ALIGNMENTS],
        L.interpolate(x, [1, 7], resample="BICUBIC", align_corners=False),
        L.interpolate(last, scale=1.5, resample="BICUBIC", data_format="NHWC"),
    ]


@sample
def image_resize(m: Maker) -> Outputs:
    x = m.floats(1, 4, 6, rows=1)
    return [
        L.image_resize(x, [2, 3], 5.0, align_corners=False, align_mode=0),
        L.image_resize(m.floats(2, 3, 2, rows=1), None, 1.5, "up", "NEAREST", data_format="NHWC"),
        L.image_resize_short(x, 3),
        L.image_resize_short(m.floats(1, 5, 2, rows=1), 3, "NEAREST"),
    ]


@sample
def resize_by_tensors(m: Maker) -> Outputs:
    x, volume = m.floats(1, 2, 3, rows=1), m.floats(1, 2, 2, 2, rows=1)
    return [
        L.resize_bilinear(x, _sizes(m, 3, 2)),
        L.resize_bilinear(x, [3, _sizes(m, 4)]),
        L.resize_nearest(x, scale=m.given([1.5], "float32", grad=False)),
        L.resize_trilinear(volume, [_sizes(m, 3), 1, 2]),
    ]


@sample
def resize_to_an_actual_shape(m: Maker) -> Outputs:
    x, volume, actual = m.floats(1, 2, 3, rows=1), m.floats(1, 2, 2, 2, rows=1), _sizes(m, 3, 2)
    return [
        L.image_resize(x, [4, 4], actual_shape=actual),
        L.interpolate(x, scale=2, actual_shape=actual),
        L.resize_bilinear(x, _sizes(m, 1, 1), actual_shape=actual),
        L.resize_nearest(x, [4, _sizes(m, 1)], actual_shape=actual),
        L.resize_trilinear(volume, [1, 1, 1], actual_shape=_sizes(m, 3, 2, 1)),
    ]


@sample
def resize_bytes(m: Maker) -> Outputs:
    x = m.ints(256, 1, 2, 2, 3, dtype="uint8")
    return [L.resize_bilinear(x, [3, 5]), L.resize_nearest(x, [3, 4])]


@sample
def the_method_outranks_the_op_type(m: Maker) -> Outputs:
    inputs, attrs = {"X": m.floats(1, 2, 3, rows=1)}, dict(out_h=3, out_w=4, align_mode=0)
    return [
        *m.op("bilinear_interp", inputs, "Out", interp_method="nearest", **attrs),
        *m.op("nearest_interp", inputs, "Out", align_corners=False, **attrs),
    ]


@sample
def affine_grid(m: Maker) -> Outputs:
    theta = m.floats(2, 3, lengths=[[2]])
    return [L.affine_grid(theta, [2, 1, 2, 3]), L.affine_grid(theta, _sizes(m, 2, 5, 3, 2))]


@sample
def grid_sampler(m: Maker) -> Outputs:
    return L.grid_sampler(m.floats(2, 3, 4, lengths=[[2]]), m.floats(2, 3, 4, 2, low=-2, high=2))


@sample(no_differences="the points lie on pixels")
def grid_sampler_on_pixels(m: Maker) -> Outputs:
    return L.grid_sampler(m.floats(1, 3, 3, rows=2), m.given(m.rng.randint(-1, 2, (2, 3, 3, 2))))


@sample
def pad2d(m: Maker) -> Outputs:
    x, last = m.floats(1, 3, 3, lengths=[[2]]), m.floats(2, 3, 2, rows=1)
    modes = "constant", "reflect", "edge"
    return [
        *[L.pad2d(x, [1, 0, 1, 2], mode, -1.5) for mode in modes],
        *[L.pad2d(last, [0, 1, 2, 0], mode, data_format="NHWC") for mode in modes],
        L.pad2d(x, [-1, 0, 1, -1]),
        L.pad2d(m.ints(9, 1, 1, 2, 2, dtype="int32"), [1, 0, 0, 1], pad_value=2.5),
    ]


@sample(fluid_wrong={"shapes": "Fluid declares the input's"})
def pad2d_by_a_tensor(m: Maker) -> Outputs:
    return L.pad2d(m.floats(1, 2, 3, rows=1), _sizes(m, 1, 0, 0, 2), "edge")


@sample(fluid_wrong={"gradients": "Fluid gives none"}, steps=2)
def random_crop(m: Maker) -> Outputs:
    x = m.floats(2, 5, 6, lengths=[[2]])
    return [
        L.random_crop(x, [2, 3], 5),
        L.random_crop(x, [1, 2, 2], -3),
        L.random_crop(x, [1], 0),
        L.random_crop(x, [2, 1], L.fill_constant([1], "int64", 12345678)),
    ]
