"""What an episode holds besides its pictures: actions, state, text and metadata."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array
from motionshards.sources.rlds.features import STEPS, Feature, Record
from motionshards.storage.text import without_nan

LANGUAGE_KEYS = (
    "language_instruction",
    "natural_language_instruction",
    "instruction",
    "language_instruction_2",
    "language_instruction_3",
    "language",
)
"""The first of these that has words is the episode's language."""
_MAX_TEXT_BYTES = 2**16
_MAX_METADATA_BYTES = 2**16
_MAX_STEP_NUMBERS = 2**15
"""A step's value past this is a point cloud or the like. Whole episodes of those would not fit in memory."""


@dataclasses.dataclass
class Columns:
    action: dict[str, Array] = dataclasses.field(default_factory=dict)
    state: dict[str, Array] = dataclasses.field(default_factory=dict)
    text: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """Each has a row for each step, as `action` and `state` do."""
    metadata: dict[str, Any] = dataclasses.field(default_factory=dict)
    absent: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def language(self) -> str | None:
        whole = {name: [value] for name, value in self.metadata.items() if isinstance(value, str)}
        for key in LANGUAGE_KEYS:
            texts = dict.fromkeys(text.strip() for text in (*self.text.get(key, ()), *whole.get(key, ())))
            if worded := [text for text in texts if any(map(str.isalnum, text))]:
                return "; ".join(worded)
        return None


class _LeftOut(Exception):
    """Says why a feature is not kept. The summary counts the reasons, so they name no episode."""


def _texts(record: Record, feature: Feature) -> list[str]:
    values = record.values(feature)
    if any(end - start > _MAX_TEXT_BYTES for start, end in values.spans):
        raise _LeftOut(f"its text is longer than {_MAX_TEXT_BYTES:,} bytes")
    try:
        return [values.string(index).decode().rstrip("\0") for index in range(values.count())]
    except UnicodeDecodeError:
        raise _LeftOut("it is not UTF-8 text") from None


def _step_numbers(record: Record, feature: Feature, steps: int) -> Array:
    shape = record.shape(feature)
    if shape is not None and math.prod(shape) > _MAX_STEP_NUMBERS:
        raise _LeftOut(f"it has more than {_MAX_STEP_NUMBERS:,} numbers a step")
    if shape is None or (numbers := record.numbers(feature)) is None:
        raise _LeftOut("its length differs from step to step")
    try:
        return numbers.reshape(steps, *shape)
    except ValueError:
        raise EpisodeError(
            f"{record.where}: {feature.key} has {numbers.size} numbers, which is not {steps} steps of shape {shape}"
        ) from None


def _place(key: str, keys: set[str]) -> tuple[bool, str]:
    """Whether a step's feature is an action, and its name in a sample."""
    path = key.removeprefix(STEPS)
    top, _, below = path.partition("/")
    is_unique = top in ("action", "observation") and below and STEPS + below not in keys
    return top.startswith("action"), below if is_unique else path


def _add_step_feature(columns: Columns, record: Record, feature: Feature, steps: int, keys: set[str]) -> None:
    is_action, name = _place(feature.key, keys)
    if feature.kind == "numbers":
        numbers = (columns.action if is_action else columns.state)[name] = _step_numbers(record, feature, steps)
        # Language Table stores its instruction as UTF-8 bytes, one to a number and padded with zeros.
        if name in LANGUAGE_KEYS and numbers.ndim == 2 and numbers.dtype.kind in "iu" and not (numbers >> 8).any():
            columns.text[name] = [bytes(row).rstrip(b"\0").decode(errors="replace") for row in numbers.tolist()]
    elif len(texts := _texts(record, feature)) == steps:
        columns.text[name] = texts
    else:
        raise _LeftOut("it is not one text for each step")


def _metadata_value(record: Record, feature: Feature) -> Any:
    if record.values(feature).stored_bytes > _MAX_METADATA_BYTES:
        raise _LeftOut(f"it is larger than {_MAX_METADATA_BYTES:,} bytes, and every sample would repeat it")
    if feature.kind == "text":
        texts = _texts(record, feature)
        return texts[0] if len(texts) == 1 and not feature.sequences else texts
    shape, numbers = record.shape(feature), record.numbers(feature)
    try:
        if shape is not None and numbers is not None and numbers.size <= _MAX_METADATA_BYTES:
            return without_nan(numbers.reshape((-1, *shape) if feature.sequences else shape).tolist())
    except ValueError:
        pass
    raise _LeftOut("it is not a small array of one shape")


def _add_metadata(columns: Columns, record: Record, feature: Feature) -> None:
    *parents, name = feature.key.removeprefix("episode_metadata/").split("/")
    value, place = _metadata_value(record, feature), columns.metadata
    for parent in parents:
        place = place.setdefault(parent, {}) if isinstance(place, dict) else place
    if not isinstance(place, dict) or name in place:
        raise _LeftOut("episode_metadata has another value of that name")
    place[name] = value


def _forget_filler_action(columns: Columns) -> None:
    """No action follows an episode's last observation, so recorders fill that step with zeros. Others go on acting."""
    is_last = columns.state.get("is_last")
    if is_last is None or not is_last[-1].all():
        return
    # Beside floats, whole numbers are flags such as `terminate_episode`, which are set on the last step.
    names = [name for name, values in columns.action.items() if values.dtype.kind == "f"]
    names = names or [name for name, values in columns.action.items() if values.dtype.kind in "biu"]
    if any(columns.action[name][-1].any() for name in names):
        return
    for name in names:
        values = columns.action[name] = columns.action[name].astype(np.result_type(columns.action[name], np.float32))
        values[-1] = math.nan


def read_columns(record: Record, features: Sequence[Feature], steps: int) -> Columns:
    columns, keys = Columns(), {feature.key for feature in features}
    for feature in features:
        try:
            if feature.kind not in ("numbers", "text"):
                raise _LeftOut("it is neither numbers, text, nor an image under observation")
            if feature.key.startswith(STEPS):
                _add_step_feature(columns, record, feature, steps, keys)
            else:
                _add_metadata(columns, record, feature)
        except _LeftOut as why:
            columns.absent[f"feature {feature.key}"] = str(why)
    _forget_filler_action(columns)
    return columns
