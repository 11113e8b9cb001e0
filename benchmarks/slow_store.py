"""Serves a folder as an S3 bucket on loopback, and makes each request wait, as a distant store does.

The tests' S3 stand-in copies a whole object to answer for a range, which would take more CPU than the loader.
"""

import contextlib
import functools
import http.server
import multiprocessing
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LATENCY_S = 0.05


class _Objects(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(LATENCY_S)
        with open(self.translate_path(self.path), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            start, last = map(int, self.headers.get("Range", f"bytes=0-{size - 1}").removeprefix("bytes=").split("-"))
            count = min(last + 1, size) - start
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Length", str(count))
            self.end_headers()
            self.connection.sendfile(file, start, count)

    def do_HEAD(self) -> None:
        time.sleep(LATENCY_S)
        super().do_HEAD()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that has all it wants hangs up."""


@contextlib.contextmanager
def slow_store(folder: Path) -> Iterator[str]:
    """The folder's URI. This process's S3 client is pointed at the server for good, so use it once."""
    with _Server(("127.0.0.1", 0), functools.partial(_Objects, directory=str(folder.parent))) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        os.environ.update(AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.server_port}", AWS_EC2_METADATA_DISABLED="true")
        try:
            yield f"s3://anonymous@{folder.name}"
        finally:
            process.kill()
