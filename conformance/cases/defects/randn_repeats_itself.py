"""randn draws new numbers on every run.

Fluid 1.8.5 picks a seed below 100 when the layer is built, so every run gets the same noise.
"""

import casekit
import numpy as np
import paddle.fluid as fluid

np.random.seed(1)  # Fluid takes its seed from NumPy, and a seed of 0 would hide the fault
noise, exe = fluid.layers.randn([4000]), casekit.start()
[(first, _)], [(second, _)] = (casekit.fetch(exe, {}, [noise]) for _ in range(2))
moments = [first.mean(), first.std(), (first * second).mean()]
casekit.close(moments, [0, 1, 0], "the mean, the deviation, and the covariance of two runs", 0.15)
