"""The steps of the graph. Each can be used in a pipeline of your own; see docs/architecture.md."""

from transforms.deal import Deal
from transforms.decode import Decode
from transforms.depth import AddDepth
from transforms.discover import Discover
from transforms.flow import AddFlow
from transforms.pack import Pack
from transforms.quality import AddQuality
from transforms.scene_flow import AddSceneFlow
from transforms.settle import Settle
from transforms.stage import Stage
from transforms.tracks import AddTracks

__all__ = [
    "AddDepth",
    "AddFlow",
    "AddQuality",
    "AddSceneFlow",
    "AddTracks",
    "Deal",
    "Decode",
    "Discover",
    "Pack",
    "Settle",
    "Stage",
]
