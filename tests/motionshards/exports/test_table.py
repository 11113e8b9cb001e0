import os
import shutil
from pathlib import Path

import pyarrow.parquet as pq

from beam_pipeline.cli import main
from motionshards import open_dataset
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset

RELEASED = Path(__file__).parents[2] / "released/format-1"


def table(dataset, folder):
    assert main(["inspect", str(dataset), "--table", str(folder / "samples.parquet")]) == 0
    return pq.read_table(folder / "samples.parquet").to_pylist()


def test_a_row_for_each_sample_from_the_manifests_alone(tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    samples = [*robot_clips("a", 7, language="pour", quality={"valid_flow": 0.5}), *robot_clips(odd, 5)]
    dataset = write_dataset(tmp_path / "in", samples, per_shard=2)
    keys = [sample["meta"]["key"] for sample in open_dataset(dataset, fields=[])]
    shutil.rmtree(dataset / "data")
    rows = table(dataset, tmp_path)
    assert [row["key"] for row in rows] == keys
    expected = {"episode": "a", "camera": "front", "split": "train", "first_frame": 4, "frames": 3, "language": "pour"}
    expected |= {"valid_flow": 0.5, "pose_error_px": None, "flagged": False, "agent_tracks": 1, "pose_source": "given"}
    assert expected.items() <= rows[1].items()
    assert rows[2]["episode"] == r"caf\xe9"


def test_a_released_dataset_has_its_language_and_no_roles(tmp_path):
    metas = [sample["meta"] for sample in open_dataset(RELEASED, fields=[])]
    assert any(meta["language"] for meta in metas)
    for row, meta in zip(table(RELEASED, tmp_path), metas, strict=True):
        assert (row["language"], row["quality_flags"]) == (meta["language"], meta["quality_flags"])
        assert meta["quality"].items() <= row.items()
        assert row["agent_tracks"] is None


def test_another_kind_of_file_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "notes.csv").write_text("mine")
    assert main(["inspect", str(RELEASED), "--table", str(tmp_path / "notes.csv")]) == 2
    assert "must end in .parquet" in capsys.readouterr().err
    assert (tmp_path / "notes.csv").read_text() == "mine"
