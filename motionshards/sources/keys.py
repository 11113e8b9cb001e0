"""The JSON objects that users type. Pydantic checks them, and an error names the file, the key and what it takes."""

import difflib
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from motionshards.errors import EpisodeError
from motionshards.storage.text import read_json

T = TypeVar("T")
Items = Annotated[list[T], Field(fail_fast=True)]
"""A list that is refused at its first wrong item. Describing millions of them would take minutes."""
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Pair = Annotated[Items[float], Field(min_length=2, max_length=2)]
Triple = Annotated[Items[float], Field(min_length=3, max_length=3)]
Quadruple = Annotated[Items[float], Field(min_length=4, max_length=4)]


def is_json_number(value: Any) -> bool:
    """Whether a value is a number that a float can hold. JSON's whole numbers have no limit."""
    return type(value) in (int, float) and abs(value) < 1e300


def key(expected: str, default: Any = None, **bounds: Any) -> Any:
    """`expected` says in an error what the key takes. A default of `...` makes the key required."""
    return Field(default, description=expected, **bounds)


def positive(below: float) -> Any:
    return key(f"a number above 0 and below {below:g}", gt=0, lt=below)


class Keys(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    where: str = ""
    """The file and the place in it, for errors."""

    @classmethod
    def read(cls, uri: str) -> Self:
        return cls.checked(read_json(uri), uri)

    @classmethod
    def checked(cls, given: Any, where: str, **context: Any) -> Self:
        """Null stands for a key that is not given. `context` fills the fields that are no keys."""
        if not isinstance(given, dict):
            raise EpisodeError(f"{where} must be a JSON object")
        expected = {name: field.description for name, field in cls.model_fields.items() if field.description}
        if unknown := given.keys() - expected.keys():
            close = difflib.get_close_matches(min(unknown).lower(), expected, n=1)
            hint = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(expected)}"
            raise EpisodeError(f'{where} has the unknown key "{min(unknown):.80}"; {hint}')
        try:
            return cls(where=where, **context, **{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            if given.get(name) is None:
                raise EpisodeError(f'{where} needs "{name}": {expected[name]}') from error
            raise EpisodeError(f'{where}: "{name}" must be {expected[name]}, found {given[name]!r:.80}') from error
