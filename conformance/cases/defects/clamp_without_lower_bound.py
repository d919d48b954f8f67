"""clamp with only an upper bound leaves negative numbers alone.

Fluid 1.8.5 raises them to 0, with no error.
"""

import casekit
import numpy as np
import paddle.fluid as fluid

x = np.array([-2.0, 0.5, 3.0], "float32")
clamped = fluid.layers.clamp(fluid.data("x", [3]), max=1.0)
[(got, _)] = casekit.fetch(casekit.start(), {"x": x}, [clamped])
casekit.close(got, np.minimum(x, 1), "clamp")
