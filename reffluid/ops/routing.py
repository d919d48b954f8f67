"""The ops around IfElse's branches: send each item of a batch one way or the other, and rejoin.

An item is a row, or a whole sequence if the tensor has LoD. Mask holds one boolean per item.
"""

import numpy as np

from ..core.errors import DTypeError, LoDError, ShapeError
from ..core.record import op
from ..core.types import BOOL, VarType
from ..core.values import Array, LoDTensor
from .joining import Concat
from .rank_table import any_batch, count_items, item_rows, placed, take_items


def _sides(mask: LoDTensor) -> tuple[list[int], list[int]]:
    """The items that are marked true, and those marked false."""
    if mask.dtype != BOOL:
        raise DTypeError(
            f"the mask must hold booleans, but is {mask.dtype}.",
            blame="mask",
            fix="make it with a comparison, such as layers.less_than.",
        )
    return np.flatnonzero(mask.data).tolist(), np.flatnonzero(~mask.data).tolist()


def _require_level(x: LoDTensor, level: int) -> None:
    if not 0 <= level < max(len(x.lod), 1):
        raise LoDError(
            f"x has {len(x.lod)} LoD levels, so no level {level}.",
            blame="x",
            fix="levels count from 0, the outermost.",
        )


@op("split_lod_tensor", "X Mask", "OutTrue OutFalse", differentiable="X")
class SplitLoDTensor:
    """The items of X whose Mask is true, and the rest. LoD levels above `level` are dropped.

    >>> yes, no = SplitLoDTensor().forward(ragged([[1], [2, 3], [4]]), dense([False, True, False]))
    >>> print(yes, no, sep="; ")
    int64[2], lengths [2]; int64[2], lengths [1, 1]
    """

    level: int = 0

    def infer(self, x: VarType) -> tuple[VarType, VarType]:
        return (any_batch(x).but(lod_level=max(x.lod_level - self.level, 0)),) * 2

    def forward(self, x: LoDTensor, mask: LoDTensor) -> tuple[LoDTensor, LoDTensor]:
        _require_level(x, self.level)
        items, (true, false) = self._items(x), _sides(mask)
        if mask.data.size != count_items(items):
            raise ShapeError(
                f"the mask needs one boolean for each of the {count_items(items)} "
                f"{'sequences' if x.lod else 'rows'} of x, but has {mask.data.size}.",
                fix="compute the condition from the same batch, with shape [batch, 1].",
            )
        return take_items(items, true), take_items(items, false)

    def grad(self, x: LoDTensor, mask: LoDTensor, d_out_true: Array, d_out_false: Array) -> Array:
        items, (true, false) = self._items(x), _sides(mask)
        return placed(d_out_true, items, true) + placed(d_out_false, items, false)

    def grad_grad(self, x: LoDTensor, mask: LoDTensor, dd_x: Array) -> tuple[None, Array, Array]:
        true, false = (dd_x[item_rows(self._items(x), side)] for side in _sides(mask))
        return None, true, false

    def _items(self, x: LoDTensor) -> LoDTensor:
        return LoDTensor(x.data, x.lod[self.level :])


@op("merge_lod_tensor", "InTrue InFalse X Mask", differentiable="InTrue InFalse")
class MergeLoDTensor:
    """The inverse of `split_lod_tensor`. X gives only the LoD levels above `level`.

    A side that the Mask gives no items is ignored, whatever its shape.
    """

    level: int = 0

    def infer(self, in_true: VarType) -> VarType:
        return any_batch(in_true).but(lod_level=in_true.lod_level + self.level)

    def forward(
        self, in_true: LoDTensor, in_false: LoDTensor, x: LoDTensor, mask: LoDTensor
    ) -> LoDTensor:
        _require_level(x, self.level)
        out = take_items(*self._joined(in_true, in_false, mask))
        return LoDTensor(out.data, x.lod[: self.level] + out.lod)

    def grad(
        self, in_true: LoDTensor, in_false: LoDTensor, mask: LoDTensor, d_out: Array
    ) -> tuple[Array | None, Array | None]:
        true, false = _sides(mask)
        d_joined = placed(d_out, *self._joined(in_true, in_false, mask))
        d_true, d_false = np.split(d_joined, [len(in_true.data) if true else 0])
        return d_true if true else None, d_false if false else None

    def grad_grad(
        self,
        in_true: LoDTensor,
        in_false: LoDTensor,
        mask: LoDTensor,
        dd_in_true: Array,
        dd_in_false: Array,
    ) -> tuple[None, None, Array]:
        sides = in_true.with_data(dd_in_true), in_false.with_data(dd_in_false)
        return None, None, take_items(*self._joined(*sides, mask)).data

    def _joined(
        self, in_true: LoDTensor, in_false: LoDTensor, mask: LoDTensor
    ) -> tuple[LoDTensor, list[int]]:
        """The true items and then the false ones; and where in that each item of the batch is."""
        true, false = _sides(mask)
        sides = [("true", in_true, true), ("false", in_false, false)]
        for name, side, items in sides:
            if items and count_items(side) != len(items):
                raise ShapeError(
                    f"the {name} branch got {len(items)} items, but gave {count_items(side)}.",
                    blame=[f"in_{name}", "mask"],
                    fix="read the batch through IfElse.input, and keep it on axis 0 of the output.",
                )
        parts = [side for _, side, items in sides if items] or [take_items(in_true, [])]
        if len({len(part.lod) for part in parts}) > 1:
            raise LoDError(
                "the two branches must give tensors with the same number of LoD levels.",
                blame="in_true in_false",
                fix="pool the sequences in both branches, or in neither.",
            )
        Concat().infer([part.type for part in parts])
        return Concat().forward(parts), np.argsort(true + false).tolist()


@op("merge_lod_tensor_infer", "InTrue InFalse X Mask", differentiable="InTrue InFalse")
class MergeLoDTensorInfer(MergeLoDTensor):
    """The name that Fluid gives `merge_lod_tensor` when it optimises a model for inference."""
