"""elementwise_pow(x, y) is x ** y, whichever operand is broadcast.

When x has fewer axes than y, Fluid 1.8.5 computes y ** x, with no error.
"""

import casekit
from paddle.fluid import layers

power = layers.elementwise_pow(
    layers.fill_constant([1], "float32", 2), layers.fill_constant([1, 2], "float32", 3)
)
((got, _),) = casekit.fetch(casekit.start(), {}, [power])
casekit.close(got, [[8, 8]], "2 ** 3")
