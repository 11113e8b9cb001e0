"""Finds a model's weights, and keeps one copy of remote ones on each machine."""

import dataclasses
import hashlib
import http.client
import os
import shutil
import threading
import urllib.request
from collections.abc import Callable
from pathlib import Path

import fasteners

from motionshards import storage
from motionshards.errors import StoreError, UsageError
from motionshards.storage import uris

_TIMEOUT_S = 30
# A file lock keeps out other processes only.
_FETCHING = threading.Lock()


@dataclasses.dataclass(frozen=True)
class Download:
    """Weights at their publisher's address."""

    url: str
    size: int | None = None
    """Its bytes. Without this, the file's name must end in the start of its sha256, as torchvision's do."""

    def fetch(self) -> Path:
        folder = Path(os.environ.get("TORCH_HOME") or _caches() / "torch").expanduser()
        target = folder / "hub" / "checkpoints" / uris.name(self.url)
        _fetch_once(target, self._download)
        if self.size is None:
            is_whole = sha256(target).startswith(target.stem.rpartition("-")[2])
        else:
            is_whole = target.stat().st_size == self.size
        if not is_whole:
            target.unlink()
            raise OSError("its size or hash is not the published one, so the copy was removed; try again")
        return target

    def _download(self, local_path: str) -> None:
        with urllib.request.urlopen(self.url, timeout=_TIMEOUT_S) as source, open(local_path, "wb") as file:
            shutil.copyfileobj(source, file)

    def __str__(self) -> str:
        return self.url


@dataclasses.dataclass(frozen=True)
class HubFile:
    """Weights on Hugging Face."""

    repository: str
    name: str

    def fetch(self) -> Path:
        import huggingface_hub

        cached = huggingface_hub.try_to_load_from_cache(self.repository, self.name)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(self.repository, self.name))

    def __str__(self) -> str:
        return f"{self.name} of {self.repository} on Hugging Face"


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """The files that `save_pretrained` writes. They are found without importing `transformers`."""

    chosen: str
    """The flag and its value, for errors."""
    location: str
    """A Hugging Face id, or a folder's absolute path or URI."""
    extra: str
    weights: tuple[str, ...] = ("model.safetensors",)

    def fetch(self) -> Path:
        return self.file(*self.weights)

    def file(self, *names: str) -> Path:
        """The first of these that exists, on this machine."""
        causes = []
        for name in names:
            try:
                if self.location.startswith("/") or uris.is_remote(self.location):
                    return fetch_weights(uris.join(self.location, name), "the file")
                return HubFile(self.location, name).fetch()
            except ImportError as error:
                raise UsageError(f"{self.chosen} needs pip install 'motionshards[{self.extra}]'") from error
            except (UsageError, OSError, ValueError, http.client.HTTPException) as error:
                causes.append(str(error))
        raise UsageError(
            f"{self.chosen}: {names[0]} cannot be had from {self.location} ({'; '.join(causes)}). Give a Hugging "
            "Face id, or a folder that `save_pretrained` wrote, with config.json and the weights"
        )


def fetch_published(source: Download | HubFile | Pretrained, flag: str) -> Path:
    """The publisher's file on this machine. `flag` is the one that gives another."""
    try:
        return source.fetch()
    except ImportError as error:
        raise UsageError(f"{source} needs pip install 'motionshards[hub]'; or give {flag} URI") from error
    except (OSError, http.client.HTTPException) as error:
        raise UsageError(f"{source} cannot be fetched ({error}); or give a copy with {flag} URI") from error


def fetch_weights(uri: str, flag: str = "weights") -> Path:
    """The file at any fsspec URI, on this machine. A remote one is fetched again only when it changes."""
    try:
        entry = storage.info(uris.absolute(uri))
        if entry.is_folder:
            raise UsageError(f"{flag} {uri} is a folder: name the file")
        if not uris.is_remote(entry.uri):
            open(entry.uri, "rb").close()
            return Path(entry.uri)
        version = hashlib.sha256(f"{uri} {entry.size} {entry.stamp}".encode()).hexdigest()[:32]
        target = _caches() / "motionshards" / "weights" / (version + uris.suffix(uri.partition("?")[0]))
        _fetch_once(target, lambda local_path: storage.download(uri, local_path))
        return target
    except FileNotFoundError as error:
        raise UsageError(f"{flag} {uri} does not exist; every worker must be able to read it") from error
    except (OSError, StoreError) as error:
        raise UsageError(f"{flag} {uri} cannot be read: {error}") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _caches() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _fetch_once(target: Path, download: Callable[[str], None]) -> None:
    if target.exists():  # Before the lock, so that a read-only cache in an image works.
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with _FETCHING, fasteners.InterProcessLock(f"{target}.lock"):
        if not target.exists():
            download(f"{target}.partial")
            os.replace(f"{target}.partial", target)
