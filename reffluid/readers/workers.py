"""Run readers in other threads and processes, which stop when their samples are not wanted."""

import contextlib
import enum
import multiprocessing
import os
import pickle
import queue
import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from ..core.errors import FeedError
from . import Reader


class Message(enum.Enum):
    SAMPLE = enum.auto()
    END = enum.auto()
    ERROR = enum.auto()


def _messages(reader: Reader) -> Iterator[tuple[Message, Any]]:
    try:
        for sample in reader():
            yield Message.SAMPLE, sample
    except GeneratorExit:
        raise
    except BaseException as error:  # whatever it is, someone is waiting to hear
        yield Message.ERROR, error
    else:
        yield Message.END, None


def unforked(samples: Iterator[Any]) -> Iterator[Any]:
    """A pass that has begun has its workers in one process. Another would wait for ever."""
    process = os.getpid()
    for sample in samples:
        yield sample
        if os.getpid() != process:
            raise FeedError(
                "this pass over a reader began before the process was forked.",
                fix="call the reader again in the child, or reset() and start() its loader.",
            )


def in_thread(reader: Reader, ahead: int) -> Iterator[Any]:
    inbox: queue.Queue[tuple[Message, Any]] = queue.Queue(ahead)
    abandoned = threading.Event()

    def work() -> None:
        for message in _messages(reader):
            inbox.put(message)
            if abandoned.is_set():
                return

    threading.Thread(target=work, name="reffluid reader", daemon=True).start()
    try:
        while (message := inbox.get())[0] is Message.SAMPLE:
            yield message[1]
        if message[0] is Message.ERROR:
            raise message[1]
    finally:
        abandoned.set()
        with contextlib.suppress(queue.Empty):
            inbox.get_nowait()  # makes room for a put that is waiting


def in_processes(readers: Sequence[Reader]) -> Iterator[Any]:
    forking = multiprocessing.get_context("fork")  # readers are closures, which do not pickle
    process_of: dict[Any, Any] = {}
    parent = os.getpid()
    try:
        for reader in readers:
            inbox, outbox = forking.Pipe(duplex=False)
            inherited = [*process_of, inbox]
            process = forking.Process(target=_send, args=(reader, outbox, inherited), daemon=True)
            process.start()
            outbox.close()
            process_of[inbox] = process
        unfinished = list(process_of)
        while unfinished:
            for ready in wait(unfinished):
                kind, content = _receive(ready, process_of[ready])
                if kind is Message.ERROR:
                    raise content
                if kind is Message.END:
                    unfinished.remove(ready)
                else:
                    yield content
    finally:
        for inbox, process in process_of.items():
            if os.getpid() == parent:  # a forked child must leave its parent's readers alone
                process.kill()
                process.join()
            inbox.close()


def _receive(inbox: Any, process: Any) -> tuple[Message, Any]:
    try:
        return inbox.recv()
    except (EOFError, OSError):
        process.join()
        raise FeedError(
            f"a reader's process ended early, with exit code {process.exitcode}.",
            fix="yield samples that can be pickled; to see the fault, call the reader directly.",
        ) from None


def _send(reader: Reader, outbox: Connection, inherited: Sequence[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends this one
    for inbox in inherited:
        inbox.close()  # so that sending fails, and this process ends, if the parent is killed
    with contextlib.suppress(BrokenPipeError):
        for kind, content in _messages(reader):
            outbox.send((kind, _portable(content) if kind is Message.ERROR else content))


def _portable(error: BaseException) -> BaseException:
    """The error as it can cross to the parent, with its traceback as a note."""
    try:
        twin = pickle.loads(pickle.dumps(error))
    except Exception:
        twin = RuntimeError(repr(error))
    twin.add_note("In the reader's process:\n" + "".join(traceback.format_exception(error)))
    return twin
