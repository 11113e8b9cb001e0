"""A page with its styles, scripts and data inside it, as the report and the viewer both are."""

import base64
import hashlib
import importlib.resources
import json
import string
from collections.abc import Sequence
from typing import Any

from motionshards.schema.scores import SCORES


def _asset(path: str) -> str:
    return (importlib.resources.files("motionshards") / path).read_text(encoding="utf-8")


def single_file(template: str, styles: Sequence[str], scripts: Sequence[str], content: dict[str, Any]) -> bytes:
    """Paths are within the package. The shared style and `elements.js`, which reads `content`, come first."""
    script = "\n".join(map(_asset, ("drawing/assets/elements.js", *scripts)))
    scores = {
        name: {"title": each.title, "unit": each.unit, "meaning": each.meaning, "limit": each.limit}
        for name, each in SCORES.items()
    }
    page = string.Template(_asset(template)).substitute(
        style="\n".join(map(_asset, ("drawing/assets/page.css", *styles))),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no text can close the element that holds it.
        content=json.dumps(content | {"scores": scores}, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return page.encode()
