"""Fixtures for the tests that open a page in the Chromium on PATH."""

import base64
import re
import urllib.parse

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.tools import tool

HOSTILE = "<img src=x onerror=window.ran=1><!--<script>${ran=1}$style\"'&amp;\u2028é"
"""Text that would run or break something if it were taken for markup. It can also be a file's name."""
_PATIENCE_MS = 120_000
expect.set_options(timeout=_PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """A tab. Afterwards, no tab may have raised an error or asked for anything beyond this machine."""
    errors, hosts = [], set()
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.on("weberror", lambda failure: errors.append(failure.error))
        context.on("request", lambda request: hosts.add(urllib.parse.urlsplit(request.url).hostname))
        yield context.new_page()
    assert errors == []
    assert hosts <= {None, "127.0.0.1"}


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def unnamed_controls(page):
    """The roles of the controls and pictures that have no name for a screen reader."""
    roles = "button|slider|checkbox|combobox|searchbox|link|img"
    found = re.findall(rf"^ *- ['\"]?({roles})( \\?\")?", page.locator("body").aria_snapshot(), re.MULTILINE)
    assert found
    return [role for role, name in found if not name]


def decoded(data_uri):
    """A picture from a page, as RGB."""
    data = np.frombuffer(base64.b64decode(data_uri.partition(",")[2]), np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB).astype(int)
