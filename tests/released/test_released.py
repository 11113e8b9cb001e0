"""Datasets of rendered recordings, as released versions wrote them. They must open as they are, never rebuilt."""
# ruff: noqa: F401, F811

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import motionshards
from beam_pipeline.cli import main
from motionshards.building.job import make_job
from motionshards.building.planning.records import differences
from motionshards.dataset.layout import FORMAT_VERSION
from motionshards.settings import Settings
from tests.support import build, panning_video, public_hashes
from tests.tiny_datasets import run, without_beam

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


@pytest.fixture(params=["release-0.2", "release-0.3"])
def released(request, tmp_path, without_beam):
    """`recordings` as each release built them, with its state folder."""
    shutil.copytree(HERE / "recordings", tmp_path / "in")
    return shutil.copytree(HERE / request.param, tmp_path / "out")


def grow(dataset, *more):
    flags = ["--clip-frames", 6, "--store", "rgb,tracks", "--grid-size", 2, "--random-points", 2]
    return build(dataset.with_name("in"), "--output", dataset, *flags, *more)


def episodes(dataset):
    assert main(["verify", str(dataset), "--decode"]) == 0
    return "".join(sorted(sample["meta"]["episode"] for sample in motionshards.open_dataset(dataset)))


def test_a_released_dataset_grows_by_its_old_command(released, capsys):
    old = {path: digest for path, digest in public_hashes(released).items() if "shard-" in path}
    panning_video(released.with_name("in") / "d.mp4", 10, (32, 24), seed=9)
    assert grow(released, "--seed", 1) == 2
    assert grow(released) == 0
    assert "3 finished before" in capsys.readouterr().out
    assert old.items() < public_hashes(released).items()
    assert episodes(released) == "aabbccdd"


@pytest.mark.parametrize("has_state", [True, False])
def test_a_released_dataset_is_repaired_edited_and_pooled(released, has_state):
    if not has_state:
        shutil.rmtree(released / "state")
    pooled = released.with_name("pooled")
    assert run("export", released, "--to", "shards", "--output", pooled) == 0
    assert episodes(pooled) == "aabbcc"
    (released / "data/video/train/shard-000001.tar").write_bytes(b"")
    assert run("verify", released, "--repair") == run("remove", released, "--episode", "a") == 0
    assert episodes(released) == "bb"
    assert grow(released) == (0 if has_state else 2)
    assert episodes(released) == ("bbcc" if has_state else "bb")


def test_a_released_ledger_that_a_killed_command_left_wrong_loses_and_doubles_nothing(released):
    """Such a ledger has an episode that no shard holds, and dates another later than the last commit."""
    ledger = released / "state/video/episodes.jsonl"
    a, b, c, short = map(json.loads, ledger.read_text().splitlines())
    d = a | {"episode": a["episode"] | {"id": "d", "location": str(released.with_name("in") / "d.mp4")}}
    ledger.write_text("".join(json.dumps(line) + "\n" for line in (a, b, c | {"shards": 9}, d, short)))
    panning_video(Path(d["episode"]["location"]), 10, (32, 24), seed=9)
    assert grow(released) == 0
    assert episodes(released) == "aabbccdd"


def test_a_repair_does_not_drop_a_sound_shard_for_a_fault_in_an_index_without_checksum(released, capsys):
    index = released / "dataset.json"
    index.write_text(index.read_text().replace('"sha256": "', '"sha256": "0', 1))
    before = public_hashes(released)
    assert run("verify", released, "--repair") == 1
    assert "dataset.json describes it" in capsys.readouterr().err
    assert public_hashes(released) == before


def test_store_all_grows_a_dataset_though_it_gives_more_fields_than_it_did():
    def record(**settings):
        return make_job("unused", "video", Settings(clip_frames=6, grid_size=2, random_points=2, **settings)).record

    released = json.loads((HERE / "release-0.3/dataset.json").read_text())["components"]["video"]
    released["settings"]["store"].append("flow")
    assert "masks" in record(store="all")["settings"]["store"]
    assert differences(released, record(store="all")) == []
    assert differences(released, record(store="rgb,tracks,flow,masks"))
    assert differences(record(store="rgb"), record(store="all"))
