"""Run one program as several devices would, on any backend.

The program is cut in two. The *head* ends with the gradients, and runs once on each device's
share of the batch. The *tail* starts from the sum of those gradients, and updates the parameters.
Only the very last run, the first device's tail, is given the real scope: a failure anywhere
therefore changes nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import dataflow
from ..core import lod as lods
from ..core.backend import Run
from ..core.dataflow import names_read, names_written
from ..core.errors import FeedError, FetchError, UnsupportedError
from ..core.operator import Operator
from ..core.program import Program
from ..core.pruning import needed_for
from ..core.remembering import remembered
from ..core.scope import Scope
from ..core.values import LoDTensor, SparseRows, TensorArray, Value
from ._derived import with_only
from ._exchange import take_feeds

Feeds = Mapping[str, Value]
Launch = Callable[[Run], list[Value]]


@dataclass(frozen=True)
class Cut:
    """A program as head and tail, for given fetches."""

    head: Program
    handed_over: tuple[str, ...]
    """What the head writes that is fetched, persistable, or read by the tail."""
    gradients: tuple[str, ...]
    """Those of them that are summed over the devices."""
    tail: Program
    own_tail: Program
    """The part of the tail whose results differ by device, such as a metric added last."""
    own_fetches: tuple[str, ...]
    own_state: tuple[str, ...]
    """The persistables of which each device has its own, such as batch_norm's statistics."""


@dataclass(frozen=True, kw_only=True)
class Share(Run):
    """One of the runs that a call on several devices is made of, for the tools that watch them."""

    call: Run
    """With the program and the fetches as the user gave them."""
    device: int
    all_feeds: Sequence[Feeds]


class Devices:
    """So many devices. The first keeps its state in the scope; the others' state is kept here."""

    def __init__(self, count: int, loss_name: str | None, share: float) -> None:
        self.count = count
        self._loss_name, self._share = loss_name, share
        self._state: dict[str, tuple[object, list[Value]]] = {}

    def split(self, program: Program, feed: Any) -> list[Feeds]:
        """One feed for each device that gets any: as listed, or cut from one batch."""
        if isinstance(feed, list | tuple):
            if not 0 < len(feed) <= self.count:
                raise FeedError(
                    f"there are {len(feed)} feeds for {self.count} devices.",
                    fix="give the loader and with_data_parallel the same places, or feed one dict.",
                )
            return [take_feeds(program, one) for one in feed]
        whole = take_feeds(program, feed)
        top = program.global_block()
        pieces = {n: _pieces(v, self.count) for n, v in whole.items() if not top.var(n).persistable}
        counts = {len(each) for each in pieces.values()} or {self.count}
        if len(counts) > 1:
            sizes = ", ".join(f"{name} on {len(each)}" for name, each in pieces.items())
            raise FeedError(
                f"the feeds do not split among the same number of devices: {sizes}.",
                fix="give each the same batch size, or feed a list with one dict for each device.",
            )
        return [whole | {n: each[k] for n, each in pieces.items()} for k in range(counts.pop())]

    def run(
        self, launch: Launch, run: Run, feeds: Sequence[Feeds], merge: bool
    ) -> list[list[Value]]:
        """Each fetch's value on each device. With `merge`, they are going to be `joined`."""
        key = "cut", run.fetches, self._loss_name, self._share
        cut = remembered(run.program, key, lambda _: _cut(run, self._loss_name, self._share))
        if cut.gradients and len(feeds) < self.count:
            raise FeedError(
                f"this batch fills only {len(feeds)} of the {self.count} devices that train.",
                fix="drop the last, short batch; make the batch size a multiple of CPU_NUM.",
            )

        def on(device: int) -> Launch:
            return lambda part: launch(
                Share(**vars(part), call=run, device=device, all_feeds=feeds)
            )

        state, known = self._current_state(cut, run.scope), []
        for device, fed in enumerate(feeds):
            kept = {n: each[device - 1] for n, each in state.items() if 0 < device <= len(each)}
            fed = {**kept, **fed}
            known.append(fed | _trial(on(device), cut.head, fed, cut.handed_over, run.scope))
        totals = {name: _total([values[name] for values in known]) for name in cut.gradients}
        for values in known:
            values |= totals
        for device, values in enumerate(known[1:], 1):
            values |= _trial(on(device), cut.own_tail, values, cut.own_fetches, run.scope)
        for name in run.fetches if merge else ():  # what cannot be joined must fail in time
            if name in known[-1] and name not in totals:
                joined([values[name] for values in known if name in values])
        last = Run(cut.tail, known[0], run.fetches, run.scope, run.fetches_must_be_dense)
        first = dict(zip(run.fetches, on(0)(last), strict=True))
        for name in cut.own_state:
            busy = [values[name] for values in known[1:]]
            self._state[name] = _stamp(run.scope, name), busy + state.get(name, [])[len(busy) :]
        own = {*cut.own_fetches, *(known[0].keys() - _written(cut.tail))}
        return [
            [first[name], *(values[name] if name in own else first[name] for values in known[1:])]
            for name in run.fetches
        ]

    def _current_state(self, cut: Cut, scope: Scope) -> dict[str, list[Value]]:
        """Setting, loading or otherwise changing a variable resets it on every device."""
        return {
            name: values
            for name, (stamp, values) in self._state.items()
            if name in cut.own_state and stamp == _stamp(scope, name)
        }


def _stamp(scope: Scope, name: str) -> object:
    entry = scope.find_var(name)
    return entry and (entry, entry.get_tensor().version)


def _written(program: Program) -> set[str]:
    return remembered(program, "written", lambda _: names_written(program.global_block().ops))


def _trial(
    launch: Launch, program: Program, fed: Feeds, fetches: tuple[str, ...], scope: Scope
) -> dict[str, Value]:
    """Run in a child scope that has its own copy of everything that the run may change."""
    if not program.global_block().ops:
        return {}
    top, stage = program.global_block(), scope.new_scope()
    for name in _written(program) | fed.keys():
        if top.var(name).persistable:
            stage.var(name)
            if (stored := scope.read(name)) is not None:
                stage.commit(name, stored)
    values = launch(Run(program, fed, fetches, stage))
    return {name: _copied(value) for name, value in zip(fetches, values, strict=True)}


def _copied(value: Value) -> Value:
    """A backend may use the memory of what it returns again in its next run."""
    if isinstance(value, SparseRows):
        return SparseRows(value.ids.copy(), value.rows.copy(), value.height)
    return value.with_data(value.data.copy()) if isinstance(value, LoDTensor) else value


def _cut(run: Run, loss_name: str | None, share: float) -> Cut:
    program = _with_scaled_loss(run.program, loss_name, share)
    top = program.global_block()
    gradients = _shared_gradients(program, loss_name)
    head, tail = _head_and_tail(top.ops, gradients)
    state = {name for name in names_written(top.ops) if top.var(name).persistable}
    wanted = {*run.fetches, *state, *names_read(tail)}
    handed_over = sorted(wanted & names_written(head))

    inputs = {name for name, variable in top.vars.items() if variable.is_data}
    varying = _downstream(head, inputs) - gradients
    own = _downstream(tail, varying) - {p.name for p in top.all_parameters() if p.trainable}
    own_fetches = sorted(own & names_written(tail) & {*run.fetches, *state})
    return Cut(
        with_only(program, head),
        tuple(handed_over),
        tuple(name for name in handed_over if name in gradients),
        with_only(program, tail),
        with_only(program, needed_for(tail, own_fetches)),
        tuple(own_fetches),
        tuple(sorted(own & state)),
    )


def _with_scaled_loss(program: Program, loss_name: str | None, share: float) -> Program:
    """A copy that differentiates `share` times the loss, so that the sum becomes the average."""
    twin = program.clone()
    top = twin.global_block()
    for backward in _backward_ops(twin):
        if backward.input("Targets") == [loss_name]:
            scaled = top.create_var(f"{loss_name}@SHARE")
            position = top.ops.index(backward)
            top._insert_op(position, "scale", {"X": loss_name}, {"Out": scaled}, {"scale": share})
            backward.inputs["Targets"] = [scaled.name]
            backward._set_attr("path", [*backward.attr("path"), scaled.name])
    return twin


def _backward_ops(program: Program) -> list[Operator]:
    found = [op for op in dataflow.walk(program.global_block().ops) if op.type == "backward"]
    for operator in (op for op in found if op.block.idx):
        raise UnsupportedError(
            f"on several devices, the backward pass at {operator.site} cannot be inside a block.",
            fix="compute the loss outside the loop or branch, or set CPU_NUM=1.",
        )
    return found


def _shared_gradients(program: Program, loss_name: str | None) -> set[str]:
    """The parameters' gradients that come from the loss, or that an optimizer applies."""
    top, backward_ops = program.global_block(), _backward_ops(program)
    parameters = {parameter.name for parameter in top.all_parameters()}
    links = dataflow.data_links(op for op in top.ops if op not in backward_ops)
    applied = dataflow.reachable(parameters, links)
    if backward_ops and loss_name is not None:
        top.var(loss_name)  # raises if the name is misspelt
    return {
        gradient
        for op in backward_ops
        for source, gradient in zip(op.attr("sources"), op.output("Gradients"), strict=True)
        if source in parameters
        and (gradient in applied or op.input("Targets") == [f"{loss_name}@SHARE"])
    }


def _head_and_tail(
    operators: Sequence[Operator], gradients: set[str]
) -> tuple[list[Operator], list[Operator]]:
    """The tail has the ops that need the summed gradients, and those that must follow them."""
    head, tail = [], []
    tail_reads: set[str] = set()
    tail_writes: set[str] = set()
    for operator in operators:
        reads, writes = set(dataflow.reads(operator)), set(dataflow.writes(operator))
        if reads & (gradients | tail_writes) or writes & (tail_reads | tail_writes):
            if operator.type == "backward":
                raise UnsupportedError(
                    f"on several devices, the backward pass at {operator.site} cannot depend on "
                    "the gradients or the updates of an earlier one.",
                    fix="put each minimize in a program of its own, or set CPU_NUM=1.",
                )
            tail.append(operator)
            tail_reads |= reads
            tail_writes |= writes
        else:
            head.append(operator)
    return head, tail


def _downstream(operators: Sequence[Operator], names: set[str]) -> set[str]:
    """`names`, and what the ops compute from them. Random numbers are as good as inputs."""
    found = set(names)
    for operator in operators:
        draws = any("seed" in op.attrs for op in dataflow.walk([operator]))
        if draws or not found.isdisjoint(dataflow.reads(operator)):
            found.update(dataflow.writes(operator))
    return found


def _pieces(value: Value, devices: int) -> list[LoDTensor]:
    """Equal runs of rows or outermost sequences, rounded up; the last devices may get none."""
    assert isinstance(value, LoDTensor)
    size = len(value.lod[0]) - 1 if value.lod else len(value.data)
    step = -(-size // devices) or 1
    pieces = []
    for start in range(0, size, step):
        chosen = range(start, min(start + step, size))
        lod, rows = lods.take(value.lod, chosen) if value.lod else ((), list(chosen))
        pieces.append(LoDTensor(value.data[rows], lod))
    return pieces or [value]


def _total(gradients: Sequence[Any]) -> Value:
    if all(isinstance(gradient, SparseRows) for gradient in gradients):
        ids = np.concatenate([gradient.ids for gradient in gradients])
        return SparseRows(ids, np.concatenate([g.rows for g in gradients]), gradients[0].height)
    return LoDTensor(sum((g.data for g in gradients[1:]), gradients[0].data))


def joined(values: Sequence[Any]) -> Value:
    """The devices' values of one variable, one after another; arrays slot by slot."""
    first = values[0]
    if isinstance(first, TensorArray):
        array: TensorArray[Any] = TensorArray(first.element)
        for index in range(max(map(len, values))):
            if slots := [slot for value in values if (slot := value.read(index)) is not None]:
                array = array.write(index, joined(slots))
        return array
    if isinstance(first, SparseRows):
        return joined([LoDTensor(value.to_dense()) for value in values])
    if len({(value.shape[1:], len(value.lod)) for value in values}) > 1:
        raise FetchError(
            f"the devices' values of a fetch cannot be joined: {'; '.join(map(str, values))}.",
            fix="pass return_merged=False, and get a list with each device's value.",
        )
    rows = np.concatenate([np.atleast_1d(value.data) for value in values])
    return LoDTensor(rows, lods.join([value.lod for value in values]))
