"""Sample an image at points that are themselves computed, as a spatial transformer does.

A point is (x, y). Each runs from -1 at the first pixel of its axis to 1 at the last.
"""

from collections.abc import Iterator

import numpy as np

from ..core.errors import ShapeError
from ..core.record import op
from ..core.types import VarType
from ..core.values import Array, LoDTensor
from .checks import require_float, require_same_dtype, require_shape
from .windows import OnImages


@op("affine_grid", "Theta", "Output", overrides={"OutputShape": "output_shape"})
class AffineGrid:
    """Theta[n] @ (x, y, 1) for the point of each pixel: [batch, 2, 3] -> [batch, height, width, 2].

    `output_shape` is (batch, channels, height, width), of which only the last two count.
    An axis of one pixel has it at -1. Keeps the LoD.

    >>> AffineGrid((1, 1, 1, 2)).forward(dense([[[2.0, 0, 0], [0, 0, 5]]])).data.tolist()
    [[[[-2.0, 5.0], [2.0, 5.0]]]]
    """

    output_shape: tuple[int, ...] = ()

    def infer(self, theta: VarType) -> VarType:
        require_shape((-1, 2, 3), "a matrix for each image", theta=theta)
        sizes = self.points().shape[:2] if self.output_shape else (-1, -1)
        return theta.but(shape=(theta.shape[0], *sizes, 2))

    def forward(self, theta: LoDTensor) -> LoDTensor:
        require_float(theta=theta)
        points = self.points().astype(theta.dtype)
        return theta.with_data(np.einsum("hwk,nck->nhwc", points, theta.data))

    def grad(self, d_output: Array) -> Array:
        return np.einsum("hwk,nhwc->nck", self.points(), d_output)

    def points(self) -> Array:
        """(x, y, 1) for each pixel: [height, width, 3]."""
        if len(self.output_shape) != 4 or min(self.output_shape[2:]) < 1:
            raise ShapeError(
                f"out_shape cannot be {list(self.output_shape)}.",
                fix="give batch, channels, height and width, the last two of 1 or more.",
            )
        ys, xs = (np.linspace(-1, 1, size) for size in self.output_shape[2:])
        return np.stack(np.broadcast_arrays(xs, ys[:, None], 1.0), -1)


@op("grid_sampler", "X Grid", "Output")
class GridSampler(OnImages):
    """Each image at each of its points in Grid, by bilinear interpolation. Keeps the LoD of X.

    Grid is [batch, rows, columns, 2], and Output [batch, channels, rows, columns]. Beyond its edge
    an image is zero. Gradient: a point exactly on a pixel has the slope towards the next one.

    >>> grid = dense([[[[0.0, -1.0], [2.0, -1.0]]]])
    >>> GridSampler().forward(dense([[[[2.0, 4.0]]]]), grid).data.tolist()
    [[[[3.0, 2.0]]]]
    """

    def infer(self, x: VarType, grid: VarType) -> VarType:
        batch, channels, _ = self.split_shape(x=x)
        require_shape((batch, -1, -1, 2), "rows of points for each image", grid=grid)
        return x.but(shape=(max(batch, grid.shape[0]), channels, *grid.shape[1:3]))

    def forward(self, x: LoDTensor, grid: LoDTensor) -> LoDTensor:
        require_float(x=x)
        require_same_dtype(x=x, grid=grid)
        pixels = _bordered(x.data)
        out = np.sum([pixels[at] * (w[..., :1] * w[..., 1:]) for at, w, _ in _corners(x, grid)], 0)
        return x.with_data(np.moveaxis(out, -1, 1))

    def grad(self, x: LoDTensor, grid: LoDTensor, d_output: Array) -> tuple[Array, Array]:
        pixels, d_points = _bordered(x.data), np.moveaxis(d_output, 1, -1)
        d_pixels, d_grid = np.zeros_like(pixels), np.zeros_like(grid.data)
        for at, weights, slopes in _corners(x, grid):
            np.add.at(d_pixels, at, d_points * (weights[..., :1] * weights[..., 1:]))
            d_grid += (d_points * pixels[at]).sum(-1, keepdims=True) * weights[..., ::-1] * slopes
        return np.moveaxis(d_pixels[:, :-1, :-1], -1, 1), d_grid


def _bordered(image: Array) -> Array:
    """With the channels last, and a last row and column of zeros."""
    return np.pad(np.moveaxis(image, 1, -1), [(0, 0), (0, 1), (0, 1), (0, 0)])


def _corners(x: LoDTensor, grid: LoDTensor) -> Iterator[tuple[tuple[Array, ...], Array, Array]]:
    """The four pixels around each point.

    Each comes as its index in `_bordered`, its weights along x and y, and those weights' slopes.
    """
    last = np.array(x.shape[:1:-1], x.dtype) - 1
    places = (grid.data + 1) * (last / 2)
    first = np.floor(places)
    image = np.arange(len(x.data))[:, None, None]
    for step in np.array([[0, 0], [1, 0], [0, 1], [1, 1]], x.dtype):
        corner = first + step
        column, row = np.moveaxis(np.where((corner >= 0) & (corner <= last), corner, -1), -1, 0)
        weights = np.where(step, places - first, 1 - (places - first))
        yield (image, row.astype(int), column.astype(int)), weights, (2 * step - 1) * (last / 2)
