"""The official splits, by scene number."""

import re

# Every other scene is for training.
_FULL = {
    "val": "3 12-18 35-36 38-39 92-110 221 268-278 329-332 344-346 519-524 552-565 625-627 629-630 632-638 "
    "770-771 775 777-778 780-784 794-800 802 904-917 919-931 962-963 966-969 971-972 1059-1073",
    "test": "77-91 111-119 140 142-148 265-266 279-282 307-314 333-343 481-498 547-551 601-604 606-624 "
    "827-831 833-842 844-846 932-933 935-943 1026-1043",
}
_MINI = {"val": "103 916"}


def official_split(scene_name: str, version: str) -> str | None:
    """`train`, `val` or `test`. The mini release has splits of its own."""
    if not (match := re.fullmatch(r"scene-([0-9]{4})", scene_name)):
        return None
    for split, spans in (_MINI if version.endswith("mini") else _FULL).items():
        bounds = (span.split("-") for span in spans.split())
        if any(int(ends[0]) <= int(match[1]) <= int(ends[-1]) for ends in bounds):
            return split
    return "train"
