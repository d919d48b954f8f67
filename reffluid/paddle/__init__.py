"""What `import paddle` gives once `reffluid.install_as_paddle()` has run."""

import sys

from .. import fluid
from ..fluid._paths import adopt
from . import dataset, reader, version
from .batch import batch

__version__ = version.full_version
__git_commit__ = version.commit

__all__ = ["batch", "dataset", "fluid", "reader", "version"]

adopt(sys.modules[__name__])
