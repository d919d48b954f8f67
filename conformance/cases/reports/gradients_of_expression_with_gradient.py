"""fluid.gradients is called on an expression that contains an earlier gradient and reuses the
forward value. Both gradients are right, and the second call does not overwrite the first.

The fault to catch is two backward passes that share gradient names. Fluid 1.8.5 passes.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import close, fetch, numeric_gradient, start
from paddle.fluid import layers

values = np.array([[0.5, -1.0, 1.5]], "float32")

x = fluid.data("x", [1, 3])
x.stop_gradient = False
y = layers.square(x)
[first] = fluid.gradients(y, x)
[second] = fluid.gradients(first * x + layers.square(y), x)

(got_first, _), (got_second, _) = fetch(start(), {"x": values}, [first, second])
close(got_first, 2 * values, "first gradient")
close(got_second, numeric_gradient(lambda v: (2 * v * v + v**4).sum(), values), "second gradient")
