"""A backend with three ops of its own, gradients included. The reference runs all other programs.

cd examples && reffluid conform --backend tiny_backend:TinyBackend --only tanh sequence_reverse
"""

from itertools import pairwise

import numpy as np

from reffluid import Backend, Claims, ReferenceBackend, Report


def reverse_sequences(data, lod):
    rows = [row for start, end in pairwise(lod[-1]) for row in reversed(range(start, end))]
    return data[np.array(rows, int)]


# Each op's forward(x) and gradient(x, d_out). x has `data` and `lod`; the others are arrays.
KERNELS = {
    "tanh": (lambda x: np.tanh(x.data), lambda x, d_out: d_out / np.cosh(x.data) ** 2),
    "square": (lambda x: x.data * x.data, lambda x, d_out: 2 * x.data * d_out),
    "sequence_reverse": (
        lambda x: reverse_sequences(x.data, x.lod),
        lambda x, d_out: reverse_sequences(d_out, x.lod),
    ),
}


class NotMine(Exception):
    """Why the reference must take this run. It also raises the right error for bad input."""


class TinyBackend(Backend):
    kernels = KERNELS

    def claims(self):
        kernels = {(name, dtype) for name in self.kernels for dtype in ("float32", "float64")}
        return Claims(ops=frozenset(self.kernels), kernels=frozenset(kernels))

    def run(self, run, report=None):
        report = report or Report()
        try:
            with np.errstate(all="ignore"):  # NaN and infinity are values like any other
                values, tape = self.evaluate(run)
        except NotMine as why:
            report.fallbacks |= {op: str(why) for block in run.program.blocks for op in block.ops}
            return ReferenceBackend().run(run)
        report.native |= set(tape)
        report.kernels |= {(op.type, values[op.input("X")[0]].dtype.name) for op in tape}
        if run.program.global_block().ops[-1].type == "backward":
            report.native_gradients |= set(tape)
        return [values[name] for name in run.fetches]

    def evaluate(self, run):
        """Every variable's value, and the ops that ran."""
        block, values, tape = run.program.global_block(), dict(run.feeds), []
        for op in block.ops:
            names = op.input_arg_names + op.output_arg_names
            if any(block.var(name).persistable for name in names if block.has_var(name)):
                raise NotMine("it uses the scope")
            if not values.keys() >= set(op.input_arg_names):
                raise NotMine("an input has no value")
            if op.type == "backward" and op is block.ops[-1]:
                self.differentiate(op, tape, values)
            elif op.type in self.kernels and values.keys().isdisjoint(op.output_arg_names):
                x = values[op.input("X")[0]]
                if x.dtype.kind != "f" or (op.type == "sequence_reverse" and not x.lod):
                    raise NotMine(f"{op.type} is given {x}")
                values[op.output_arg_names[0]] = x.with_data(self.kernels[op.type][0](x))
                tape.append(op)
            else:
                raise NotMine(f"there is no kernel for this {op.type}")
        if not tape or run.fetches_must_be_dense or not values.keys() >= set(run.fetches):
            raise NotMine("its fetches need checking")
        return values, tape

    def differentiate(self, backward, tape, values):
        gradients = {name: np.zeros_like(value.data) for name, value in values.items()}
        seeds = dict(zip(backward.attr("seeded"), backward.input("Seeds"), strict=True))
        for position, name in enumerate(backward.input("Targets")):
            if position in seeds and values[seeds[position]].shape != values[name].shape:
                raise NotMine("a seed does not fit its target")
            gradients[name] += values[seeds[position]].data if position in seeds else 1
        for op in reversed(tape):
            x, out = op.input("X")[0], op.output_arg_names[0]
            if {x, out} <= set(backward.attr("path")):
                gradients[x] += self.kernels[op.type][1](values[x], gradients[out])
        for source, name in zip(
            backward.attr("sources"), backward.output("Gradients"), strict=True
        ):
            values[name] = values[source].with_data(gradients[source])
