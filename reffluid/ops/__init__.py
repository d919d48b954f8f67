"""The op records, one module per family. `reffluid.core.record` explains how to read them."""

import importlib
import pkgutil

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")  # registers its ops
