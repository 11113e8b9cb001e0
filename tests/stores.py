"""Object stores on loopback: gcp-storage-emulator and moto, each behind a proxy that logs and can fail.

`from tests.stores import bucket` gives a test a new, empty bucket, once on gs:// and once on s3://.
Processes that the test starts reach the same bucket.
"""

import atexit
import dataclasses
import functools
import http.client
import http.server
import logging
import os
import socket
import threading
import uuid
from pathlib import Path
from urllib.parse import quote

import fsspec
import pytest

from motionshards import storage
from motionshards.storage import uris

LOOPBACK = "127.0.0.1"
DOWN = 521
"""A gateway's "origin is down". Unlike 503, gcsfs and botocore leave its retries to storage.py."""
_S3_PUBLIC = {"x-amz-acl": "public-read", "Content-Type": "application/octet-stream"}


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


class Proxy(http.server.ThreadingHTTPServer):
    """Set `fault` to a function of method and path that gives None to pass the request on, a status to
    answer with, or "cut" to pass it on and break off the answer halfway.
    """

    request_queue_size = 128

    def __init__(self, store_port):
        super().__init__((LOOPBACK, 0), _Relay)
        self.store_port, self.url = store_port, f"http://{LOOPBACK}:{self.server_port}"
        self.turn = threading.Lock()  # The GCS emulator drops connections when many wait.
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.requests, self.faults, self.fault = [], [], lambda method, path: None

    def handle_error(self, request, client_address):
        """Clients hang up on requests whose answer they no longer need."""


class _Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers))
        if fault := self.server.fault(self.command, self.path):
            self.server.faults.append(fault)
        with self.server.turn:
            status, headers, answer = (fault, {}, b"") if isinstance(fault, int) else self._ask_store(body)
        self.send_response_only(status)
        for name, value in ({"content-length": len(answer)} | headers | {"connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer[: len(answer) // 2] if fault == "cut" else answer)

    def _ask_store(self, body):
        del self.headers["Expect"]
        store = http.client.HTTPConnection(LOOPBACK, self.server.store_port)
        store.request(self.command, self.path, body, dict(self.headers))
        with store.getresponse() as response:
            headers = {name.lower(): value for name, value in response.getheaders()}
            headers.pop("transfer-encoding", None)
            return response.status, headers, response.read()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay


@functools.cache
def _gcs():
    from gcp_storage_emulator.server import create_server

    logging.getLogger("gcp_storage_emulator").setLevel(logging.CRITICAL)
    server = create_server(LOOPBACK, port := free_port(), in_memory=True)
    server._api.daemon = True
    server.start()
    atexit.register(server.stop)
    proxy = Proxy(port)
    # Over plain http, gcsfs also leaves out its gRPC look-ups at Google's own endpoint.
    os.environ.update(STORAGE_EMULATOR_HOST=proxy.url, FSSPEC_GCS_TOKEN="anon")
    fsspec.config.set_conf_env(fsspec.config.conf)
    return proxy


@functools.cache
def _s3():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    server = ThreadedMotoServer(LOOPBACK, 0, verbose=False)
    server.start()
    atexit.register(server.stop)
    proxy = Proxy(server.get_host_and_port()[1])
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=proxy.url,
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
    )
    return proxy


def _send(proxy, method, path, body, headers):
    store = http.client.HTTPConnection(LOOPBACK, proxy.store_port)
    store.request(method, path, body, headers)
    with store.getresponse() as response:
        assert response.status == 200, response.read()


@dataclasses.dataclass(frozen=True)
class Bucket:
    uri: str
    proxy: Proxy

    def put(self, name, data):
        """Makes a publicly readable object of exactly this name, which may end in a slash."""
        protocol, bucket_name = self.uri.split("://")
        if protocol == "gs":
            storage.filesystem(self.uri)[0].pipe_file(f"{bucket_name}/{name}", data)
        else:
            _send(self.proxy, "PUT", f"/{bucket_name}/{quote(name)}", data, _S3_PUBLIC)

    def is_read(self, method, path):
        """Whether a logged request asks for an object's content."""
        return "alt=media" in path if self.uri.startswith("gs") else method == "GET" and "?" not in path

    def upload(self, folder, name):
        """Copies a local folder into the bucket, and returns its URI there."""
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            storage.write_bytes(uris.join(self.uri, name, str(file.relative_to(folder))), file.read_bytes())
        return uris.join(self.uri, name)

    def download(self, name, folder):
        """Copies a folder of the bucket, hidden files too, to a local one, and returns that."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for entry in storage.list_folder(uris.join(self.uri, name)):
            if entry.is_folder:
                self.download(uris.join(name, entry.name), Path(folder) / entry.name)
            else:
                (Path(folder) / entry.name).write_bytes(storage.read_bytes(entry.uri))
        return Path(folder)


def new_bucket(protocol):
    proxy, name = {"gs": _gcs, "s3": _s3}[protocol](), f"test-{uuid.uuid4().hex}"
    proxy.reset()
    if protocol == "gs":
        _send(proxy, "POST", "/storage/v1/b", f'{{"name": "{name}"}}', {"Content-Type": "application/json"})
    else:
        _send(proxy, "PUT", f"/{name}", b"", _S3_PUBLIC)
    return Bucket(f"{protocol}://{name}", proxy)


@pytest.fixture(params=["gs", "s3"])
def bucket(request):
    made = new_bucket(request.param)
    yield made
    made.proxy.reset()
