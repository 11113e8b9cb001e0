"""What a recording offers the labellers.

Besides fields, the names are `recorded_depth`, `recorded_scene_flow`, `right` (a rectified second eye),
`dense_geometry` (depth that flow can follow), `known_robot` and `robot_links` (where the camera sees them).
"""

from motionshards.clip import LabelPlan
from motionshards.schema.episode import Camera, Episode

Inputs = dict[str, str]
"""For each name, the reason why it is missing; an empty reason means that it is there."""

_ALWAYS = dict.fromkeys(("meta", "frame_index", "time", "rgb", "dense_geometry"), "")
NO_ROBOT = "there is no --robot"
_KEYPOINTS = ("keypoints", "keypoints_visible", "keypoint_poses")
EVERYTHING = _ALWAYS | dict.fromkeys(
    ("intrinsics", "cam_to_world", "recorded_depth", "right", *_KEYPOINTS, "action", "state"), ""
)


def inputs_of_camera(episode: Episode, camera: Camera) -> Inputs:
    no_depth = camera.why_no_depth or "the recording has no depth"
    no_pair = "the recording has no stereo pair" if camera.own_depth else no_depth
    return _ALWAYS | {
        "intrinsics": (camera.why_no_intrinsics or "the camera has no intrinsics") if camera.intrinsics is None else "",
        "cam_to_world": "the camera has no poses" if camera.cam_to_world is None else "",
        "recorded_depth": "" if camera.own_depth else no_depth,
        "right": no_pair if camera.baseline_m is None else "",
        "dense_geometry": camera.why_no_scene_flow or "",
        **dict.fromkeys(_KEYPOINTS, "" if camera.keypoints else "the recording has no keypoints"),
        "known_robot": "" if episode.robot else NO_ROBOT,
        **dict.fromkeys(("robot_links", "skeleton"), "" if camera.has_robot_links else "no robot is calibrated"),
        "action": "" if episode.action or camera.action else "the recording has no actions",
        "state": "" if episode.state or camera.state else "the recording has no state",
    }


def has_3d(plan: LabelPlan) -> bool:
    return plan.wanted.issuperset(("depth", "intrinsics"))
