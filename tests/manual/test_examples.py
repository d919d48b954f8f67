"""The short examples run as a user would run them, and learn their tasks."""

import re

import pytest
from support import ROOT, command


@pytest.mark.parametrize("example", ["crf_tagger", "hand_written_cell", "ragged_attention"])
def test_example_learns(example, backend):
    result = command("run", "--backend", backend, ROOT / "examples" / f"{example}.py")
    assert result.returncode == 0, result.stderr
    before, after = map(float, re.findall(r"(?:before|after) training: (\S+)", result.stdout))
    assert before < 0.5
    assert after > 0.95
