import re
import shlex
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", ["backtest.md", "compare.md", "tuning.md"])
def test_the_examples_run(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / name).read_text("utf-8"), re.S)
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            done = cli(*shlex.split(line)[1:])
            assert done.returncode == 0, done.stderr
