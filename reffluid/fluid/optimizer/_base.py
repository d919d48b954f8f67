"""What every optimizer does: differentiate, clip, regularize, and add an update per parameter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NoReturn

from ...core import unique_name
from ...core.block import Block
from ...core.errors import ProgramError, UnsupportedError
from ...core.operator import Operator, OpRole
from ...core.program import Program
from ...core.record import spec_of
from ...core.types import TypeCode
from ...core.variable import Variable
from .. import clip
from .._builder import state_variable
from .._training import is_number
from ..backward import Names, append_backward
from ..framework import default_main_program, program_guard
from ..regularizer import append_regularization_ops

Pair = tuple[Variable, Variable]
Pairs = list[Pair]


class Optimizer:
    """The base of the optimizers.

    A subclass names its op in `type`, maps that op's state slots to accumulator names in `_state`,
    and sets `_attrs`. It may instead override Fluid's hooks: `_create_accumulators`,
    `_append_optimize_op` and `_finish_update`.
    """

    type: str
    _state: ClassVar[Mapping[str, str]] = {}

    def __init__(
        self,
        learning_rate: float | Variable,
        parameter_list: Names = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        if not is_number(learning_rate) and not isinstance(learning_rate, Variable):
            raise ProgramError(
                f"the learning rate is a {type(learning_rate).__name__}.",
                fix="give a Python float, or a Variable of shape [1].",
            )
        if grad_clip is not None:
            clip.require_clip(grad_clip)
        self.regularization = regularization
        self._learning_rate = learning_rate
        self._parameter_list = None if parameter_list is None else list(parameter_list)
        self._grad_clip = grad_clip
        self._name = name
        self._dtype = TypeCode.FP32
        self._attrs: dict[str, Any] = {}
        self._learning_rate_map: dict[Program, Variable] = {}
        self._accumulators: dict[str, dict[str, Variable]] = defaultdict(dict)
        self._accumulator_names: list[str] = []

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names = None,
        no_grad_set: Names = None,
    ) -> tuple[list[Operator], Pairs]:
        """Add `backward`, then the updates. Returns those, and (parameter, gradient) pairs."""
        params_grads = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, params_grads), params_grads

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names = None,
        no_grad_set: Names = None,
        callbacks: Any = None,
    ) -> Pairs:
        """The first half of `minimize`: `append_backward`, with each variable's `error_clip`."""
        if not isinstance(loss, Variable):
            raise ProgramError(
                f"the loss is a {type(loss).__name__}.",
                fix="pass one Variable; add several up with layers.sums.",
            )
        self._dtype = loss.dtype
        callbacks = [*(callbacks or ()), clip.error_clip_callback]
        return append_backward(loss, parameter_list or self._parameter_list, no_grad_set, callbacks)

    def apply_optimize(
        self, loss: Variable, startup_program: Program | None, params_grads: Pairs
    ) -> list[Operator]:
        """`apply_gradients` in the program of `loss`."""
        with program_guard(loss.block.program, startup_program):
            return self.apply_gradients(params_grads)

    def apply_gradients(self, params_grads: Iterable[Pair]) -> list[Operator]:
        """The second half of `minimize`: clip, regularize, and update. Returns the update's ops.

        A pair whose gradient is None is skipped.
        """
        pairs = sorted(params_grads, key=lambda pair: pair[0].name)
        pairs = (self._grad_clip or clip.append_gradient_clip_ops)(pairs)
        return self._create_optimization_pass(append_regularization_ops(pairs, self.regularization))

    def get_opti_var_name_list(self) -> list[str]:
        """The names of the accumulators."""
        return list(self._accumulator_names)

    def _create_optimization_pass(self, parameters_and_grads: Pairs) -> list[Operator]:
        pairs = [
            (param, grad)
            for param, grad in parameters_and_grads
            if grad is not None and getattr(param, "trainable", True)
        ]
        program = default_main_program()
        block = program.current_block()
        start = len(block.ops)
        with program.with_role(OpRole.Optimize):
            self._create_accumulators(block, [param for param, _ in pairs])
            self._create_global_learning_rate()
            for pair in pairs:
                self._append_optimize_op(block, pair)
            self._finish_update(block, pairs)
        return block.ops[start:]

    def _create_accumulators(self, block: Block, parameters: Sequence[Variable]) -> None:
        for param in parameters:
            for name in self._state.values():
                self._add_accumulator(name, param, **self._accumulator_options(name))

    def _accumulator_options(self, name: str) -> dict[str, Any]:
        """Arguments for `_add_accumulator`, if zeros in the parameter's shape will not do."""
        return {}

    def _append_optimize_op(self, block: Block, param_and_grad: Pair) -> Operator:
        param, grad = param_and_grad
        spec = spec_of(self.type)
        state = {slot: self._get_accumulator(name, param) for slot, name in self._state.items()}
        updated = {"Param": param, **state}
        inputs = {**updated, "Grad": grad}
        if any(slot.name == "LearningRate" for slot in spec.inputs):
            inputs["LearningRate"] = self._create_param_lr(param_and_grad)
        attrs = self._attrs_for(param)
        for slot, attribute in spec.overrides.items():
            if isinstance(attrs[attribute], Variable):
                inputs[slot] = attrs.pop(attribute)
        # The outputs are Param and the state in the order of `_state`, as far as the op writes.
        outputs = dict(zip((slot.name for slot in spec.outputs), updated.values(), strict=False))
        return block.append_op(self.type, inputs, outputs, attrs)

    def _attrs_for(self, param: Variable) -> dict[str, Any]:
        return dict(self._attrs)

    def _finish_update(self, block: Block, parameters_and_grads: Pairs) -> None:
        """Add whatever must follow the updates of all the parameters."""

    def _create_global_learning_rate(self) -> None:
        program, rate = default_main_program(), self._learning_rate
        if not isinstance(rate, Variable) and program not in self._learning_rate_map:
            name = unique_name.generate("learning_rate")
            self._learning_rate_map[program] = state_variable(name, [1], self._dtype, rate)

    def _global_learning_rate(self, program: Program | None = None) -> Variable | None:
        """The variable that holds the rate. A plain number has none until `minimize`."""
        if isinstance(self._learning_rate, Variable):
            return self._learning_rate
        return self._learning_rate_map.get(program or default_main_program())

    def _create_param_lr(self, param_and_grad: Pair) -> Variable:
        """The global rate times the parameter's own; if that is a Variable, it alone."""
        own = (getattr(param_and_grad[0], "optimize_attr", None) or {}).get("learning_rate", 1.0)
        if isinstance(own, Variable):
            return own
        rate = self._global_learning_rate()
        assert rate is not None
        with default_main_program()._lr_schedule_guard(is_with_opt=True):
            return rate if own == 1 else rate * own

    def _add_accumulator(
        self,
        name: str,
        param: Variable,
        dtype: Any = None,
        fill_value: float = 0.0,
        shape: Sequence[int] | None = None,
    ) -> Variable:
        """Declare state for a parameter. An optimizer that meets it again goes on with the same."""
        if param.name in self._accumulators[name]:
            full_name = self._accumulators[name][param.name].name
        else:
            full_name = unique_name.generate("_".join(filter(None, [param.name, self._name, name])))
            self._accumulator_names.append(full_name)
        dtype = param.dtype if dtype is None else dtype
        variable = state_variable(full_name, shape or param.shape, dtype, fill_value)
        self._accumulators[name][param.name] = variable
        return variable

    def _get_accumulator(self, name: str, param: Variable) -> Variable:
        if param.name not in self._accumulators.get(name, {}):
            raise ProgramError(
                f"this optimizer keeps no {name!r} for {param.name}.",
                fix="call minimize first; get_opti_var_name_list() then lists what it keeps.",
            )
        return self._accumulators[name][param.name]

    def current_step_lr(self) -> NoReturn:
        _dygraph_only("current_step_lr", "fetch optimizer._global_learning_rate().")

    def clear_gradients(self) -> NoReturn:
        _dygraph_only("clear_gradients", "remove the call: each run has gradients of its own.")

    def state_dict(self) -> NoReturn:
        _dygraph_only("state_dict", "save the optimizer's state with fluid.save.")

    def set_dict(self, state_dict: Any) -> NoReturn:
        _dygraph_only("set_dict", "load the optimizer's state with fluid.load.")


def _dygraph_only(method: str, fix: str) -> NoReturn:
    raise UnsupportedError(f"Optimizer.{method} is for dygraph, which is not provided.", fix=fix)
