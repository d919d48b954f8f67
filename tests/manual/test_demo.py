"""The demo, on a small sample of the dictionary."""

import re
import subprocess
import sys

from support import ROOT


def demo(*arguments):
    script = ROOT / "examples" / "g2p.py"
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)


def test_it_learns_saves_its_decoder_and_pronounces_words(tmp_path):
    model = "--model", tmp_path / "decoder"
    assert "Train one first" in demo(*model, "cat").stderr

    trained = demo(*model, "--most-words", "4000", "--epochs", "3")
    assert "words/s, loss" in trained.stderr
    scores = re.fullmatch(r"WER (\d+\.\d) PER (\d+\.\d)", trained.stdout.splitlines()[-1])
    assert float(scores[2]) < 50

    lines = demo(*model, "Bat", "mister").stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["bat", "B"], ["mister", "M"]]
    assert "only the letters" in demo(*model, "café").stderr
