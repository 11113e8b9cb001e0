"""Settings that choose where camera poses come from."""

import dataclasses

from motionshards.schema.declare import Declared, one_of, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class PoseSettings(Declared):
    poses: str = setting(
        "given",
        "given uses the source's camera poses, estimate finds them from the frames, and refine corrects the source's.",
        one_of("given", "estimate", "refine"),
    )
