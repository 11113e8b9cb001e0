"""The steps of the graph. Each can be used in a pipeline of your own; see docs/architecture.md."""

from transforms.deal import Deal
from transforms.decode import Decode
from transforms.discover import Discover
from transforms.label import AddDepth, AddFlow, AddQuality, AddSceneFlow, AddTracks, Label
from transforms.pack import Pack
from transforms.settle import Settle
from transforms.stage import Stage

__all__ = [
    "AddDepth",
    "AddFlow",
    "AddQuality",
    "AddSceneFlow",
    "AddTracks",
    "Deal",
    "Decode",
    "Discover",
    "Label",
    "Pack",
    "Settle",
    "Stage",
]
