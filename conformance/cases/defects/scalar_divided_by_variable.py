"""2 / x and 2 ** x work element by element for any x with an open batch size.

Fluid 1.8.5 builds the constant as float32 with one row per sequence, so it raises for a
float64 x and for most LoD inputs.
"""

import casekit
import numpy as np
import paddle.fluid as fluid

sequences = fluid.data("sequences", [None, 3], "float32", lod_level=1)
doubles = fluid.data("doubles", [None, 3], "float64")
results = [2 / sequences, 2**sequences, 2 / doubles, 2**doubles]

rows = np.random.RandomState(0).uniform(1, 2, (4, 3))
feed = {"sequences": casekit.lod(rows.astype("float32"), [1, 3]), "doubles": rows}
fetched = casekit.fetch(casekit.start(), feed, results)
for (got, _), want in zip(fetched, [2 / rows, 2**rows] * 2):
    casekit.close(got, want, "the result")
