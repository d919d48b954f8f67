"""What `import paddle` gives once `reffluid.install_as_paddle()` has run."""

from .. import fluid
from . import reader, version
from .batch import batch

__version__ = version.full_version
__git_commit__ = version.commit

__all__ = ["batch", "fluid", "reader", "version"]
