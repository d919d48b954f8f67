"""Record what Fluid gives for the samples of the named families, or of all."""

import json
import sys

import paddle

if paddle.__version__ != "1.8.5" or "reffluid" in sys.modules:
    sys.exit("Recordings must come from Fluid 1.8.5 itself: use a Python that has it.")
sys.modules["reffluid"] = paddle  # so that `from reffluid import fluid` gives the real one

from .kit import Built, families, results_path, samples_of  # noqa: E402

for family in sys.argv[1:] or families():
    lines = []
    for name, sample in samples_of(family).items():
        if not sample.not_in_fluid:
            print(family, name, flush=True)
            built = Built(sample, gradients="gradients" not in sample.fluid_wrong)
            observed = {**built.observe(), "named": built.named()}
            lines.append(f'"{name}":' + json.dumps(observed, separators=(",", ":")))
    results_path(family).write_text("{\n" + ",\n".join(lines) + "\n}\n")
