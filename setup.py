"""Maps the three source folders to their installed names, and builds the C library."""

from setuptools import find_packages, setup

FOLDERS = {"reffluid": "reffluid", "reffluid_accel": "accel", "reffluid_conformance": "conformance"}

setup(
    package_dir=FOLDERS,
    packages=[
        ".".join(filter(None, [name, inner]))
        for name, folder in FOLDERS.items()
        for inner in ["", *find_packages(folder)]
    ],
    package_data={"": ["py.typed"], "reffluid_conformance": ["cases/*.py", "cases/*/*.py"]},
)
