"""Files in, reading batches out."""

from stream_monitor.logs.log import Chunk, Log, Roles, Table, open_log, read_table

__all__ = ["Chunk", "Log", "Roles", "Table", "open_log", "read_table"]
