"""The licences of a component's source and models, and what they forbid."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Terms:
    subject: str
    licence: str
    forbids: tuple[str, ...] = ()
    known: bool = False

    @property
    def warning(self) -> str:
        return f"The {self.subject} is under {self.licence}, which forbids {' and '.join(self.forbids)}."

    @property
    def verdict(self) -> str:
        if self.forbids:
            return f"forbids {' and '.join(self.forbids)}"
        return "allows commercial use" if self.known else "not known: check before you share or sell"


def _terms(subject: str, licence: str, record: Mapping[str, Any]) -> Terms:
    uses = {"commercial_use": "commercial use", "redistribution": "redistribution"}
    forbids = tuple(words for use, words in uses.items() if record.get(use) is False)
    return Terms(subject, licence, forbids, record["commercial_use"] is not None)


def terms_of(record: Mapping[str, Any]) -> list[Terms]:
    """`record` is one of dataset.json's components."""
    source, depth_origins = record["licence"], record.get("outcomes", {}).get("depth", ())
    terms = [_terms(f"source {record['source']}", source["name"], source)]
    if "recorded" in depth_origins and not terms[0].known:
        terms.append(Terms("recorded depth", "the sensor's and the recordings' own"))
    for role, model in sorted(record["models"].items()):
        # Stereo stands by for any recording that may have a second eye. Earlier releases did not note whether it ran.
        if model["name"] != "stereo" or "stereo" in depth_origins or "outcomes" not in record:
            terms.append(_terms(f"{role} model {model['name']}", model["licence"], model))
    return terms + [Terms(f"labeller {name}", "unknown") for name in record["settings"].get("labeller") or ()]
