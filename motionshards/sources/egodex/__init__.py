"""Apple's EgoDex: `<task>/<n>.hdf5` beside `<n>.mp4`."""

_SIDES = ("right", "left")
_FINGERS = ("IndexFinger", "MiddleFinger", "RingFinger", "LittleFinger")
_BONES = ("Knuckle", "IntermediateBase", "IntermediateTip", "Tip")
_HAND = ("Hand", "ThumbTip", *(finger + "Tip" for finger in _FINGERS), "IndexFingerKnuckle")
_LIMB = (
    *("Shoulder", "Arm", "Forearm", "Hand"),
    *("Thumb" + bone for bone in _BONES),
    *(finger + bone for finger in _FINGERS for bone in ("Metacarpal", *_BONES)),
)
HAND_JOINTS = tuple(side + joint for side in _SIDES for joint in _HAND)
ALL_JOINTS = (
    *HAND_JOINTS,
    *(side + joint for side in _SIDES for joint in _LIMB if joint not in _HAND),
    *("hip", *(f"spine{n}" for n in range(1, 8)), *(f"neck{n}" for n in range(1, 5))),
)
