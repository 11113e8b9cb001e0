"""Damaged datasets and lost leases: each must end in an error or a repair, never in a wrong sample."""

import errno
import gzip
import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem

import motionshards
from beam_pipeline.cli import main
from motionshards.building import lease as leases
from motionshards.building.messages import read_messages, write_messages
from motionshards.building.planning.episodes import Plan, Tally
from motionshards.building.planning.spool import Spool
from motionshards.building.running.staging import Staging
from motionshards.errors import DatasetError
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import Entry
from tests.support import build, failures, panning_video, public_hashes

FLAGS = ["--clip-frames", "8", "--store", "rgb", "--shard-size", "58kB"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in")
    for seed, name in enumerate("abc"):
        panning_video(folder / f"{name}.mp4", 22, seed=seed)
    return folder


@pytest.fixture(scope="module")
def whole(inputs, tmp_path_factory):
    """Three episodes of three samples, two to a shard."""
    output = tmp_path_factory.mktemp("out")
    assert build(inputs, "--output", output, *FLAGS) == 0
    assert [shard.samples for shard in motionshards.open_dataset(output).shards] == [2, 2, 2, 2, 1]
    return output


@pytest.fixture
def built(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "out")


def samples_of(dataset):
    return {sample["meta"]["key"]: sample["rgb"].tobytes() for sample in motionshards.open_dataset(dataset)}


def test_shards_whose_index_was_deleted_are_neither_adopted_nor_lost(built, tmp_path, capsys):
    (built / "dataset.json").unlink()
    before, other = public_hashes(built), panning_video(tmp_path / "d.mp4", seed=9)
    assert build(other, "--output", built, *FLAGS) == 2
    assert "shard-000000.tar is not listed" in capsys.readouterr().err
    assert public_hashes(built) == before
    assert build(other, "--output", built, *FLAGS, "--overwrite") == 0
    assert {sample["meta"]["episode"] for sample in motionshards.open_dataset(built)} == {"d"}
    assert len([*built.glob("data/*/*/*")]) == 1


@pytest.mark.parametrize("dataset", ["new", "released"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"rgb.0001', '"rgb.0091'),
        ('"time.npy', '"tine.npy'),
        ('"episode":"', '"episode":"x'),
        ('"first_frame":', '"first_frame":1'),
    ],
)
def test_one_changed_character_of_a_manifest_names_its_shard(built, tmp_path, capsys, dataset, old, new):
    folder = (
        built
        if dataset == "new"
        else shutil.copytree(Path(__file__).parents[1] / "released/format-1", tmp_path / "old")
    )
    manifest = min(folder.glob("manifests/shards/*/*/*.json"))
    manifest.write_text(manifest.read_text().replace(old, new, 1))
    with pytest.raises(DatasetError, match=r"shard-000000\.tar"):
        motionshards.open_dataset(folder)[0]
    assert main(["verify", str(folder)]) == 1
    assert "shard-000000.tar" in capsys.readouterr().out


@pytest.mark.parametrize(
    "lost", ["data/video/train/shard-000001.tar", "manifests/shards/video/train/shard-000001.json"]
)
def test_a_lost_shard_stops_a_build_until_it_is_repaired(inputs, whole, built, capsys, lost):
    (built / lost).unlink()
    assert build(inputs, "--output", built, *FLAGS) == 1
    assert lost in capsys.readouterr().err
    assert main(["verify", str(built), "--repair"]) == main(["verify", str(built), "--decode"]) == 0
    assert [sample["meta"]["episode"] for sample in motionshards.open_dataset(built)] == ["c"] * 3
    assert [(line["episode"], line["stage"]) for line in failures(built)] == [("a", "repair"), ("b", "repair")]
    assert build(inputs, "--output", built, *FLAGS) == 0
    assert samples_of(built) == samples_of(whole)
    assert (len(motionshards.open_dataset(built)), failures(built)) == (9, [])


def test_a_repair_copies_the_good_neighbours_of_a_dropped_episode(inputs, whole, built):
    (built / "data/video/train/shard-000000.tar").write_bytes(b"")
    assert main(["verify", str(built), "--repair"]) == main(["verify", str(built)]) == 0
    assert "".join(sample["meta"]["episode"] for sample in motionshards.open_dataset(built)) == "bbbccc"
    index = json.loads((built / "dataset.json").read_text())
    assert index["components"]["video"]["frames"] == 44
    assert len([*built.glob("data/*/*/*")]) == len(index["shards"])
    assert build(inputs, "--output", built, *FLAGS) == 0
    assert samples_of(built) == samples_of(whole)


def test_a_build_that_wakes_after_another_took_over_writes_nothing(inputs, whole, tmp_path, monkeypatch, capsys):
    stage, output = Staging.stage, tmp_path / "out"

    def taken_over(staging, clip):
        monkeypatch.setattr(Staging, "stage", stage)
        monkeypatch.setattr(leases, "_is_alive", lambda uri, token: False)
        assert build(inputs, "--output", output, *FLAGS) == 0
        return stage(staging, clip)

    monkeypatch.setattr(Staging, "stage", taken_over)
    assert build(inputs / "c.mp4", "--output", output, *FLAGS) == 1
    assert "lost its lease" in capsys.readouterr().err
    assert public_hashes(output) == public_hashes(whole)
    assert not (output / "staging").exists()


def test_terminal_escapes_in_a_name_are_spelt_out(tmp_path, capsys):
    (tmp_path / "\x1b[2Jbad.mp4").touch()
    assert build(tmp_path / "\x1b[2Jbad.mp4", "--output", tmp_path / "out") == 3
    assert build(tmp_path / "\x1b[2Jabsent.mp4", "--output", tmp_path / "out") == 2
    printed = "".join(capsys.readouterr())
    assert "\x1b" not in printed
    assert printed.count(r"\x1b[2J") >= 2


def test_every_flipped_bit_of_the_index_is_an_error_that_names_it(built):
    index = built / "dataset.json"
    sound, rng = index.read_bytes(), np.random.default_rng(0)
    for place in range(len(sound)):
        damaged = bytearray(sound)
        damaged[place] ^= 1 << rng.integers(8)
        index.write_bytes(damaged)
        with pytest.raises(DatasetError, match=r"dataset\.json"):
            motionshards.open_dataset(built)
    index.write_bytes(sound.replace(b"\n", b"\r\n"))
    assert len(motionshards.open_dataset(built)) == 9


def test_a_flipped_bit_in_the_ledger_is_an_error_that_names_it(inputs, built, capsys):
    [ledger] = built.glob("state/video/episodes*")
    damaged = bytearray(ledger.read_bytes())
    damaged[len(damaged) // 2] ^= 4
    ledger.write_bytes(damaged)
    assert build(inputs, "--output", built, *FLAGS) == 1
    assert ledger.name in capsys.readouterr().err


@pytest.mark.parametrize("suffix", [".tar", "shard-000001.json"])
@pytest.mark.parametrize("number", [errno.EACCES, errno.EIO, errno.EMFILE])
def test_a_shard_that_cannot_be_read_is_not_damaged(whole, built, monkeypatch, capsys, suffix, number):
    cat_file = LocalFileSystem.cat_file

    def refusing(fs, path, **options):
        if path.endswith(suffix):
            raise OSError(number, os.strerror(number))
        return cat_file(fs, path, **options)

    monkeypatch.setattr(LocalFileSystem, "cat_file", refusing)
    assert main(["verify", str(built), "--repair"]) == 1
    assert f"{suffix} cannot be read" in capsys.readouterr().err
    assert public_hashes(built) == public_hashes(whole)


def test_a_message_file_can_only_make_our_own_records(tmp_path):
    uri, ref = str(tmp_path / "message"), EpisodeRef("\udcff", (Entry("a", 1),), details={1: (b"\0", [2.5, None])})
    write_messages(uri, [Plan(Spool([ref]), Tally(1, 0)), ref])
    plan, again = read_messages(uri)
    assert (list(plan.to_do), plan.tally, again) == ([ref], Tally(1, 0), ref)
    names = ["subprocess:Popen", "motionshards.settings:Settings", "motionshards.dataset.index:read_index"]
    for content in [pickle.dumps(ref), *(gzip.compress(json.dumps([name, "x"]).encode()) for name in names)]:
        Path(uri).write_bytes(content)
        with pytest.raises(DatasetError, match="message is damaged"):
            list(read_messages(uri))
