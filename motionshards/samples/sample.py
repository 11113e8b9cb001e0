"""A sample is a dictionary of fields, whose `meta` declares any that a user added."""

from typing import Any

from motionshards.schema.fields import Field, fields_of

Sample = dict[str, Any]


def fields_in(sample: Sample) -> dict[str, Field]:
    """The table's row for each field of the sample but `meta`."""
    table = fields_of(sample["meta"])
    return {name: table[name] for name in sample if name in table and name != "meta"}
