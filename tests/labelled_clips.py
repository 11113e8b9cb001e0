"""Made samples with the labels that exports and statistics read: actions, roles, links, masks and 3D tracks."""

import numpy as np

from tests.made_datasets import HEIGHT, WIDTH, clips


def robot_clips(episode, frames, camera="front", **options):
    """At source frame f, `rgb` is 20 f, the joints are (f, -f), and the camera stands f metres along x.

    The tracks are a still one, the agent's at x = f, and an object's at x = 2 f. Only the agent's is linked, to
    one of the next clip's; the two swap places in every second clip. The first pixel's mask is 1.
    """
    for number, clip in enumerate(clips(episode, frames, camera, **options)):
        f, order = clip["frame_index"], [0, 2, 1] if number % 2 else [0, 1, 2]
        tracks = np.stack([np.outer(f, [0, 1, 2]), np.ones((len(f), 3))], axis=-1).astype(np.float32)[:, order]
        poses, masks = np.tile(np.eye(4), (len(f), 1, 1)), np.zeros((len(f), HEIGHT, WIDTH), np.uint8)
        poses[:, 0, 3], masks[:, 0, 0] = f, 1
        clip["meta"] |= {"object_names": ["cup"], "role_counts": {"background": 1, "agent": 1, "object": 1}}
        clip["meta"] |= {"ego_motion_removed": True}
        yield clip | {
            "rgb": clip["rgb"] * np.uint8(20),
            "cam_to_world": poses,
            "masks": masks,
            "tracks": tracks,
            "tracks_3d": np.concatenate([tracks / 10, np.ones((len(f), 3, 1), np.float32)], axis=-1),
            "tracks_role": np.uint8([0, 1, 2])[order],
            "tracks_id": np.int64([-1, 7, -1])[order],
            "tracks_object": np.uint8([0, 0, 1])[order],
            "action": {"joint_position": np.outer(f, [1.0, -1.0]), "gripper_position": (f % 2).astype(np.float32)},
            "state": {"joint_positions": np.outer(f, [0.1, 0.2]), "reward": f == f.max()},
        }
