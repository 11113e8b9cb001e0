"""What a source must offer."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from motionshards.errors import EpisodeError, UsageError
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.sources.calibration_file import CalibrationFile
from motionshards.sources.settings import SourceSettings
from motionshards.storage import Entry


@dataclasses.dataclass(frozen=True)
class Folder:
    """One listing, by name, without hidden files."""

    uri: str
    files: Mapping[str, Entry]
    folders: Mapping[str, Entry]

    @classmethod
    def of(cls, uri: str, entries: Iterable[Entry]) -> "Folder":
        shown = [entry for entry in entries if not entry.name.startswith(".") and entry.name != "__MACOSX"]
        files = {entry.name: entry for entry in shown if not entry.is_folder}
        return cls(uri, files, {entry.name: entry for entry in shown if entry.is_folder})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """What a build asks of its source."""

    settings: SourceSettings
    cameras: tuple[str, ...] | None
    """None for all of them."""
    annotations: str | None
    depth: str
    """The value of --depth."""
    min_depth_m: float | None
    max_depth_m: float | None
    with_depth: bool
    """Whether depth is stored or read by any labeller. If not, its files are left alone."""
    stores: Callable[[str], bool]
    """Whether samples keep a field."""
    devices: Callable[[], list[str]]
    """`cpu`, or each `cuda:N` that the build may use."""

    def choose_cameras(self, available: Sequence[str], where: str) -> list[str]:
        """The cameras that are asked for, in the source's order."""
        missing = [name for name in self.cameras or () if name not in available]
        if missing:
            raise EpisodeError(f"{where} has no camera {', '.join(missing)}; it has {', '.join(available)}")
        return [name for name in available if self.cameras is None or name in self.cameras]

    @functools.cached_property
    def calibration(self) -> CalibrationFile:
        return CalibrationFile(self.settings.calibration)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Source:
    recognises: Callable[[Folder], bool]
    """Whether a folder is laid out as this source's, from its listing alone."""
    find: Callable[[Folder, Reading], Iterable[EpisodeRef]]
    """The episodes of one folder. A broken one is given too, so that `open` reports it."""
    open: Callable[[EpisodeRef, Reading], Episode]
    """Passes each camera through `calibrated`. Raises EpisodeError or EpisodeRejected, and may crash or hang."""
    owns_subfolders: bool = False
    """Whether the search stops at a recognised folder; `find` is then called for those alone."""
    global_ids: bool = False
    """Whether an id names the same episode wherever it is found, whatever files come with it."""
    joins_files: bool = False
    """Whether its files can come to be grouped into other episodes, as when one of them is mended or lost."""
    all_files: Callable[[EpisodeRef], Iterable[Entry]] = lambda ref: ref.files
    """Every file of an episode, where one entry of its `files` stands for many."""
    facts: Callable[[EpisodeRef], Any] = lambda ref: None
    """JSON values that decide an episode's samples besides its files, such as its place in a file that it shares."""
    cameras: tuple[str, ...] | None = None
    """Their names, where the source fixes them."""
    has_depth: bool = False
    """Whether any episode can have depth or a stereo pair."""
    has_intrinsics: bool = False
    has_robot: bool = False
    reads_svo: bool = False
    licence: str = "the recordings' own"
    commercial_use: bool | None = None
    redistribution: bool | None = None
    """Whether shards made from it may be passed on; None where only the user knows."""
    is_licensed: Callable[[str], bool] = lambda episode_id: True
    """Whether an episode is of the release that `licence` covers, and not someone's own recording in its layout."""
    describe: Callable[[Reading], Mapping[str, Any]] = lambda reading: {}
    """Checks this source's settings, raising UsageError, and gives the hashes of the files that they name."""
    check_machine: Callable[[Reading], None] = lambda reading: None
    """Raises UsageError if this machine lacks a package that the settings make this source need."""

    def check_reading(self, name: str, reading: Reading) -> None:
        """Raises UsageError if the build asks for what no episode of this source has."""
        if (reading.depth == "stereo" and not self.has_depth) or (reading.depth == "zed" and not self.reads_svo):
            raise UsageError(f"--depth {reading.depth}: the {name} source has no such recordings")
        unknown = sorted(set(reading.cameras or ()) - set(self.cameras or ()))
        if self.cameras and unknown:
            raise UsageError(f"--cameras {unknown[0]}: the {name} source has {', '.join(self.cameras)}")
