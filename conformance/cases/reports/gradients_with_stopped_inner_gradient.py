"""One gradient step is taken inside the graph with its gradient marked stop_gradient,
and the loss after the step is differentiated. The inner gradient counts as a constant.

In Fluid 1.8.5 the second call returns no gradient at all.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import close, fetch, numeric_gradient, start
from paddle.fluid import layers

values = np.array([[0.5, -1.0, 2.0]], "float32")

x = fluid.data("x", [1, 3])
x.stop_gradient = False


def cost(v):
    return layers.reduce_sum(layers.square(v) * v)


[inner] = fluid.gradients(cost(x), x)
inner.stop_gradient = True
[outer] = fluid.gradients(cost(x - 0.1 * inner), x)

(got_inner, _), (got_outer, _) = fetch(start(), {"x": values}, [inner, outer])
slope = numeric_gradient(lambda v: (v**3).sum(), values)
close(got_inner, slope, "inner gradient")
close(got_outer, numeric_gradient(lambda v: ((v - 0.1 * slope) ** 3).sum(), values), "outer")
