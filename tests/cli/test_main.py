import json
import logging
import os
import signal
import subprocess
import sys

import pytest
import structlog

from stream_monitor.cli import app
from stream_monitor.cli.options import stop_on_signals
from stream_monitor.cli.terminal import set_up_logging

HEAVY = {"numpy", "pandas", "numba", "pydantic", "pyarrow", "kafka", "structlog", "fastapi"}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "stream_monitor", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "simulate" in done.stdout
    assert not HEAVY & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("command", [command.name for command in app.registered_commands])
def test_every_command_has_help(cli, command):
    done = cli(command, "--help")
    assert done.returncode == 0
    assert "--config" in done.stdout


def test_version(cli):
    assert cli("--version").stdout.startswith("stream-monitor 0.")


def test_an_error_is_one_line_with_no_control_characters(cli, tmp_path):
    path = tmp_path / "site.yaml"
    path.write_text('"\\e[2J[red]": 1')
    done = cli("simulate", "--config", path, "--out", tmp_path / "run.csv")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "\\x1b[2J[red] is not a setting" in done.stderr


def test_a_closed_pipe_is_quiet(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "stream_monitor", "simulate", "--out", tmp_path / "a.parquet"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert "Error" not in done.stderr
    assert (tmp_path / "a.parquet").exists()


def test_logs_are_json_on_stderr_when_that_is_no_terminal(capsys):
    set_up_logging()
    structlog.get_logger().info("Restored", turbines=3)
    structlog.get_logger().debug("Detail")
    logging.getLogger("library").warning("Slow by %d", 2)
    out, err = capsys.readouterr()
    ours, theirs = map(json.loads, err.splitlines())
    assert (out, ours["turbines"], theirs["event"]) == ("", 3, "Slow by 2")


def test_logs_on_a_terminal_keep_names_as_text(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    set_up_logging()
    structlog.get_logger().info("Silent: T\x1b[2J", turbine="T\x1b[2J")
    err = capsys.readouterr().err
    assert "Silent: T\\x1b[2J" in err
    assert "\x1b[2J" not in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_asks_to_stop(number):
    before = signal.getsignal(number)
    with stop_on_signals() as stop:
        assert not stop.is_set()
        signal.raise_signal(number)
        assert stop.wait(5)
    assert signal.getsignal(number) is before
