"""The families of generated programs. Each is one check.

The plain features keep to the pattern that any implementation must get right first: state in
arrays, counters moved by `increment`, and nothing overwritten or left unused. Each trap has a
family in which it is the only one, so a backend that falls into it still passes the others.
"""

from collections.abc import Sequence
from dataclasses import replace

from .writer import Recipe

LOOPS = ("While", "state carried by assign", "while_loop")
BRANCHES = ("cond", "case", "Switch", "IfElse")
CONSTRUCTS = (*LOOPS, *BRANCHES, "DynamicRNN", "StaticRNN", "arrays")
PLAIN = ("shared parameters", "stop_gradient", "embeddings", "classifiers")
IN_A_STEP = (*PLAIN, "cell units", "rank order", "empty sequences")
TRAINING = ("SGD", "Momentum", "Adam")


def make_recipe(
    name: str, *spine: str | Sequence[str], focus: Sequence[str] = (), others: Sequence[str] = PLAIN
) -> Recipe:
    levels = [[level] if isinstance(level, str) else level for level in spine]
    return Recipe(name, levels, frozenset(focus), frozenset(others))


def _trap(name: str, *spine: str | Sequence[str], focus: Sequence[str] = ()) -> Recipe:
    recipe = make_recipe(name, *spine, focus=focus, others=["shared parameters"])
    return replace(recipe, modes=("gradients", "gradients", "SGD"), scales=("small", "edges"))


def _sparse(name: str, modes: Sequence[str], *focus: str) -> Recipe:
    return replace(_trap(name, "embeddings", focus=["sparse", *focus]), modes=modes)


def _decoder(name: str, *focus: str, others: Sequence[str] = ()) -> Recipe:
    recipe = make_recipe(f"beam_search/{name}", focus=focus, others=[*others, "cell units"])
    return replace(recipe, modes=["decoding"], scales=("small", "edges"))


FAMILIES = [
    make_recipe("layers", "classifiers", others=[*PLAIN, "cell units"]),
    make_recipe(
        "sequences",
        "sequence ops",
        "built-in cells",
        others=[*IN_A_STEP, "sequence ops", "pad and unpad"],
    ),
    make_recipe("dynamic_rnn/cells", "DynamicRNN", others=IN_A_STEP),
    make_recipe("dynamic_rnn/classifiers", "DynamicRNN", "classifiers", focus=["embeddings"]),
    make_recipe("dynamic_rnn/attention", "DynamicRNN", focus=["attention"], others=IN_A_STEP),
    make_recipe(
        "dynamic_rnn/stacked",
        "built-in cells",
        "stacked DynamicRNN",
        focus=["built-in cells", "stacked DynamicRNN"],
        others=IN_A_STEP,
    ),
    make_recipe("dynamic_rnn/across_rows", "DynamicRNN", "across rows", others=IN_A_STEP),
    make_recipe("dynamic_rnn/random", "DynamicRNN", "random", others=IN_A_STEP),
    make_recipe("dynamic_rnn/two_levels", "two LoD levels", others=[*IN_A_STEP, "built-in cells"]),
    make_recipe("dynamic_rnn/nested", ["two LoD levels", "DynamicRNN"], "DynamicRNN"),
    make_recipe("static_rnn", "StaticRNN", others=[*PLAIN, "cell units", "across rows"]),
    make_recipe(
        "while", "While", others=[*PLAIN, "While", "data-dependent", "across rows", "random"]
    ),
    make_recipe("arrays", "arrays", others=[*PLAIN, "While", "arrays"]),
    make_recipe("branches", ["cond", "case"], others=[*PLAIN, "cond", "data-dependent"]),
    make_recipe("if_else", "IfElse", others=[*PLAIN, "across rows"]),
    replace(
        make_recipe(
            "training", "sequence ops", "DynamicRNN", others=[*IN_A_STEP, "built-in cells"]
        ),
        modes=TRAINING,
    ),
    replace(
        make_recipe("cells_at_vector_widths", "built-in cells", others=[]),
        dtypes=["float32"],
        scales=["small"],
        widths=(8, 7, 9, 16, 15, 17, 24, 32, 33),
    ),
    replace(
        make_recipe("threads", "DynamicRNN", others=[*IN_A_STEP, "attention", "built-in cells"]),
        scales=["large"],
    ),
]

DECODERS = [
    _decoder("expanded_state"),
    _decoder("expanded_state_with_attention", "attention"),
    _decoder("gathered_state", "gathered state"),
    _decoder("gathered_state_with_attention", "gathered state", "attention"),
    _decoder("after_the_last_beam", "no test for the end", others=["gathered state", "attention"]),
]

TRAPS = [
    _trap("state_carried_by_assign", "state carried by assign"),
    _trap("while_loop", "while_loop"),
    _trap("overwrites", ["overwrites", "Switch"]),
    _trap("slots_written_twice", ["arrays", "While"], focus=["slots written twice"]),
    _trap("unread_slots", "arrays", focus=["unread slots"]),
    _trap("counter_moved_by_assign", "While", focus=["counter moved by assign"]),
    _trap("fetched_counters", "While", focus=["fetched counters"]),
    _trap("increment_of_a_copy", "increment of a copy"),
    _trap("zero_turns", "While", "layers", focus=["zero turns"]),
    replace(_trap("swapped_state", "swapped state"), modes=("inference", "gradients")),
    _trap("arrays_of_a_body", "arrays of a body"),
    _trap("slope_behind_a_guard", "guarded slope"),
    _trap("unused_in_a_branch", "cond", "unused results"),
    _trap("unused_in_a_loop", "While", "unused results"),
    _trap("unused_step_inputs", "DynamicRNN", focus=["unused step inputs"]),
    _trap("writes_from_a_step", "DynamicRNN", focus=["writes from a step"]),
    _trap("rows_on_the_right", "DynamicRNN", focus=["rows on the right"]),
    _trap(
        "filled_memory_in_a_nested_loop",
        ["While", "two LoD levels"],
        "DynamicRNN",
        focus=["filled memory in a nested loop"],
    ),
    _trap("all_sequences_empty", "DynamicRNN", focus=["all sequences empty"]),
    _trap("cell_states", "sequence ops", "built-in cells", focus=["cell states"]),
    _sparse("sparse_adam", ["Adam"]),
    replace(_sparse("sparse_lazy_adam", ["lazy Adam"]), batches=[3], scales=["small"]),
    _sparse("sparse_momentum", ["Momentum", "RMSProp"]),
    _sparse("sparse_padding", ["SGD", "gradients"], "padding_idx"),
    replace(_trap("loss_of_several_elements", "layers", focus=["wide loss"]), modes=["SGD"]),
    _trap("zero_factors", "zero factors"),
    _trap("axis_with_equal_ranks", "axis with equal ranks"),
    _trap("scalar_on_the_left", "scalar on the left"),
]

EVERYTHING = sorted(
    {
        feature
        for recipe in [*FAMILIES, *TRAPS]
        for features in [*recipe.spine, recipe.focus, recipe.others]
        for feature in features
    }
)

MIXTURES = [
    make_recipe("mixed/anything", [*CONSTRUCTS, "two LoD levels"], others=EVERYTHING),
    make_recipe("mixed/in_a_loop", LOOPS, CONSTRUCTS, others=EVERYTHING),
    make_recipe("mixed/in_a_step", ["DynamicRNN", "StaticRNN"], CONSTRUCTS, others=EVERYTHING),
    make_recipe("mixed/in_a_branch", BRANCHES, CONSTRUCTS, others=EVERYTHING),
    make_recipe("mixed/three_deep", CONSTRUCTS, CONSTRUCTS, CONSTRUCTS, others=EVERYTHING),
]

# A compiler has to stop at these values, and so to differentiate a program in pieces.
IN_PIECES = make_recipe(
    "gradients_of_intermediates",
    ["DynamicRNN", "While", "StaticRNN"],
    focus=["gradients of intermediates"],
    others=[*IN_A_STEP, "attention", "built-in cells"],
)

RECIPES = [
    replace(IN_PIECES, modes=TRAINING, share=2),
    *(replace(recipe, share=2) for recipe in FAMILIES),
    *DECODERS,
    *(replace(recipe, name=f"trap/{recipe.name}") for recipe in TRAPS),
    *(replace(recipe, share=3) for recipe in MIXTURES),
]
