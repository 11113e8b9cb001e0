"""The report: one HTML file that needs nothing else, of bounded size for any dataset."""

import base64
import hashlib
import importlib.resources
import json
import os
import string
from collections.abc import Mapping
from typing import Any

from motionshards import storage
from motionshards.quality.flags import LIMITS
from motionshards.report.causes import group_by_cause
from motionshards.report.licences import terms_of
from motionshards.report.player import player_of
from motionshards.report.scores import MEANINGS
from motionshards.report.survey import Scored, Survey, episodes_of
from motionshards.report.totals import readable_bytes, totals_of
from motionshards.schema.errors import UsageError
from motionshards.shards.failures import read_failures
from motionshards.shards.index import Index, read_index
from motionshards.storage import uris

MAX_PLAYERS = 6
MAX_ROWS = 20
"""Of components, causes and warnings. The page says how many more there are."""
_MAX_SETTINGS = 80
_MAX_TEXT = 400


def _clipped(value: Any) -> Any:
    """Cuts long text short, except for pictures."""
    if isinstance(value, dict):
        return {name: each if name == "layers" else _clipped(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_clipped(each) for each in value]
    return value[: _MAX_TEXT - 1] + "…" if isinstance(value, str) and len(value) > _MAX_TEXT else value


def _first(rows: list[Any]) -> dict[str, Any]:
    return {"rows": rows[:MAX_ROWS], "more": max(0, len(rows) - MAX_ROWS)}


def _pairs(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    given = [(name, value) for name, value in values.items() if value is not None]
    return [(name, value if isinstance(value, str) else json.dumps(value)) for name, value in given[:_MAX_SETTINGS]]


def _totals(index: Index, *components: str) -> dict[str, Any]:
    totals = totals_of(index, *components)
    return totals | {"size": readable_bytes(totals["bytes"]), "splits": _pairs(totals["splits"])}


def _component(index: Index, name: str, survey: Survey) -> dict[str, Any]:
    record = index.components[name]
    absent = [(field, why, count) for field, reasons in record["absent"].items() for why, count in reasons.items()]
    hashes = {f"{role} weights": model.get("weights_sha256") for role, model in record["models"].items()}
    return {
        "name": name,
        "source": record["source"],
        "fields": record["fields"],
        "totals": _totals(index, name),
        "survey": survey.described(),
        "absent": _first(absent),
        "licences": [(each.subject, each.licence, each.verdict, bool(each.forbids)) for each in terms_of(record)],
        "settings": _pairs({"--" + flag.replace("_", "-"): value for flag, value in record["settings"].items()}),
        "versions": _pairs(record["versions"] | hashes | {"calibration": record["calibration"] or None}),
    }


def _shown(survey: Survey) -> list[tuple[str, Scored]]:
    worst = [each.sample for each in survey.worst[: min(MAX_PLAYERS, survey.counts["samples"]) // 2]]
    typical = survey.typical(MAX_PLAYERS // 2, besides=worst)
    return [*(("typical", sample) for sample in typical), *(("worst", sample) for sample in worst)]


def page_content(dataset: str) -> dict[str, Any]:
    index = read_index(dataset)
    names = sorted(index.components)
    whole, parts = Survey(), {name: Survey() for name in names[:MAX_ROWS]}
    for episode in episodes_of(dataset, index.shards):
        whole.add(episode)
        if part := parts.get(episode[0].shard.component):
            part.add(episode)
    warnings = {each.warning for record in index.components.values() for each in terms_of(record) if each.forbids}
    return {
        "name": uris.name(dataset),
        "totals": _totals(index, *names),
        "warnings": _first(sorted(warnings)),
        "meanings": MEANINGS,
        "limits": LIMITS,
        "survey": whole.described(),
        "components": {"rows": [_component(index, *part) for part in parts.items()], "more": len(names) - len(parts)},
        "causes": _first(group_by_cause(read_failures(dataset))),
        "players": [{"kind": kind, **player_of(dataset, sample)} for kind, sample in _shown(whole)],
    }


def _asset(name: str) -> str:
    return (importlib.resources.files("motionshards.report") / "assets" / name).read_text(encoding="utf-8")


def write_report(dataset: str | os.PathLike[str], page_uri: str | os.PathLike[str]) -> None:
    page_uri = uris.absolute(page_uri)
    if uris.suffix(page_uri) not in (".html", ".htm") or (
        storage.exists(page_uri) and storage.info(page_uri).is_folder
    ):
        raise UsageError(f"--output {page_uri} must name a file that ends in .html")
    content = json.dumps(_clipped(page_content(uris.absolute(dataset))), separators=(",", ":"))
    script = "\n".join(map(_asset, ("elements.js", "player.js", "page.js")))
    page = string.Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no text can close the element that holds it.
        content=content.replace("<", "\\u003c"),
    )
    storage.write_bytes(page_uri, page.encode())
