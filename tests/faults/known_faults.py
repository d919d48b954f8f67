"""Realistic faults, each a small edit to one source file. `plant.py` puts them in one at a time."""

from dataclasses import dataclass

KERNELS, RUNTIME, COMPILER = "accel/cpu/src/kernels/", "accel/cpu/src/", "accel/compiler/"


@dataclass(frozen=True)
class Fault:
    name: str
    path: str
    right: str
    wrong: str
    likely: str
    """Patterns for the checks to try first."""

    def planted_in(self, text):
        assert text.count(self.right) == 1, f"{self.path} no longer has one {self.right!r}"
        return text.replace(self.right, self.wrong)


IN_KERNELS = [
    Fault(
        "a SIMD tail of one element is skipped",
        KERNELS + "simd.h",
        "if (i < end_) { ",
        "if (i + 1 < end_ || !i) { ",
        "op/reduce_sum/* op/softmax/*",
    ),
    Fault(
        "a NaN on the left loses a maximum",
        KERNELS + "simd.h",
        "choose((a > b) | (a != a), a, b)",
        "choose(a > b, a, b)",
        "op/elementwise_max/* op/relu/*",
    ),
    Fault(
        "a tile at the edge of a product forgets what was there",
        KERNELS + "matmul.h",
        "edge[i][j] + (out.keep ? out.data[i * out.stride + j] : 0)",
        "edge[i][j]",
        "op/mul/*",
    ),
    Fault(
        "a product's second block of depth overwrites the first",
        KERNELS + "matmul.h",
        "js.first, out->stride, has_addends || ks.first > 0}",
        "js.first, out->stride, has_addends}",
        "op/mul/* op/matmul/*",
    ),
    Fault(
        "the threads' parts leave a gap when they do not divide evenly",
        RUNTIME + "task.h",
        "{first + count * part / parts, first + count * (part + 1) / parts}",
        "{first + count / parts * part, first + count / parts * (part + 1)}",
        "op/tanh/* op/softmax/* op/mul/*",
    ),
    Fault(
        "a scattered gradient overwrites a repeated row",
        KERNELS + "reduce.h",
        "accumulate(row_of(out, index[k]), row_of(x, k), 1, task->width)",
        "copy(row_of(out, index[k]), row_of(x, k), task->width)",
        "op/gather/* op/lookup_table/*",
    ),
    Fault(
        "every tied maximum of a sequence gets the gradient",
        KERNELS + "reduce.h",
        "unclaimed = choose(wins, splat(0), unclaimed);",
        "",
        "op/sequence_pool/*",
    ),
    Fault(
        "top_k breaks a tie the other way",
        KERNELS + "ranking.h",
        "!ranks_below(x[heap[child]], x[heap[child + 1]])",
        "ranks_below(x[heap[child + 1]], x[heap[child]])",
        "op/top_k/*",
    ),
    Fault(
        "Viterbi prefers the last of equal tags",
        KERNELS + "crf.h",
        "if (ranks_below(highest, score))",
        "if (!ranks_below(score, highest))",
        "op/crf_decoding/*",
    ),
    Fault(
        "a beam's tie goes to the earlier prefix",
        KERNELS + "beam.h",
        "a.prefix < b.prefix",
        "a.prefix > b.prefix",
        "op/beam_search/*",
    ),
    Fault(
        "an index equal to the size passes its check",
        KERNELS + "integers.h",
        "id >= 0 && id < task->depth",
        "id >= 0 && id <= task->depth",
        "op/*/rejects/*",
    ),
    Fault(
        "an array slot that is written twice gives gradient to both values",
        KERNELS + "arrays.h",
        "if (held && takes) memset(held, 0, rows * bytes);",
        "",
        "program/trap/slots_written_twice program/arrays op/write_to_array/*",
    ),
    Fault(
        "a reverse loop sees the last turn's values in every turn",
        RUNTIME + "run.c",
        "previous) {\n            rf_lay_out(&loop->saved, launch, (char *)(turn + 1));",
        "previous) {",
        "program/while op/while/*",
    ),
    Fault(
        "a third thread runs the second one's lane of a scan",
        RUNTIME + "run.c",
        "+ lane * steps;",
        "+ (lane > 0) * steps;",
        "op/gru/* op/lstm/* program/threads",
    ),
    Fault(
        "a run goes on after a failed check, and updates its parameters",
        RUNTIME + "run.c",
        "in < end && !launch->status;",
        "in < end;",
        "between_runs/*",
    ),
]

IN_THE_COMPILER = [
    Fault(
        "sequences of equal length are ranked last first",
        COMPILER + "tables.py",
        '(-lengths).argsort(kind="stable")',
        'lengths.argsort(kind="stable")[::-1]',
        "program/dynamic_rnn/* op/reorder*",
    ),
    Fault(
        "an empty sequence's last row is its neighbour's",
        COMPILER + "tables.py",
        "np.where(lengths_of(offsets) > 0, offsets[1:] - 1 if last else offsets[:-1], -1)",
        "offsets[1:] - 1 if last else np.where(lengths_of(offsets) > 0, offsets[:-1], -1)",
        "op/sequence_pool/*",
    ),
    Fault(
        "sequence_pool drops the outer LoD",
        COMPILER + "rules/sequence.py",
        "(level.sequences, *x.shape[1:]), x.lod[:-1])",
        "(level.sequences, *x.shape[1:]))",
        "op/sequence_pool/*",
    ),
    Fault(
        "cast drops the LoD",
        COMPILER + "rules/numbers.py",
        "x.with_node(g.convert(x.node, _supported(as_dtype(record.out_dtype))))",
        "Tensor(g.convert(x.node, _supported(as_dtype(record.out_dtype))), x.shape)",
        "op/cast/*",
    ),
    Fault(
        "a tie of elementwise_max gives gradient to both sides",
        COMPILER + "maps.py",
        'd * g.apply("greater", larger, smaller),',
        'd * g.apply("greater_equal", larger, smaller),',
        "op/elementwise_max/* op/relu/*",
    ),
    Fault(
        "the gradient of a value used twice is overwritten, not summed",
        COMPILER + "gradient.py",
        "        return g.total(whole)",
        "        return whole[-1]",
        "program/layers",
    ),
    Fault(
        "a weight keeps the gradient of only one turn of a loop",
        COMPILER + "gradient.py",
        "_assembled(total, [_Piece(total, None), *others])",
        "_assembled(total, others) if others else total",
        "program/while op/while/*",
    ),
    Fault(
        "stop_gradient is ignored within a plan",
        COMPILER + "lowering.py",
        "value.with_node(stopped(value.node))",
        "value",
        "program/layers program/dynamic_rnn/cells program/mixed/*",
    ),
    Fault(
        "a sum over the batch is moved out of a scan",
        COMPILER + "rules/axes.py",
        "    if 0 in axes:\n        require_whole_batch(x)\n",
        "",
        "program/dynamic_rnn/across_rows",
    ),
    Fault(
        "an array made in a loop's body is made once, before it",
        COMPILER + "algorithms/arrays.py",
        "[loop.turn] if loop else []",
        "[]",
        "program/trap/arrays_of_a_body",
    ),
    Fault(
        "work is moved before a gather that leaves rows out",
        COMPILER + "passes.py",
        "p.Table) and node.inputs[1].op.covers",
        "p.Table)",
        "program/dynamic_rnn/* program/sequences",
    ),
    Fault(
        "a product over a concat takes the wrong rows of its weight",
        COMPILER + "passes.py",
        "row += a.width",
        "row = a.width",
        "program/dynamic_rnn/*",
    ),
    Fault(
        "a packed weight is stale after the weight is set",
        COMPILER + "region.py",
        "if versions is None or versions != known:",
        "if not arrays:",
        "op/mul/* op/gru/*",
    ),
    Fault(
        "a packed weight is stale after another plan's update in place",
        COMPILER + "shortcut.py",
        "scope.commit(name, self._value_of[name])",
        "pass",
        "between_runs/*",
    ),
    Fault(
        "a plan's tables are reused for a batch with other lengths",
        COMPILER + "repeats.py",
        "or any(len(level) > 2 for x in values for level in x.lod):\n"
        "            return super().evaluate(inputs, lanes)\n"
        "        key = tuple([(x.shape, x.lod) for x in values])",
        ":\n            return super().evaluate(inputs, lanes)\n"
        "        key = tuple([x.shape for x in values])",
        "between_runs/*",
    ),
    Fault(
        "a buffer is reused by the instruction that last reads it",
        COMPILER + "buffers.py",
        'end = last + getattr(items[last], "with_next", False) if',
        "end = max(first, last - 1) if",
        "program/layers program/dynamic_rnn/cells",
    ),
    Fault(
        "a parameter is updated in place while its old value is still needed",
        COMPILER + "buffers.py",
        "last_read.get(input, -1) <= index and ",
        "",
        "between_runs/old_weights",
    ),
    Fault(
        "a loop's variables are assigned one after another, not at once",
        COMPILER + "legalize.py",
        "if isinstance(storage.op, p.Phi):",
        "if False:",
        "program/trap/swapped_state",
    ),
    Fault(
        "an untaken branch sends back zeros, which an infinite slope makes NaN",
        COMPILER + "gradient.py",
        "if self.reached is None or isinstance",
        "if True or isinstance",
        "program/trap/slope_behind_a_guard",
    ),
    Fault(
        "the output gate's peephole sees the old cell",
        COMPILER + "rules/cells.py",
        "show + new_c * g.split(bias, 7)[6]",
        "show + c * g.split(bias, 7)[6]",
        "op/lstm/*",
    ),
    Fault(
        "Adam's epsilon goes under the root",
        COMPILER + "rules/optimizers.py",
        "m / (_root(v) + record.epsilon), m, v",
        "m / _root(v + record.epsilon), m, v",
        "op/adam/*",
    ),
    Fault(
        "lazy Adam moves the rows that were not looked up",
        COMPILER + "rules/optimizers.py",
        "only_listed_rows=record.lazy_mode",
        "only_listed_rows=False",
        "program/trap/sparse_lazy_adam",
    ),
]

IN_THE_REFERENCE = [
    Fault(
        "the reference's gradient of a quotient has the wrong sign",
        "reffluid/ops/elementwise.py",
        "return 1 / y, -(x / y) / y",
        "return 1 / y, (x / y) / y",
        "reference/elementwise_div",
    ),
    Fault(
        "the reference ranks sequences of equal length last first",
        "reffluid/ops/rank_table.py",
        "key=lambda i: -lengths[i])",
        "key=lambda i: (-lengths[i], -i))",
        "recorded/control/* recorded/recurrence/* op/reorder*",
    ),
    Fault(
        "the reference infers the wrong dtype for an array's length",
        "reffluid/ops/arrays.py",
        "        element_of(x)\n        return VarType(INT64, (1,))",
        "        element_of(x)\n        return VarType(INT32, (1,))",
        "reference/lod_array_length",
    ),
]

FAULTS = [*IN_KERNELS, *IN_THE_COMPILER, *IN_THE_REFERENCE]
