"""The operator's console and notifications."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, HttpUrl, SecretStr

from stream_monitor.config.section import Duration, Section


class Webhook(Section):
    """Where `subscribe incidents --notify` posts."""

    url: SecretStr | None = None
    """The receiver's address. It is a secret, so set it in the environment."""
    format: Literal["json", "slack", "alertmanager"] = "json"
    """The form that the receiver takes."""
    min_severity: Literal["info", "warning", "critical"] = "warning"
    """Incidents below this are not posted. Re-baseline notices are `info`."""


class Console(Section):
    """The operator's console and notifications."""

    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. Any but a loopback address needs `token`."""
    port: int = Field(default=8050, ge=0, le=65535)
    """The port to listen on; 0 takes a free one."""
    token: SecretStr | None = None
    """What operators sign in with: 16 characters or more. Set it in the environment."""
    url: HttpUrl | None = None
    """Where operators reach the console, if by a DNS name. Notifications link to it."""
    retention: Duration = timedelta(days=365)
    """How long the console keeps closed incidents and charts, by the wall clock."""
    stale_after: Duration | None = None
    """How long the monitor may say nothing before the console shows the feed as stale.
    By default this follows the pace at which the fleet reports."""
    webhook: Webhook = Webhook()
