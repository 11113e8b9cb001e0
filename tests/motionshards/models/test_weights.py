import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from motionshards import storage
from motionshards.errors import UsageError
from motionshards.models.weights import Download, HubFile, fetch_published, fetch_weights


@pytest.fixture(autouse=True)
def caches(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    monkeypatch.delenv("TORCH_HOME", raising=False)
    return tmp_path / "caches"


def test_remote_weights_are_fetched_once_and_again_when_they_change(monkeypatch):
    uri, downloads, download = f"memory://{uuid.uuid4().hex}/w.pth", [], storage.download
    monkeypatch.setattr(storage, "download", lambda *args: (downloads.append(args), download(*args)))
    fsspec.filesystem("memory").pipe(uri, b"first")
    with ThreadPoolExecutor(4) as threads:
        assert {path.read_bytes() for path in threads.map(fetch_weights, [uri] * 8)} == {b"first"}
    assert len(downloads) == 1
    fsspec.filesystem("memory").pipe(uri, b"second")
    assert fetch_weights(uri).read_bytes() == b"second"


def test_local_weights_are_used_in_place(tmp_path, monkeypatch):
    (tmp_path / "w.pth").write_bytes(b"x")
    monkeypatch.chdir(tmp_path)
    assert fetch_weights("w.pth") == fetch_weights(f"file://{tmp_path}/w.pth") == tmp_path / "w.pth"


@pytest.mark.parametrize(("name", "message"), [("absent.pth", "does not exist"), ("", "is a folder")])
def test_what_is_not_a_file_is_refused(tmp_path, name, message):
    with pytest.raises(UsageError, match=f"--flow-weights .* {message}"):
        fetch_weights(str(tmp_path / name), "--flow-weights")


def test_a_published_file_lands_in_torchs_cache_and_is_not_fetched_again(tmp_path, caches):
    source = tmp_path / f"raft-{hashlib.sha256(b'weights').hexdigest()[:8]}.pth"
    source.write_bytes(b"weights")
    path = fetch_published(Download(source.as_uri()), "--flow-weights")
    assert path == caches / "torch/hub/checkpoints" / source.name
    source.unlink()
    assert fetch_published(Download(source.as_uri()), "--flow-weights").read_bytes() == b"weights"


def test_a_download_with_the_wrong_hash_is_refused_and_not_kept(tmp_path, caches):
    (source := tmp_path / "raft-00000000.pth").write_bytes(b"a proxy's error page")
    with pytest.raises(UsageError, match=r"hash is not the published one.*--flow-weights URI"):
        fetch_published(Download(source.as_uri()), "--flow-weights")
    assert not list(caches.rglob("*.pth"))


def test_a_download_that_breaks_off_is_not_kept(tmp_path):
    (source := tmp_path / "w.pt").write_bytes(b"wei")
    with pytest.raises(UsageError, match="size or hash is not the published one"):
        fetch_published(Download(source.as_uri(), size=7), "--tracker-weights")
    source.write_bytes(b"weights")
    assert fetch_published(Download(source.as_uri(), size=7), "--tracker-weights").read_bytes() == b"weights"


def test_hub_weights_come_from_the_hubs_cache_or_the_error_names_the_flag(tmp_path, monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    source = HubFile("someone/model", "w.pth")
    with pytest.raises(UsageError, match=r"w.pth of someone/model(?s:.*)--tracker-weights URI"):
        fetch_published(source, "--tracker-weights")
    repository = tmp_path / "models--someone--model"
    storage.write_bytes(str(repository / "refs/main"), b"abc")
    storage.write_bytes(str(repository / "snapshots/abc/w.pth"), b"cached")
    assert fetch_published(source, "--tracker-weights").read_bytes() == b"cached"
