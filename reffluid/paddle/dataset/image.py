"""`paddle.dataset.image`: images as arrays of height, width and, if in colour, blue-green-red.

As in Fluid, decoding and resizing need OpenCV; another library would give other pixels.
"""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import FeedError, UnsupportedError
from ...core.values import Array

__all__ = [
    "center_crop",
    "left_right_flip",
    "load_and_transform",
    "load_image",
    "load_image_bytes",
    "random_crop",
    "resize_short",
    "simple_transform",
    "to_chw",
]


def _opencv() -> Any:
    try:
        return importlib.import_module("cv2")
    except ImportError as error:
        raise UnsupportedError(
            f"paddle.dataset.image needs OpenCV: {error}.",
            fix="pip install opencv-python-headless",
        ) from error


def load_image(file: str, is_color: bool = True) -> Array:
    with open(file, "rb") as opened:
        return _decode(opened.read(), is_color, str(file))


def load_image_bytes(bytes: bytes, is_color: bool = True) -> Array:
    return _decode(bytes, is_color, "the data")


def _decode(data: bytes, is_color: bool, what: str) -> Array:
    image = _opencv().imdecode(np.frombuffer(data, np.uint8), int(bool(is_color))) if data else None
    if image is None:
        raise FeedError(f"{what} is not an image that OpenCV can read.", fix="check the file.")
    return image


def resize_short(im: Array, size: int) -> Array:
    """Scale the image, bicubically, so that its shorter side is `size`."""
    opencv, shorter = _opencv(), min(im.shape[:2])
    height, width = (size * side // shorter for side in im.shape[:2])
    return opencv.resize(im, (width, height), interpolation=opencv.INTER_CUBIC)


def to_chw(im: Array, order: Sequence[int] = (2, 0, 1)) -> Array:
    return im.transpose(order)


def center_crop(im: Array, size: int, is_color: bool = True) -> Array:
    top, left = (margin // 2 for margin in _margins(im, size))
    return im[top : top + size, left : left + size]


def random_crop(im: Array, size: int, is_color: bool = True) -> Array:
    top, left = (np.random.randint(0, margin + 1) for margin in _margins(im, size))
    return im[top : top + size, left : left + size]


def _margins(im: Array, size: int) -> list[int]:
    if min(im.shape[:2]) < size:
        raise FeedError(
            f"a square of {size} cannot be cut from an image of {list(im.shape)}.",
            fix="enlarge it first, with resize_short.",
        )
    return [side - size for side in im.shape[:2]]


def left_right_flip(im: Array, is_color: bool = True) -> Array:
    return im[:, ::-1]


def simple_transform(
    im: Array,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: Any = None,
) -> Array:
    """Resize, crop, put the channels first, and subtract `mean`, per channel or per pixel.

    In training the crop is random, and half the images are mirrored.
    """
    im = (random_crop if is_train else center_crop)(resize_short(im, resize_size), crop_size)
    if is_train and np.random.randint(2) == 0:
        im = left_right_flip(im)
    im = (to_chw(im) if im.ndim == 3 else im).astype(np.float32)
    if mean is None:
        return im
    mean = np.asarray(mean, np.float32)
    return im - (mean[:, None, None] if mean.ndim == 1 and im.ndim == 3 else mean)


def load_and_transform(
    filename: str,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: Any = None,
) -> Array:
    image = load_image(filename, is_color)
    return simple_transform(image, resize_size, crop_size, is_train, is_color, mean)
