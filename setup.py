"""Maps the three source folders to their installed names, and builds the C library."""

import runpy
import sysconfig

from setuptools import find_namespace_packages, setup

FOLDERS = {"reffluid": "reffluid", "reffluid_accel": "accel", "reffluid_conformance": "conformance"}
# One wheel serves every Python from 3.11 on. A free-threaded Python has no stable ABI.
STABLE_ABI = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}

setup(
    package_dir=FOLDERS,
    packages=[
        ".".join(filter(None, [name, inner]))
        for name, folder in FOLDERS.items()
        for inner in ["", *find_namespace_packages(folder, exclude=["*__pycache__", "cpu.src*"])]
    ],
    cmdclass={"build_ext": runpy.run_path("accel/cpu/build_command.py")["BuildLibrary"]},
    cffi_modules=["accel/cpu/build_library.py:ffi"],
    include_package_data=False,
    package_data={"": ["py.typed", "*.pyi", "*.cl", "*.css", "*.html", "*.js", "*.json"]},
    options={"bdist_wheel": STABLE_ABI},
)
