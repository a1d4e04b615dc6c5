"""Posting to a receiver until it accepts. Its URL is a secret: only the host is ever shown."""

import logging
import random
import re
import threading
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
import msgspec
import structlog

from stream_monitor.errors import InputError, MonitorError

TIMEOUT_SECONDS = 10
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60
LONGEST_RETRY_AFTER_SECONDS = 3600  # a wrong header must not silence the alarms for days
PASSING_TROUBLE = (408, 425, 429)  # with every 5xx

log = structlog.get_logger()


class StoppedError(Exception):
    """Asked to stop before the receiver accepted."""


class Receiver:
    def __init__(self, url: str, stop: threading.Event) -> None:
        self._url, self._stop = _checked(url), stop
        logging.getLogger("httpx").setLevel(logging.WARNING)  # below that it logs each URL
        self._client = httpx.Client(
            timeout=TIMEOUT_SECONDS, headers={"Content-Type": "application/json"}
        )

    def close(self) -> None:
        self._client.close()

    def post(self, body: object) -> None:
        """Return once the receiver has accepted the body, however long that takes."""
        pause = FIRST_PAUSE_SECONDS
        while not self._stop.is_set():
            asked = 0.0
            try:
                response = self._client.post(self._url, content=msgspec.json.encode(body))
            except httpx.RequestError as error:
                # An error's text may quote the reply, and so the URL, unless none came.
                reason = (
                    str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
                )
            else:
                if response.is_success:
                    return
                reason, asked = _reason(response), _retry_after(response)
                if not response.is_server_error and response.status_code not in PASSING_TROUBLE:
                    raise MonitorError(
                        f"The webhook at {self._url.host} answered {reason}. Check its URL and "
                        "--webhook-format, and start again: the event is still to be delivered."
                    )
            wait = max(asked, pause * random.uniform(0.5, 1))
            log.warning("Webhook failed", host=self._url.host, reason=reason, retry=f"{wait:.1f}s")
            self._stop.wait(wait)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        raise StoppedError


def _checked(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        url.raw_host.decode().encode("idna")  # as the resolver will; httpx lets `a..b` through
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536:
            return url
    raise InputError("The webhook's URL is not valid; one looks like https://HOST/PATH.")


def _reason(response: httpx.Response) -> str:
    """Slack explains itself in a word, such as `no_service`. Longer replies may quote the URL."""
    word = f" ({response.text})" if re.fullmatch(r"[a-z]+(_[a-z]+){1,5}", response.text) else ""
    return f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}{word}"


def _retry_after(response: httpx.Response) -> float:
    """The header holds seconds or a date."""
    header, seconds = response.headers.get("Retry-After", ""), 0.0
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        seconds = float(header)
    else:
        with suppress(ValueError, OverflowError):
            moment = parsedate_to_datetime(header)
            moment = moment.replace(tzinfo=moment.tzinfo or UTC)
            seconds = (moment - datetime.now(UTC)).total_seconds()
    return min(seconds, LONGEST_RETRY_AFTER_SECONDS)
