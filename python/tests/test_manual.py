"""Each Python block of the README and the manual runs, and each public name says what it is."""

import re
from pathlib import Path

import pytest

import quadrille as qd

ROOT = Path(__file__).parents[2]
BLOCKS = [
    pytest.param(code, id=page.name)
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for code in re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
]


@pytest.mark.parametrize("code", BLOCKS)
def test_a_block_of_the_manual_passes_its_own_checks(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "assert " in code
    exec(code, {"__name__": "__main__"})


def test_every_public_name_has_a_docstring():
    public = [item for name, item in vars(qd).items() if callable(item) and not name.startswith("_")]
    assert len(public) > 50
    for item in public:
        assert item.__doc__.rstrip().endswith("."), item
