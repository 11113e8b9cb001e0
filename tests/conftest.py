import os
from pathlib import Path

import pytest

# Without these, gcsfs, Beam's GcsIO and botocore probe the cloud metadata address.
os.environ.update(NO_GCE_CHECK="true", GCSFS_NO_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true")


@pytest.fixture(scope="session")
def shared():
    """Finds a real recording or model below $MOTIONSHARDS_SHARED: `shared("data/egodex")`."""

    def find(name):
        root = os.environ.get("MOTIONSHARDS_SHARED")
        if root and (Path(root) / name).exists():
            return (Path(root) / name).resolve()
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} below $MOTIONSHARDS_SHARED")

    return find
