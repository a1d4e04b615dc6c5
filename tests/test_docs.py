"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_examples(page, cli, broker_flags=None):
    examples = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            command, _, saved = line.partition(" > ")
            if command.startswith("stream-monitor") and (broker_flags or "--kafka" not in command):
                done = cli(*shlex.split(command.replace("localhost:9092", broker_flags or ""))[1:])
                assert done.returncode == 0, done.stderr
                if saved:
                    Path(saved).write_text(done.stdout, "utf-8")
    return done


@pytest.mark.parametrize("name", ["backtest", "compare", "tuning", "simulator"])
def test_the_examples_run(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(f"docs/{name}.md", cli)


def test_the_readme_leads_from_a_log_to_incidents(cli, broker, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subscribed = run_examples("README.md", cli, f"{broker} --prefix {prefix}")
    assert "above expected" in subscribed.stdout
    assert (tmp_path / "result/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
