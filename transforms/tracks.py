"""Point tracks, through RunInference."""

import dataclasses

import apache_beam as beam

from motionshards.labels.tracks import add_tracks
from motionshards.schema.clip import Item
from motionshards.settings import Settings
from transforms.inference import Infer


@dataclasses.dataclass
class AddTracks(beam.PTransform):
    """Items to items: each clip gets its queries and tracks. The `flow` tracker needs AddFlow first."""

    settings: Settings

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        return items | Infer("tracker", add_tracks, self.settings)
