"""Compare an unmodified third-party Fluid client with its output on Fluid 1.8.5.

usage: check_clients.py {jieba|lac} RECORDING.json [--record]

The client (jieba 0.42.1 as `jieba`, LAC 2.1.2 as `LAC`) and `paddle.fluid` must be
importable. One comparison is one sentence in one mode:

  jieba  cut, posseg (both with use_paddle=True)
  lac    seg, lac, rank, each once sentence by sentence and once as a single LoD batch

The last line is "N of M equal"; the exit status is 0 only if N == M. --record rewrites
the recording's outputs from its sentences, and is meant for real Fluid 1.8.5 only.
Runs on Python 3.7 and later.
"""

import argparse
import json
import sys
import traceback

MODES = {
    "jieba": ["cut", "posseg"],
    "lac": ["seg", "seg_batch", "lac", "lac_batch", "rank", "rank_batch"],
}


def attempt(function, *args):
    """The result as JSON would hold it, or the exception, which equals nothing."""
    try:
        return json.loads(json.dumps(function(*args)))
    except Exception as error:
        return error


def run_jieba(sentences):
    # enable_paddle() runs pip when `import paddle` fails, so that must fail here first.
    import jieba

    # enable_paddle() swallows this module's ImportError; importing it shows the cause.
    import jieba.lac_small.predict as predict
    import jieba.posseg
    import paddle.fluid  # noqa: F401

    jieba.enable_paddle()
    if not jieba.check_paddle_install["is_paddle_installed"]:
        raise RuntimeError("jieba fell back to its non-paddle mode")

    # parse_result is reached only with tensors that Executor.run fetched.
    decoded = []
    parse_result = predict.utils.parse_result

    def counting_parse_result(*args):
        decoded.append(None)
        return parse_result(*args)

    predict.utils.parse_result = counting_parse_result

    def through_paddle(cut, sentence):
        before = len(decoded)
        result = list(cut(sentence, use_paddle=True))
        if sentence and len(decoded) == before:
            raise RuntimeError("jieba fell back to its non-paddle mode")
        return result

    def posseg(sentence):
        return [[p.word, p.flag] for p in through_paddle(jieba.posseg.cut, sentence)]

    return {
        "cut": [attempt(through_paddle, jieba.cut, s) for s in sentences],
        "posseg": [attempt(posseg, s) for s in sentences],
    }


def run_lac(sentences):
    from LAC import LAC

    outputs = {}
    for mode in ("seg", "lac", "rank"):
        try:
            lac = LAC(mode=mode)
        except Exception as error:
            outputs[mode] = outputs[mode + "_batch"] = [error] * len(sentences)
            continue
        outputs[mode] = [attempt(lac.run, s) for s in sentences]
        batch = attempt(lac.run, list(sentences))  # a copy: LAC edits the list it is given
        if not isinstance(batch, Exception) and len(batch) != len(sentences):
            batch = RuntimeError(f"{len(batch)} results for {len(sentences)} sentences")
        if isinstance(batch, Exception):
            batch = [batch] * len(sentences)
        outputs[mode + "_batch"] = batch
    return outputs


def write_recording(path, client, sentences, outputs):
    import paddle

    def line(value):
        return json.dumps(value, ensure_ascii=False)

    cases = [
        line(dict([("text", s)] + [(mode, outputs[mode][i]) for mode in MODES[client]]))
        for i, s in enumerate(sentences)
    ]
    with open(path, "w", encoding="utf-8") as file:
        file.write(
            '{{"client": {}, "paddle": {}, "cases": [\n{}\n]}}\n'.format(
                line(client), line(paddle.__version__), ",\n".join(cases)
            )
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("client", choices=sorted(MODES))
    parser.add_argument("recording")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")

    with open(args.recording, encoding="utf-8") as file:
        recording = json.load(file)
    cases = recording["cases"]
    if recording["client"] != args.client or not cases:
        parser.error(f"{args.recording} holds no {args.client} cases")
    sentences = [case["text"] for case in cases]
    modes = MODES[args.client]
    total = len(cases) * len(modes)

    try:
        outputs = {"jieba": run_jieba, "lac": run_lac}[args.client](sentences)
    except (Exception, SystemExit):
        traceback.print_exc(file=sys.stdout)
        print(f"0 of {total} equal")
        return 1

    equal = failed = 0
    for mode in modes:
        for i, (case, got) in enumerate(zip(cases, outputs[mode])):
            raised = isinstance(got, Exception)
            if not raised and (args.record or (mode in case and got == case[mode])):
                equal += 1
                continue
            failed += 1
            if failed <= 5:
                print(f"case {i}, {mode}: {case['text']}")
                print(f"  recorded: {case.get(mode)!r}\n  got:      {got!r}")
                if raised and failed == 1:
                    traceback.print_exception(type(got), got, got.__traceback__, file=sys.stdout)
    if args.record and equal == total:
        write_recording(args.recording, args.client, sentences, outputs)
        print(f"recorded {len(sentences)} sentences")
    print(f"{equal} of {total} equal")
    return 0 if equal == total else 1


if __name__ == "__main__":
    sys.exit(main())
