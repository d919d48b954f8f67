"""How to compile the C library. `setup.py` runs this through cffi."""

from pathlib import Path

from cffi import FFI

SOURCE = Path("accel/cpu/src")

# No -march and no -ffast-math: the level is picked at load time, and NaN must stay NaN.
# setup.py adds OpenMP if the compiler has it.
FLAGS = ["-std=gnu11", "-O3", "-g0", "-fno-math-errno", "-ffp-contract=fast", "-pthread"]

ffi = FFI()
for header in ("functions.h", "plan.h"):
    ffi.cdef((SOURCE / header).read_text(encoding="utf-8"))
ffi.cdef('extern "Python" int rf_is_interrupted(void);')
ffi.set_source(
    "reffluid_accel.cpu._library",
    '#include <stdint.h>\n#include "functions.h"\n#include "plan.h"',
    sources=sorted(map(str, SOURCE.rglob("*.c"))),
    depends=sorted(map(str, SOURCE.rglob("*.h"))),
    include_dirs=[str(SOURCE)],
    extra_compile_args=FLAGS,
    extra_link_args=["-pthread"],
    libraries=["m"],
)
