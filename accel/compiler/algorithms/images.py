"""Convolution and pooling, over any number of axes.

An image is one plane after another, a plane for each channel. The last input of each primitive is
an int32 table of [elements, places], flattened: where in a plane each element of the window at each
place lies, or -1 in the padding.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from ..graph import Node
from ..host import Dim
from . import Algorithm


@dataclass(frozen=True)
class Windowed(Algorithm):
    plane: int
    elements: int
    places: int

    cost = (0, 0, 1)

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return node.rows, node.width, self.elements


@dataclass(frozen=True)
class WindowMax(Windowed):
    """(planes, table): each window's maximum, or the lowest float32 if it is all padding."""

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        planes, table = node.inputs
        return [planes.like(WindowMaxGrad(*astuple(self)), planes, d, table)]


@dataclass(frozen=True)
class WindowMaxGrad(Windowed):
    """(planes, the maxima's gradient, table): each added at the first maximum of its window."""


@dataclass(frozen=True)
class WindowSum(Windowed):
    """(planes, table): each window's sum."""

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        planes, table = node.inputs
        return [planes.like(WindowSpread(*astuple(self)), d, table)]


@dataclass(frozen=True)
class WindowSpread(Windowed):
    """(a number for each place, table): planes, with each number added all over its window."""


@dataclass(frozen=True)
class Filtering(Windowed):
    """Images, a filter and responses: each of the three is a product of the other two.

    Images and responses have a row for each of a batch, and the filter one for each of `filters`.
    """

    channels: int
    filters: int
    groups: int

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return node.rows, node.width, self.elements * self.channels // self.groups

    def responses(self, images: Node, filter: Node, table: Node) -> Node:
        op, width = Convolve(*astuple(self)), self.filters * self.places
        return Node(op, [images, filter, table], images.rows, width, filter.dtype)

    def images(self, responses: Node, filter: Node, table: Node) -> Node:
        op, width = ConvolveBack(*astuple(self)), self.channels * self.plane
        return Node(op, [responses, filter, table], responses.rows, width, filter.dtype)


@dataclass(frozen=True)
class Convolve(Filtering):
    """(images, filter, table): each window times the filter."""

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        images, filter, table = node.inputs
        d_filter = filter.like(Correlate(*astuple(self)), images, d, table)
        return self.images(d, filter, table), d_filter


@dataclass(frozen=True)
class ConvolveBack(Filtering):
    """(responses, filter, table): the filter times each response, added onto its window."""

    def pull(self, node: Node, d: Node) -> Sequence[Node]:
        responses, filter, table = node.inputs
        d_filter = filter.like(Correlate(*astuple(self)), d, responses, table)
        return self.responses(d, filter, table), d_filter


@dataclass(frozen=True)
class Correlate(Filtering):
    """(images, responses, table): the sum of all windows, each times its response."""

    def extent(self, node: Node) -> tuple[Dim, int, Dim]:
        return node.inputs[0].rows, node.width, self.filters * self.places
