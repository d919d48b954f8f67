"""Run some ops or others, as one boolean decides: `cond`, `case`, `switch_case` and Switch."""

import contextlib
import itertools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from ...core import dataflow
from ...core.errors import DTypeError, ProgramError
from ...core.types import INT64, TypeCode
from ...core.variable import Variable
from .._builder import Builder, current_block
from ._control import append_control_op, require_callable, require_condition, variables_in
from .comparison import equal, logical_and, logical_not, logical_or
from .creation import assign, cast, fill_constant
from .utils import assert_same_structure, map_structure, pack_sequence_as

__all__ = [
    "ConditionalBlock",
    "Switch",
    "case",
    "cond",
    "select_input",
    "select_output",
    "switch_case",
]

Branch = Callable[[], Any]

MOST_IN_A_ROW = 16
"""Up to so many cases are each nested in the one before, as Fluid has them."""


class ConditionalBlock:
    """The ops of `with branch.block():` run at most once, as `conditional_block` specifies."""

    def __init__(
        self, inputs: Sequence[Variable], is_scalar_condition: bool = False, name: str | None = None
    ) -> None:
        self.name = Builder("conditional_block", name).name
        self.inputs = variables_in(inputs, "the inputs of a ConditionalBlock")
        self.is_scalar_condition = is_scalar_condition

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        outer = current_block()
        with outer.program.new_block() as body:
            yield
        scope = outer.create_var(type=TypeCode.STEP_SCOPES)
        append_control_op(
            outer,
            "conditional_block",
            {"Cond": self.inputs, "Input": dataflow.outer_reads(body)},
            {"Out": dataflow.outer_writes(body), "Scope": scope},
            {"sub_block": body, "is_scalar_condition": self.is_scalar_condition},
        )


def select_input(inputs: Sequence[Variable], mask: Variable) -> Variable:
    """The one of `inputs` that `mask` numbers."""
    out = current_block().create_var()
    return Builder("select_input").op("select_input", {"X": list(inputs), "Mask": mask}, out=out)


def select_output(input: Variable, outputs: Sequence[Variable], mask: Variable) -> Any:
    """Assign `input` to the one of `outputs` that `mask` numbers."""
    current_block().append_op("select_output", {"X": input, "Mask": mask}, {"Out": outputs})
    for output in outputs:
        output.var_type = input.var_type
    return outputs


def cond(
    pred: Variable,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
) -> Any:
    """What `true_fn()` returns if `pred` is true, and else what `false_fn()` returns.

    Both must return Variables nested in the same way, or both nothing. Only the ops that a function
    itself adds are conditional: what it merely refers to has been computed already.
    """
    require_condition(pred, "cond")
    start = len(current_block().ops)
    if_true = None if true_fn is None else _branch(pred, true_fn, "true_fn")
    pred = _as_it_was(pred, start)
    if_false = None if false_fn is None else _branch(logical_not(pred), false_fn, "false_fn")
    if if_true is None and if_false is None:
        return None
    if if_true is None or if_false is None:
        raise ProgramError(
            f"only the {'false' if if_true is None else 'true'} branch returns a value.",
            fix="return values of the same structure from every branch, or from none.",
        )
    assert_same_structure(if_true, if_false, check_types=False)
    mask = cast(_as_it_was(pred, start), "int32")
    return map_structure(lambda no, yes: select_input([no, yes], mask), if_false, if_true)


def _as_it_was(pred: Variable, start: int) -> Variable:
    """The condition as it stood before op number `start`, even if a branch has assigned to it."""
    block = current_block()
    if not any(
        pred.name in operator.output_arg_names
        for operator in block.ops[start:]
        if operator.sub_block
    ):
        return pred
    copy = block.create_var()
    block._insert_op(start, "assign", {"X": pred}, {"Out": copy})
    return copy


def _branch(taken: Variable, function: Branch, what: str) -> Any:
    """Build `function` under a condition, and copy its results to variables outside."""
    require_callable(function, what)
    outer = current_block()
    with ConditionalBlock([taken], is_scalar_condition=True).block():
        results = function()
        if results is None:
            return None
        values = variables_in(results, f"what {what} returns")
        return pack_sequence_as(results, [assign(value, outer.create_var()) for value in values])


def case(
    pred_fn_pairs: Sequence[tuple[Variable, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """The result of the first function whose condition is true, or else that of `default`.

    Without a `default`, the last function takes its place.
    """
    pairs = _pairs(pred_fn_pairs, "pred_fn_pairs", "(condition, function)")
    for pred, _ in pairs:
        require_condition(pred, "case")
    return _first_true(pairs, pairs.pop()[1] if default is None else default)


def switch_case(
    branch_index: Variable,
    branch_fns: Mapping[int, Branch] | Sequence[Branch] | Sequence[tuple[int, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """The result of the function numbered `branch_index`, or if there is none, that of `default`.

    Without a `default`, the function with the highest number takes its place.
    """
    if not isinstance(branch_index, Variable) or branch_index.var_type.dtype.kind not in "iu":
        raise DTypeError(
            f"switch_case needs an integer Variable as its index, not {branch_index!r}.",
            fix="make one with fill_constant or cast.",
        )
    pairs = _numbered(branch_fns)
    default = pairs.pop()[1] if default is None else default
    index = branch_index if branch_index.var_type.dtype == INT64 else cast(branch_index, "int64")
    tests = [(equal(index, fill_constant([1], "int64", n)), function) for n, function in pairs]
    return _first_true(tests, default)


def _first_true(pairs: Sequence[tuple[Variable, Branch]], default: Branch) -> Any:
    require_callable(default, "default")
    if not pairs:
        return default()
    if len(pairs) <= MOST_IN_A_ROW:
        return cond(*pairs[0], lambda: _first_true(pairs[1:], default))
    any_so_far = list(itertools.accumulate((pred for pred, _ in pairs), logical_or))
    functions = [*(function for _, function in pairs), default]

    def among(start: int, stop: int) -> Any:
        if (middle := (start + stop) // 2) == start:
            return functions[start]()
        return cond(
            any_so_far[middle - 1], lambda: among(start, middle), lambda: among(middle, stop)
        )

    return among(0, len(functions))


def _pairs(given: Any, what: str, form: str) -> list[tuple[Any, Branch]]:
    is_list = isinstance(given, list | tuple) and len(given) > 0
    if not is_list or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in given):
        raise DTypeError(
            f"{what} must be a list of one or more {form} pairs.",
            fix=f"write [{form}, ...].",
        )
    for _, function in given:
        require_callable(function, f"each branch of {what}")
    return [(key, function) for key, function in given]


def _numbered(branch_fns: Any) -> list[tuple[int, Branch]]:
    if isinstance(branch_fns, Mapping):
        branch_fns = list(branch_fns.items())
    elif isinstance(branch_fns, list | tuple) and all(map(callable, branch_fns)):
        branch_fns = list(enumerate(branch_fns))
    pairs = _pairs(branch_fns, "branch_fns", "(number, function)")
    keys = [key for key, _ in pairs]
    if not all(isinstance(key, numbers.Integral) for key in keys):
        raise DTypeError(f"branches cannot be numbered {keys}.", fix="use Python integers.")
    if len(set(keys)) < len(keys):
        raise ProgramError(f"the branch numbers {keys} repeat.", fix="use each number once.")
    return sorted(pairs, key=lambda pair: pair[0])


class Switch:
    """Run the block of the first true `with switch.case(condition):`, or else `switch.default()`.

    A block has an effect only through outer variables, as by `assign(value, outer)`.
    """

    def __init__(self, name: str | None = None) -> None:
        self.name = Builder("switch", name).name
        self._is_open = False
        self._none_so_far: Variable | None = None

    def __enter__(self) -> Self:
        self._is_open = True
        return self

    def __exit__(self, exc_type: Any, exc_val: Any, exc_tb: Any) -> None:
        self._is_open = False

    def case(self, condition: Variable) -> contextlib.AbstractContextManager[None]:
        if not self._is_open:
            raise ProgramError(
                "case was called outside its Switch.", fix="call it inside `with Switch() as s:`."
            )
        require_condition(condition, "a case of Switch")
        earlier, self._none_so_far = self._none_so_far, logical_not(condition)
        if earlier is not None:
            self._none_so_far = logical_and(earlier, self._none_so_far)
            condition = logical_and(earlier, condition)
        return ConditionalBlock([condition], is_scalar_condition=True).block()

    def default(self) -> contextlib.AbstractContextManager[None]:
        if self._none_so_far is None:
            raise ProgramError("a Switch has a default but no case.", fix="put the cases first.")
        return ConditionalBlock([self._none_so_far], is_scalar_condition=True).block()
