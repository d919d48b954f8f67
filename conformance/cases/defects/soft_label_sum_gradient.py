"""softmax_with_cross_entropy has its derivative also for soft labels that do not sum to 1.

Fluid 1.8.5 assumes that they do, and gives a wrong gradient with no error.
"""

import casekit
import numpy as np
from paddle.fluid import layers

label = np.array([[0.5, 0.1]], "float32")
casekit.check_each_gradient(
    (
        "softmax_with_cross_entropy",
        [1, 2],
        lambda w: layers.softmax_with_cross_entropy(w, layers.assign(label), soft_label=True),
        lambda w: label * (np.log(np.exp(w).sum()) - w),
    )
)
