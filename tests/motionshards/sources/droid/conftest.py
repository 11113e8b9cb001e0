import dataclasses
import json
import shutil
import sys
from pathlib import Path

import h5py
import pytest

from motionshards.building.job import make_job
from motionshards.building.planning.search import Finder, Search
from motionshards.building.running.decoding import decode_episode
from motionshards.clip import Failure
from motionshards.rendering.droid_episode import SERIALS, RenderedEpisode, write_droid_episode
from motionshards.settings import Settings


class Rig(RenderedEpisode):
    """A copy of a rendered episode that a test may change and then decode."""

    @property
    def metadata(self):
        return self.folder / f"metadata_{self.uuid}.json"

    def mp4(self, camera, ending="-stereo"):
        return self.folder / "recordings" / "MP4" / f"{SERIALS[camera]}{ending}.mp4"

    def change_metadata(self, **values):
        self.metadata.write_text(json.dumps(json.loads(self.metadata.read_text()) | values))

    def rows(self, name):
        with h5py.File(self.folder / "trajectory.h5") as file:
            return file[name][()]

    def change_rows(self, name, values):
        with h5py.File(self.folder / "trajectory.h5", "a") as file:
            file.pop(name, None)
            if values is not None:
                file[name] = values

    def publish(self, name, entry):
        (self.calibration / name).write_text(json.dumps({self.uuid: entry}))

    def job(self, **settings):
        settings = Settings(**{"droid_calibration": str(self.calibration)} | settings)
        return make_job(self.raw.parent / "out", "droid", settings)

    def ref(self):
        (ref,) = Finder(Settings()).expand("droid", [Search(str(self.raw), str(self.raw), "", "")])
        return ref

    def clips(self, **settings):
        """The last clip of each camera."""
        items = list(decode_episode(self.job(**settings), self.ref()))
        assert [item.reason for item in items if isinstance(item, Failure)] == []
        return {clip.camera: clip for clip in items}

    def failure(self, kind="failed", **settings):
        *_, last = decode_episode(self.job(**settings), self.ref())
        assert isinstance(last, Failure)
        assert last.kind == kind
        return last.reason


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    return write_droid_episode(tmp_path_factory.mktemp("droid"), frames=12, size=(128, 72))


@pytest.fixture
def rig(rendered, tmp_path):
    root = rendered.raw.parent
    shutil.copytree(root, tmp_path, dirs_exist_ok=True)
    moved = {name: tmp_path / path.relative_to(root) for name, path in vars(rendered).items() if isinstance(path, Path)}
    return Rig(**vars(dataclasses.replace(rendered, **moved)))


@pytest.fixture
def no_sdk(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyzed.sl", None)


@pytest.fixture
def sl(monkeypatch, tmp_path):
    """The fake SDK, here and in child processes, with GPU slots of the test's own."""
    monkeypatch.syspath_prepend(Path(__file__).parent / "fake_sdk")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("FAKE_ZED_HOME", str(tmp_path))
    from pyzed import sl

    yield sl
    del sys.modules["pyzed"], sys.modules["pyzed.sl"]
