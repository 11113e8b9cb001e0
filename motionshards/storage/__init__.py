"""Reading and writing files on any store. A source reads through these functions; see stores.py for their errors."""

from motionshards.schema.entry import Entry
from motionshards.storage.stores import (
    PATIENCE_VARIABLE,
    download,
    exists,
    filesystem,
    glob,
    info,
    list_folder,
    read_bytes,
    remove,
    remove_unfinished,
    write_bytes,
    writing,
)

__all__ = [
    "PATIENCE_VARIABLE",
    "Entry",
    "download",
    "exists",
    "filesystem",
    "glob",
    "info",
    "list_folder",
    "read_bytes",
    "remove",
    "remove_unfinished",
    "write_bytes",
    "writing",
]
