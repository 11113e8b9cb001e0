"""Ties an output folder to one export, and remembers which of its tasks are complete."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from motionshards import storage
from motionshards.dataset.members import json_bytes
from motionshards.errors import UsageError
from motionshards.exports.output import Output
from motionshards.hashing import stable_hash
from motionshards.storage import uris

RECORD = "export.json"
RECEIPTS = ".export"


class Receipts:
    def __init__(self, folder: str, record: Mapping[str, Any]) -> None:
        """`record` is all that decides the files' bytes."""
        self._folder, self._record = folder, json.loads(json_bytes(record))

    def claim_folder(self) -> None:
        """Raises UsageError unless the folder is empty or holds this very export."""
        uri = uris.join(self._folder, RECORD)
        try:
            found = json.loads(storage.read_bytes(uri))
            differing = [name for name in self._record | found if found.get(name) != self._record.get(name)]
        except FileNotFoundError:
            if any(not entry.name.startswith(".") for entry in storage.list_folder(self._folder)):
                raise UsageError(
                    f"{self._folder} holds files that are not an export's; choose an empty --output"
                ) from None
            Output(self._folder).write_json(RECORD, self._record)
            return
        except NotADirectoryError:
            raise UsageError(f"{self._folder} is not a folder; choose another --output") from None
        except (ValueError, TypeError) as error:
            raise UsageError(f"{uri} is damaged ({error}); remove the folder or choose another") from error
        if differing:
            raise UsageError(
                f"{self._folder} holds an export with another {' and '.join(differing)} (see {RECORD} there); "
                "remove the folder or choose another --output"
            )

    def release_folder(self, tasks: Iterable[str]) -> None:
        """Undoes the claim of an export whose tasks wrote nothing."""
        for task in tasks:
            storage.remove(self._uri(task))
        storage.remove_unfinished(uris.join(self._folder, RECEIPTS))
        storage.remove(uris.join(self._folder, RECORD))

    def _uri(self, task: str) -> str:
        return uris.join(self._folder, RECEIPTS, stable_hash(self._record, task)[:32])

    def find(self, task: str) -> Output | None:
        """What an earlier run wrote for the task, if every file is still there at its size."""
        output = Output(self._folder)
        output.is_earlier = True
        try:
            receipt = json.loads(storage.read_bytes(self._uri(task)))
            output.sizes.update(receipt["sizes"])
            output.left_out.update(receipt["left_out"])
            output.facts.update(receipt.get("facts", {}))
            sizes = {path: storage.info(uris.join(self._folder, path)).size for path in output.sizes}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        return output if sizes == output.sizes else None

    def save(self, task: str, output: Output) -> None:
        receipt = {"sizes": output.sizes, "left_out": output.left_out, "facts": output.facts}
        storage.write_bytes(self._uri(task), json.dumps(receipt).encode())
