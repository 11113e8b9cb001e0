import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
OUTSIDE = {"tests", "benchmarks", "examples"}


def imported_by(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                yield from ((str(path.relative_to(ROOT)), name.partition(".")[0]) for name in names)


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("motionshards", {"apache_beam", "transforms", "beam_pipeline"}),
        ("transforms", {"beam_pipeline", "transforms"}),
        ("beam_pipeline", {"transforms"}),
    ],
)
def test_imports_point_down(package, forbidden):
    imports = list(imported_by(package))
    assert any(name == "motionshards" for _, name in imports)
    assert [each for each in imports if each[1] in forbidden | OUTSIDE] == []


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [("from motionshards import open_dataset", {"apache_beam", "torch"}), ("import beam_pipeline.building", {"torch"})],
)
def test_heavy_packages_stay_unloaded(statement, unwanted):
    program = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded
    assert not unwanted & set(loaded)
