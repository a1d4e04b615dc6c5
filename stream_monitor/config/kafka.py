"""How to reach Kafka, and how a worker behaves there."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from stream_monitor.config.section import Duration, Section

Stream = Literal["readings", "alerts", "incidents", "rejected", "feedback", "health", "state"]

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?")
_PREFIX = re.compile(r"[A-Za-z0-9._-]{1,200}")


class Security(Section):
    """TLS and SASL. Give the passwords through the environment."""

    protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """Kafka's `security.protocol`."""
    ca_file: Path | None = None
    """PEM certificates that the broker's must be signed by. Without it, the system's are used."""
    certificate_file: Path | None = None
    """This client's PEM certificate, for a broker that asks for one."""
    key_file: Path | None = None
    """That certificate's PEM key."""
    key_password: SecretStr | None = None
    """The key's password: set STREAM_MONITOR_KAFKA__SECURITY__KEY_PASSWORD."""
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """The SASL mechanism."""
    username: str | None = None
    """The SASL user."""
    password: SecretStr | None = None
    """The SASL password: set STREAM_MONITOR_KAFKA__SECURITY__PASSWORD."""

    @model_validator(mode="after")
    def _fits_the_protocol(self) -> Self:
        sasl = self.protocol.startswith("SASL")
        if sasl and not (self.username and self.password):
            raise ValueError(
                f"{self.protocol} needs a username, and a password in "
                "STREAM_MONITOR_KAFKA__SECURITY__PASSWORD"
            )
        # A forgotten protocol would otherwise connect in the clear without a word.
        if not sasl and self.username:
            raise ValueError("username needs protocol SASL_SSL or SASL_PLAINTEXT")
        if not self.protocol.endswith("SSL") and (self.ca_file or self.certificate_file):
            raise ValueError("certificates need protocol SSL or SASL_SSL")
        return self


class Kafka(Section):
    """How to reach Kafka, and how a worker behaves there."""

    bootstrap_servers: str = "localhost:9092"
    """One broker as `host:port`, or several with commas."""
    prefix: str = "turbinetech"
    """Names the topics (`PREFIX.readings` and so on) and the workers' group."""
    partitions: int = Field(default=8, ge=1, le=1000)
    """Partitions of the readings topic if it has to be created. At most this many workers share
    the fleet."""
    client: Literal["auto", "kafka-python", "confluent"] = "auto"
    """The client library. `auto` takes confluent-kafka (the `fast` extra) if it is installed."""
    security: Security = Security()
    session_timeout: Duration = timedelta(seconds=8)
    """How long a worker may be unheard before the others take over its turbines."""
    silence_after: Duration = timedelta(minutes=1)
    """The shortest gap that opens a silence incident. A turbine that reports rarely gets five
    of its usual intervals."""
    max_turbines: int = Field(default=50_000, ge=1)
    """A worker that holds this many turbines rejects the readings of further ones."""
    metrics_host: str = "127.0.0.1"
    """Where a worker serves /metrics, /healthz and /readyz."""
    metrics_port: int | None = Field(default=9464, ge=0, le=65535)
    """Their port. If it is taken, the next free one is used. Null serves nothing."""

    def topic(self, stream: Stream) -> str:
        return f"{self.prefix}.{stream}"

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _addresses(cls, value: object) -> str:
        given = value if isinstance(value, list | tuple) else str(value).split(",")
        addresses = [str(address).strip() for address in given] or [""]
        for address in addresses:
            match = _ADDRESS.fullmatch(address)
            if not match or not 0 < int(match[1] or 9092) < 65536:
                raise ValueError("each broker must be written host:port, such as localhost:9092")
        return ",".join(addresses)

    @field_validator("prefix")
    @classmethod
    def _can_name_a_topic(cls, value: str) -> str:
        if not _PREFIX.fullmatch(value):
            raise ValueError("use up to 200 letters, digits, dots, hyphens and underscores")
        return value
