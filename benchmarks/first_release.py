"""Release 0.2.0, taken from this repository's history, for comparisons within one run."""

import subprocess
from pathlib import Path

COMMIT, ROOT = "5e26420", Path(__file__).parent.parent


def unpack_release(folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder
