"""Reading past the end of an array, or gathering a row that does not exist, raises a clear
error that gives the index.

Fluid 1.8.5 returns an empty tensor for the first. For the second it reads whatever lies in
memory, or crashes.
"""

import casekit
import numpy as np
import paddle.fluid as fluid
from paddle.fluid import layers


def read_slot(x, index):
    first = layers.fill_constant([1], "int64", 0)
    return layers.array_read(layers.array_write(x, first), index)


exe = casekit.start()
for read in (read_slot, layers.gather):
    with fluid.program_guard(fluid.Program()):
        out = read(fluid.data("x", [None, 3], "float64"), fluid.data("index", [1], "int64"))
        with casekit.clear_error("17"):
            casekit.fetch(exe, {"x": np.ones((2, 3)), "index": np.array([17], "int64")}, [out])
