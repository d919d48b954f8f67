"""Loading a parameter file that ends early raises a clear error that names the parameter.

Fluid 1.8.5 loads the bytes that are there and leaves the other elements unset, with no
error.
"""

import os
import tempfile

import casekit
import paddle.fluid as fluid
from paddle.fluid import layers

layers.create_parameter([8], "float32", name="projection")
exe = casekit.start()

with tempfile.TemporaryDirectory() as folder:
    fluid.io.save_params(exe, folder)
    path = os.path.join(folder, "projection")
    os.truncate(path, os.path.getsize(path) - 8)
    with casekit.clear_error("projection"):
        fluid.io.load_params(exe, folder)
