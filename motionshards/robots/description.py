"""The TOML file that describes a robot: its keys, and how they are checked."""

import tomllib
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from motionshards.errors import EpisodeError, UsageError
from motionshards.storage.text import read_text

Unit = Literal["rad", "deg", "m", "mm"]
Triple = Annotated[list[float], pydantic.Field(min_length=3, max_length=3)]


class _Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class JointEntry(_Table):
    column: int = pydantic.Field(ge=0)
    state: str | None = None
    unit: Unit | None = None
    recorded: list[float] | None = None
    actual: list[float] | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_column(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"column": given}

    @pydantic.model_validator(mode="after")
    def _check_table(self) -> Self:
        if self.recorded is None and self.actual is None:
            return self
        if self.unit:
            raise ValueError("give either unit, or recorded and actual")
        if not (self.recorded and self.actual and len(self.recorded) == len(self.actual) >= 2):
            raise ValueError("recorded and actual must list equally many values, at least two")
        if (np.diff(self.recorded) <= 0).any():
            raise ValueError("the values of recorded must increase")
        return self


class FingertipEntry(_Table):
    link: str
    xyz_m: Triple = [0.0, 0.0, 0.0]


class ArmEntry(_Table):
    name: str = ""
    urdf: str
    state: str
    unit: Unit | None = None
    hand: str
    joints: dict[str, JointEntry] = pydantic.Field(min_length=1)
    fingertips: dict[str, FingertipEntry] = {}
    base_xyz_m: Triple | None = None
    base_rpy_deg: Triple = [0.0, 0.0, 0.0]
    radius_m: float | None = pydantic.Field(None, gt=0, lt=0.5)


class Description(_Table):
    arms: list[ArmEntry] = pydantic.Field(min_length=1, max_length=2)

    @pydantic.model_validator(mode="after")
    def _check_pair(self) -> Self:
        if len(self.arms) == 2:
            if len({arm.name for arm in self.arms} - {""}) < 2:
                raise ValueError("each of two arms needs a name of its own")
            if self.arms[1].base_xyz_m is None:
                raise ValueError("the second arm needs base_xyz_m, which says where it stands")
        return self


def _fault(error: Any) -> str:
    key = ".".join(str(part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        return f"there is no key {key}"
    if error["type"] == "missing":
        return f"{key} is missing"
    return f"{key}: {error['msg'].removeprefix('Value error, ')}".removeprefix(": ")


def read_description(uri: str) -> Description:
    try:
        return Description.model_validate(tomllib.loads(read_text(uri)))
    except pydantic.ValidationError as error:
        raise UsageError(f"--robot {uri}: {'; '.join(map(_fault, error.errors()[:3]))}") from error
    except (OSError, EpisodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"--robot {uri} cannot be read: {error}") from error
