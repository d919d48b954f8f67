"""`fluid.unique_name`."""

from ..core.unique_name import UniqueNameGenerator, generate, guard, switch

__all__ = ["UniqueNameGenerator", "generate", "guard", "switch"]

generate_with_ignorable_key = generate
