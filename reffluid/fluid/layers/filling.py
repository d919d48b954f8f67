"""Layers that fill a new tensor with a constant, a ramp or random numbers.

They write to `out` if it is given. `device` changes nothing: the Executor's place decides.
"""

from typing import Any

from ...core.errors import ProgramError
from ...core.types import as_code
from ...core.variable import Variable
from .._builder import Builder
from .creation import Sizes, _as_scalar, _range, fill_constant

__all__ = ["arange", "full", "full_like", "linspace", "randint", "randn", "randperm"]


def _result(out: Variable, device: str | None, stop_gradient: bool) -> Variable:
    if device not in (None, "cpu", "gpu"):
        raise ProgramError(f"device cannot be {device!r}.", fix="use 'cpu', 'gpu' or None.")
    out.stop_gradient = stop_gradient
    return out


def _code(dtype: Any, default: Any) -> int:
    return as_code(default if dtype is None else dtype)


def full(
    shape: Sizes,
    fill_value: float | Variable,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """`fill_constant`, in float32 by default."""
    builder = Builder("full", name)
    out = fill_constant(shape, _code(dtype, "float32"), fill_value, out=out or builder.temporary())
    return _result(out, device, stop_gradient)


def full_like(
    input: Variable,
    fill_value: float,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """One value everywhere, with the shape and LoD of `input`, and by default its dtype."""
    builder, code = Builder("full_like", name), -1 if dtype is None else as_code(dtype)
    out = builder.op("fill_any_like", {"X": input}, out=out, value=fill_value, dtype=code)
    return _result(out, device, stop_gradient)


def arange(
    start: float | Variable,
    end: float | Variable,
    step: float | Variable = 1,
    dtype: Any = None,
    name: str | None = None,
) -> Variable:
    """`range`, in float32 by default."""
    return _range(Builder("range", name), start, end, step, _code(dtype, "float32"))


def linspace(
    start: float | Variable, stop: float | Variable, num: int | Variable, dtype: Any
) -> Variable:
    """`num` evenly spaced numbers from `start` to `stop`, both included."""
    builder = Builder("linspace")
    ends = {"Start": _as_scalar(start, dtype), "Stop": _as_scalar(stop, dtype)}
    return builder.op("linspace", {**ends, "Num": _as_scalar(num, "int32")})


def randn(
    shape: Sizes,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """Standard normal numbers, new on every run. `gaussian_random` takes a seed."""
    builder = Builder("randn", name)
    out = _draw(builder, "gaussian_random", shape, out, dtype=_code(dtype, "float32"))
    return _result(out, device, stop_gradient)


def randint(
    low: int,
    high: int | None = None,
    shape: Sizes | None = None,
    out: Variable | None = None,
    dtype: Any = None,
    device: str | None = None,
    stop_gradient: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Variable:
    """Integers from `low` to below `high`, or below `low` alone. `name` is the whole name."""
    builder = Builder("randint", name)
    low, high = (0, low) if high is None else (low, high)
    attrs = {"low": low, "high": high, "seed": seed, "dtype": _code(dtype, "int64")}
    out = out or (builder.named(name) if name else None)
    out = _draw(builder, "randint", [1] if shape is None else shape, out, **attrs)
    return _result(out, device, stop_gradient)


def _draw(
    builder: Builder, op_type: str, shape: Sizes, out: Variable | None, **attrs: Any
) -> Variable:
    inputs: dict[str, Any] = {}
    sizes = builder.tensor_or_attr(inputs, shape, "ShapeTensor", "ShapeTensorList")
    return builder.op(op_type, inputs, out=out, shape=sizes, **attrs)


def randperm(
    n: int,
    out: Variable | None = None,
    dtype: Any = "int64",
    device: str | None = None,
    stop_gradient: bool = True,
    seed: int = 0,
) -> Variable:
    """The integers below `n`, in a random order."""
    out = Builder("randperm").op("randperm", {}, out=out, n=n, dtype=as_code(dtype), seed=seed)
    return _result(out, device, stop_gradient)
