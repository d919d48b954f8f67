"""Linear algebra, diagonals, and layers that fill a new tensor."""

import math

import numpy as np

from ..kit import L, Maker, Outputs, sample

RAGGED = [[2, 0, 3]]


@sample
def matrix_products(m: Maker) -> Outputs:
    x, y, batch = m.floats(3, lengths=RAGGED), m.floats(3, 2), m.floats(2, 3, lengths=RAGGED)
    return [
        L.addmm(m.floats(2, lengths=RAGGED), x, y, alpha=-0.5, beta=2.0),
        L.addmm(m.floats(1, 2), x, y),
        L.addmm(m.floats(5, 1), m.floats(5, 3), y),
        L.bmm(batch, m.floats(3, 2, rows=5)),
        L.t(x),
        L.t(L.tanh(m.floats(2))),
    ]


@sample
def vector_products(m: Maker) -> Outputs:
    x, y, square = m.floats(3, lengths=RAGGED), m.floats(3, rows=5), m.floats(3, 3)
    return [
        L.dot(x, y),
        L.dot(m.floats(4), m.floats(4)),
        L.dot(m.ints(5, 3), m.ints(5, 3)),
        L.cross(x, y),
        L.cross(square, L.exp(square)),
        L.cross(square, L.exp(square), dim=-1),
        L.kron(x, m.floats(2, 1)),
        L.kron(m.floats(2), m.floats(2, 1, 2), out=L.create_tensor(m.dtype)),
    ]


@sample
def distances(m: Maker) -> Outputs:
    x, y = m.floats(2, 1, lengths=RAGGED), m.floats(3)
    return [L.dist(x, y)] + [L.dist(x, y, p) for p in (0, 1, 3, -1.5, math.inf, -math.inf)]


@sample(no_differences="ties on purpose")
def distances_at_ties(m: Maker) -> Outputs:
    x, y = m.given([1.0, 3.0, 3.0, 0.0]), m.given([0.0, 0.0, 6.0, 0.0])
    return [L.dist(x, y, p) for p in (0, 1, 2, math.inf)]


@sample
def formulas(m: Maker) -> Outputs:
    x, y = m.floats(2, 3, lengths=RAGGED), m.floats(3)
    low, high = m.given([-0.25], grad=False), m.given([0.5], grad=False)
    return [
        L.logsumexp(x),
        L.logsumexp(x, 1, keepdim=True),
        L.logsumexp(x, [0, -1]),
        L.log_softmax(x),
        L.log_softmax(x, axis=1),
        L.addcmul(x, L.exp(x), y),
        L.addcmul(x, x, y, value=-0.5, out=L.create_tensor(m.dtype)),
        L.clamp(x, -0.5, 0.25),
        L.clamp(x, min=0.1, output=L.create_tensor(m.dtype)),
        L.clamp(x, low, high),
    ]


@sample
def log_softmax_in_float64(m: Maker) -> Outputs:
    return L.log_softmax(m.given([[0.0, 200.0], [1.0, 2.0]], "float32", grad=False), 1, "float64")


@sample(not_in_fluid="it overflows, takes 0 as the lower bound, and refuses `out`")
def formulas_that_fluid_gets_wrong(m: Maker) -> Outputs:
    x = m.floats(2, 3)
    return [
        L.logsumexp(L.scale(x, bias=200.0), 1, out=L.create_tensor(m.dtype)),
        L.logsumexp(x, [0, 1], keepdim=True),
        L.clamp(x, max=-0.25),
        L.full([2], 3, out=L.create_tensor("int32"), dtype="int32"),
    ]


@sample
def closeness(m: Maker) -> Outputs:
    x, y = (m.given([[v, np.nan], [0, 1]], lengths=[[2]], grad=False) for v in (1, 2))
    ones, near = m.given([1, 1], grad=False), m.given([1, 1.25], grad=False)
    return [
        L.allclose(ones, ones),
        L.allclose(ones, near),
        L.allclose(ones, near, atol=0.3),
        L.allclose(x, y, rtol=0.5),
        L.allclose(x, y, rtol=0.5, equal_nan=True),
        L.allclose(y, x, rtol=0.5, equal_nan=True),
        L.elementwise_equal(x, ones),
    ]


@sample
def triangles(m: Maker) -> Outputs:
    x, batch = m.floats(4, lengths=RAGGED), m.floats(2, 2, 3)
    return L.tril(x), L.triu(x), L.tril(batch, -1), L.triu(batch, 1), L.tril(m.ints(9, 2, 3), 1)


@sample
def traces(m: Maker) -> Outputs:
    x = m.floats(2, 3, lengths=RAGGED)
    return [
        L.trace(x),
        L.trace(x, 1, -1, 1),
        L.trace(x, -2, 0, 2, out=L.create_tensor(m.dtype)),
        L.trace(m.floats(2, 3), 2),
        L.trace(m.ints(9, 2, 2)),
    ]


@sample
def diagonal_matrices(m: Maker) -> Outputs:
    x = m.floats(2, lengths=RAGGED, grad=False)
    return [
        L.diag_embed(x),
        L.diag_embed(x, -1, 0, 2),
        L.diag_embed(m.floats(2, grad=False), 1, 1, 0),
        L.diag_embed(np.array([[1, 2]], "int32")),
        L.eye(2),
        L.eye(2, 3, [2, 1], "int32"),
    ]


@sample
def constants(m: Maker) -> Outputs:
    x, two = m.floats(2, lengths=RAGGED, grad=False), m.given([2], "int32")
    return [
        L.full([2, 1], 1.5),
        L.full([two, 1], 7, dtype="int64", device="cpu", stop_gradient=False),
        L.full(two, m.given([3], "float32", grad=False)),
        L.full_like(x, 1.5),
        L.full_like(two, 2.5),
        L.full_like(x, 1, L.create_tensor("bool"), "bool", "cpu", stop_gradient=False),
    ]


@sample
def ramps(m: Maker) -> Outputs:
    return [
        L.arange(1, 4),
        L.arange(7, m.given([0], "int64"), -2, "int64"),
        L.linspace(0, 1, 7, "float32"),
        L.linspace(m.given([1], "float64", grad=False), 0.1, m.given([4], "int32"), "float64"),
        L.linspace(2, 1, 1, "float32"),
    ]


@sample
def random_integers(m: Maker) -> Outputs:
    sizes = [m.given([2], "int32"), 4]
    return [
        L.randint(100, seed=3),
        L.randint(0, 2**31 - 1, m.given([8], "int64"), seed=4),
        L.randint(-(2**31), 2**31 - 1, [8], seed=5),
        L.randint(0, 2**30 + 5, [8], seed=-6),
        L.randint(-5, 1000, sizes, L.create_tensor("int32"), "int32", "cpu", True, seed=7),
        L.randperm(40, seed=3),
        L.randperm(9, L.create_tensor("int32"), "int32", "cpu", False, seed=-2),
    ]


@sample
def normal_numbers(m: Maker) -> Outputs:
    """They have no seed, so only their types can be compared."""
    drawn = L.randn([2, 3]), L.randn([2], L.create_tensor("float64"), "float64", "cpu", False)
    return [L.zeros_like(numbers) for numbers in drawn]
