"""The operator's console and notifications."""

from stream_monitor.config.section import Section


class Console(Section):
    """The operator's console and notifications."""
