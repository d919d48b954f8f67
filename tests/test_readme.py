"""The README's example prints what its comment says."""

from support import ROOT


def test_example(backend, capsys):
    code = (ROOT / "README.md").read_text(encoding="utf-8").split("```python\n")[1].split("```")[0]
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]
