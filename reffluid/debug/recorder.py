"""The reference interpreter and its tape, telling a listener of everything that they do."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..core.backend import Run
from ..core.diagnosis import loop_kind
from ..core.errors import ReffluidError
from ..core.operator import Operator
from ..core.values import RankTable, Value
from ..core.variable import GRAD_SUFFIX
from ..reference.frame import Binding, Frame
from ..reference.interpreter import Interpreter
from ..reference.tape import Gradients, Pullback, Step, Tape, spelled_out
from .calls import sequences_before
from .events import Event, Seen, Turn
from .owners import Owners


@dataclass
class _Running:
    """An op that has started, with what it has itself read and written so far."""

    event: Event
    read: dict[str, Binding] = field(default_factory=dict)
    written: dict[str, Binding] = field(default_factory=dict)


class Recorder(Interpreter):
    """Calls `listen` as each op ends or fails, so a loop's own event follows those of its body."""

    def __init__(self, run: Run, listen: Callable[[Event], object]) -> None:
        super().__init__(run)
        self.tape = _RecordedTape(self)
        self.owners = Owners()
        self.gradients: dict[Binding, Binding] = {}
        """The whole gradient of each value that a backward pass has reached."""
        self._listen = listen
        self._indices = itertools.count()
        self._running: list[_Running] = []
        self._position: tuple[Turn, ...] = ()
        self._failure: ReffluidError | None = None
        for name, value in run.feeds.items():
            variable = self.top.block.var(name)
            if value.type.lod_level or not (variable.persistable or variable.shape == (1,)):
                self.owners.start(value, first=sequences_before(run, name))

    @property
    def current(self) -> Event:
        return self._running[-1].event

    def forget_passed_slots(self, loop: Operator, frame: Frame) -> None:
        """Every value must come from an op, so that it can be followed back."""

    def run_op(self, operator: Operator, frame: Frame) -> None:
        running = _Running(Event(-1, operator, self._position, frame))
        self._running.append(running)
        with self.reporting(running.event):
            try:
                super().run_op(operator, frame)
            finally:
                self._running.pop()
                running.event.inputs = self._seen(running.read)
            inputs, outputs = (
                {name: binding.value for name, binding in bindings.items()}
                for bindings in (running.read, running.written)
            )
            if not hasattr(operator.record, "run"):
                self.owners.follow(operator, inputs, outputs, self._batch())
            running.event.outputs = self._seen(running.written)

    def read(self, frame: Frame, name: str) -> Binding:
        binding = super().read(frame, name)
        if self._running and frame is self.current.frame:
            self._running[-1].read[name] = binding
        return binding

    def write(self, frame: Frame, name: str, value: Value) -> Binding:
        binding = super().write(frame, name, value)
        if self._running and frame is self.current.frame:
            self._running[-1].written[name] = binding
        elif self._running and name in self.current.operator.input("inputs"):
            self.owners.start(value, self._batch())  # a StaticRNN's slice has the batch first
        return binding

    @contextlib.contextmanager
    def at_step(self, loop: Operator, step: int) -> Iterator[None]:
        outside, table = self._position, self._rank_table(loop)
        running = self.owners.ranked(table)[: len(table.running(step))].tolist() if table else ()
        self._position += (Turn(loop, loop_kind(loop), step, table, tuple(running)),)
        try:
            with super().at_step(loop, step):
                yield
        finally:
            self._position = outside

    @contextlib.contextmanager
    def reporting(self, event: Event) -> Iterator[None]:
        """Announce the event afterwards. Of those that an error ends, only the innermost."""
        try:
            yield
        except ReffluidError as error:
            if error is not self._failure:
                event.error = self._failure = error
                self._announce(event)
            raise
        self._announce(event)

    def _announce(self, event: Event) -> None:
        event.index = next(self._indices)
        self._listen(event)

    def _seen(self, bindings: dict[str, Binding]) -> tuple[Seen, ...]:
        return tuple(Seen(name, binding, self.owners) for name, binding in bindings.items())

    def _batch(self) -> tuple[int, ...]:
        return next((turn.running for turn in reversed(self._position) if turn.table), ())

    def _rank_table(self, loop: Operator) -> RankTable | None:
        for name in loop.input("X"):
            writer = loop.block._var_recursive(name).op
            if writer is not None and writer.type == "max_sequence_len":
                table = self.find(self.current.frame, writer.input("RankTable")[0])
                return None if table is None else table.value
        return None


class _RecordedTape(Tape):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.run.program)
        self._recorder = recorder
        self._origin: dict[Step, Event] = {}
        self._pulled: dict[Step, Event] = {}
        self._path: Container[str] = ()
        self._shares: Counter[Binding] = Counter()

    def record(self, step: Step) -> None:
        super().record(step)
        if isinstance(step, Pullback) and step.step in self._pulled:
            self._origin[step] = self._pulled[step.step]
        elif self._recorder.current.operator.type != "backward":  # whose own sums are not ops
            self._origin[step] = self._recorder.current

    def gradients(
        self, seeds: Iterable[tuple[Binding, Binding]], path: Container[str], record: bool
    ) -> dict[Binding, Binding]:
        self._path, self._shares = path, Counter()
        gradient_of = super().gradients(seeds, path, record)
        self._recorder.gradients |= gradient_of
        return gradient_of

    def pull(self, step: Step, d_outputs: Sequence[Binding]) -> Gradients:
        if (forward := self._origin.get(step)) is None:
            return super().pull(step, d_outputs)
        event = Event(-1, forward.operator, forward.position, forward.frame, forward=forward)
        input_names, output_names = _names(step)
        received = self._seen(output_names, step.outputs, [d.value for d in d_outputs])
        event.inputs = tuple(replace(s, shares=self._shares[s.binding] or 1) for s in received)
        self._pulled[step] = event
        with self._recorder.reporting(event):
            pulled = super().pull(step, d_outputs)
            event.outputs = self._seen(input_names, step.inputs, pulled)
        self._shares.update(seen.binding for seen in event.outputs)
        return pulled

    def _seen(
        self, names: Sequence[str], of: Sequence[Binding], gradients: Gradients
    ) -> tuple[Seen, ...]:
        return tuple(
            Seen(
                name,
                binding,
                self._recorder.owners,
                spelled_out(gradient),
                stopped=binding.variable is not None and name not in self._path,
            )
            for name, binding, gradient in zip(names, of, gradients, strict=True)
            if gradient is not None
        )


def _names(step: Step) -> tuple[list[str], list[str]]:
    """Of its inputs and outputs. A StaticRNN's slice has no variable, so takes its whole's name."""
    if isinstance(step, Pullback):
        inputs, outputs = _names(step.step)
        d_inputs, d_outputs = ([name + GRAD_SUFFIX for name in each] for each in (inputs, outputs))
        return inputs + d_outputs, d_inputs
    whole = next(
        (b.variable.name for b in (*step.inputs, *step.outputs) if b.variable is not None), ""
    )
    inputs, outputs = (
        [whole if binding.variable is None else binding.variable.name for binding in each]
        for each in (step.inputs, step.outputs)
    )
    return inputs, outputs
