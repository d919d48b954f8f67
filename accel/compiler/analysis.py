"""Facts about a whole program, for one fetch list, that each of its regions relies on."""

from collections import Counter
from collections.abc import Sequence

from reffluid.core import dataflow
from reffluid.core.block import Block
from reffluid.core.errors import OP_FAILURES
from reffluid.core.gradient_flow import read_densely
from reffluid.core.operator import Operator
from reffluid.core.program import Program
from reffluid.core.types import TypeCode
from reffluid.core.variable import Variable


class Analysis:
    def __init__(self, program: Program, fetches: Sequence[str]) -> None:
        self.fetches = frozenset(fetches)
        self.misfits = (*OP_FAILURES, AssertionError) if program._is_from_file else ()
        """What the compiler may raise on ops that no layer would have put together.

        The reference then runs them, and words the error. For a built program it would be a bug.
        """
        top = program.global_block()
        self._last_read: dict[int, dict[str, int]] = {}
        self._owner = {op.sub_block.idx: op for op in dataflow.walk(top.ops) if op.sub_block}

        self.operator_count = sum(len(block.ops) for block in program.blocks)
        self.levels_within = Counter[int]()
        """For each block, how deep the blocks within it go."""
        for block in program.blocks[:0:-1]:
            within = max(self.levels_within[block.parent_idx], self.levels_within[block.idx] + 1)
            self.levels_within[block.parent_idx] = within
        self.written = dataflow.names_written(top.ops)
        listed = _listed(top.ops)
        self.is_lazy = bool(listed) or any(o.attrs.get("lazy_mode") for o in dataflow.walk(top.ops))
        """Whether it matters which rows a sparse gradient lists, and not only their sum."""
        self.shows_listing = any(not x.op or x.op.type != "merge_selected_rows" for x in listed)
        """Whether their order and their repeats matter too, which only the reference keeps."""

        backwards = [index for index, op in enumerate(top.ops) if op.type == "backward"]
        self.covered = set(dataflow.walk(top.ops[: backwards[-1]] if backwards else []))
        """The ops that run before a `backward`."""
        self.contested: set[str] = set()
        """Every name that a `backward` passes through, if only the reference can follow it."""
        self.why_contested = "the program has several backward ops"
        self.sources: dict[str, str] = {}
        """Otherwise, each variable whose gradient is used, and that gradient's name."""
        self.useful: set[str] = set()
        """The names that those gradients pass through."""
        self._doubtful: set[str] = set()
        """Those of them whose gradient comes only out of a block that may not run."""
        self._last_guarded_write: dict[tuple[int, str], int] = {}
        """By block and name, the position of the last op that writes it and may not run."""
        nested = [op for op in dataflow.walk(top.ops) if op.type == "backward" and op.block.idx]
        if nested:
            self.covered, self.why_contested = (
                set(dataflow.walk(top.ops)),
                "a backward op is nested",
            )
            everywhere = [*nested, *(top.ops[index] for index in backwards)]
            self.contested = {name for op in everywhere for name in op.record.path}
        elif len(backwards) > 1 or self.shows_listing:
            if self.shows_listing:
                self.why_contested = "the rows of a sparse gradient are read without being merged"
            self.contested = {name for index in backwards for name in top.ops[index].record.path}
        elif backwards:
            self._follow(top, backwards[0])

    def _follow(self, top: Block, index: int) -> None:
        backward, later = top.ops[index], top.ops[index + 1 :]
        used = self.fetches.union(*map(dataflow.reads, later))
        pairs = zip(backward.record.sources, backward.output("Gradients"), strict=True)
        sources = {x: d_x for x, d_x in pairs if d_x in used or top.var(d_x).persistable}
        earlier, path = top.ops[:index], set(backward.record.path)
        if rebound := sorted(_rebound(top, earlier) & sources.keys()):
            # Only the tape knows which of its values are reached, and which follow from others.
            self.contested = path
            self.why_contested = f"{rebound[0]}, whose gradient is asked for, is overwritten"
            return
        sparse = {x for x, d_x in sources.items() if top.var(d_x).type == TypeCode.SELECTED_ROWS}
        targets = backward.input("Targets")
        if sparse and (dense := sorted(sparse & read_densely(earlier, path).union(targets))):
            self.contested = path
            self.why_contested = f"the gradient of {dense[0]} is declared sparse, and is not"
            return
        self.sources, links = sources, dataflow.gradient_links(earlier)
        wanted = [*sources, *_printed(earlier)]
        self.useful = dataflow.reachable(wanted, dataflow.reversed_links(links), within=path)
        guards = _guards(earlier)
        self._doubtful = self.useful & _doubtful(earlier, targets, guards)
        self._last_guarded_write = _last_writes(guards)

    def is_doubtful(self, name: str, block: Block, position: int) -> bool:
        """Whether a loop or a branch from `position` on decides if `name` gets any gradient."""
        may_be_replaced = self._last_guarded_write.get((block.idx, name), -1) >= position
        return may_be_replaced or name in self._doubtful

    def passes_gradient(self, operator: Operator) -> bool:
        """Whether a gradient that is used can go back through the op."""
        return not self.useful.isdisjoint(dataflow.reads(operator)) and not self.useful.isdisjoint(
            dataflow.writes(operator)
        )

    def is_live(self, name: str, block: Block, position: int) -> bool:
        """Whether anything may still need `name` once the ops before `position` have run."""
        if name not in block.vars or block.vars[name].persistable or name in self.fetches:
            return True
        owner = self._owner.get(block.idx)
        if owner is not None and owner.type not in ("while", "conditional_block"):
            return True  # such an op may collect its body's variables afterwards
        if block.idx not in self._last_read:
            self._last_read[block.idx] = {
                read: index for index, op in enumerate(block.ops) for read in self.reads(op)
            }
        return self._last_read[block.idx].get(name, -1) >= position

    def reads(self, operator: Operator) -> list[str]:
        if operator.type != "backward":
            return dataflow.reads(operator)
        # An unreached source gets zeros of its own shape, so its value must be there.
        return dataflow.reads(operator) + list(
            operator.record.sources if self.contested else self.sources
        )


def _guards(operators: Sequence[Operator]) -> set[Operator]:
    """The ops whose block may not run. A DynamicRNN's does, unless its batch is empty."""
    everything = list(dataflow.walk(operators))
    steps = dataflow.names_written(op for op in everything if op.type == "max_sequence_len")
    return {
        op
        for op in everything
        if op.type == "conditional_block"
        or (op.type == "while" and steps.isdisjoint(dataflow.reads(op)))
    }


def _last_writes(guards: set[Operator]) -> dict[tuple[int, str], int]:
    return {
        (block.idx, name): position
        for block in {guard.block for guard in guards}
        for position, operator in enumerate(block.ops)
        if operator in guards
        for name in dataflow.writes(operator)
    }


def _doubtful(
    operators: Sequence[Operator], targets: Sequence[str], guards: set[Operator]
) -> set[str]:
    """What is behind a guard, among the ops or within the block of another guard."""
    names = _behind_guards(operators, targets, guards)
    for guard in guards:
        assert guard.sub_block is not None
        names |= _behind_guards(guard.sub_block.ops, dataflow.writes(guard), guards)
    return names


def _behind_guards(
    operators: Sequence[Operator], exits: Sequence[str], guards: set[Operator]
) -> set[str]:
    """What the ops write outside their guards, if it leads to the exits only through one."""
    everything = list(dataflow.walk(operators))
    if not (own := guards.intersection(everything)):
        return set()
    links = dataflow.gradient_links(operators)
    for name in dataflow.names_written(own):
        links.pop(name, None)
    within = {name for op in dataflow.walk(own) if op.sub_block for name in op.sub_block.vars}
    written = {name for op in everything for name in op.output_arg_names}
    return written - within - dataflow.reachable(exits, links)


def _listed(operators: Sequence[Operator]) -> list[Variable]:
    """The sparse gradients whose rows are read."""
    readers = (op for op in dataflow.walk(operators) if op.type == "get_tensor_from_selected_rows")
    return [op.block._var_recursive(op.input("X")[0]) for op in readers]


def _printed(operators: Sequence[Operator]) -> list[str]:
    """The variables whose gradient a Print uses by showing it, or a Python function may."""
    prints = [op for op in dataflow.walk(operators) if op.type == "print"]
    calls = [op for op in dataflow.walk(operators) if op.type == "py_func"]
    shown = [op.input("In")[0] for op in prints if op.record.print_phase != "FORWARD"]
    return shown + [x for op in calls if op.record.backward_callable_id >= 0 for x in op.input("X")]


def _rebound(top: Block, operators: Sequence[Operator]) -> set[str]:
    """The variables whose gradient depends on which values they have had, and how many."""
    writers = Counter(name for op in operators for name in dataflow.writes(op))
    return {
        name
        for name, variable in top.vars.items()
        if writers[name] + (variable.persistable or variable.is_data) > 1
    }
