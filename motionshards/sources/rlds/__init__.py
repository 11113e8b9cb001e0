"""RLDS datasets as TensorFlow Datasets stores them, read without TensorFlow. Each record is an episode."""

from motionshards.sources.base import Source
from motionshards.sources.rlds.catalogue import find, recognises
from motionshards.sources.rlds.opening import open_episode

SOURCE = Source(recognises=recognises, find=find, open=open_episode, owns_subfolders=True, has_depth=True)
