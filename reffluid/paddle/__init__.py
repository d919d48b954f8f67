"""What `import paddle` gives once `reffluid.install_as_paddle()` has run."""

from .. import fluid

__version__ = "1.8.5"

__all__ = ["fluid"]
