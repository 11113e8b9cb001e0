"""The steps of the graph. Each can be used in a pipeline of your own; see docs/architecture.md.

These modules import each other relatively, because a build loads them under another name; see beam_pipeline/steps.py.
"""

from .deal import Deal
from .decode import Decode
from .discover import Discover
from .label import AddDepth, AddFlow, AddQuality, AddSceneFlow, AddTracks, Label
from .pack import Pack
from .settle import Settle
from .stage import Stage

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
