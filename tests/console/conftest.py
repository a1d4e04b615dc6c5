import json
import threading
import time
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from stream_monitor.config.console import Console
from stream_monitor.console.server import serving
from stream_monitor.console.site import Site
from stream_monitor.console.store import Store
from tests.console.support import Outbox


@pytest.fixture
def store():
    with closing(Store()) as fresh:
        yield fresh


@pytest.fixture
def outbox():
    return Outbox()


@pytest.fixture
def serve(store, outbox):
    """Serves a console with the given settings, and gives a client for it."""
    with ExitStack() as stack:

        def start(**settings):
            address = stack.enter_context(serving(Site(Console(port=0, **settings), store, outbox)))
            return stack.enter_context(httpx.Client(base_url=address))

        yield start


@pytest.fixture
def web(serve):
    return serve()


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append(time.monotonic())
        status, headers, text = next(self.server.replies, (200, {}, "ok"))
        if status is None:
            return  # hang up without a word
        if status == 200:
            self.server.accepted.append(body)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(monkeypatch):
    """A webhook. It gives its `replies` first, as (status, headers, text), and then accepts."""
    monkeypatch.setattr("stream_monitor.console.notify.delivery.FIRST_PAUSE_SECONDS", 0.01)
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/services/SECRET"
        server.replies, server.accepted, server.calls = iter(()), [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
