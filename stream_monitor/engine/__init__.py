"""Readings in, judgements out. No I/O and no wall clock."""

from stream_monitor.engine.monitor import Monitor, compile_kernels
from stream_monitor.engine.result import Result
from stream_monitor.engine.state import State
from stream_monitor.engine.tables import Outcome

__all__ = ["Monitor", "Outcome", "Result", "State", "compile_kernels"]
