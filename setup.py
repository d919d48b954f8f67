"""Maps the three source folders to their installed names, and builds the C library."""

from setuptools import find_namespace_packages, setup

FOLDERS = {"reffluid": "reffluid", "reffluid_accel": "accel", "reffluid_conformance": "conformance"}

setup(
    package_dir=FOLDERS,
    packages=[
        ".".join(filter(None, [name, inner]))
        for name, folder in FOLDERS.items()
        for inner in ["", *find_namespace_packages(folder, exclude=["*__pycache__", "cpu.src*"])]
    ],
    cffi_modules=["accel/cpu/build_library.py:ffi"],
    include_package_data=False,
    package_data={"": ["py.typed", "*.pyi", "*.cl", "*.css", "*.html", "*.js", "*.json"]},
)
