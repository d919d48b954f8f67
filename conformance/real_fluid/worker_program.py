"""One of our programs, built again op by op on Fluid, with Fluid's backward pass in place of ours.

Each op is added as a layer would add it, so Fluid fills in its defaults and infers its shapes.
This is Python 3.7.
"""

from __future__ import annotations

from typing import Any, Sequence

import paddle.fluid as fluid

L, Kind = fluid.layers, fluid.core.VarDesc.VarType


class Rebuilt:
    """`stopped` has the variables to stop for each `backward` op. `in_use` has the attributes,
    each as `type.attribute`, that Fluid must not ignore."""

    def __init__(
        self, source: Any, stopped: list[set[str]], in_use: set[str], fetches: Sequence[str]
    ) -> None:
        self.program, self._stopped, self._in_use = fluid.Program(), iter(stopped), in_use
        self._renamed: dict[str, str] = {}
        ops = [op for block in source.blocks for op in block.ops]
        self._gradients = {n for op in ops if op.type == "backward" for n in op.output("Gradients")}
        self._needed = {*fetches, *(name for op in ops for name in op.input_arg_names)}
        with fluid.program_guard(self.program), fluid.unique_name.guard("adapter_"):
            self._copy_block(source.global_block())
            self.fetches = [self._fetchable(name) for name in fetches]

    def persistables(self) -> list[str]:
        variables = self.program.global_block().vars.values()
        return [v.name for v in variables if v.persistable and v.type == Kind.LOD_TENSOR]

    def _copy_block(self, source: Any) -> None:
        for variable in source.vars.values():
            if variable.name not in self._gradients:
                self._copy_variable(variable)
        for op in source.ops:
            self._differentiate(op) if op.type == "backward" else self._copy_op(op)

    def _copy_variable(self, variable: Any) -> None:
        details = {"name": variable.name, "type": variable.type}
        if variable.type in (Kind.LOD_TENSOR, Kind.LOD_TENSOR_ARRAY, Kind.SELECTED_ROWS):
            details.update(dtype=variable.dtype, shape=variable.shape)
        if variable.type in (Kind.LOD_TENSOR, Kind.LOD_TENSOR_ARRAY):
            details.update(lod_level=variable.lod_level)
        self.program.current_block().create_var(persistable=variable.persistable, **details)

    def _copy_op(self, op: Any) -> None:
        attrs = op.all_attrs()
        if "sub_block" in attrs:
            body = self.program._create_block()
            self._copy_block(attrs["sub_block"])
            self.program._rollback()
            attrs["sub_block"] = body
        inputs = {slot: self._variables(op.input(slot)) for slot in op.input_names}
        outputs = {slot: self._variables(op.output(slot)) for slot in op.output_names}
        block = self.program.current_block()
        copy = block.append_op(type=op.type, inputs=inputs, outputs=outputs, attrs=attrs)
        for name in attrs:
            if f"{op.type}.{name}" in self._in_use and not copy.has_attr(name):
                raise NotImplementedError(f"{op.type} has no attribute {name}")

    def _variables(self, names: Sequence[str]) -> list[Any]:
        block = self.program.current_block()
        return [block._var_recursive(self._renamed.get(name, name)) for name in names]

    def _differentiate(self, op: Any) -> None:
        """Through `append_backward`, which is the way that most of Fluid's users go."""
        if op.block.idx:
            raise NotImplementedError("the adapter has no backward pass inside a loop or branch")
        stopped = next(self._stopped)
        for variable in self.program.list_vars():
            variable.stop_gradient = variable.name in stopped
        pairs = zip(op.attr("sources"), op.output("Gradients"))
        wanted = {name: self._variables([n])[0] for n, name in pairs if name in self._needed}
        sources = [source.name for source in wanted.values()]
        found = {v.name: d for v, d in fluid.backward.append_backward(self._loss(op), sources)}
        for name, source in wanted.items():
            gradient = found.get(source.name)  # where Fluid gives none, it is saying zero
            self._renamed[name] = (L.zeros_like(source) if gradient is None else gradient).name

    def _loss(self, op: Any) -> Any:
        """What `append_backward` was given, or else the sum that `gradients` differentiates."""
        terms = self._variables(op.input("Targets"))
        if op.attr("op_role") & int(fluid.core.op_proto_and_checker_maker.OpRole.Loss):
            return terms[0]
        seeds = self._variables(op.input("Seeds")) if op.attr("seeded") else []
        for position, seed in zip(op.attr("seeded"), seeds):
            terms[position] = L.elementwise_mul(terms[position], seed)
        totals = [L.reduce_sum(term) for term in terms]
        return totals[0] if len(totals) == 1 else L.sums([L.cast(t, "float64") for t in totals])

    def _fetchable(self, name: str) -> str:
        """Fluid cannot fetch sparse rows, but it can add them to zeros."""
        [variable] = self._variables([name])
        if variable.type != Kind.SELECTED_ROWS:
            return variable.name
        return L.sums([L.zeros(list(variable.shape), variable.dtype), variable]).name
