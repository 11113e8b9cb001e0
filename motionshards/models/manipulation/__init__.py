"""Finds a camera's mount, the agent and the moved objects in small frames, with no model. See docs/masks.md.

- The mount is fixed if a good part of the picture stays put, and on the wrist if something rides along while the
  scene goes by. Any other camera is on a head, unless it roams.
- The agent of a fixed or head camera differs from the empty scene in a way that no shadow does, and reaches in from
  the side. Keypoints and a calibrated robot's links say where it must be and where it cannot be.
- An object of such a camera lies still in the first or the last frame, is touched by the agent, and is then gone,
  outline and all, while its colours turn up elsewhere. It is followed by those colours.
- Before a wrist camera, the gripper is what rides along, and an object is what rides between its fingers for a while.
- The gripper's signal, if the source has one, makes a thing less likely that moves before the gripper closes.

The pass sees three to five small frames a second, and under a minute at a time, so its memory does not grow with the
episode. The frames between get their masks from both sides and from their own colours.
"""
