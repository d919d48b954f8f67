"""Find names in sentences, with a bidirectional GRU under a conditional random field.

The sentences are synthetic. A name is one to three words that follow a cue word, and the same
words also occur outside names, so only the context can tell the two apart.
"""

import numpy as np

from reffluid import fluid

layers = fluid.layers

PERSON_CUE, PLACE_CUE = 0, 1
NAME_WORDS, OTHER_WORDS = range(2, 12), range(12, 20)
TAGS = ["B-person", "I-person", "B-place", "I-place", "O"]  # the order that chunk_eval expects
OUTSIDE = TAGS.index("O")
HIDDEN = 16

rng = np.random.default_rng(0)


def sentence():
    words, tags = [], []
    for _ in range(rng.integers(1, 4)):
        phrase = rng.choice(NAME_WORDS, rng.integers(1, 4)).tolist()
        if rng.random() < 0.7:
            cue = rng.choice([PERSON_CUE, PLACE_CUE])
            words += [cue, *phrase]
            tags += [OUTSIDE, 2 * cue] + [2 * cue + 1] * (len(phrase) - 1)
        else:
            words += phrase
            tags += [OUTSIDE] * len(phrase)
        words.append(rng.choice(OTHER_WORDS))
        tags.append(OUTSIDE)
    return words, tags


def batch(size):
    return [sentence() for _ in range(size)]


def emissions(words):
    vectors = layers.embedding(words, [OTHER_WORDS.stop, HIDDEN])
    directions = [
        layers.dynamic_gru(layers.fc(vectors, 3 * HIDDEN), HIDDEN, is_reverse=is_reverse)
        for is_reverse in (False, True)
    ]
    return layers.fc(layers.concat(directions, axis=1), len(TAGS))


def main():
    fluid.default_startup_program().random_seed = 1
    words = fluid.data("words", [None, 1], "int64", lod_level=1)
    tags = fluid.data("tags", [None, 1], "int64", lod_level=1)
    scores, transitions = emissions(words), fluid.ParamAttr(name="transitions")
    loss = layers.mean(layers.linear_chain_crf(scores, tags, transitions))

    test_program = fluid.default_main_program().clone(for_test=True)
    with fluid.program_guard(test_program):
        best_tags = layers.crf_decoding(scores, transitions)
        counts = layers.chunk_eval(best_tags, tags, "IOB", num_chunk_types=2)[3:]
    fluid.optimizer.Adam(0.03).minimize(loss)

    place = fluid.CPUPlace()
    exe, feeder = fluid.Executor(place), fluid.DataFeeder([words, tags], place)
    exe.run(fluid.default_startup_program())
    held_out = [batch(50) for _ in range(2)]

    def held_out_f1():
        metric = fluid.metrics.ChunkEvaluator()
        for sentences in held_out:
            metric.update(*exe.run(test_program, feeder.feed(sentences), counts))
        return float(metric.eval()[2])

    print(f"F1 before training: {held_out_f1():.3f}")
    for step in range(1, 61):
        [cost] = exe.run(feed=feeder.feed(batch(16)), fetch_list=[loss])
        if step % 20 == 0:
            print(f"step {step}: loss {float(cost):.3f}")
    print(f"F1 after training: {held_out_f1():.3f}")


if __name__ == "__main__":
    main()
