import runpy
from pathlib import Path

REFERENCE = Path(__file__).parent.parent / "scripts/reference.py"


def test_the_config_reference_and_the_schemas_are_current():
    files = runpy.run_path(str(REFERENCE))["files"]()
    stale = [path.name for path, text in files.items() if path.read_text("utf-8") != text]
    assert not stale, "run .venv/bin/python scripts/reference.py"
