"""The package, installed outside the checkout, runs a build with no torch."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import motionshards
from tests.recordings import egodex_episode

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_builds_without_torch(tmp_path, origin):
    source, site = tmp_path / "source", tmp_path / "site"
    for package in ("motionshards", "transforms", "beam_pipeline"):
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-index", "--no-build-isolation"]
    if origin == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, source)
        [requirement] = tmp_path.glob("*.whl")
    else:
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
            run("git", *words.split(), cwd=source)
        requirement = f"git+{source.as_uri()}"
    run(*pip, "install", *offline, "--target", site, requirement)
    shipped = {path.relative_to(site) for path in site.rglob("*")}
    assert {path.relative_to(source) for path in source.glob("motionshards/**/*")} <= shipped

    (site / "torch.py").write_text("raise ModuleNotFoundError('torch')")
    for number in "01":
        egodex_episode(tmp_path / "in/task" / number)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(sys.executable, "-c", "import transforms; print(transforms.__file__)", **outside).startswith(str(site))
    run(site / "bin/motionshards", "build", "in", "--output", "out", "--workers", "2", **outside)
    assert len(motionshards.open_dataset(tmp_path / "out")) == 2
