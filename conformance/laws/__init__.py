"""Laws, which a backend must keep whatever the reference says. Each module registers its own."""

from . import batches, cells, equivalents, saving

__all__ = ["batches", "cells", "equivalents", "saving"]
