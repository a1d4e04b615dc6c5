import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks/kafka_chaos.py"


def test_one_fault_of_each_kind_changes_no_alert(broker):
    """The script has its own broker; the fixture is here to skip without Java."""
    small = ["--faults", "5", "--turbines", "14", "--readings", "2500", "--pause", "1"]
    done = subprocess.run(
        [sys.executable, SCRIPT, "--mixed", *small], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "identical" in done.stdout
