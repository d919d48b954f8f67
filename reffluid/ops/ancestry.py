"""Follow the beams of a dense beam search back from their last step."""

import numpy as np

from ..core.record import op
from ..core.types import VarType
from ..core.values import LoDTensor, dense
from .checks import indices_below, require_shape


@op("gather_tree", "Ids Parents")
class GatherTree:
    """The whole history of each last beam. Ids, Parents and Out are [steps, batch, beams].

    At step t, beam k chose `Ids[t, b, k]` and continued beam `Parents[t, b, k]` of the step before.

    >>> ids, parents = dense([[[0, 1]], [[2, 3]], [[4, 5]]]), dense([[[0, 0]], [[1, 0]], [[1, 1]]])
    >>> GatherTree().forward(ids, parents).data[:, 0].T.tolist()
    [[0, 3, 4], [0, 3, 5]]
    """

    def infer(self, ids: VarType, parents: VarType) -> VarType:
        require_shape((-1, -1, -1), "steps, batch, beams", ids=ids)
        require_shape(ids.shape, "a parent for each id", parents=parents)
        return VarType(ids.dtype, ids.shape)

    def forward(self, ids: LoDTensor, parents: LoDTensor) -> LoDTensor:
        steps, batch, beams = ids.shape
        indices_below(beams, "beams", parents=parents)
        out, rows, beam = np.empty_like(ids.data), np.arange(batch)[:, None], np.arange(beams)
        for step in reversed(range(steps)):
            out[step], beam = ids.data[step, rows, beam], parents.data[step, rows, beam]
        return dense(out)
