"""Which of an op's attributes are doing something."""

from collections.abc import Iterator
from dataclasses import MISSING

from reffluid.core.operator import Operator


def attributes_in_use(operator: Operator) -> Iterator[str]:
    """Those that have no default or differ from it, each as `type.attribute`."""
    fields = operator.spec.attributes
    required = {name: operator.attrs[name] for name in fields if fields[name].default is MISSING}
    plain = operator.spec.make_record(required)
    for name, field in fields.items():
        if name in required or getattr(operator.record, field.name) != getattr(plain, field.name):
            yield f"{operator.type}.{name}"
