"""Files in, reading batches out."""

from stream_monitor.logs.log import Chunk, Log
from stream_monitor.logs.names import matching, select
from stream_monitor.logs.opening import open_log
from stream_monitor.logs.roles import Roles
from stream_monitor.logs.table import Table, read_table

__all__ = ["Chunk", "Log", "Roles", "Table", "matching", "open_log", "read_table", "select"]
