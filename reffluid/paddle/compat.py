"""`paddle.compat`: what code for both Python 2 and 3 used."""

import math
from collections.abc import Callable
from typing import Any

__all__ = ["floor_division", "get_exception_message", "long_type", "round", "to_bytes", "to_text"]

long_type = int


def to_text(obj: Any, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Decode bytes, or the bytes in a list or set, or among a dict's keys and values."""
    return _converted(obj, lambda x: x.decode(encoding) if isinstance(x, bytes) else x, inplace)


def to_bytes(obj: Any, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """The reverse of `to_text`."""
    return _converted(obj, lambda x: x.encode(encoding) if isinstance(x, str) else x, inplace)


def _converted(obj: Any, convert: Callable[[Any], Any], inplace: bool) -> Any:
    if not isinstance(obj, list | set | dict):
        return convert(obj)
    items: Any = (
        [tuple(map(convert, x)) for x in obj.items()]
        if isinstance(obj, dict)
        else list(map(convert, obj))
    )
    result = obj if inplace else obj.copy()
    result.clear()
    (result.extend if isinstance(result, list) else result.update)(items)
    return result


def round(x: float, d: int = 0) -> float:
    """Round to `d` decimals as Python 2 did, with halves away from zero."""
    return math.copysign(math.floor(abs(x) * 10**d + 0.5) / 10**d, x)


def floor_division(x: Any, y: Any) -> Any:
    return x // y


def get_exception_message(exc: BaseException) -> str:
    return str(exc)
