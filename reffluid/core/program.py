"""Programs: blocks of ops over named variables, in Fluid's own representation."""

import contextlib
from collections.abc import Iterator
from typing import Any

from .block import Block
from .cloning import copy_into
from .display import lines_html
from .errors import UnsupportedError
from .operator import OpRole
from .pseudocode import Pseudocode
from .variable import Parameter, Variable

DEEPEST_NESTING = 100
"""Blocks within blocks are run by recursion, for which Python has only so much room."""


class Program:
    """Blocks of ops. Block 0 runs; every other block is the body of an op in its parent."""

    def __init__(self) -> None:
        self.blocks = [Block(self, 0, -1)]
        self.current_block_idx = 0
        self.current_role: int = OpRole.Forward
        self.random_seed = 0
        self._is_from_file = False  # and so, unlike what the layers build, perhaps ill-formed
        self.version = 0  # rises with every change, so that backends can cache what they compile

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    def block(self, index: int) -> Block:
        return self.blocks[index]

    def global_block(self) -> Block:
        return self.blocks[0]

    def current_block(self) -> Block:
        return self.blocks[self.current_block_idx]

    def list_vars(self) -> Iterator[Variable]:
        for block in self.blocks:
            yield from block.vars.values()

    def all_parameters(self) -> list[Parameter]:
        return [parameter for block in self.blocks for parameter in block.all_parameters()]

    def global_seed(self, seed: int = 0) -> None:
        self.random_seed = seed

    def _create_block(self, parent_idx: int | None = None) -> Block:
        """Send new ops into a fresh block, by default a child of the current one."""
        parent_idx = self.current_block_idx if parent_idx is None else parent_idx
        depth, around = 0, parent_idx
        while around >= 0:
            depth, around = depth + 1, self.blocks[around].parent_idx
        if depth > DEEPEST_NESTING:
            raise UnsupportedError(
                f"loops and branches may be nested {DEEPEST_NESTING} deep, and this is one more.",
                fix="choose among many branches with case or switch_case, which take any number.",
            )
        self.current_block_idx = len(self.blocks)
        self.blocks.append(Block(self, self.current_block_idx, parent_idx))
        self.version += 1
        return self.current_block()

    def _rollback(self) -> None:
        """Send new ops to the parent of the current block again."""
        self.current_block_idx = self.current_block().parent_idx

    @contextlib.contextmanager
    def new_block(self) -> Iterator[Block]:
        """Send new ops into a fresh child of the current block."""
        block = self._create_block()
        try:
            yield block
        finally:
            self.current_block_idx = block.parent_idx

    @contextlib.contextmanager
    def with_role(self, role: int) -> Iterator[None]:
        earlier, self.current_role = self.current_role, role
        try:
            yield
        finally:
            self.current_role = earlier

    def _backward_role_guard(self) -> contextlib.AbstractContextManager[None]:
        """Mark the ops added inside the `with` as part of the backward pass."""
        return self.with_role(OpRole.Backward)

    def _optimized_guard(self, param_and_grads: Any) -> contextlib.AbstractContextManager[None]:
        """Mark new ops as part of the update. Only distributed training read the argument."""
        return self.with_role(OpRole.Optimize)

    def _lr_schedule_guard(
        self, is_with_opt: bool = False
    ) -> contextlib.AbstractContextManager[None]:
        """Mark new ops as computing the learning rate, and with `is_with_opt` the update too."""
        return self.with_role(OpRole.LRSched | (OpRole.Optimize if is_with_opt else 0))

    def _sync_with_cpp(self) -> None:
        """Nothing to do: there is no second copy of the program."""

    def clone(self, for_test: bool = False) -> "Program":
        """An independent copy, whose variables have the same names and so the same stored values.

        `for_test` sets `is_test` on the ops that have it. If the program trains, it also leaves
        out the backward, update and learning-rate ops, the ops that need their results, and the
        blocks and variables that only those use. What `gradients` added is part of the model, and
        a program that merely has a schedule keeps all its ops.
        """
        twin = Program()
        twin.random_seed, twin._is_from_file = self.random_seed, self._is_from_file
        copy_into(twin, self, for_test)
        return twin

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        return "\n".join(map(str, Pseudocode().of_program(self)))

    def __repr__(self) -> str:
        return self.to_string()

    def _repr_html_(self) -> str:
        return lines_html(Pseudocode().of_program(self))
