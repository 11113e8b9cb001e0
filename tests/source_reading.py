"""Reads a dataset through its source alone, without Beam or any model."""

from motionshards import storage
from motionshards.building.job import make_job
from motionshards.building.reading import reading_of
from motionshards.building.running.decoding import decode_episode
from motionshards.clip import Failure
from motionshards.settings import Settings
from motionshards.sources import get_source
from motionshards.sources.base import Folder


def find(source, root, **settings):
    folder = Folder.of(str(root), storage.list_folder(str(root)))
    assert get_source(source).recognises(folder)
    return list(get_source(source).find(folder, reading_of(Settings(**settings))))


def decode(source, root, episode=0, **settings):
    """What one episode gives: its clips, and a Failure last if it fails."""
    settings = {"min_frames": 2, **settings}
    job = make_job(root.parent / "unwritten", source, Settings(**settings))
    return list(decode_episode(job, find(source, root, **settings)[episode]))


def reason(items):
    assert isinstance(items[-1], Failure)
    return items[-1].reason
