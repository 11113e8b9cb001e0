"""One line of a folder's listing."""

import dataclasses
import posixpath


@dataclasses.dataclass(frozen=True)
class Entry:
    """A file or folder, with all that its listing said."""

    uri: str
    size: int = 0
    stamp: str = ""
    """Changes when the file is written: its checksum or modification time."""
    is_folder: bool = False

    @property
    def name(self) -> str:
        return posixpath.basename(self.uri)
