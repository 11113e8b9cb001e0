"""Settings from keywords and from a TOML file."""

import tomllib
from collections.abc import Mapping
from typing import Any

from motionshards.errors import EpisodeError, UsageError
from motionshards.schema import limits
from motionshards.schema.declare import flags_of, refuse_unknown
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions
from motionshards.storage import uris
from motionshards.storage.text import read_text

_NAMES = (*flags_of(Settings), *flags_of(RunOptions))


def _read(config: Any) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text(uris.absolute(config), limits.MAX_METADATA_BYTES))
    except (OSError, EpisodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"--config {config} cannot be read: {error}") from error
    except RecursionError as error:
        raise UsageError(f"--config {config} nests its values too deeply") from error
    for name, value in table.items():
        inner = value.values() if isinstance(value, dict) else ()
        if any(isinstance(each, dict) for each in inner):
            raise UsageError(f"--config {config}: {name} holds tables within a table, and no setting does")
    keywords = {name.replace("-", "_"): value for name, value in table.items()}
    if len(keywords) < len(table):
        raise UsageError(f"--config {config} names one setting twice, with '-' and with '_'")
    refuse_unknown(keywords, _NAMES, f"--config {config}: ")
    return keywords


def settings_from(keywords: Mapping[str, Any], config: Any = None) -> tuple[Settings, RunOptions]:
    """The keywords override what the file gives. A wrong value or an unknown name raises UsageError."""
    refuse_unknown(keywords, _NAMES)
    from_file = _read(config) if config else {}
    given = from_file | dict(keywords)
    try:
        return (
            Settings(**{name: given[name] for name in flags_of(Settings) if name in given}),
            RunOptions(**{name: given[name] for name in flags_of(RunOptions) if name in given}),
        )
    except UsageError as error:
        if str(error).partition(" ")[0] in from_file.keys() - keywords.keys():
            raise UsageError(f"--config {config}: {error}") from error
        raise
