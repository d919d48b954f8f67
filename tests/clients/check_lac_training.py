"""Have an unmodified LAC 2.1.2 fine-tune its models, save them, and load them again.

The training sentences are cut and tagged against the pretrained models' habit, so only a model
that has learnt something reproduces them. Runs on Python 3.7 and later.
"""

import tempfile
from pathlib import Path

LESSONS = {
    "seg": ["南京 市长 江大桥 来 了", "研究生 命 起源"],
    "lac": ["我/r 喜欢/v 北京/PER 的/u 秋天/LOC", "苹果/ORG 很/d 好吃/v"],
}
PASSES = 25


def as_lesson(result, mode):
    return " ".join(result if mode == "seg" else map("{}/{}".format, *result))


def check(mode, threads, folder):
    from LAC import LAC

    lessons = LESSONS[mode]
    texts = ["".join(word.split("/")[0] for word in lesson.split()) for lesson in lessons]
    data, saved = folder / "lessons.txt", str(folder / "tuned")
    data.write_text("\n".join(lessons * 2) + "\n", encoding="utf-8")

    def answers(lac):
        return [as_lesson(lac.run(text), mode) for text in texts]

    lac = LAC(mode=mode)
    assert answers(lac) != lessons, "the pretrained model has nothing to learn"
    lac.train(saved, str(data), test_data=str(data), iter_num=PASSES, thread_num=threads)
    assert answers(lac) == lessons, answers(lac)
    assert answers(LAC(model_path=saved, mode=mode)) == lessons
    print(f"{mode}: fine-tuned with thread_num={threads}, saved and reloaded")


if __name__ == "__main__":
    for mode, threads in ("seg", 1), ("lac", 2):
        with tempfile.TemporaryDirectory() as folder:
            check(mode, threads, Path(folder))
