"""The data of a page. Its lists refer to each other by position, so that nothing repeats."""

import inspect
import linecache
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ...core.operator import Operator, OpRole
from ...core.values import LoDTensor, RankTable
from ..events import Event, Seen, Turn
from ..history import History
from ..naming import role
from ..remarks import described, parts_to_show
from .loops import MOST_SEQUENCES, GradientSizes, fed_batch, ranked_batch
from .summary import Kept, Summary, execution_of
from .tensors import Tensors

MOST_VALUES, MOST_SLOTS, MOST_POINTS = 64, 16, 256
_CONTEXT_LINES, _LONGEST_LINE = 3, 300


class _Table(list[Any]):
    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {}

    def number(self, key: Hashable, make: Callable[[], Any]) -> int:
        if key not in self.numbers:
            entry = make()  # which may add the entries that it refers to
            self.numbers[key] = len(self)
            self.append(entry)
        return self.numbers[key]


class Content:
    """Everything but the tensors' cells, whose number is chosen last."""

    def __init__(self, trace: History, summary: Summary, kept: Kept, size: int) -> None:
        self.tensors = Tensors()
        self._trace, self._summary = trace, summary
        self._left_out = dict.fromkeys(kept.left_out)
        self._tables: dict[str, _Table] = defaultdict(_Table)
        most_points = min(MOST_POINTS, size // 4000)
        self._sizes = GradientSizes(trace, most_points)
        self._lines: dict[str, set[int]] = {}
        self._last_steps: dict[object, int] = {}
        for position in dict.fromkeys(event.position for event in trace.whole):
            for depth, turn in enumerate(position, 1):
                key = execution_of(position[:depth])
                self._last_steps[key] = max(self._last_steps.get(key, 0), turn.step)
        if trace.is_filtered:
            self._leave_out(
                f"Only the {len(trace):,} selected ops of {len(trace.whole):,} are here."
            )
        error, site = trace.error, trace.chosen.site
        events = list(map(self._event, kept.events))
        ragged = [s for s in trace.feeds if isinstance(s.value, LoDTensor) and s.value.lod]
        self.data: dict[str, Any] = {
            "title": os.path.basename(
                max(self._lines, key=lambda f: len(self._lines[f]), default=site.file)
            ),
            "run": str(trace.chosen),
            "error": error and f"{type(error).__name__}: {error}",
            "alarms": [event.index for event in summary.alarms],
            "events": events,
            "feeds": list(map(fed_batch, ragged[:4])),
            "curves": self._named(self._sizes.outside_loops()),
            "tensors": self.tensors.figures,
            "files": [self._file(path, size // 8 // len(self._lines)) for path in self._lines],
        }
        for name in "operators", "values", "variables", "turns", "loops", "batches", "texts":
            self.data[name] = self._tables[name]
        if any(
            batch["count"] > MOST_SEQUENCES for batch in self.data["batches"] + self.data["feeds"]
        ):
            self._leave_out(f"The picture of a batch has at most {MOST_SEQUENCES} sequences.")
        if self._sizes.are_sampled:
            self._leave_out(f"Gradient sizes are sampled at {most_points} steps.")

    def left_out(self, cells: int) -> list[str]:
        sentences = list(self._left_out)
        if cropped := self.tensors.count_cropped(cells):
            sentences.append(
                f"{cropped:,} of {len(self.tensors.figures):,} heat maps show a corner, of at most "
                f"{cells:,} numbers. Their ranges and NaN counts are of the whole tensor."
            )
        return sentences

    def _leave_out(self, sentence: str) -> None:
        self._left_out[sentence] = None

    def _event(self, event: Event) -> dict[str, Any]:
        entry: dict[str, Any] = {"id": event.index, "op": self._operator(event.operator)}
        for key, seens in ("in", event.inputs), ("out", event.outputs):
            if len(seens) > MOST_VALUES:
                self._leave_out(f"An op shows at most {MOST_VALUES} inputs and as many outputs.")
                seens = tuple(sorted(seens, key=lambda seen: not self._is_parameter(seen)))
            entry[key] = [self._value(event, seen) for seen in seens[:MOST_VALUES]]
        if event.position:
            entry["turn"] = self._turn(event.position)
        if event.forward is not None:
            entry["of"] = event.forward.index
        if event.type.count("_grad_grad"):
            entry["type"] = event.type
        if event.error:
            entry["fails"] = True
        if event in self._summary.remarks:
            entry["remark"] = self._summary.remarks[event].text
        return entry

    def _is_parameter(self, seen: Seen) -> bool:
        top = self._trace.chosen.run.program.global_block()
        source = top.vars.get(seen.variable.partition("@GRAD")[0])
        return source is not None and source.persistable

    def _operator(self, operator: Operator) -> int:
        def make() -> dict[str, Any]:
            self._lines.setdefault(operator.site.file, set()).add(operator.site.line)
            about = inspect.getdoc(operator.spec.record_class) if operator.is_known else None
            return {
                "type": operator.type,
                "file": list(self._lines).index(operator.site.file),
                "line": operator.site.line,
                "about": self._text(" ".join((about or "").split("\n\n")[0].split())),
                "updates": bool(operator.role & (OpRole.Backward | OpRole.Optimize)),
            }

        return self._tables["operators"].number(operator, make)

    def _text(self, text: str) -> int:
        return self._tables["texts"].number(text, lambda: text)

    def _variable(self, seen: Seen) -> int:
        def make() -> dict[str, Any]:
            variable = seen.binding.variable
            return {
                "name": seen.variable,
                "called": self._trace.source_names.get(seen.variable, ""),
                "role": "" if variable is None else role(variable),
            }

        return self._tables["variables"].number(seen.variable, make)

    def _value(self, event: Event, seen: Seen) -> int:
        """A value with its whole gradient; or for a backward event, with the op's share of it."""
        parts = parts_to_show(event, seen)

        def make() -> dict[str, Any]:
            value = Seen(seen.variable, seen.binding, seen.owners)
            is_gradient = seen.gradient is not None
            gradient = seen if is_gradient else self._trace.gradient(seen)
            entry: dict[str, Any] = {
                "var": self._variable(seen),
                "type": self._text(described(value)),
            }
            if isinstance(value.value, RankTable):
                return entry | {"batch": self._batch(value.value)}
            if seen.stopped:
                return entry | {"stopped": True}
            if len(parts) > MOST_SLOTS:
                self._leave_out(f"A tensor array shows at most {MOST_SLOTS} slots.")
            held = {p.slot: p for p in value.parts()} if parts else {}
            pulled = {p.slot: p for p in gradient.parts()} if parts and gradient else {}
            shown = [
                [
                    slot,
                    *(self.tensors.add(of[slot]) if slot in of else None for of in (held, pulled)),
                ]
                for slot in (part.slot for part in parts[:MOST_SLOTS])
            ]
            return entry | {"parts": shown}

        key = seen.binding, id(seen.gradient), seen.stopped, bool(parts)
        return self._tables["values"].number(key, make)

    def _batch(self, table: RankTable) -> int:
        owners = self._trace.owners
        return self._tables["batches"].number(table, lambda: ranked_batch(table, owners))

    def _turn(self, position: tuple[Turn, ...]) -> int:
        turn, execution = position[-1], execution_of(position)

        def loop() -> dict[str, Any]:
            steps = max(self._last_steps[execution] + 1, turn.table.steps if turn.table else 0)
            curves = self._named(self._sizes.in_loop(execution))
            return {
                "kind": turn.kind,
                "line": turn.loop.site.line,
                "op": self._operator(turn.loop),
                "steps": steps,
                "within": self._turn(position[:-1]) if position[:-1] else None,
                "batch": turn.table and self._batch(turn.table),
                "curves": curves,
            }

        def make() -> dict[str, Any]:
            number = self._tables["loops"].number(execution, loop)
            return {"loop": number, "step": turn.step, "running": len(turn.running)}

        return self._tables["turns"].number(turn, make)

    def _named(self, curves: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        return [c | {"called": self._trace.source_names.get(c["name"], "")} for c in curves]

    def _file(self, path: str, room: int) -> dict[str, Any]:
        """All of it; or if it is long, the lines around those that made ops, while they fit."""
        lines = [line.rstrip("\n") for line in linecache.getlines(path)]
        numbers: Iterable[int] = range(1, len(lines) + 1)
        name = os.path.basename(path)
        if sum(len(ascii(line)) for line in lines) > room:
            self._leave_out(f"Of {name}, only lines near the ops are here.")
            around = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
            near = {line + offset for line in self._lines[path] for offset in around}
            lines = [line[:_LONGEST_LINE] for line in lines]
            numbers = [
                n
                for n in numbers
                if n in near and (room := room - len(ascii(lines[n - 1])) - 8) >= 0
            ]
        return {"name": name, "lines": [[number, lines[number - 1]] for number in numbers]}
