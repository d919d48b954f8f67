"""A variable declared with lod_level=1 is fed a plain NumPy array and then pooled by sequence.
The right result is a short error that names the fed variable.

Fluid 1.8.5 raises, but with a message of over 40 lines.
"""

import numpy as np
import paddle.fluid as fluid
from casekit import clear_error, close, fetch, lod, start
from paddle.fluid import layers

rows = np.random.RandomState(1).randn(5, 3).astype("float32")

frames = fluid.data("audio_frames", [None, 3], lod_level=1)
pooled = layers.sequence_pool(frames, "max")

exe = start()
with clear_error("audio_frames"):
    fetch(exe, {"audio_frames": rows}, [pooled])

# The executor is still usable, and the corrected feed gives one row per sequence.
[(got, _)] = fetch(exe, {"audio_frames": lod(rows, [2, 3])}, [pooled])
close(got, [rows[:2].max(0), rows[2:].max(0)], "maxima")
