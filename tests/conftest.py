"""The real parts that tests run against: a Kafka broker, a browser and the command line."""

import os
import shutil
import subprocess
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from stream_monitor.cli import main

ROOT = Path(__file__).parent.parent
BROWSERS = ("chromium", "chromium-browser", "google-chrome")

# Seeded, and with no deadline: the first example may wait for a kernel to compile.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def missing(advice):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("STREAM_MONITOR_")]:
            patch.delenv(name)
        yield


@dataclass
class LocalBroker:
    """Calls scripts/kafka for one directory: `broker("restart", "--kill")`."""

    home: Path
    address: str = ""

    def __call__(self, *arguments):
        done = subprocess.run(
            [sys.executable, ROOT / "scripts/kafka", *arguments],
            env={**os.environ, "LOCAL_KAFKA_DIR": str(self.home)},
            capture_output=True,
            text=True,
        )
        if "Install Java" in done.stderr:
            missing(done.stderr.splitlines()[-1])
        assert done.returncode == 0, done.stderr
        self.address = done.stdout.strip() or self.address
        return self.address


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """`host:port` of a broker that tests share. TEST_BROKER names one that is already running."""
    if address := os.environ.get("TEST_BROKER"):
        yield address
        return
    shared = LocalBroker(tmp_path_factory.mktemp("broker"))
    try:
        yield shared("start")
    finally:
        shared("stop", "--delete")


@pytest.fixture
def own_broker(tmp_path_factory):
    """A broker for one test to configure or crash. `own_broker("start")` gives its address."""
    own = LocalBroker(tmp_path_factory.mktemp("broker"))
    yield own
    own("stop", "--delete")


@pytest.fixture
def prefix():
    """A prefix for topics and groups that no other test uses."""
    return f"test-{uuid.uuid4().hex[:10]}"


@pytest.fixture(scope="module")
def browser():
    # Not for the session: Playwright's event loop is in the way of other tests' own.
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not path:
        missing("Chromium is missing. Install it: `sudo apt-get install chromium`.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh Playwright page. An uncaught error in its scripts fails the test."""
    errors = []
    with browser.new_context() as context:
        fresh = context.new_page()
        fresh.on("pageerror", errors.append)
        yield fresh
    assert not errors


@pytest.fixture
def cli(capsys):
    """Runs `stream-monitor ARGUMENTS` in this process, for `returncode`, `stdout` and `stderr`."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, stopped.value.code or 0, *capsys.readouterr())

    return run
