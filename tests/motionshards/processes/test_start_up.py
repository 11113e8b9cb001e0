import subprocess
import sys

import pytest


def test_a_process_that_loaded_torchs_compiler_ends_without_reports_of_leaks():
    pytest.importorskip("triton")
    program = "from motionshards.processes.start_up import import_for_good; import_for_good('fractions'); import triton"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""
