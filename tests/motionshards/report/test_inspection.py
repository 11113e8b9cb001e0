import json
import tracemalloc

import numpy as np
import pytest

from beam_pipeline.cli import main
from motionshards.dataset.index import read_index
from motionshards.drawing.ranking import episodes_of
from motionshards.report.distribution import QUANTILES, Distribution
from motionshards.report.inspection import inspect_dataset, quality_text
from motionshards.report.summary import summary_text
from motionshards.report.survey import Survey


def test_the_summary_comes_first_and_then_the_scores(mixed, capsys):
    assert main(["inspect", str(mixed)]) == 0
    printed, summary = capsys.readouterr().out, summary_text(str(mixed))
    assert printed.startswith(f"{summary}\nquality of egodex: 1 of 1 sample flagged, in 1 episode\n")
    assert ["wave/0", "ego", "1", "of", "1", "pose_error_px"] in [line.split()[:6] for line in printed.splitlines()]
    assert printed.endswith("no_agent 1\n")


def test_json_has_the_totals_and_the_scores(mixed, capsys):
    assert main(["inspect", str(mixed), "--json"]) == 0
    rig = json.loads(capsys.readouterr().out)["components"]["frames"]
    assert (rig["episodes"], rig["splits"]) == ({"written": 1, "rejected": 2, "failed": 1}, {"train": 1})
    assert rig["quality"]["scores"]["motion_px"]["median"] == pytest.approx(1, abs=0.1)
    assert rig["quality"]["scores"]["pose_error_px"]["unknown"] == 1


def test_the_summary_reads_no_manifest_and_inspect_names_a_missing_one(invent, tmp_path, capsys):
    [manifest] = invent(tmp_path, {"a": [[("one", {})]]}).glob("manifests/**/*.json")
    manifest.unlink()
    assert main(["inspect", str(tmp_path)]) == 1
    printed = capsys.readouterr()
    assert "samples   1 train" in printed.out
    assert str(manifest) in printed.err


def test_quantiles_are_right_to_three_figures_and_outliers_share_the_last_bin():
    values, distribution = [*np.random.default_rng(0).lognormal(size=5000), 1e9], Distribution("pose_error_px")
    for value in [*values, None]:
        distribution.add(value, flagged=(value or 0) > 1)
    described = distribution.described()
    for name, share in QUANTILES.items():
        assert described[name] == pytest.approx(np.quantile(values, share, method="inverted_cdf"), rel=0.005)
    histogram = described["histogram"]
    assert (sum(histogram["counts"]), described["unknown"]) == (5001, 1)
    assert sum(histogram["flagged"]) == described["flagged"] == sum(value > 1 for value in values)
    assert histogram["edges"][-1] < 20


def test_episodes_rank_by_their_worst_sample_across_shards(invent, tmp_path):
    shards = [
        [("good", {"pose_error_px": 0.1}), ("split", {"pose_error_px": 2})],
        [("split", {"pose_error_px": 0.2}), ("split", {"camera_disagreement_mm": 70}), ("unknown", {})],
        [("blurred\x1b[2J", {"valid_flow": 0.1}), ("late", {"pose_error_px": 3})],
    ]
    inspection = inspect_dataset(str(invent(tmp_path, {"a": shards})))
    quality = inspection["components"]["a"]["quality"]
    assert [(each["episode"], each["score"], each["flagged_samples"]) for each in quality["worst_episodes"]] == [
        ("split", "camera_disagreement_mm", 2),
        ("late", "pose_error_px", 1),
        ("blurred\x1b[2J", "valid_flow", 0),
        ("good", "pose_error_px", 0),
    ]
    assert [quality[name] for name in ("samples", "flagged_samples", "episodes", "flagged_episodes")] == [7, 3, 5, 2]
    assert "\x1b" not in quality_text(inspection)


def test_typical_samples_are_from_the_middle_and_from_each_component(invent, tmp_path):
    rows = [(f"e{n}", {"pose_error_px": n / 100}) for n in range(300)]
    dataset, survey = str(invent(tmp_path, {"large": [rows], "small": [rows[::10]]})), Survey()
    for episode in episodes_of(dataset, read_index(dataset).shards):
        survey.add(episode)
    typical = survey.typical(3)
    assert {sample.shard.component for sample in typical} == {"large", "small"}
    assert [sample.quality["pose_error_px"] for sample in typical] == pytest.approx([1.5] * 3, abs=0.8)


def test_memory_does_not_grow_with_the_samples(invent, tmp_path):
    rng, peaks = np.random.default_rng(0), []
    for count in (16, 96):
        shards = [[(f"{s}/{n}", {"pose_error_px": rng.uniform(1, 2)}) for n in range(100)] for s in range(count)]
        dataset = str(invent(tmp_path / str(count), {"a": shards}))
        tracemalloc.start()
        assert inspect_dataset(dataset)["components"]["a"]["quality"]["samples"] == 100 * count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_a_score_with_few_values_keeps_its_exact_counts_over_many_samples():
    distribution = Distribution("valid_flow")
    for number in range(30_000):
        distribution.add(float(number % 3 > 0))
    assert distribution.described()["histogram"]["counts"] == [10_000, *[0] * 18, 20_000]
