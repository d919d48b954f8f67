"""Beam-search decoders, in the two usual styles.

The state follows the beams either by `sequence_expand` at the start of a step, or by `gather` with
`parent_idx` at its end.
"""

from .sequences import attend, pooled
from .writer import CLASSES, Matrix, Rows, Writer

END = 1


def decoder(w: Writer) -> list[str]:
    """Write an encoder and a search, and name what to fetch."""
    by_gather, attends = _decides(w, "gathered state"), _decides(w, "attention")
    beam, words = w.choice(2, 1, 3, 4), CLASSES + w.choice(0, w.width())
    keys = _encoded(w)
    carried = [w.bounded(pooled(w, keys), w.width()) for _ in range(w.integer(1, 2))]
    memory = _padded(w, keys) if attends and by_gather else [keys.name] * attends
    i, limit = w.bind("i", w.constant(0)), _limit(w)
    starts = Rows(Rows(w.batch, is_one_each=True), is_one_each=True)
    all_ids = w.bind("all_ids", f"L.array_write({w.feed_ids(starts)}, {i})")
    all_scores = w.bind("all_scores", f"L.array_write({w.feed(starts, 1)}, {i})")
    in_arrays = not by_gather or w.flag()
    form = f"L.array_write({{}}, {i})" if in_arrays else "L.assign({})"
    holders = [w.bind("held", form.format(x)) for x in [*carried, *memory]]
    going = w.bind("going", f"L.less_than({i}, {limit})")
    with w.block(f"with L.While({going}, is_test={w.flag()}).block():", "While"):
        w.line(f"ids, scores = L.array_read({all_ids}, {i}), L.array_read({all_scores}, {i})")
        form = f"L.array_read({{}}, {i})" if in_arrays else "{}"
        form = form if by_gather else f"L.sequence_expand({form}, scores)"
        held, prefixes = [w.bind("old", form.format(holder)) for holder in holders], Rows()
        states = [Matrix(name, prefixes, x.width) for name, x in zip(held, carried, strict=False)]
        word = _last_word(w, i, words, prefixes)
        w.visible += states
        state, memory = w.join([*states, word]), held[len(states) :]
        if attends and by_gather:
            state = _attend_to_padded(w, state, keys.width, *memory)
        elif attends:
            state = attend(w, state, Matrix(memory[0], Rows(prefixes), keys.width))
        state = w.chain(state)
        news = [w.bounded(state, x.width) for x in states]
        _search(w, _logits(w, state, word, words), beam)
        w.line(f"L.increment({i})")
        w.line(f"L.array_write(ids, {i}, {all_ids})")
        w.line(f"L.array_write(scores, {i}, {all_scores})")
        for new, holder in zip([*news, *memory], holders, strict=True):
            kept = f"L.gather({new}, parents)" if by_gather else new
            form = f"L.array_write({{}}, {i}, {{}})" if in_arrays else "L.assign({}, {})"
            w.line(form.format(kept, holder))
        if w.has("no test for the end"):
            w.line(f"L.less_than({i}, {limit}, cond={going})")
        else:
            w.line(f"L.logical_and({i} < {limit}, L.logical_not(L.is_empty(ids)), out={going})")
    w.line(f"sentences, totals = L.beam_search_decode({all_ids}, {all_scores}, {beam}, {END})")
    return ["sentences", "totals", *[i] * w.flag()]


def _decides(w: Writer, feature: str) -> bool:
    return feature in w.recipe.focus or w.uses(feature)


def _limit(w: Writer) -> str:
    steps = (3, 1, 2, 5, 7)
    return w.feed_count(steps) if w.flag() else w.bind("limit", w.constant(w.choice(*steps)))


def _encoded(w: Writer) -> Matrix:
    x, size = w.feed(Rows(w.batch, is_fed=True)), w.width()
    if w.flag():
        return w.let(f"L.dynamic_gru({w.fc([x], 3 * size)}, {size}, 'gru_w', 'gru_b')", x, size)
    return w.bounded(x, size)


def _padded(w: Writer, keys: Matrix) -> list[str]:
    """The keys as [batch, longest, width], and what to add to their scores to hide the padding."""
    w.line(f'padded, lengths = L.sequence_pad({keys}, L.fill_constant([1], "{w.dtype}", 0))')
    w.line(f'hiding = (L.sequence_mask(lengths, dtype="{w.dtype}") - 1) * 32')
    return ["padded", "hiding"]


def _attend_to_padded(w: Writer, query: Matrix, width: int, keys: str, hiding: str) -> Matrix:
    scores = f"L.reduce_mean({keys} * L.unsqueeze({w.fit(query, width)}, [1]), 2) + {hiding}"
    weighted = f"L.elementwise_mul({keys}, L.softmax({scores}), axis=0)"
    return w.join([query, w.let(f"L.reduce_sum({weighted}, 1)", query, width)])


def _last_word(w: Writer, i: str, words: int, prefixes: Rows) -> Matrix:
    """It has the LoD of the ids, so it must never be a first operand, and is not made visible.

    It depends on the step too: otherwise two orders of the same words could tie exactly.
    """
    width = w.width()
    w.line(f'turn = L.cast({i}, "{w.dtype}")')
    table = f'L.embedding(ids, [{words}, {width}], param_attr="words", dtype="{w.dtype}")'
    return Matrix(w.bind("word", f"L.sin({table} * 4 + turn)"), prefixes, width)


def _logits(w: Writer, state: Matrix, word: Matrix, words: int) -> str:
    logits = w.bind("logits", w.fc([state, word], words))
    if w.has("no test for the end") or w.flag():  # so that beams often finish before the limit
        end = f'L.one_hot(L.fill_constant([1, 1], "int64", {END}), {words})'
        w.line(f'{logits} = {logits} + L.cast({end}, "{w.dtype}") * turn')
    return logits


def _search(w: Writer, logits: str, beam: int) -> None:
    w.line(f"best, best_ids = L.lod_reset(L.softmax({logits}), scores), None")
    if not w.flag():
        w.line(f"best, best_ids = L.topk(best, {beam})")
    if is_accumulated := not w.flag():
        w.line("best = L.elementwise_add(L.log(best), L.reshape(scores, [-1]), axis=0)")
    options = f"{beam}, {END}, is_accumulated={is_accumulated}, return_parent_idx=True"
    w.line(f"ids, scores, parents = L.beam_search(ids, scores, best_ids, best, {options})")
