"""How log files are read."""

from stream_monitor.config.section import Section


class Logs(Section):
    """How log files are read."""
