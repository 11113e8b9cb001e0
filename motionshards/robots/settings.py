"""Settings that choose where camera poses come from."""

import dataclasses

from motionshards.errors import UsageError
from motionshards.schema.declare import Declared, one_of, path, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class PoseSettings(Declared):
    poses: str = setting(
        "check",
        "check tests the source's camera poses against the robot's motion, if the robot is known, and given takes them "
        "unchecked. estimate finds poses from the frames, and refine checks and then corrects the source's.",
        one_of("check", "given", "estimate", "refine"),
    )
    robot: str | None = setting(
        None,
        "franka-robotiq, or a TOML file that describes the robot. Its motion then calibrates the cameras.",
        path,
        metavar="NAME",
        recorded=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.robot and self.poses == "estimate":
            raise UsageError("--robot and --poses estimate both find the cameras' poses; give only one")

    @property
    def solves_poses(self) -> bool:
        """Whether each clip's poses are fitted to its background."""
        return self.poses in ("estimate", "refine")
