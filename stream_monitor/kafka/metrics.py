"""A worker's Prometheus metrics, and its health and readiness endpoints."""

import errno
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import prometheus_client as prometheus
import structlog

from stream_monitor.errors import InputError
from stream_monitor.kafka.clients.port import POLL_GAP_SECONDS

log = structlog.get_logger()

PORTS_TRIED = 100
COUNTS = {
    "readings": "Readings committed",
    "repeats": "Readings dropped as exact repeats",
    "empty_readings": "Readings with no value for any configured sensor",
    "bad_values": "Values that were not numbers",
    "alerts": "Alerts published",
    "incident_events": "Incident events published",
    "rejects": "Records sent to the rejected topic",
    "reconnects": "Times that a failure made the worker drop its state and start again",
}
LATENCY_BUCKETS = (0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    """Counts take in only what was committed."""

    def __init__(self) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)

        def gauge(name: str, text: str) -> prometheus.Gauge:
            return prometheus.Gauge(f"stream_monitor_{name}", text, registry=registry)

        self.totals: Counter[str] = Counter()
        self._counters = {
            name: prometheus.Counter(f"stream_monitor_{name}", text, registry=registry)
            for name, text in COUNTS.items()
        }
        self.lag = gauge("lag_records", "Records that await this worker")
        self.turbines = gauge("turbines", "Turbines that this worker holds")
        self.partitions = gauge("partitions", "Partitions that this worker holds")
        self.restore = gauge("restore_seconds", "From the last assignment until judging began")
        self.latency = prometheus.Histogram(
            "stream_monitor_latency_seconds",
            "From the timestamp of a transaction's oldest record until its commit",
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        self.ready = False
        """Whether the worker is in the group and has restored its partitions."""
        self._beat = time.monotonic()

    def add(self, counts: Counter[str]) -> None:
        self.totals += counts
        for name, count in counts.items():
            self._counters[name].inc(count)

    def beat(self) -> None:
        self._beat = time.monotonic()

    @property
    def alive(self) -> bool:
        """False only if the worker is stuck. Waiting for a broker is no reason to restart it."""
        return time.monotonic() - self._beat < 5 * POLL_GAP_SECONDS


@contextmanager
def serving(metrics: Metrics, host: str, port: int | None) -> Iterator[int | None]:
    """Serve on this port or, if another worker has it, the next free one. Gives the port."""
    if port is None:
        yield None
        return

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            well = {"/healthz": metrics.alive, "/readyz": metrics.ready}.get(path)
            if path == "/metrics":
                status, body = 200, prometheus.generate_latest(metrics.registry)
            elif well is None:
                status, body = 404, b"Try /metrics, /healthz or /readyz.\n"
            else:
                status, body = (200, b"ok\n") if well else (503, b"not now\n")
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    for candidate in (*range(port, min(port + PORTS_TRIED, 65536)), 0):
        try:
            server = Server((host, candidate), Handler)
            break
        except OSError as error:
            if error.errno != errno.EADDRINUSE or not candidate:
                raise InputError(
                    f"Cannot serve metrics on {host}:{candidate} ({error.strerror}). "
                    "Change kafka.metrics_host or kafka.metrics_port."
                ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        log.info("Serving /metrics, /healthz and /readyz", host=host, port=server.server_port)
        try:
            yield server.server_port
        finally:
            server.shutdown()
