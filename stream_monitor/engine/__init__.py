"""Readings in, judgements out. No I/O and no wall clock."""

from stream_monitor.engine.monitor import Monitor, compile_kernels
from stream_monitor.engine.result import Outcome, Result
from stream_monitor.engine.state import State

__all__ = ["Monitor", "Outcome", "Result", "State", "compile_kernels"]
