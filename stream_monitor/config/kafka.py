"""How to reach Kafka."""

from stream_monitor.config.section import Section


class Kafka(Section):
    """How to reach Kafka."""
