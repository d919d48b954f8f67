"""Holds Ctrl-C back from the first update in place until the scope knows of them all."""

import signal
import threading
from typing import Any

_handler: Any = None
"""The process's own, while ours stands in for it."""
_held: list[tuple[Any, ...]] = []


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()


def hold() -> None:
    global _handler
    if _is_main() and _handler is None and callable(handler := signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, lambda *arguments: _held.append(arguments))
        _handler = handler


def deliver() -> None:
    """For a runtime that had to hold Ctrl-C early, and has not yet begun any update."""
    if _held and _is_main():
        _handler(*_held.pop())


def release() -> None:
    global _handler
    if _handler is not None and _is_main():
        handler, _handler = _handler, None
        signal.signal(signal.SIGINT, handler)
        if _held:
            arguments, _held[:] = _held[0], []
            handler(*arguments)
