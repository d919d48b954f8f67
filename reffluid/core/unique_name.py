"""Generated names. Saved parameters are found by them, so they are part of the file format."""

import contextlib
from collections import Counter
from collections.abc import Iterator


class UniqueNameGenerator:
    """Numbers each key from 0: `fc_0`, `fc_1`, ..."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix or ""
        self.ids: Counter[str] = Counter()

    def __call__(self, key: str) -> str:
        self.ids[key] += 1
        return f"{self.prefix}{key}_{self.ids[key] - 1}"


generator = UniqueNameGenerator()


def generate(key: str) -> str:
    return generator(key)


def switch(
    new_generator: UniqueNameGenerator | tuple[UniqueNameGenerator, None] | None = None,
    new_para_name_checker: object = None,
) -> tuple[UniqueNameGenerator, None]:
    """Start numbering afresh, or go on with `new_generator`.

    Returns the generator replaced, and None for dygraph's checker. Scripts from before Fluid had
    that checker pass the whole result back.

    >>> earlier, checker = switch()
    >>> generate("fc"), generate("fc")
    ('fc_0', 'fc_1')
    >>> _ = switch(switch())
    >>> generate("fc")
    'fc_2'
    >>> _ = switch(earlier, checker)
    """
    global generator
    chosen = new_generator[0] if isinstance(new_generator, tuple) else new_generator
    earlier, generator = generator, chosen or UniqueNameGenerator()
    return earlier, None


@contextlib.contextmanager
def guard(new_generator: UniqueNameGenerator | str | bytes | None = None) -> Iterator[None]:
    """Number names afresh inside the `with`; a string is put before each of them."""
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    if isinstance(new_generator, str):
        new_generator = UniqueNameGenerator(new_generator)
    earlier = switch(new_generator)
    try:
        yield
    finally:
        switch(earlier)
