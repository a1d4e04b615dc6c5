"""Serving the console beside other work."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from stream_monitor.console.app import create_app
from stream_monitor.console.site import Site
from stream_monitor.errors import MonitorError


class PortError(MonitorError):
    """The console's address cannot be listened on."""


@contextmanager
def serving(site: Site) -> Iterator[str]:
    """Serve the console from a thread. Gives the address to open."""
    host, port = site.settings.host, site.settings.port
    app = create_app(site)
    six = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if six else socket.AF_INET
        )
    except OSError as error:
        raise PortError(
            f"The console cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another with --host or --port."
        ) from None
    # Else a small reply waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=2)
    )
    thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if six else host
    address = f"http://{shown}:{listener.getsockname()[1]}"
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
