"""x ** 0 is constant, so its gradient is 0 at x = 0 too.

Fluid 1.8.5 gives NaN there.
"""

import casekit
import numpy as np
from paddle.fluid import layers

casekit.check_each_gradient(("pow", [2], lambda w: layers.pow(w * 0.0, 0.0), np.ones_like))
