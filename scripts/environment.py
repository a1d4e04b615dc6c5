"""Makes the checkout's .venv, with the pinned versions, for the scripts beside this file."""

import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
PINS = ROOT / "constraints.txt"
STREAM_MONITOR = [str(PYTHON), "-m", "stream_monitor"]


def install(extras: str = "") -> None:
    """Does nothing if these extras are installed and the requirements have not changed."""
    if sys.version_info < (3, 11):  # noqa: UP036 - any Python may have started the script
        sys.exit("Stream Monitor needs Python 3.11 or later as `python3`.")
    requirements = PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    wanted = hashlib.sha256(bytes(ROOT) + requirements)
    stamp = VENV / f"installed-{extras}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted.hexdigest():
        return
    print(f"Installing into {VENV}. This takes a minute or two, once.", file=sys.stderr)
    project = f"{ROOT}[{extras}]" if extras else ROOT
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    for command in ([sys.executable, "-m", "venv", VENV], [*pip, "-c", PINS, "-e", project]):
        if subprocess.run(command, stdout=sys.stderr).returncode:
            sys.exit("The installation failed; see above.")
    for done in {"", extras}:
        (VENV / f"installed-{done}").write_text(wanted.hexdigest())
