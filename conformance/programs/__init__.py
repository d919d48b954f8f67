"""Whole programs, generated as Python source so that a shrunk failure can be read.

`writer` holds the source being written, and `recipes` say what may go into it. Each of the modules
imported here registers some kinds of statement.
"""

from . import across_rows, arrays, branches, loops, recurrences, sequences, within_rows

__all__ = ["across_rows", "arrays", "branches", "loops", "recurrences", "sequences", "within_rows"]
