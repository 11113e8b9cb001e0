"""The report: one HTML file that needs nothing else, of bounded size for any dataset."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from motionshards import storage
from motionshards.dataset import layout
from motionshards.dataset.failures import read_failures
from motionshards.dataset.index import Index, read_index
from motionshards.dataset.licences import terms_of
from motionshards.dataset.totals import cut_short, totals_of
from motionshards.drawing.ranking import Scored, episodes_of
from motionshards.drawing.single_file import single_file
from motionshards.errors import UsageError
from motionshards.report.causes import group_by_cause
from motionshards.report.player import player_of, view_command
from motionshards.report.survey import Survey
from motionshards.schema.declare import flag_name
from motionshards.storage import uris
from motionshards.wording import counted, readable_bytes

MAX_PLAYERS = 6
MAX_ROWS = 20
"""Of components, causes and warnings. The page says how many more there are."""
_MAX_SETTINGS = 80
_MAX_TEXT = 400


def _clipped(value: Any) -> Any:
    """Cuts long text short, except for pictures and for commands, which must still run."""
    if isinstance(value, dict):
        return {name: each if name in ("views", "command") else _clipped(each) for name, each in value.items()}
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


def _surveyed(dataset: str, survey: Survey) -> dict[str, Any]:
    """Each of the worst episodes has the command that opens its worst sample."""
    described = survey.described()
    for row, episode in zip(described["worst_episodes"], survey.worst, strict=True):
        row["command"] = view_command(dataset, episode.worst, episode.worst.first_frame)
    return described


def _component(dataset: str, index: Index, name: str, survey: Survey) -> dict[str, Any]:
    record = index.components[name]
    absent = [(field, why, count) for field, reasons in record["absent"].items() for why, count in reasons.items()]
    hashes = {f"{role} weights": model.get("weights_sha256") for role, model in record["models"].items()}
    return {
        "name": name,
        "source": record["source"],
        "fields": record["fields"],
        "totals": _totals(index, name),
        "survey": _surveyed(dataset, survey),
        "absent": _first(absent),
        "licences": [(each.subject, each.licence, each.verdict, bool(each.forbids)) for each in terms_of(record)],
        "settings": _pairs({flag_name(flag): value for flag, value in record["settings"].items()}),
        "versions": _pairs(record["versions"] | hashes | {"calibration": record["calibration"] or None}),
    }


def _shown(survey: Survey) -> list[tuple[str, Scored]]:
    """The first is the typical sample that moves most, since a still one shows no trails."""
    worst = [each.worst for each in survey.worst[: min(MAX_PLAYERS, survey.counts["samples"]) // 2]]
    typical = survey.typical(MAX_PLAYERS // 2, besides=worst)
    typical.sort(key=lambda sample: -(sample.quality.get("motion_px") or 0))
    return [*(("typical", sample) for sample in typical), *(("worst", sample) for sample in worst)]


def _chosen(samples: Sequence[Scored]) -> list[tuple[str, Scored]]:
    """Each camera's worst sample, then each one's second worst, and so on."""
    cameras: dict[tuple[str, str], list[Scored]] = {}
    for sample in sorted(samples, key=lambda sample: sample.weakness, reverse=True):
        cameras.setdefault((sample.shard.component, sample.camera), []).append(sample)
    in_turn = [sample for rank in itertools.zip_longest(*cameras.values()) for sample in rank if sample]
    return [("sample", sample) for sample in in_turn[:MAX_PLAYERS]]


def page_content(dataset: str, episode_id: str | None = None) -> dict[str, Any]:
    index, failures = read_index(dataset), read_failures(dataset)
    names = sorted(index.components)
    whole, parts, asked = Survey(), {name: Survey() for name in names[:MAX_ROWS]}, []
    for episode in episodes_of(dataset, index.shards):
        whole.add(episode)
        if part := parts.get(episode[0].shard.component):
            part.add(episode)
        if episode[0].episode == episode_id:
            asked += episode
    if episode_id is not None and not asked:
        why = next((f"; it was left out: {line['reason']}" for line in failures if line["episode"] == episode_id), "")
        raise UsageError(f"{dataset} has no episode {episode_id!r}{why}")
    warnings = {each.warning for record in index.components.values() for each in terms_of(record) if each.forbids}
    warned = [f"In {counted(count, 'episode')}: {warning}" for warning, count in whole.warned.most_common()]
    shown = _chosen(asked) if asked else _shown(whole)
    return {
        "name": uris.name(dataset),
        "totals": _totals(index, *names),
        "partial": _first([note for name in names if (note := cut_short(name, index.components[name]))]),
        "warnings": _first(sorted(warnings) + warned),
        "survey": _surveyed(dataset, whole),
        "components": {
            "rows": [_component(dataset, index, *part) for part in parts.items()],
            "more": len(names) - len(parts),
        },
        "causes": _first(group_by_cause(failures)),
        "failures": uris.join(dataset, layout.FAILURES),
        "asked": {"episode": episode_id, "samples": len(asked)} if asked else None,
        "players": [{"kind": kind, **player_of(dataset, index, sample)} for kind, sample in shown],
    }


def write_report(dataset: str | os.PathLike[str], page_uri: str | os.PathLike[str], episode: str | None = None) -> None:
    """With `episode`, the players show that episode's samples. The rest of the page covers the whole dataset."""
    page_uri = uris.absolute(page_uri)
    if uris.suffix(page_uri) not in (".html", ".htm") or (
        storage.exists(page_uri) and storage.info(page_uri).is_folder
    ):
        raise UsageError(f"--output {page_uri} must name a file that ends in .html")
    content = _clipped(page_content(uris.absolute(dataset), episode))
    scripts = ("report/assets/player.js", "report/assets/page.js")
    storage.write_bytes(page_uri, single_file("report/assets/page.html", (), scripts, content))
