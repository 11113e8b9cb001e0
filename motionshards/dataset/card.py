"""The dataset card: README.md in the output. Its bytes depend on the index alone."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence

from motionshards import storage
from motionshards.dataset import layout
from motionshards.dataset.index import Index
from motionshards.dataset.licences import terms_of
from motionshards.dataset.totals import cut_short, totals_of
from motionshards.schema.fields import fields_of
from motionshards.storage import uris
from motionshards.wording import readable_bytes

_LOADING = """## Loading

Run this in the dataset's folder, or put its path or URI in place of `"."`.

```python
import motionshards

dataset = motionshards.open_dataset(".", split={split})
sample = dataset[0]
print(len(dataset), sample["meta"]["episode"], sample["meta"]["quality"], sorted(sample))
```

For training, with PyTorch:

```python
from torch.utils.data import DataLoader

from motionshards.loaders import TrainStream

stream = TrainStream(".", split={split}, epoch_samples={samples})
for sample in DataLoader(stream, batch_size=None):
    print(sample["meta"]["key"])
```

The shards in `data/` are plain WebDataset tars. `dataset.json` lists them, with the settings and versions, and
`failures.jsonl` lists the episodes that were left out. The labels are estimates: `motionshards inspect .` prints
their quality scores, and `motionshards report . --output report.html` shows them."""


def _plain(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def _counts(index: Index, name: str) -> list[str]:
    totals = totals_of(index, name)
    return [
        _plain(name),
        index.components[name]["source"],
        *(f"{count:,}" for count in (*totals["episodes"].values(), totals["frames"])),
        ", ".join(f"{count:,} {_plain(split)}" for split, count in totals["splits"].items()) or "0",
        readable_bytes(totals["bytes"]),
    ]


def _paragraphs(index: Index) -> Iterator[str]:
    records = dict(sorted(index.components.items()))
    yield "# Recordings labelled with motion"
    if not records:
        yield "This dataset is empty."
        return
    yield "Built by motionshards. A sample is one clip of one camera, with the fields below."
    terms = [(name, each) for name, record in records.items() for each in terms_of(record)]
    yield from (f"> **Warning ({_plain(name)}).** {_plain(each.warning)}" for name, each in terms if each.forbids)
    yield from (_plain(note) for each in records.items() if (note := cut_short(*each)))
    yield "## Contents"
    heading = ("Component", "Source", "Episodes", "Rejected", "Failed", "Frames", "Samples", "Size")
    yield _table(heading, (_counts(index, name) for name in records))
    if index.shards:
        yield "## Fields"
        yield (
            "Metres, seconds and OpenCV camera axes (x right, y down, z forward); whole pixel coordinates are pixel "
            "centres. Every sample has `meta`. A field that an episode cannot give is absent from its samples."
        )
        fields = {name: field for record in records.values() for name, field in fields_of(record).items()}
        rows = [
            (
                f"`{name}`",
                f"({field.shape})",
                field.meaning,
                ", ".join(_plain(each) for each in records if name in records[each]["fields"]),
            )
            for name, field in fields.items()
        ]
        yield _table(("Field", "Shape", "Meaning", "Components"), (row for row in rows if row[-1]))
        splits = totals_of(index, *records)["splits"]
        split = "train" if "train" in splits else min(splits)
        yield _LOADING.format(split=json.dumps(split), samples=splits[split])
    yield "## Licences"
    yield "The samples are made from the sources by the models, so the terms of both may bind them."
    yield _table(
        ("Component", "Made from", "Licence", "Terms"),
        ([*map(_plain, (name, each.subject, each.licence, each.verdict))] for name, each in terms),
    )


def _signed(body: bytes) -> bytes:
    """The hash tells a card that may be replaced from one that somebody wrote or edited."""
    digest = hashlib.sha256(body).hexdigest()[:16]
    return f"<!-- Each motionshards build updates this card until it is edited. {digest} -->\n".encode() + body


def write_card(dataset: str, index: Index) -> None:
    uri = uris.join(dataset, layout.CARD)
    card = _signed("\n\n".join(_paragraphs(index)).encode(errors="backslashreplace") + b"\n")
    if storage.exists(uri):
        found = b"" if storage.info(uri).is_folder else storage.read_bytes(uri)
        if found == card or found != _signed(found.partition(b"\n")[2]):
            return
    storage.write_bytes(uri, card)
