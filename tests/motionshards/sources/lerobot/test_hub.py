"""`hf://` through the real client, against a loopback server that answers as the Hub does."""

import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading
from urllib.parse import unquote, urlsplit

import pytest

import motionshards
from tests.lerobot_datasets import CAMERAS, lerobot_dataset, numbers_in

API, FILES = "/api/datasets/lab/cubes", "/datasets/lab/cubes/resolve/main/"


class Hub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path, root = unquote(urlsplit(self.path).path), self.server.root
        if path in (API, f"{API}/revision/main"):
            self.answer(json.dumps({"id": "lab/cubes", "sha": "0" * 40}).encode())
        elif path.startswith(f"{API}/tree/main") and (folder := root / path[len(API) + 11 :]).is_dir():
            self.answer(json.dumps([self.describe(each) for each in folder.iterdir()]).encode())
        elif path.startswith(FILES) and (file := root / path.removeprefix(FILES)).is_file():
            if self.server.is_gated:
                return self.answer(b"{}", 403)
            if "Range" not in self.headers:
                self.server.downloads.append(path)
                return self.answer(file.read_bytes())
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            self.answer(file.read_bytes()[int(first) : int(last) + 1 if last else None], 206)
        else:
            self.answer(b"{}", 404)

    def describe(self, file):
        data = file.read_bytes() if file.is_file() else b""
        return {
            "type": "file" if file.is_file() else "directory",
            "path": str(file.relative_to(self.server.root)),
            "size": len(data),
            "oid": hashlib.sha1(data).hexdigest(),
        }

    def answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        if status == 403:
            self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def hub(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.downloads = lerobot_dataset(tmp_path / "served", cameras=CAMERAS[:1]), []
        server.is_gated = False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def build_from(hub, tmp_path):
    # The client reads its endpoint on import, hence a process of its own.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path / "home"),
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "MOTIONSHARDS_STORE_PATIENCE": "1",
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, "-m", "beam_pipeline", "build", "hf://datasets/lab/cubes", "--output", tmp_path / "out"]
    flags = ["--workers", "1", "--min-frames", "2", "--store", "rgb"]
    return subprocess.run([*command, *flags], env=environment, capture_output=True, text=True, timeout=300)


def test_a_gated_repository_is_not_taken_for_an_outage(hub, tmp_path):
    hub.is_gated = True
    said = build_from(hub, tmp_path).stderr
    assert "accept its terms" in said
    assert "kept failing" not in said


def test_a_build_from_the_hub_fetches_a_shared_file_once(hub, tmp_path):
    result = build_from(hub, tmp_path)
    assert result.returncode == 0, result.stderr
    shown = {each["meta"]["episode"]: numbers_in(each["rgb"]) for each in motionshards.open_dataset(tmp_path / "out")}
    assert shown == {
        "episode_000000": list(range(5)),
        "episode_000001": list(range(5, 12)),
        "episode_000002": list(range(12, 18)),
    }
    assert len(hub.downloads) == len(set(hub.downloads)) == 2
