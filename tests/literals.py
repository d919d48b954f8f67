"""Run layers on literal values, without declaring and feeding each by hand."""

import numpy as np
from support import lod, started

from reffluid import fluid


class Inputs:
    """Declares an input per call, with an open batch, and feeds them all on `run`."""

    def __init__(self):
        self.feed = {}

    def __call__(self, values, *lengths, dtype=None):
        array, name = np.array(values, dtype), f"input{len(self.feed)}"
        self.feed[name] = lod(array, *lengths) if lengths else array
        variable = fluid.data(name, [None, *array.shape[1:]], array.dtype, len(lengths))
        variable.stop_gradient = array.dtype.kind != "f"
        return variable

    def run(self, *fetches):
        """Each result as its array and its lengths."""
        results = started().run(feed=self.feed, fetch_list=list(fetches), return_numpy=False)
        return [(np.array(tensor), tensor.recursive_sequence_lengths()) for tensor in results]


def column(*values):
    return np.reshape(values, (-1, 1))


def fixed(values):
    """Starts a parameter at these values."""
    return fluid.initializer.NumpyArrayInitializer(np.asarray(values))
