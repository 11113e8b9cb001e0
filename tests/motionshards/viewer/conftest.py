import contextlib
import threading

import pytest

from motionshards.viewer.server import Server
from motionshards.viewer.session import Session
from tests.labelled_clips import robot_clips
from tests.made_datasets import only, write_dataset
from tests.pages import HOSTILE, browser, page  # noqa: F401


@pytest.fixture(scope="session")
def flat(tmp_path_factory):
    """Three episodes without anything in 3D. Each has two cameras, of 13 frames in three clips, and spans shards."""
    episodes = {"e2": ("Wipe the table", 0.9), "e10": ("open the drawer", 0.2), HOSTILE: (f"</script>{HOSTILE}", None)}
    samples = [
        clip
        for episode, (language, valid) in episodes.items()
        for camera, delay_s in (("front", 0), ("side", 0.02))
        for clip in robot_clips(episode, 13, camera, delay_s=delay_s, language=language, quality={"valid_flow": valid})
    ]
    fields = ("rgb", "depth", "masks", "tracks", "tracks_visible", "tracks_role", "tracks_object")
    return write_dataset(tmp_path_factory.mktemp("flat"), only(samples, *fields))


@pytest.fixture
def serve(tmp_path):
    """Starts a viewer, whose list of bad episodes is bad.txt in `tmp_path`."""
    with contextlib.ExitStack() as stack:

        def start(dataset):
            session = Session(str(dataset), str(tmp_path / "bad.txt"))
            stack.callback(session.catalogue.close)
            server = stack.enter_context(Server(session))
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start
