"""Real ranks that share one GPU, in a real NCCL collective that one of them does not enter."""

import os
import signal
import sys
from collections.abc import Iterator

import pytest

from tests.support.cluster import require_programs
from tests.support.lab import Lab, wait_until
from tests.support.ranks import odd_ones
from tests.support.scenarios import ROOT

RANKS = 3
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={RANKS}"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(RANKS), sys.executable]


@pytest.fixture(autouse=True)
def ending_ranks(lab: Lab) -> Iterator[None]:
    """A launcher's ranks have process groups of their own, so only the launcher can end them."""
    yield
    for launcher in lab.started:
        if launcher.process.poll() is None:
            os.kill(launcher.pid, signal.SIGTERM)
            launcher.status(60)


@pytest.mark.parametrize(
    ("launcher", "mode", "kind"),
    [
        ("torchrun", "idle", "never-entered"),
        ("open-mpi", "idle", "never-entered"),
        ("torchrun", "kernel", "other-kernel"),
    ],
)
def test_the_rank_that_the_others_wait_for_is_named(lab: Lab, launcher: str, mode: str, kind: str) -> None:
    if launcher == "open-mpi":
        require_programs("mpirun", "ompi_info")
    command = TORCHRUN if launcher == "torchrun" else MPIRUN
    job = lab.run(*command, ROOT / "tests/programs/torch_ranks.py", lab.folder, mode)
    wait_until(lambda: job.output.count("ready") == RANKS, lambda: f"the ranks: {job.errors[-3000:]}", 180)

    report = lab.json("job", "report", job.pid)
    print(report["summary"])
    assert (report["job"]["launcher"], report["job"]["size"]) == (launcher, RANKS)
    assert odd_ones(report) == [(kind, "2")]
    assert "ranks 0-1 wait in nccl" in report["summary"]
    assert sorted(rank for group in report["groups"] if group["activity"] == "waiting" for rank in group["ranks"]) == [
        0,
        1,
    ]

    (lab.folder / "go").touch()
    assert job.status(120) == 0, job.errors[-3000:]
    assert job.output.count(f"sum: {RANKS * RANKS}") == RANKS
