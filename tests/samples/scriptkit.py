"""Scripts: whole training programs, written as users write them, that run on Fluid 1.8.5 too.

A script is a `script_*` function in a `script_*.py` file. It gets an empty folder, and returns
what it has observed as a dict of arrays. `tests/api/test_scripts.py` compares that with Fluid's.

To remake recordings, run `python tests/samples/scriptkit.py [FAMILY...]` under Fluid 1.8.5.
"""

import importlib
import json
import os
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle.fluid as fluid

HERE = Path(__file__).resolve().parent
CPU_NUM = "3"


def families():
    return sorted(path.stem for path in HERE.glob("script_*.py"))


def scripts_of(family):
    module = importlib.import_module(family)
    return {name: value for name, value in vars(module).items() if name.startswith("script_")}


def recording_path(family):
    return HERE / "recorded" / (family + ".json")


def observe(script, folder):
    main, startup = fluid.Program(), fluid.Program()
    main.random_seed = startup.random_seed = 90
    random.seed(1)
    np.random.seed(1)
    with fluid.program_guard(main, startup), fluid.unique_name.guard():  # noqa: SIM117
        with fluid.scope_guard(fluid.Scope()):
            return {name: np.array(value, "float64") for name, value in script(str(folder)).items()}


def record(family):
    lines = []
    for name, script in scripts_of(family).items():
        print(family, name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            observed = observe(script, folder)
        short = {
            key: [list(array.shape), [float(f"{x:.7g}") for x in array.ravel()]]
            for key, array in observed.items()
        }
        lines.append(f'"{name}":' + json.dumps(short, separators=(",", ":")))
    recording_path(family).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    assert "reffluid" not in sys.modules, "recordings must come from Fluid 1.8.5 itself"
    os.environ["CPU_NUM"] = CPU_NUM
    for chosen in sys.argv[1:] or families():
        record(chosen)
