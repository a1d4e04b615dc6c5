"""Incidents, posted to a webhook."""

from stream_monitor.console.notify.subscriber import relay

__all__ = ["relay"]
