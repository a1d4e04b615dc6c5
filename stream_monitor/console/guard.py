"""Who may read and write: the Host header, the token and cross-site requests."""

import hmac
import ipaddress
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from stream_monitor.config.console import Console
from stream_monitor.errors import InputError

MIN_TOKEN_LENGTH = 16
MAX_BODY_BYTES = 32_000
COOKIE = "stream_monitor_session"
COOKIE_SECONDS = 400 * 86_400  # the most that browsers allow: a wall display stays signed in
HEADERS = {
    # Plotly styles its charts inline. No script runs but the console's own files.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


class Guard:
    """Middleware that every request passes."""

    def __init__(self, settings: Console) -> None:
        self._token = settings.token.get_secret_value().strip() if settings.token else ""
        self._url = urlsplit(str(settings.url or ""))
        names = [name for name in (settings.host.lower(), self._url.hostname) if name]
        exposed = [name for name in names if not _is_loopback(name)]
        if (exposed or self._token) and len(self._token) < MIN_TOKEN_LENGTH:
            why = f"A console at {exposed[0]} is open to other machines. " if exposed else ""
            raise InputError(
                f"{why}Set STREAM_MONITOR_CONSOLE__TOKEN (console.token) to a secret of at least "
                f"{MIN_TOKEN_LENGTH} characters, such as the output of `openssl rand -hex 16`."
            )
        self._exposed = bool(exposed)
        self._names = {*names, socket.gethostname().lower()} if exposed else set(names)
        # The cookie is derived from the token, so that a new token signs everyone out.
        self._session = hmac.new(self._token.encode(), b"session", "sha256").hexdigest()

    async def __call__(
        self, request: Request, serve: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or await serve(request)
        response.headers.update(HEADERS)
        return response

    def sign_in(self, token: str) -> Response:
        if not _same(token.strip(), self._token):
            return _refuse(401, "That is not this console's token.")
        response = JSONResponse({})
        secure = self._url.scheme == "https"
        response.set_cookie(COOKIE, self._session, COOKIE_SECONDS, httponly=True, secure=secure)
        return response

    def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self._known_host(request.headers.get("host", "")):
            return _refuse(400, "The console is not served under this name. Set console.url.")
        if request.method not in ("GET", "HEAD") and (refusal := self._write_refusal(request)):
            return refusal
        if self._signed_in(request) or path in ("/healthz", "/login") or path[:8] == "/static/":
            return None
        if "text/html" in request.headers.get("accept", ""):
            wanted = f"{path}?{request.url.query}"
            return RedirectResponse(f"/login?{urlencode({'next': wanted})}", 303)
        return _refuse(401, "Sign in, or send the header `Authorization: Bearer TOKEN`.")

    def _known_host(self, host: str) -> bool:
        """Another site can point its own name at this machine, but cannot own a bare address."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if name in self._names or _is_loopback(name):
                return True
            ipaddress.ip_address(name)
            return self._exposed
        return False

    def _write_refusal(self, request: Request) -> Response | None:
        headers = request.headers
        own = {f"{scheme}://{headers['host']}" for scheme in ("http", "https")}
        own.add(f"{self._url.scheme}://{self._url.netloc}")
        foreign = "origin" in headers and headers["origin"] not in own
        if foreign or headers.get("sec-fetch-site", "same-origin") != "same-origin":
            return _refuse(403, "Requests from other sites may change nothing.")
        # No other site can send this type without a preflight, which is never granted.
        if headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            return _refuse(415, "Send JSON, with `Content-Type: application/json`.")
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return _refuse(413, f"Send a Content-Length of at most {MAX_BODY_BYTES} bytes.")
        return None

    def _signed_in(self, request: Request) -> bool:
        return (
            not self._token
            or _same(request.cookies.get(COOKIE, ""), self._session)
            or _same(request.headers.get("authorization", ""), f"Bearer {self._token}")
        )


def _is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


def _refuse(status: int, reason: str) -> Response:
    return JSONResponse({"error": reason}, status)
