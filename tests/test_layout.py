import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [("from motionshards import open_dataset", {"apache_beam", "torch"}), ("import beam_pipeline.building", {"torch"})],
)
def test_heavy_packages_stay_unloaded(statement, unwanted):
    program = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded
    assert not unwanted & set(loaded)
