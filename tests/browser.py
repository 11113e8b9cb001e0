"""Drives headless Chromium through its DevTools protocol, over a pair of pipes."""

import base64
import contextlib
import json
import os
import select
import subprocess

import cv2
import numpy as np
import pytest

from tests.tools import tool

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--remote-debugging-pipe"),
    *("--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
)
_PATIENCE_S = 120
HOSTILE = "<img src=x onerror=window.ran=1><!--<script>${ran=1}$style\"'&amp;\u2028é"
"""Text that would run or break something if it were taken for markup. It can also be a file's name."""


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._calls, self._session, self.events = process, b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1280)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE_S)[0], "Chromium does not answer"
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path if isinstance(path, str) else path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self._receive()

    def heard(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def on(self, selector, expression):
        """Evaluates `expression` for each matching element, `e`."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"Promise.all({found}.map(async (e) => ({expression})))")

    def wait_for(self, expression):
        """The expression's value, once it is true."""
        pause = "await new Promise((done) => setTimeout(done, 50))"
        return self.evaluate(f"(async () => {{ while (!({expression})) {pause}; return {expression}; }})()")

    def resize(self, width, height=1000):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def unnamed_controls(self):
        """The roles of the controls and pictures that have no name for a screen reader."""
        roles = {"button", "slider", "checkbox", "combobox", "searchbox", "link", "image", "Iframe"}
        nodes = [node for node in self.call("Accessibility.getFullAXTree")["nodes"] if not node["ignored"]]
        found = [(node["role"]["value"], node["name"]["value"]) for node in nodes if node["role"]["value"] in roles]
        assert found
        return [role for role, name in found if not name.strip()]

    def click(self, selector):
        [box] = self.on(selector, "e.scrollIntoView({block: 'nearest'}), e.getBoundingClientRect().toJSON()")
        centre = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **centre)

    def press(self, selector, key):
        self.on(selector, "e.focus()")
        self.call("Input.dispatchKeyEvent", type="rawKeyDown", key=key, code=key)


@contextlib.contextmanager
def chromium(program, profile):
    # Chromium reads the protocol from descriptor 3 and writes it to 4. It will not start as root with its sandbox.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *_FLAGS]
    command += [f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with chromium(tool("chromium"), tmp_path_factory.mktemp("profile")) as running:
        yield running


def decoded(data_uri):
    """A picture from a page, as BGR or BGRA."""
    return cv2.imdecode(np.frombuffer(base64.b64decode(data_uri.partition(",")[2]), np.uint8), cv2.IMREAD_UNCHANGED)
