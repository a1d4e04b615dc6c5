#!/usr/bin/env python3
"""Feed the readings topic.

scripts/simulate.py [OPTIONS]          simulated turbines: `stream-monitor simulate`
scripts/simulate.py LOG... [OPTIONS]   recorded logs: `stream-monitor replay`
"""

import os
import sys
from importlib.util import find_spec

from environment import STREAM_MONITOR, install

arguments = sys.argv[1:]
if arguments[:1] not in (["simulate"], ["replay"]):
    has_logs = any(
        not word.startswith("-") and not (before.startswith("-") and "=" not in before)
        for before, word in zip(["", *arguments], arguments, strict=False)
    )
    arguments.insert(0, "replay" if has_logs else "simulate")
if find_spec("stream_monitor") and find_spec("typer"):
    os.execv(sys.executable, [sys.executable, *STREAM_MONITOR[1:], *arguments])
install()
os.execv(STREAM_MONITOR[0], [*STREAM_MONITOR, *arguments])
