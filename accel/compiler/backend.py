"""A backend that runs regions natively, and everything between them on the reference."""

import contextlib
import dataclasses
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from reffluid import Backend, Claims, Report, Run
from reffluid.core import dataflow
from reffluid.core.block import Block
from reffluid.core.conversion import as_array
from reffluid.core.errors import ReffluidError, failure_of, is_lack_of_memory
from reffluid.core.operator import Operator
from reffluid.core.record import REGISTRY
from reffluid.core.remembering import remembered
from reffluid.core.values import LoDTensor, SparseRows, Value
from reffluid.reference import Interpreter
from reffluid.reference.frame import Binding, Frame

from . import interrupts, threads
from .analysis import Analysis
from .host import GuardFailed
from .listing import summary
from .lowering import RULES
from .partition import Decision, decide
from .passes import OPTIONAL
from .region import Region, RegionStep
from .resident import Memory, Resident, memory_of
from .runtime import BadData, Runtime
from .shortcut import Shortcut
from .signature import parts_of_sparse
from .timing import Timing

DISABLE_VARIABLE = "REFFLUID_DISABLE"
"""Names, with commas between, the passes to leave out."""

MOST_DECISIONS = 16
"""How many kinds of input one place in a program is compiled for, before others fall back."""

MOST_WASTED = 3
"""How often a place is compiled anew, in vain, for sizes that no plan fits."""

LookUp = Callable[[str], Value | None]


class Compilation:
    """All that has been decided for one version of a program and one fetch list."""

    def __init__(self, run: Run, runtime: Runtime, disabled: Sequence[str]) -> None:
        self._analysis, self._runtime = Analysis(run.program, run.fetches), runtime
        self._disabled = [*disabled, *os.environ.get(DISABLE_VARIABLE, "").split(",")]
        self._decisions: dict[Operator, list[Decision]] = defaultdict(list)
        self._wasted: Counter[Operator] = Counter()
        self.shortcut: Shortcut | None = None

    def candidates(self, block: Block, position: int, look_up: LookUp) -> Iterator[Decision]:
        """The decisions for inputs of these types, and if none of them will do, a new one."""
        operator = block.ops[position]
        known, is_new_type, seen = self._decisions[operator], True, 0
        while True:
            for decision in known[seen:]:
                seen += 1
                if decision.signature.matches(look_up):
                    is_new_type = False
                    yield decision
            with threads.compiling.current:
                if seen < len(known):
                    continue  # another thread has just compiled, perhaps the very same
                if seen >= MOST_DECISIONS or not (
                    is_new_type or self._wasted[operator] < MOST_WASTED
                ):
                    return
                new = decide(
                    self._analysis, block, position, look_up, self._runtime, self._disabled
                )
                known.append(new)
                break
        yield new
        self._wasted[operator] += 1


class CompilingBackend(Backend):
    def __init__(self, runtime: Runtime, disabled: Sequence[str] = ()) -> None:
        self.runtime, self.disabled = runtime, disabled

    def run(self, run: Run, report: Report | None = None) -> list[Value]:
        if (scope := self.runtime.view_of(run.scope)) is not run.scope:
            run = dataclasses.replace(run, scope=scope)
        try:
            values = self._run(run, report)
        except (MemoryError, OverflowError, ValueError) as error:
            if isinstance(error, ReffluidError):
                raise
            if isinstance(error, MemoryError):
                raise failure_of("this run", error) from None
            if not isinstance(error, OverflowError) and not is_lack_of_memory(error):
                raise
            # Some number is beyond 64 bits, so no plan has run. The reference finds the op.
            values = Interpreter(run).execute()
        finally:
            interrupts.release()
        return [LoDTensor(x.data, x.lod) if isinstance(x, Resident) else x for x in values]

    def _run(self, run: Run, report: Report | None) -> list[Value]:
        compilation = remembered(
            run.program,
            (self, run.fetches),
            lambda _: Compilation(run, self.runtime, self.disabled),
        )
        shortcut = compilation.shortcut
        if shortcut and shortcut.satisfies(report) and (values := shortcut.run(run)) is not None:
            return values
        compilation.shortcut = None
        with contextlib.ExitStack() as at_exit:
            interpreter = _RegionInterpreter(run, compilation, report, at_exit)
            values = interpreter.execute()
        whole = interpreter.whole
        if whole and whole.region and Shortcut.is_possible(run, whole.region):
            compilation.shortcut = Shortcut(run, whole.signature, whole.region)
        return values

    def claims(self) -> Claims:
        left_out = {f"without {name}": [name] for name in OPTIONAL} | {"without passes": OPTIONAL}
        return Claims(
            frozenset(RULES.keys() & REGISTRY.keys()),
            self.runtime.kernels(),
            {name: CompilingBackend(other) for name, other in self.runtime.variants().items()},
            {name: CompilingBackend(self.runtime, names) for name, names in left_out.items()},
        )


def _owner(memory: Memory) -> Memory:
    return memory if (base := getattr(memory, "base", None)) is None else base


class _RegionInterpreter(Interpreter):
    def __init__(
        self,
        run: Run,
        compilation: Compilation,
        report: Report | None,
        at_exit: contextlib.ExitStack,
    ) -> None:
        super().__init__(run)
        self.compilation, self.report = compilation, report
        self.timing = None if report is None or report.costs is None else Timing(report.costs)
        self.at_exit = at_exit
        self.has_fallen_back = False
        self.replaying = False
        self.whole: Decision | None = None
        """What ran, if it was one region."""
        self.reasons: dict[Operator, str] = {}

    def run_block(self, frame: Frame) -> None:
        if self.replaying:
            return super().run_block(frame)
        operators, position = frame.block.ops, 0
        while position < len(operators):
            position += self._advance(frame, position)

    def _advance(self, frame: Frame, position: int) -> int:
        """Run one region or one op, and return how many ops that was."""
        seen: dict[str, Any] = {}

        def look_up(name: str) -> Value | None:
            value = seen[name] = self._peek(frame, name)
            if isinstance(value, SparseRows):
                seen.update(parts_of_sparse(name, value))
            return value

        operator, misfit = frame.block.ops[position], None
        for decision in self.compilation.candidates(frame.block, position, look_up):
            if self.report is not None:
                # The first decision to look at a whole loop knows best why it was refused.
                self.reasons = decision.reasons | self.reasons
            if (region := decision.region) is None:
                self._fall_back([operator], frame, self.reasons.get(operator, ""))
                return 1
            inputs = [seen[name] for name in region.inputs]
            try:
                self._run_region(region, frame, position, inputs, region.prepare(inputs))
                if frame is self.top and len(region.operators) == len(frame.block.ops):
                    self.whole = decision
                return len(region.operators)
            except GuardFailed:
                misfit = region, "this batch is empty, or its sizes do not fit"
            except BadData:
                misfit = region, "an index is out of range, or its data does not fit in another way"
                break
        if misfit is not None:
            return self._replay(misfit[0], frame, misfit[1])
        self._fall_back([operator], frame, "its inputs have had too many different types")
        return 1

    def _peek(self, frame: Frame, name: str) -> Value | None:
        """The current value of `name`. Most are parameters, which need no binding just for this."""
        variable = self.top.block.vars.get(name)
        is_stored = variable and variable.persistable and name not in self.top.bindings
        if frame is self.top and is_stored and (stored := self.run.scope.read(name)):
            return stored
        binding = self.find(frame, name)
        return None if binding is None else binding.value

    def _run_region(
        self,
        region: Region,
        frame: Frame,
        position: int,
        inputs: list[LoDTensor],
        needed: list[Any],
    ) -> None:
        sources = [self.read(frame, export.name) for export in region.gradients]
        overwrite = bool(region.overwritten) and self._may_commit(region, frame, position)
        versions = self._versions(region, inputs)
        if overwrite:
            self._copy_for_the_scope()
        launch, values = region.run(inputs, versions, needed, overwrite, self.timing)
        if overwrite:
            bindings = self._after_updates(region, inputs, values)
        else:
            bindings = {name: self.write(frame, name, value) for name, value in values}
        if sources:
            targets = [bindings[name] for name in region.targets]
            self.tape.record(RegionStep(region, launch, sources, targets))
        if self.report is not None and not self.report.native.issuperset(region.operators):
            self.report.compiled.append(region.listing())
            self.report.regions.append(summary(region.operators, region.plan))
            self.report.native.update(dataflow.walk(region.operators))
        if self.report is not None:
            self.report.native_gradients |= region.differentiated
            self.report.kernels |= region.kernels

    def _copy_for_the_scope(self) -> None:
        """Before updates in place, since a lack of memory after them would leave half a step."""
        for name, value in self.to_commit.items():
            if isinstance(value, LoDTensor) and not isinstance(value, Resident):
                self.to_commit[name] = own = value.with_data(as_array(value.data, copy=True))
                self.unshared.add(own)

    def _after_updates(
        self, region: Region, inputs: list[LoDTensor], values: Iterator[tuple[str, Value]]
    ) -> dict[str, Binding]:
        """There is no way back, so the scope gets the whole step even if a fetch does not fit."""
        self.to_commit |= {name: inputs[index] for name, index in region.overwritten.items()}
        bindings = {}
        try:
            for name, value in values:
                bindings[name] = self.write(self.top, name, value)
                if name in region.new_arrays and type(value) is LoDTensor:
                    self.unshared.add(value)
        except MemoryError:
            self.commit()
            raise
        return bindings

    def _versions(self, region: Region, inputs: list[LoDTensor]) -> object:
        """What tells whether the region's weights have changed, or None if one of them was fed."""
        versions = []
        for index in region.weights:
            variable = self.run.scope.find_var(name := region.inputs[index])
            if variable is None or self.run.scope.read(name) is not inputs[index]:
                return None
            versions.append((variable.get_tensor(), variable.get_tensor().version))
        return versions

    def _may_commit(self, region: Region, frame: Frame, position: int) -> bool:
        """Whether the region may update the scope's own arrays: nothing can fail after it."""
        if frame is not self.top or position + len(region.operators) < len(frame.block.ops):
            return False
        if self.run.fetches_must_be_dense and not region.gives_lod.isdisjoint(self.run.fetches):
            return False
        for name in self.run.fetches:
            if name not in region.exported:
                try:
                    self.fetch(name)
                except ReffluidError:
                    return False  # it fails later, unless the region has an error of its own
        names = set(region.overwritten)
        if not names.isdisjoint(self.to_commit):
            return False  # fed, or written earlier: the array may be the user's, or shared
        fed = {id(value.data) for value in self.run.feeds.values() if isinstance(value, LoDTensor)}
        if any(id(self._stored(name)) in fed for name in names):
            return False  # the scope's own tensor was fed under another name
        return not (self.has_fallen_back and self._has_views_of(names, region))

    def _stored(self, name: str) -> Memory | None:
        value = self.run.scope.read(name)
        return None if value is None else memory_of(value)

    def _has_views_of(self, names: set[str], region: Region) -> bool:
        """Whether a reference op has left a value, still needed, that shares one's memory."""
        owners = {id(_owner(self._stored(name))) for name in names}
        needed = {*self.run.fetches, *self.to_commit, *region.inputs} - names
        values = [self.top.bindings[name].value for name in needed & self.top.bindings.keys()]
        if not all(isinstance(value, LoDTensor) for value in values):
            return True
        memories = [memory_of(value) for value in values if isinstance(value, LoDTensor)]
        return any(id(_owner(each)) in owners for each in memories)

    def _replay(self, region: Region, frame: Frame, reason: str) -> int:
        """The reference raises the error, if there is one, in the same words as everywhere."""
        self.replaying = True
        self._fall_back(region.operators, frame, reason)
        self.replaying = False
        return len(region.operators)

    def _fall_back(self, operators: list[Operator], frame: Frame, reason: str) -> None:
        if not self.has_fallen_back:
            # NumPy's threads spin after a product, on the very cores that ours need.
            self.at_exit.enter_context(threads.one_blas_thread())
            self.has_fallen_back = True
        if self.report is not None:
            noted = dataflow.walk(operators) if self.replaying else operators
            self.report.fallbacks.update(dict.fromkeys(noted, reason))
        for operator in operators:
            with self.timing.of_fallback(operator) if self.timing else contextlib.nullcontext():
                self.run_op(operator, frame)
