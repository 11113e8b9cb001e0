"""Counts, sizes and names as people read them."""

import re


def readable_bytes(count: float) -> str:
    if count < 1000:
        return f"{count:.0f} B"
    for prefix in "kMG":
        count /= 1000
        if count < 1000:
            return f"{count:.1f} {prefix}B"
    return f"{count / 1000:.1f} TB"


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def readable(text: str) -> str:
    """Text that UTF-8 can hold. A byte of a file's name that was not UTF-8, as in Latin-1, reads as `\\xe9`."""
    return re.sub("[\ud800-\udfff]", lambda found: ascii(found[0])[1:-1].replace("udc", "x"), text)
