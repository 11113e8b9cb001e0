"""Applies one labeller to one clip."""

from typing import Any

from motionshards.clip import Clip
from motionshards.labels.labeller import Labeller
from motionshards.labels.plug_ins import version_of
from motionshards.labels.provenance import PROVENANCE, entry_of, restored
from motionshards.models.table import load_model
from motionshards.settings import Settings

VERSIONS = "labeller_versions"


def load(row: Labeller, settings: Settings) -> Any:
    """What the labeller takes as its model."""
    if row.build:
        return row.build(settings)
    return load_model(row.model, settings) if row.model else None


def apply_labeller(row: Labeller, clip: Clip, model: Any, settings: Settings) -> Clip:
    """The labelled clip, which says in `meta` what labelled it; or the same clip, if that needs no such work."""
    assert clip.plan
    if row.name not in clip.plan.labellers or row.name in clip.meta.get(VERSIONS, ()):
        return clip
    if reused := clip.reused.get(row.name):
        clip, entry = restored(clip, reused), reused.entry
    else:
        before, clip = clip, row.apply(clip, model, settings)
        entry = entry_of(row.name, before, clip) if row.name in before.fingerprints else {}
    if entry:
        clip = clip.with_meta(**{PROVENANCE: [*clip.meta.get(PROVENANCE, ()), entry]})
    return clip.with_meta(**{VERSIONS: {**clip.meta.get(VERSIONS, {}), row.name: version_of(row, settings)}})


def stored_fields(clip: Clip, settings: Settings) -> dict[str, Any]:
    """The clip's sample, without what was computed only for a later labeller."""
    fields = {**clip.fields, "rgb": clip.rgb, "meta": clip.meta}
    return {name: value for name, value in fields.items() if settings.stores(name)}
