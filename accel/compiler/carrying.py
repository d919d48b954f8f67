"""Lower a body as a general loop or a branch: each variable that it writes is carried by Phis."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from reffluid.core.types import BOOL
from reffluid.core.values import dense

from . import graph as g
from .counting import final_length
from .graph import Node
from .host import Dim, room_for
from .loops import Repeat, pinned
from .lowering import Lowering, as_tensor
from .padding import parts, remade
from .stored import Slots, Stored, fitted, is_wider, stored
from .symbolic import Known, Machinery, NeverLowerable, NotLowerable, Perhaps, Symbolic, Tensor

Carried = Tensor | Stored | Perhaps
Body = Callable[[], None]

MOST_UNROLLED = 64


def truth(lowering: Lowering, name: str) -> bool | Node:
    """A condition: its value if that is known, and else its node."""
    value = lowering.read(name)
    if isinstance(value, Known) and value.value.data.size == 1:
        return bool(value.value.data.item())
    condition = as_tensor(value)
    if condition.dtype != BOOL:
        raise NotLowerable("its condition is not a boolean")
    return lowering.single(condition)


def lower_while(lowering: Lowering, test: str, carried: Sequence[str], body: Body) -> None:
    """Run `body` while the variable `test` is true.

    A loop needs each variable to keep its type. Where that fails, turns that are known to happen
    are spelled out: the first alone, which often widens an accumulator, or else all of them.
    """
    for turn in range(MOST_UNROLLED + 1):
        if (condition := truth(lowering, test)) is False:
            return
        if condition is not True or (turn < 2 and not lowering.unrolls):
            lowering.written[test] = lowering.read(test)  # no longer a Perhaps
            before = lowering.snapshot()
            try:
                return _loop(lowering, test, carried, body)
            except NotLowerable as refusal:
                if condition is not True or isinstance(refusal, NeverLowerable):
                    raise
                lowering.restore(before)
        body()
    raise NotLowerable(f"it would have to be unrolled, and makes over {MOST_UNROLLED} turns")


def lower_branch(
    lowering: Lowering, taken: Node, carried: Sequence[str], read: Sequence[str], body: Body
) -> None:
    """Run `body` if `taken`. The variables in `read` are those that it needs from outside."""
    test = f"the branch at depth {lowering.loop.depth if lowering.loop else 0}"
    lowering.written[test] = Tensor(taken, (1,))

    def once() -> None:
        held_back = {}
        for name in read:
            x = None if name in carried else lowering.peek(name)
            if isinstance(x, Tensor) and not lowering.is_stored(name):
                held_back[name] = x.with_node(pinned(x.node, lowering.loop))
        with lowering.standing_in(held_back):
            body()
        lowering.written[test] = Known(dense([False]))

    _loop(lowering, test, [test, *carried], once)
    del lowering.written[test]


def _loop(lowering: Lowering, test: str, names: Sequence[str], body: Body) -> None:
    if lowering.differentiating and lowering.analysis.is_lazy:
        raise NotLowerable("an optimizer in lazy_mode must know which rows a gradient reaches")
    lowering.has_loops = True
    entry, like = {name: lowering.peek(name) for name in names}, dict[str, Tensor]()
    while True:
        before, loop = lowering.snapshot(), Repeat(lowering.loop)
        inside = {
            name: _remade(_carried(lowering, value, like.get(name)), loop.phi)
            for name, value in entry.items()
            if value is not None
        }
        for name, value in inside.items():
            for phi in _parts(value):
                phi.active = lowering.may_vary(name, phi)
        lowering.written.update(inside)
        lowering.loop, first_check = loop, len(lowering.checks)
        condition = _parts(inside[test])[0]
        body()
        following = {name: lowering.peek(name) for name in names}
        if not (wider := dict(_widened(inside, following))):
            break
        lowering.restore(before)
        like |= wider

    for name, after in following.items():
        if after is not None:
            lowering.written[name] = _closed(lowering, loop, inside.get(name), after)
    for name in names:
        if isinstance(array := lowering.written.get(name), Stored):
            lowering.written[name] = replace(array, length=final_length(array.length, condition))
    checks = lowering.checks[first_check:]
    loop.done.inputs += [condition, *checks]
    lowering.checks[first_check:] = [loop.done] if checks else []
    lowering.loop = loop.parent


def _carried(lowering: Lowering, value: Symbolic, like: Tensor | None = None) -> Carried:
    if isinstance(value, Slots | Stored):
        return stored(lowering, value, like)
    if isinstance(value, Perhaps):
        return value
    if isinstance(value, Machinery):
        raise NotLowerable("its body changes a DynamicRNN's counter, condition or array")
    return as_tensor(value) if like is None else fitted(lowering, as_tensor(value), like)


def _widened(
    inside: dict[str, Carried], following: dict[str, Symbolic | None]
) -> Iterable[tuple[str, Tensor]]:
    """The variables that turn out to hold beams."""
    for name, value in inside.items():
        old, new = (x.element if isinstance(x, Stored) else x for x in (value, following[name]))
        if isinstance(old, Tensor) and isinstance(new, Tensor) and is_wider(new, old):
            yield name, new


def _closed(lowering: Lowering, loop: Repeat, inside: Carried | None, after: Symbolic) -> Carried:
    """Have the variable's Phis take its value at the end of a turn, and give its final value."""
    new = _carried(lowering, after)
    if inside is None:
        if isinstance(new, Stored):
            raise NotLowerable("it assigns an array")
        inside = _remade(_unset(new.value if isinstance(new, Perhaps) else new), loop.phi)
        _parts(inside)[-1].active = _parts(new)[-1].active
    if isinstance(inside, Stored) and isinstance(new, Stored):
        inside = replace(new, array=inside.array)
    elif isinstance(inside, Stored) or isinstance(new, Stored):
        raise NotLowerable("it assigns an array")
    elif isinstance(inside, Perhaps):
        new = new if isinstance(new, Perhaps) else Perhaps(new, g.constant(True, BOOL))
        new = replace(new, value=fitted(lowering, new.value, inside.value))
    else:
        new = fitted(lowering, lowering.certain(new), inside)
    for phi, node in zip(_parts(inside), _parts(new), strict=True):
        phi.inputs[0] = node
    return _remade(inside, loop.exit)


def _unset(like: Tensor) -> Perhaps:
    def zeros(node: Node, rows: Dim) -> Node:
        return g.reshape(g.filled(0, room_for(rows), node.width, node.dtype), rows, node.width)

    return Perhaps(remade(like, zeros), g.constant(False, BOOL))


def _parts(value: Carried) -> list[Node]:
    if isinstance(value, Perhaps):
        return [value.is_set, *parts(value.value)]
    return [value.array] if isinstance(value, Stored) else parts(value)


def _remade(value: Carried, make: Callable[[Node, Dim], Node]) -> Carried:
    if isinstance(value, Perhaps):
        return Perhaps(remade(value.value, make), make(value.is_set, 1))
    return (
        replace(value, array=make(value.array, 1))
        if isinstance(value, Stored)
        else remade(value, make)
    )
