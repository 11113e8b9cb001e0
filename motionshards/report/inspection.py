"""What `inspect` adds to the summary: each component's scores, from the manifests alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from motionshards.dataset.index import read_index
from motionshards.dataset.totals import totals_of
from motionshards.drawing.ranking import episodes_of
from motionshards.report.distribution import QUANTILES
from motionshards.report.survey import Survey
from motionshards.storage import uris
from motionshards.storage.text import printable
from motionshards.wording import counted

_BARS = " .:-=+*#"


def inspect_dataset(dataset: str) -> dict[str, Any]:
    """JSON values: each component's record in dataset.json, its totals and its `quality`."""
    dataset, components = uris.absolute(dataset), {}
    index = read_index(dataset)
    for name, record in sorted(index.components.items()):
        survey = Survey()
        for episode in episodes_of(dataset, index.shards_of(name)):
            survey.add(episode)
        components[name] = {**record, **totals_of(index, name), "quality": survey.described()}
    return {"dataset": dataset, "components": components}


def _columns(rows: Sequence[Sequence[str]], aligns: str) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map("{:{}{}}".format, row, aligns, widths)).rstrip()


def _score_row(name: str, score: Mapping[str, Any]) -> list[str]:
    counts, top = score["histogram"]["counts"], score["histogram"]["edges"][-1]
    bars = "".join(_BARS[math.ceil(count / max(counts) * (len(_BARS) - 1))] for count in counts)
    tallies = (f"{score[each]:,}" for each in ("known", "flagged"))
    return [name, *tallies, *(f"{score[each]:g}" for each in QUANTILES), f"0 |{bars}| {top:g}"]


def _quality_lines(name: str, quality: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"quality of {name}: {quality['flagged_samples']:,} of {counted(quality['samples'], 'sample')} flagged, "
        f"in {counted(quality['flagged_episodes'], 'episode')}"
    )
    if rows := [_score_row(*each) for each in quality["scores"].items() if each[1]["known"]]:
        yield from _columns([["score", "known", "flagged", *QUANTILES, "histogram"], *rows], "<>>>>>>><")
    if unknown := [score for score, each in quality["scores"].items() if not each["known"]]:
        yield f"  unknown in every sample: {', '.join(unknown)}"
    rows = [
        [
            *map(printable, (each["episode"], each["camera"])),
            f"{each['flagged_samples']:,} of {each['samples']:,}",
            f"{each['score']} {each['value']:.3g}",
        ]
        for each in quality["worst_episodes"]
    ]
    if rows:
        yield from _columns([["worst episodes", "camera", "flagged", "weakest score"], *rows], "<<><")


def quality_text(inspection: Mapping[str, Any]) -> str:
    components = inspection["components"].items()
    return "\n".join(line for name, component in components for line in _quality_lines(name, component["quality"]))
