"""A clip's camera poses from its own frames: corners are tracked, and bundle adjustment explains their paths.

1. About 350 corners are followed through the clip. Each is aligned to the patch in which it was found, so that its
   errors do not add up. Large frames are shrunk first, and up to three frames in a row that show nothing are skipped.
2. If a good part of the corners stays put, the camera is still. If rotations alone explain them, it only turns. So a
   camera that travels little against the depth of its scene may count as turning.
3. Otherwise key frames are posed one after another, and COLMAP's Ceres solver adjusts them with the corners.
   Measured depth enters as inverse depth. For a stereo pair, a constant error in the disparities is solved for too.
   The other frames are then posed from the adjusted corners.
4. If whole patches of corners do not fit, they are solved as a second motion. The motion whose corners enclose more
   of the picture is the background's. If they enclose about as much, the farther one wins, or without depth the
   slower one.

Refining starts step 3 from the source's poses, and then lays the result back over them with a rigid fit. Without
depth, it fits the scale too.
"""
