"""Counts, sizes and names as people read them."""

import re

_SINGULARS = {"that are": "that is", "that fail": "that fails", "they lie": "it lies", "their": "its"}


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


def counted_reason(count: int, reason: str) -> str:
    """As `counted`, for words that begin with a plural noun, such as "samples that are not in metres"."""
    if count != 1:
        return f"{count:,} {reason}"
    reason = re.sub(r"^(\w+)s\b('?)", lambda found: found[1] + ("'s" if found[2] else ""), reason)
    return "1 " + re.sub(rf"\b({'|'.join(_SINGULARS)})\b", lambda found: _SINGULARS[found[0]], reason)


def readable(text: str) -> str:
    """Text that UTF-8 can hold. A byte of a file's name that was not UTF-8, as in Latin-1, reads as `\\xe9`."""
    return re.sub("[\ud800-\udfff]", lambda found: ascii(found[0])[1:-1].replace("udc", "x"), text)
