"""The program fetches a variable that exists only inside a While body.
The right result is a short error that names the variable.

Fluid 1.8.5 raises, but with a message of over 40 lines.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import clear_error, fetch, start
from paddle.fluid import layers

values = np.ones((2, 3), "float32")

x = fluid.data("x", [2, 3])
i = layers.fill_constant([1], "int64", 0)
limit = layers.fill_constant([1], "int64", 3)
going = layers.less_than(i, limit)
with layers.While(going).block():
    doubled = layers.scale(x, 2.0, name="doubled")
    layers.increment(i)
    layers.less_than(i, limit, cond=going)

exe = start()
with clear_error(doubled.name):
    fetch(exe, {"x": values}, [doubled])
