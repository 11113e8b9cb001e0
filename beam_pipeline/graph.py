"""The graph. It is the same on a laptop, on Flink and on Dataflow."""

import apache_beam as beam

from beam_pipeline.placement import Placement
from motionshards.building.committing.commit import BuildReport
from motionshards.building.job import Job
from motionshards.building.planning.search import Found
from motionshards.schema.clip import Clip, Item
from motionshards.schema.errors import DatasetError
from transforms import (
    AddDepth,
    AddFlow,
    AddQuality,
    AddSceneFlow,
    AddTracks,
    Deal,
    Decode,
    Discover,
    Pack,
    Settle,
    Stage,
)
from transforms.inference import runs_on_gpu


def build_graph(
    inputs: beam.PCollection[str | Found], job: Job, *, label: bool = True, placement: Placement | None = None
) -> beam.PCollection[BuildReport]:
    """Everything from Deal to Stage fuses, so pixels never cross a shuffle unless `placement` splits it.

    `label` is False when every episode is known to be staged already; then no model is loaded.
    """
    settings, roles = job.settings, job.roles if label else ()
    on_gpu = {role for role in roles if runs_on_gpu(role, settings)}
    steps: list[tuple[beam.PTransform, bool]] = [(Decode(job), False)]
    if "depth" in roles:
        steps.append((AddDepth(settings), "depth" in on_gpu))
    if "flow" in roles:
        steps.append((AddFlow(settings), "flow" in on_gpu))
    if "tracker" in roles:
        steps.append((AddTracks(settings), "tracker" in on_gpu))
    if "depth" in roles:
        steps.append((AddSceneFlow(settings), False))
    steps += [(AddQuality() if label else beam.Map(_no_clip), False), (Stage(job), False)]

    episodes, tally = inputs | Discover(job)
    items = episodes | Deal(job)
    for step in (placement or Placement()).place(steps):
        items |= step
    return (items | Settle(), tally) | Pack(job)


def _no_clip(item: Item) -> Item:
    """Without the models, a clip would be stored with no labels."""
    if isinstance(item, Clip):
        raise DatasetError(f"what was staged of {item.episode.id} is damaged or gone; run the build again")
    return item
