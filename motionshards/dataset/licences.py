"""The licences of a component's source and models, and what they forbid."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Terms:
    subject: str
    licence: str
    forbids: tuple[str, ...]
    known: bool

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
    source, models = record["licence"], sorted(record["models"].items())
    return [
        _terms(f"source {record['source']}", source["name"], source),
        *(_terms(f"{role} model {model['name']}", model["licence"], model) for role, model in models),
    ]
