from motionshards.sources.calibration_file import CalibrationFile
from motionshards.sources.frames.description import Description
from tests.test_docs import blocks


def test_the_examples_are_valid(tmp_path):
    for name, text in zip(("episode.json", "rig.json"), blocks("docs/own-rig.md", "json"), strict=True):
        (tmp_path / name).write_text(text)
    assert Description.read(str(tmp_path / "episode.json")).camera("front").baseline_m == 0.12
    assert CalibrationFile(str(tmp_path / "rig.json")).describe()
