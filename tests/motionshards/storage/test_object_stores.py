"""storage.py on gs:// and s3://."""
# ruff: noqa: F401, F811

import itertools
import multiprocessing

import fsspec
import pytest
from google.oauth2.credentials import Credentials

from motionshards import storage
from motionshards.errors import StoreError, UsageError
from motionshards.models.weights import fetch_weights
from tests.stores import DOWN, bucket, new_bucket

DATA = bytes(range(256)) * 40


@pytest.fixture
def new_clients():
    """Credentials are read when a client is made."""
    storage._client.cache_clear()
    yield
    storage._client.cache_clear()


def test_odd_names_are_listed_as_info_gives_them(bucket):
    folder = f"{bucket.uri}/a+b: c"
    names = sorted(["Fri_Jul__7_09:42:23_2023", "50% [x]*?.mp4", "take#1", "é"])
    for name in names:
        storage.write_bytes(f"{folder}/{name}", name.encode())
    listed = storage.list_folder(folder)
    assert [storage.read_bytes(entry.uri).decode() for entry in listed] == names
    assert listed == [storage.info(f"{folder}/{name}") for name in names]
    storage.write_bytes(listed[0].uri, b"x" * listed[0].size)
    assert storage.info(listed[0].uri).stamp != listed[0].stamp
    storage.remove(listed[0].uri)
    storage.remove(listed[0].uri)
    assert storage.list_folder(folder) == listed[1:]


def test_folder_markers_are_not_files(bucket):
    for name in ("in/", "in/empty/", "in/full/", "in/full/a.mp4"):
        bucket.put(name, b"")
    listed = storage.list_folder(f"{bucket.uri}/in")
    assert [(entry.name, entry.is_folder) for entry in listed] == [("empty", True), ("full", True)]
    assert storage.list_folder(f"{bucket.uri}/in/empty") == []
    assert [entry.name for entry in storage.glob(bucket.uri, "**/*.mp4")] == ["a.mp4"]
    assert storage.info(f"{bucket.uri}/in/empty").is_folder


def test_a_missing_folder_does_not_cost_a_listing_of_its_parent(bucket):
    storage.write_bytes(f"{bucket.uri}/staging/other", b"x")
    bucket.proxy.reset()
    assert storage.list_folder(f"{bucket.uri}/staging/absent") == []
    assert all("absent" in path for _, path, _ in bucket.proxy.requests)


@pytest.mark.parametrize("bucket", ["s3"], indirect=True)
def test_a_listing_of_several_pages_is_whole(bucket, monkeypatch):
    for name in ("a", "b/inner", "c", "d", "e"):
        bucket.put(name, b"x")
    monkeypatch.setattr(storage.filesystem(bucket.uri)[0], "s3_additional_kwargs", {"MaxKeys": 2})
    bucket.proxy.reset()
    assert [entry.name for entry in storage.list_folder(bucket.uri)] == list("abcde")
    assert len(bucket.proxy.requests) == 3


def test_ranges_are_slices(bucket):
    storage.write_bytes(uri := f"{bucket.uri}/data", DATA)
    size = len(DATA)
    for start, end in [(3, 9), (5, 5), (0, 0), (None, 4), (7, None), (size - 2, size + 9), (size, size + 9)]:
        assert storage.read_bytes(uri, start, end) == DATA[start:end]
    with pytest.raises(FileNotFoundError):
        storage.read_bytes(uri + "-absent", 3, 9)


def test_a_failed_writer_leaves_no_object(bucket):
    def write():
        with storage.writing(f"{bucket.uri}/data") as file:
            file.write(DATA)
            raise KeyError

    with pytest.raises(KeyError):
        write()
    assert storage.list_folder(bucket.uri) == []


def test_a_download_that_breaks_off_is_completed(bucket, tmp_path):
    storage.write_bytes(uri := f"{bucket.uri}/data", DATA)
    faults = iter(["cut"])
    bucket.proxy.fault = lambda method, path: next(faults, None) if bucket.is_read(method, path) else None
    storage.download(uri, str(tmp_path / "copy"))
    assert bucket.proxy.faults == ["cut"]
    assert (tmp_path / "copy").read_bytes() == DATA


def test_a_full_disk_ends_a_download_at_once(bucket, tmp_path):
    storage.write_bytes(uri := f"{bucket.uri}/data", DATA)
    (tmp_path / "copy").symlink_to("/dev/full")
    with pytest.raises(StoreError, match="the local disk is full"):
        storage.download(uri, str(tmp_path / "copy"))
    assert sum(bucket.is_read(method, path) for method, path, _ in bucket.proxy.requests) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("protocol", "status"), [("gs", 401), ("gs", 403), ("s3", 403)])
def test_a_refusal_is_the_stores_fault(protocol, status):
    refusing = new_bucket(protocol)
    refusing.proxy.fault = lambda method, path: status
    for call in (storage.read_bytes, storage.list_folder, storage.exists, storage.remove):
        with pytest.raises(StoreError, match=r"access is refused.*credentials"):
            call(f"{refusing.uri}/data")


def test_missing_credentials_are_named(monkeypatch, new_clients):
    uri = new_bucket("s3").uri
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(StoreError, match=r"Unable to locate credentials.*anonymous@"):
        storage.list_folder(uri)


def test_anonymous_requests_carry_no_credentials(bucket, monkeypatch, new_clients):
    monkeypatch.setitem(fsspec.config.conf, "gcs", {"token": Credentials("test")})
    bucket.put("in/data", DATA)
    for uri, signed in [(bucket.uri, True), (bucket.uri.replace("://", "://anonymous@"), False)]:
        bucket.proxy.reset()
        [entry] = storage.list_folder(f"{uri}/in")
        assert entry.uri == f"{uri}/in/data"
        assert storage.read_bytes(entry.uri) == DATA
        assert {"Authorization" in headers for _, _, headers in bucket.proxy.requests} == {signed}


def test_a_store_that_is_down_is_not_taken_for_an_empty_one(bucket, monkeypatch):
    monkeypatch.setenv(storage.PATIENCE_VARIABLE, "0")
    bucket.proxy.fault = lambda method, path: DOWN
    for call in (storage.read_bytes, storage.list_folder, storage.exists, storage.remove):
        with pytest.raises(StoreError, match="kept failing"):
            call(f"{bucket.uri}/data")


def test_a_wrong_patience_is_a_usage_error(monkeypatch):
    monkeypatch.setenv(storage.PATIENCE_VARIABLE, "long")
    with pytest.raises(UsageError, match=storage.PATIENCE_VARIABLE):
        storage.exists("memory://data")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_readers_and_their_parent_all_go_on(bucket):
    storage.write_bytes(uri := f"{bucket.uri}/data", DATA)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        ranges = [(uri, start, end) for start, end in itertools.pairwise(range(0, len(DATA) + 1, 1024))]
        assert b"".join(pool.starmap_async(storage.read_bytes, ranges).get(300)) == DATA
    assert storage.read_bytes(uri) == DATA


def test_remote_weights_are_fetched_once_for_each_version(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for content in (b"first", b"other"):
        storage.write_bytes(uri := f"{bucket.uri}/weights.pth", content)
        assert [fetch_weights(uri).read_bytes() for _ in range(2)] == [content] * 2
    assert sum(bucket.is_read(method, path) for method, path, _ in bucket.proxy.requests) == 2


def test_a_large_upload_survives_a_fault_midway(bucket):
    """Past 5 MiB, gcsfs opens a session first and sends the content in a second request."""
    faults = iter([DOWN])

    def fault(method, path):
        if method == "DELETE":
            return 499  # GCS's answer to a cancelled session, which the emulator lacks.
        return next(faults, None) if method == "PUT" or "upload_id" in path else None

    bucket.proxy.fault = fault
    storage.write_bytes(uri := f"{bucket.uri}/shard.tar", DATA * 600)
    assert DOWN in bucket.proxy.faults
    assert storage.read_bytes(uri) == DATA * 600
