"""The graph. It is the same on a laptop, on Flink and on Dataflow."""

import apache_beam as beam

from motionshards.building.committing import BuildReport
from motionshards.building.job import Job
from motionshards.building.search import Found
from transforms import AddDepth, AddFlow, AddSceneFlow, AddTracks, Deal, Decode, Discover, Pack, Settle, Stage


def build_graph(
    inputs: beam.PCollection[str | Found], job: Job, *, label: bool = True
) -> beam.PCollection[BuildReport]:
    """Everything from Deal to Stage fuses, so pixels never cross a shuffle.

    `label` is False when every episode is known to be staged already; then no model is loaded.
    """
    roles = job.roles if label else ()
    episodes, tally = inputs | Discover(job)
    items = episodes | Deal(job) | Decode(job)
    if "depth" in roles:
        items |= AddDepth(job.settings)
    if "flow" in roles:
        items |= AddFlow(job.settings)
    if "tracker" in roles:
        items |= AddTracks(job.settings)
    if "depth" in roles:
        items |= AddSceneFlow(job.settings)
    settled = items | Stage(job) | Settle()
    return (settled, tally) | Pack(job)
