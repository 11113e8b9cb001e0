"""The graph. It is the same on a laptop, on Flink and on Dataflow."""

import apache_beam as beam

from beam_pipeline.placement import Placement
from beam_pipeline.steps.deal import Deal
from beam_pipeline.steps.decode import Decode
from beam_pipeline.steps.discover import Discover
from beam_pipeline.steps.label import Label
from beam_pipeline.steps.pack import Pack
from beam_pipeline.steps.settle import Settle
from beam_pipeline.steps.stage import Stage
from motionshards.building.committing.build_report import BuildReport
from motionshards.building.job import Job
from motionshards.building.planning.episodes import Plan, Tally
from motionshards.building.planning.search import Found
from motionshards.clip import Clip, Item
from motionshards.errors import StagingError
from motionshards.schema.episode import EpisodeRef


def build_graph(
    inputs: beam.PCollection[str | Found | Plan], job: Job, *, label: bool = True, placement: Placement | None = None
) -> beam.PCollection[BuildReport]:
    """Everything from Deal to Stage fuses, so pixels never cross a shuffle unless `placement` splits it.

    `label` is False when every episode is known to be staged already; then no model is loaded.
    """
    episodes, tally = inputs | Discover(job)
    placement = placement or Placement()
    dealt = episodes | (placement.on_gpu(Deal(job)) if job.passes_need_gpu else Deal(job))
    return pack_items(label_episodes(dealt, job, label, placement), tally, job)


def label_episodes(
    episodes: beam.PCollection[EpisodeRef], job: Job, label: bool = True, placement: Placement | None = None
) -> beam.PCollection[Item]:
    """The steps that handle pixels."""
    labelling = [Label(row.name, job.settings) for row in job.labellers] if label else [beam.Map(_no_clip)]
    items = episodes
    for step in (placement or Placement()).place([Decode(job), *labelling, Stage(job)], job.passes_need_gpu):
        items |= step
    return items


def pack_items(
    items: beam.PCollection[Item], tally: beam.PCollection[Tally], job: Job
) -> beam.PCollection[BuildReport]:
    return (items | Settle(), tally) | Pack(job)


def _no_clip(item: Item) -> Item:
    """Without the models, a clip would be stored with no labels."""
    if isinstance(item, Clip):
        raise StagingError(f"what was staged of {item.episode.id} is damaged or gone; run the build again")
    return item
