"""Serves a session on loopback, to those who know its token."""

import contextlib
import http.server
import json
import secrets
import urllib.parse
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from motionshards.errors import MotionShardsError, UsageError
from motionshards.schema.declare import whole
from motionshards.viewer.session import Session
from motionshards.viewer.timeline import timeline_of

_INDEX = whole(0, 2**53)


def _number(query: Mapping[str, str], name: str) -> int:
    try:
        return _INDEX(query.get(name))
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from error


def _answer(session: Session, request: str, query: Mapping[str, str]) -> Any:
    """JSON values, or the bytes of a JPEG."""
    if request == "GET /episodes":
        words, sort, marks = (query.get(name, "") for name in ("words", "sort", "marks"))
        return session.catalogue.search(words, sort, _number(query, "start"), session.marked(), marks)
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
            return session.scene(playback(), camera, moment, anchor, layers, bool(_number(query, "by_camera")))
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
        # Other users of this machine can send requests to loopback, and so can any site that the user has open.
        address = urllib.parse.urlsplit(self.path)
        token, _, path = address.path.removeprefix("/").partition("/")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self.close_connection = True
            return self._refuse(HTTPStatus.FORBIDDEN, "Open the address that motionshards view printed.")
        request = f"{self.command} /{path}"
        if request == "GET /":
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
        self.session, self.token = session, secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}/"
