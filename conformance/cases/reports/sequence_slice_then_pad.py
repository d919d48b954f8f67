"""A window is cut from each sequence with sequence_slice, and the windows are padded.
The windows are still sequences while the program is being built, so padding them works.

Fluid 1.8.5 declares the windows without LoD, and sequence_pad then refuses them.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import close, fetch, lod, start
from paddle.fluid import layers

lengths, offsets, sizes = [4, 2, 5], [1, 0, 2], [2, 1, 3]
rows = np.random.RandomState(1).randn(11, 2).astype("float32")

x = fluid.data("x", [None, 2], lod_level=1)
offset = fluid.data("offset", [None, 1], "int64")
size = fluid.data("size", [None, 1], "int64")
windows = layers.sequence_slice(x, offset, size)
padded, counts = layers.sequence_pad(windows, layers.fill_constant([1], "float32", -1.0))

feed = {
    "x": lod(rows, lengths),
    "offset": np.array(offsets, "int64").reshape(3, 1),
    "size": np.array(sizes, "int64").reshape(3, 1),
}
(got, _), (got_counts, _) = fetch(start(), feed, [padded, counts])

want = np.full((3, 3, 2), -1.0)
for i, sequence in enumerate(np.split(rows, np.cumsum(lengths)[:-1])):
    want[i, : sizes[i]] = sequence[offsets[i] : offsets[i] + sizes[i]]
close(got, want, "padded windows")
close(got_counts, sizes, "window lengths")
