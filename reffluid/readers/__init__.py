"""Fluid's readers, which both `paddle.reader` and `fluid.io` offer.

A reader is a function without arguments that returns an iterable of samples; each call starts a
new pass. Whatever a reader raises, in any thread or process, is raised where its samples are used.
"""

from collections.abc import Callable, Iterable
from typing import Any

Reader = Callable[[], Iterable[Any]]
