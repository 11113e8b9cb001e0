"""Turns a stream's `weights` into each part's share of the draws."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from motionshards.errors import UsageError
from motionshards.loaders.parts import Part
from motionshards.storage import uris
from motionshards.wording import counted

Weights = Mapping[str, float] | Sequence[float] | None


def shares_of(parts: Sequence[Part], datasets: Sequence[str], weights: Weights) -> list[Fraction]:
    """Unnormalised. Parts under one weight divide it by their sizes."""
    if weights is None:
        return [Fraction(len(part)) for part in parts]
    if not isinstance(weights, Mapping):
        if len(weights) != len(datasets):
            raise UsageError(
                f"the list has {counted(len(weights), 'weight')} for {counted(len(datasets), 'dataset')}; "
                "give one for each dataset, or a dictionary by component"
            )
        weights = dict(zip(datasets, weights, strict=True))
    shares: dict[Part, Fraction] = {}
    for name, weight in weights.items():
        if not 0 <= weight < math.inf:
            raise UsageError(f"the weight of {name} must be 0 or more, not {weight}")
        named = [part for part in parts if name == part.clips.component]
        named = named or [part for part in parts if uris.absolute(name) == part.clips.dataset]
        size = sum(map(len, named))
        if weight and not size:
            choices = ", ".join(str(part.clips) for part in parts if len(part))
            raise UsageError(f"{name} has a weight but no samples to draw; these have some: {choices}")
        for part in named:
            if part in shares:
                raise UsageError(f"{part.clips} has two weights, as a component and as a dataset")
            shares[part] = Fraction(float(weight)) * len(part) / max(size, 1)
    if missing := [str(part.clips) for part in parts if len(part) and part not in shares]:
        raise UsageError(f"there is no weight for {', '.join(missing)}; give 0 to leave one out")
    if not any(shares.values()):
        raise UsageError("every weight is 0")
    return [shares.get(part, Fraction(0)) for part in parts]
