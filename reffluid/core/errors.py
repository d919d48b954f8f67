"""The errors that users meet. Each gives a cause, the user's line, the facts and a remedy."""

import traceback
from collections.abc import Sequence

from .source import Site, is_library, user_site

MAX_LINES = 20
MAX_LINE_LENGTH = 300


class ReffluidError(Exception):
    """The base of every error; `fluid.core.EnforceNotMet` is another name for it.

    An op raises one knowing only values: it gives the cause, a `fix`, and in `blame` the names of
    its arguments at fault. Whoever applied the op then fills in the rest.
    """

    __module__ = "reffluid"

    def __init__(self, cause: str, *, fix: str = "", blame: str | Sequence[str] = ()) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.blame = tuple(blame.split() if isinstance(blame, str) else blame)
        self.site = user_site()
        self.op_type: str | None = None
        self.context: list[str] = []
        self.facts: list[str] = []

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "reffluid"

    def __str__(self) -> str:
        function = [] if self.site.function == "<module>" else [f"in {self.site.function}"]
        head = [self.cause, "  " + ", ".join([str(self.site), *function, *self.context])]
        head += [f"    {self.site.text}"] if self.site.text else []
        tail = [f"Fix: {self.fix}"] if self.fix else []
        room = MAX_LINES - len(head) - len(tail)
        facts = self.facts
        if len(facts) > room:
            facts = [*facts[: room - 1], f"... and {len(facts) - room + 1} more"]
        return "\n".join(map(_one_line, [*head, *(f"  {fact}" for fact in facts), *tail]))


def raised_in(code: str, error: Exception, fix: str) -> ReffluidError:
    """For a failure of the user's own code during a run, which shows no traceback: its lines."""
    cause = error.cause if isinstance(error, ReffluidError) else error
    located = ReffluidError(f"{code} raised {type(error).__name__}: {cause}", fix=fix)
    sites = [
        Site(frame.f_code.co_filename, line, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_library(frame)
    ]
    for site in dict.fromkeys(sites[:3] + sites[-1:]):
        located.facts.append(f"through {site}, in {site.function}: {site.text}")
    return located


OP_FAILURES = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)
"""What Python and NumPy raise for inputs that an op's record has no words for."""


_TOO_LARGE = (
    "array is too big",
    "Maximum allowed",
    "iterator is too large",
    "dimensions too large",
)


def is_lack_of_memory(error: Exception) -> bool:
    """For a size that no address could reach, NumPy raises a ValueError."""
    is_too_large = type(error) is ValueError and any(words in str(error) for words in _TOO_LARGE)
    return is_too_large or isinstance(error, MemoryError)


def failure_of(op_type: str, error: Exception) -> ReffluidError:
    if is_lack_of_memory(error):
        return AllocationError(
            f"{op_type} needs more memory than there is. {error}",
            fix="check the sizes and lengths that it is given, or use a smaller batch.",
        )
    if isinstance(error, OverflowError):
        return DTypeError(
            f"{op_type} has a number that its dtype cannot hold: {error}",
            fix="convert its input to a wider dtype with layers.cast.",
        )
    return ReffluidError(
        f"{op_type} cannot work on these inputs: {error}",
        fix="check their shapes, types and values against the layer's documentation.",
    )


def _one_line(text: str) -> str:
    text = text.replace("\n", " ")
    return text if len(text) <= MAX_LINE_LENGTH else text[: MAX_LINE_LENGTH - 3] + "..."


class ShapeError(ReffluidError, ValueError):
    """Shapes do not fit each other or the op."""


class LoDError(ReffluidError, ValueError):
    """Sequence boundaries are missing, malformed, or do not fit each other."""


class DTypeError(ReffluidError, TypeError):
    """Element types do not fit each other or the op."""


class RangeError(ReffluidError, IndexError):
    """A value, usually an index, is outside what the op accepts."""


class ProgramError(ReffluidError, ValueError):
    """The API was used in a way that makes no valid program."""


class FeedError(ReffluidError, ValueError):
    """A feed is missing or does not fit its declaration."""


class FetchError(ReffluidError, RuntimeError):
    """A fetch cannot be delivered."""


class UnsetError(ReffluidError, RuntimeError):
    """A variable was read before it had a value."""


class FileError(ReffluidError, RuntimeError, ValueError):
    """A file is missing, damaged, or does not fit the program. Fluid raises either base."""


class UnsupportedError(ReffluidError, NotImplementedError):
    """The request is valid Fluid, but reffluid does not provide it."""


class BackendError(ReffluidError, RuntimeError):
    """A backend cannot be found or started."""


class AllocationError(ReffluidError, MemoryError):
    """There is not enough memory, on the host or on a device."""


class ReffluidWarning(UserWarning):
    """A program is valid Fluid, but most likely does not do what its author means."""

    __module__ = "reffluid"
