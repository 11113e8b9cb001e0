import os
import runpy
import subprocess
import sys
from pathlib import Path

import torch

from tests.made_datasets import clips, write_dataset
from tests.stores import free_port

SCRIPT = str(Path(__file__).parents[2] / "examples/train.py")


def torchrun(*arguments):
    loopback = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *loopback, SCRIPT, *arguments],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_ranks_stop_resume_and_end_where_one_unbroken_rank_does(tmp_path, capsys):
    samples = [next(clips(f"e{n}", 3 + n % 3, stride=n + 1)) for n in range(7)]
    dataset = str(write_dataset(tmp_path / "data", samples, per_shard=7))
    broken, unbroken = str(tmp_path / "broken.pt"), str(tmp_path / "unbroken.pt")
    assert "stopped" in torchrun(dataset, "--checkpoint", broken, "--stop-after", "3")
    assert torch.load(broken)["position"] == 12
    error_px, *rest = torchrun(dataset, "--checkpoint", broken, "--workers", "2").split()[1:]
    assert rest == ["px", "over", "7", "samples"]
    runpy.run_path(SCRIPT)["main"]([dataset, "--checkpoint", unbroken])
    assert abs(float(capsys.readouterr().out.split()[1]) - float(error_px)) < 1e-3
    torch.testing.assert_close(torch.load(broken)["model"], torch.load(unbroken)["model"])
