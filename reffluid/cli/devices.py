"""`reffluid devices`."""

import argparse

from ..core.backend import load_backend, registered
from ..core.errors import BackendError
from . import Handler


def configure(parser: argparse.ArgumentParser) -> Handler:
    """List the backends, and what each runs on."""
    return _list


def _list(arguments: argparse.Namespace) -> int:
    for name in sorted(registered()):
        try:
            lines = load_backend(name).describe()
        except BackendError as error:
            lines = [f"Not available: {error.cause}", f"Fix: {error.fix}"]
        print(name, *lines, sep="\n  ")
    return 0
