"""Serves a session on loopback, to its own page only."""

import contextlib
import http.server
import json
import re
import urllib.parse
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from motionshards.errors import MotionShardsError, UsageError
from motionshards.schema.declare import Parse, number, whole
from motionshards.viewer.scene import Eye
from motionshards.viewer.session import Session
from motionshards.viewer.timeline import timeline_of

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
"""With any port, since SSH may forward it under another."""
_INDEX, _SIDE, _REAL, _ZOOM = whole(0, 2**53), whole(1, 4096), number(-1e6, 1e6), number(0.1, 30)


def _number(query: Mapping[str, str], name: str, parse: Parse = _INDEX) -> Any:
    try:
        return parse(query.get(name))
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from error


def _answer(session: Session, request: str, query: Mapping[str, str]) -> Any:
    """JSON values, or the bytes of a JPEG."""
    if request == "GET /episodes":
        return session.catalogue.search(query.get("words", ""), query.get("sort", ""), _number(query, "start"))
    layers = query["layers"].split(",") if "layers" in query else []

    def playback() -> Any:
        return session.playback(query.get("component"), query.get("episode"))

    match request:
        case "GET /episode":
            return session.described(playback())
        case "GET /picture":
            return session.picture(playback(), _number(query, "camera"), _number(query, "frame"), layers)
        case "GET /legends":
            return session.legends(playback(), layers)
        case "GET /scores":
            return timeline_of(playback())
        case "POST /mark":
            return session.mark(playback(), bool(_number(query, "bad")))
        case "GET /scene":
            camera, moment, anchor = (_number(query, name) for name in ("camera", "moment", "anchor"))
            eye = Eye(*(_number(query, name, _ZOOM if name == "zoom" else _REAL) for name in Eye._fields))
            size = _number(query, "width", _SIDE), _number(query, "height", _SIDE)
            return session.scene(playback(), camera, moment, anchor, layers, query.get("by_camera") == "1", eye, size)
    raise UsageError(f"the viewer does not know the request {request}")


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("X-Frame-Options", "DENY")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        self.wfile.write(body)

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._send(status, "text/plain; charset=utf-8", why.encode(errors="backslashreplace"))

    def _serve(self) -> None:
        # Any site that the user has open can send requests to loopback, but not with our host and origin.
        host, address = self.headers.get("Host", ""), urllib.parse.urlsplit(self.path)
        if not _OWN_HOST.fullmatch(host) or self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            self.close_connection = True
            return self._refuse(HTTPStatus.FORBIDDEN, "the viewer answers only its own page, at 127.0.0.1 or localhost")
        if (request := f"{self.command} {address.path}") == "GET /":
            return self._send(HTTPStatus.OK, "text/html; charset=utf-8", self.server.session.page())
        try:
            answer = _answer(self.server.session, request, dict(urllib.parse.parse_qsl(address.query)))
        except UsageError as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        except (MotionShardsError, OSError) as error:
            return self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        if isinstance(answer, bytes):
            return self._send(HTTPStatus.OK, "image/jpeg", answer)
        return self._send(HTTPStatus.OK, "application/json", json.dumps(answer).encode())

    do_GET = do_POST = _serve

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # The page has gone, or no longer wants the answer.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Playing makes hundreds of requests, so none is printed."""


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, session: Session, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise UsageError(
                f"--port {port} cannot be used ({error.strerror}); choose another, or leave it out"
            ) from error
        self.session, self.url = session, f"http://127.0.0.1:{self.server_port}/"
