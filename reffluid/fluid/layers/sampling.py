"""Layers that draw random tensors. A seed other than 0 draws the same on every run."""

from collections.abc import Sequence
from typing import Any

from ...core.types import as_code
from ...core.variable import Variable
from .._builder import Builder
from ..framework import default_main_program
from .creation import Sizes

__all__ = [
    "dropout",
    "gaussian_random",
    "gaussian_random_batch_size_like",
    "sampling_id",
    "uniform_random",
    "uniform_random_batch_size_like",
]


def _draw(op_type: str, like: Variable | None, shape: Sizes, dtype: Any, **attrs: Any) -> Variable:
    builder, inputs = Builder(op_type), {"Input": like}
    shape = builder.tensor_or_attr(inputs, shape, "ShapeTensor", "ShapeTensorList")
    return builder.op(op_type, inputs, shape=shape, dtype=as_code(dtype), **attrs)


def uniform_random(
    shape: Sizes, dtype: Any = "float32", min: float = -1.0, max: float = 1.0, seed: int = 0
) -> Variable:
    """Uniform in [min, max)."""
    return _draw("uniform_random", None, shape, dtype, min=min, max=max, seed=seed)


def gaussian_random(
    shape: Sizes, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: Any = "float32"
) -> Variable:
    """Normal, with this mean and standard deviation."""
    return _draw("gaussian_random", None, shape, dtype, mean=mean, std=std, seed=seed)


def uniform_random_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: Any = "float32",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
) -> Variable:
    """`uniform_random` with the batch size of `input`, and its size for any other -1."""
    attrs = {"input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx, "seed": seed}
    return _draw("uniform_random_batch_size_like", input, shape, dtype, min=min, max=max, **attrs)


def gaussian_random_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: Any = "float32",
) -> Variable:
    """`gaussian_random` with the batch size of `input`, and its size for any other -1."""
    attrs = {"input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx, "seed": seed}
    return _draw(
        "gaussian_random_batch_size_like", input, shape, dtype, mean=mean, std=std, **attrs
    )


def dropout(
    x: Variable,
    dropout_prob: float,
    is_test: bool = False,
    seed: int | None = None,
    name: str | None = None,
    dropout_implementation: str = "downgrade_in_infer",
) -> Variable:
    """Zero each element with probability `dropout_prob`, unless `is_test`.

    `downgrade_in_infer` scales down when testing, and `upscale_in_train` up when training.
    Any seed, even 0, fixes the mask. Without one, the program's `random_seed` does, unless it is 0.
    """
    seed = seed or default_main_program().random_seed or seed
    out, mask = Builder("dropout", name).op_with_outputs(
        "dropout",
        {"X": x},
        "Out Mask",
        dropout_prob=dropout_prob,
        is_test=is_test,
        fix_seed=seed is not None,
        seed=seed or 0,
        dropout_implementation=dropout_implementation,
    )
    mask.stop_gradient = True
    return out


def sampling_id(
    x: Variable, min: float = 0.0, max: float = 1.0, seed: int = 0, dtype: Any = "float32"
) -> Variable:
    """Draw a class for each row of probabilities. As in Fluid, it is int64 whatever `dtype` is."""
    return Builder("sampling_id").op("sampling_id", {"X": x}, min=min, max=max, seed=seed)
