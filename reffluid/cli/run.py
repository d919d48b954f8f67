"""`reffluid run`."""

import argparse

from . import Handler
from .script import add_script_arguments, run_script


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Run an unmodified Fluid script."""
    add_script_arguments(parser)
    return run_script
