"""All the checks. Each module here gives some through its function `checks`."""

import importlib
import pkgutil

from ..trial import Check


def all_checks() -> list[Check]:
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    return [check for name in names for check in importlib.import_module(name).checks()]
