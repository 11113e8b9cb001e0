"""The files through which the launcher and the workers hand each other plans and reports.

They may lie in the output folder, so they are JSON lines and never pickles. Reading one fills in the fields of our
own records, and runs none of their code.
"""

import base64
import dataclasses
import gzip
import io
import json
import pkgutil
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from motionshards import storage
from motionshards.building.planning.spool import Spool
from motionshards.errors import DatasetError

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "list": list, "frozenset": frozenset, "Spool": Spool, "dict": dict}
_RECORD = re.compile(r"motionshards\.(building\.(planning|committing)|schema|sources|dataset|media)(\.[a-z]\w*)+:\w+")


def _plain(value: Any) -> Any:
    """Anything but a scalar becomes a list, whose first element says what it was."""
    kind = type(value)
    if dataclasses.is_dataclass(value):
        fields = (_plain(getattr(value, field.name)) for field in dataclasses.fields(value))
        return [f"{kind.__module__}:{kind.__name__}", *fields]
    if kind is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    if kind is dict:
        return ["dict", *map(_plain, value.items())]
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *map(_plain, value)]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a {kind.__name__} cannot be sent between the launcher and the workers")


def _restored(plain: Any) -> Any:
    if not isinstance(plain, list):
        return plain
    name, values = plain[0], map(_restored, plain[1:])
    if name == "bytes":
        return base64.b64decode(plain[1])
    if name in _COLLECTIONS:
        return _COLLECTIONS[name](values)
    kind: Any = pkgutil.resolve_name(name) if _RECORD.fullmatch(name) else None
    if not dataclasses.is_dataclass(kind) or f"{kind.__module__}:{kind.__name__}" != name:  # type: ignore[union-attr]
        raise ValueError(f"{name} is not one of our records")
    record = object.__new__(kind)  # type: ignore[arg-type]
    for field, value in zip(dataclasses.fields(kind), values, strict=True):
        object.__setattr__(record, field.name, value)
    return record


def write_messages(uri: str, messages: Iterable[Any]) -> None:
    with storage.writing(uri) as file, gzip.GzipFile("", "wb", 1, file) as lines:
        for message in messages:
            lines.write(json.dumps(_plain(message)).encode() + b"\n")


def read_messages(uri: str) -> Iterator[Any]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(storage.read_bytes(uri))) as lines:
            for line in lines:
                yield _restored(json.loads(line))
    except (ValueError, TypeError, AttributeError, ImportError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DatasetError(f"{uri} is damaged ({error}); run the build again") from error
