import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import yaml

from stream_monitor import Config, Monitor
from stream_monitor.events.wire import Decoder

REFERENCE = Path(__file__).parent.parent / "scripts/reference.py"


def test_the_config_reference_and_the_schemas_are_current():
    files = runpy.run_path(str(REFERENCE))["files"]()
    stale = [path.name for path, text in files.items() if path.read_text("utf-8") != text]
    assert not stale, "run .venv/bin/python scripts/reference.py"


def examples(page, language):
    text = (REFERENCE.parent.parent / "docs" / page).read_text("utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["detectors.md", "simulator.md"])
def test_the_python_examples_run(page):
    for example in examples(page, "python"):
        exec(example, {"__name__": "example"})


def test_the_example_reading_is_complete():
    [example] = examples("messages.md", "json")
    decoded = Decoder(Config().channels).decode([example.encode()], [b"T-017"])
    assert np.isfinite(decoded.batch.values).tolist() == [[True] * 8]


def test_the_example_detectors_exist():
    [example] = examples("detectors.md", "yaml")
    assert Monitor(Config(**yaml.safe_load(example))).config.detection.votes == 2
