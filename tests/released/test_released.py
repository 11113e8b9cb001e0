"""Datasets of rendered recordings, as released versions wrote them. They must open as they are, never rebuilt."""

import json
from pathlib import Path

import numpy as np
import pytest

import motionshards
from beam_pipeline.cli import main
from motionshards.shards.layout import FORMAT_VERSION

HERE = Path(__file__).parent


def fingerprint(value):
    """An array's type, shape, unknowns, and a sum in which each place has its own weight."""
    if isinstance(value, dict):
        return {name: fingerprint(each) for name, each in value.items()}
    flat = value.astype(float).ravel()
    weighted = np.nansum(flat * (1 + np.arange(flat.size) % 97))
    return f"{value.dtype} {value.shape} {np.isnan(flat).sum()} {weighted:.4g}"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_released_format_opens_whole(version):
    dataset = HERE / f"format-{version}"
    samples = {sample.pop("meta")["key"]: sample for sample in motionshards.open_dataset(dataset)}
    assert fingerprint(samples) == json.loads((HERE / f"format-{version}.json").read_text())
    assert main(["verify", str(dataset), "--decode"]) == main(["inspect", str(dataset)]) == 0
