"""Datasets of rendered recordings, as released versions wrote them. They must open as they are, never rebuilt."""

import json
from pathlib import Path

import numpy as np
import pytest

import motionshards
from beam_pipeline.cli import main
from motionshards.dataset.layout import FORMAT_VERSION
from tests.support import build, panning_video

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


def test_a_dataset_of_release_0_2_grows_by_its_old_command(tmp_path, capsys):
    """Its record is that of the released dataset, which has no setting that came later."""
    panning_video(tmp_path / "in/a.mp4")
    command = [tmp_path / "in", "--output", tmp_path / "out", "--random-points", "9"]
    assert build(*command, "--aim", "uniform") == 0
    released = json.loads((HERE / "format-1/dataset.json").read_text())["components"]["egodex"]
    index = json.loads((tmp_path / "out/dataset.json").read_text())
    record = index["components"]["video"] = {name: index["components"]["video"][name] for name in released}
    record["settings"] = {name: record["settings"][name] for name in released["settings"]}
    (tmp_path / "out/dataset.json").write_text(json.dumps(index))
    for name in "bc":
        panning_video(tmp_path / f"in/{name}.mp4", seed=ord(name))
        assert build(*command) == 0
    assert len(motionshards.open_dataset(tmp_path / "out")) == 3
    assert build(*command, "--aim", "uniform") == 2
    assert '--aim was "motion", now "uniform"' in capsys.readouterr().err
