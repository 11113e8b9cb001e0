"""What can be checked of the worker image without a Docker engine."""

import re
import subprocess
import tomllib
from pathlib import Path

from tests.tools import tool

ROOT = Path(__file__).parent.parent
DOCKERFILE = (ROOT / "Dockerfile").read_text()
PINS = ROOT / "requirements-image.txt"


def pinned(text):
    return dict(re.findall(r"^([\w-]+)==(\S+)$", text, re.MULTILINE))


def test_the_dockerfile_passes_hadolint():
    subprocess.run([tool("hadolint"), ROOT / "Dockerfile"], check=True)


def test_both_targets_boot_the_beam_that_is_pinned():
    assert f"FROM apache/beam_python3.11_sdk:{pinned(PINS.read_text())['apache-beam']} AS beam" in DOCKERFILE
    stages = dict(re.findall(r"^FROM \S+ AS (\w+)\n(.*?)(?=^FROM|\Z)", DOCKERFILE, re.MULTILINE | re.DOTALL))
    for target in ("worker", "zed"):
        assert 'ENTRYPOINT ["/opt/apache/beam/boot"]' in stages[target]
        assert "RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1" in stages[target]
        assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in stages[target]


def test_torch_and_the_base_image_are_of_cuda_12():
    """Dataflow does not promise a driver that is new enough for CUDA 13."""
    assert "nvidia-cuda-runtime-cu12" in pinned(PINS.read_text())
    assert "CUDA_IMAGE=nvidia/cuda:12." in DOCKERFILE


def test_the_build_context_holds_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = {name.rstrip("*") for name in project["tool"]["setuptools"]["packages"]["find"]["include"]}
    kept = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(kept) >= {*packages, "pyproject.toml", project["project"]["readme"], PINS.name}
