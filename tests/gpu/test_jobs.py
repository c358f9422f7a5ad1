"""Real ranks that share one GPU, under real launchers."""

import os
import signal
import sys
import time
from collections.abc import Iterator

import pytest

from tests.support.debugging import converse, line
from tests.support.lab import Lab, wait_until
from tests.support.ranks import odd_ones
from tests.support.remote import require_programs
from tests.support.scenarios import ROOT

RANKS = 3
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={RANKS}"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(RANKS)]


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
    command = TORCHRUN if launcher == "torchrun" else [*MPIRUN, sys.executable]
    job = lab.run(*command, ROOT / "tests/programs/torch_ranks.py", lab.folder, mode)
    wait_until(lambda: job.output.count("ready") == RANKS, lambda: f"the ranks: {job.errors[-3000:]}", 180)
    time.sleep(1)  # Until then, the late rank may be between two steps.

    report = lab.json("job", "report", job.pid)
    print(report["summary"])
    assert (report["job"]["launcher"], report["job"]["size"]) == (launcher, RANKS)
    assert odd_ones(report) == [(kind, "2")]
    assert "ranks 0-1 wait in collective" in report["summary"]
    assert sorted(rank for group in report["groups"] if group["activity"] == "waiting" for rank in group["ranks"]) == [
        0,
        1,
    ]

    (lab.folder / "go").touch()
    assert job.status(120) == 0, job.errors[-3000:]
    assert job.output.count(f"sum: {RANKS * RANKS}") == RANKS


@pytest.mark.parametrize(
    ("case", "kinds"),
    [
        ("skip", ["never-entered", "skipped-call"]),
        ("counts", ["mismatch"]),
        ("types", ["mismatch"]),
        ("swapped", ["mismatch"]),
        ("cycle", ["cycle"]),
        ("unmatched", ["unmatched"]),
        ("first_send", ["unmatched"]),
        ("replay", ["never-entered"]),
        ("straggler", ["slow"]),
        ("ddp", []),
        ("fsdp", []),
        ("pipeline", []),
    ],
)
def test_the_collective_that_went_wrong_is_named(lab, case, kinds):
    job = lab.run(*TORCHRUN, ROOT / "tests/programs/torch_collectives.py", case)
    wait_until(lambda: job.output.count("ready") == RANKS, lambda: f"the ranks: {job.errors[-3000:]}", 180)
    report = lab.json("job", "report", job.pid)
    print(report["summary"])
    assert odd_ones(report) == [(kind, "0" if case == "first_send" else "2") for kind in kinds]
    assert ("torch_collectives.py:" in report["summary"]) == (kinds not in ([], ["slow"]))
    assert all(group["report"]["collectives"] for group in report["groups"])
    if kinds == ["mismatch"]:  # Only NCCL's kernels are left, so no GPU is stopped.
        assert not any(group["report"]["devices"] for group in report["groups"])


def test_a_job_that_hung_with_nobody_there_is_explained_from_its_folder(lab):
    job = lab.run(*TORCHRUN, ROOT / "tests/programs/torch_collectives.py", "counts", WARPSIGHT_TEST_HANG_MS="20000")
    wait_until(lambda: job.errors.count("Saved: ") >= RANKS, lambda: f"the ranks: {job.errors[-3000:]}", 180)
    assert odd_ones(lab.json("job", "report", lab.folder / "state/warpsight/snapshots")) == [("mismatch", "2")]


@pytest.mark.alone
def test_one_rank_alone_waits_and_stops_at_a_breakpoint(lab: Lab) -> None:
    require_programs("mpirun", "ompi_info")
    job = lab.run(*MPIRUN, lab.programs / "debuggee", "flow", options=["--wait-for-debugger=rank=1"])
    wait_until(lambda: job.output.count("total: ") == RANKS - 1, lambda: f"the other ranks: {job.errors}")
    pid = int(job.wait_for("waits for a debugger").errors.split("warpsight: process ")[1].split()[0])
    words = ("attach", "--job", lab.row(pid)["job"]["id"], "--rank", "1")
    transcript = converse(lab, *words, commands=["tbreak flow", "continue"])
    assert transcript["continue"]["focus"]["line"] == line("flow")
    assert job.status() == 0, job.errors
    assert job.output.count("total: ") == RANKS


def test_a_ranks_fault_is_known_after_the_launcher_has_ended_the_job(lab: Lab) -> None:
    require_programs("mpirun", "ompi_info")
    script = '[ "$OMPI_COMM_WORLD_RANK" = 1 ] && exec "$0/faults" load; exec "$0/hangs" idle 60'
    job = lab.run(*MPIRUN, "sh", "-c", script, lab.programs)
    assert job.status(50) != 0
    assert ("faulted-first", "1") in odd_ones(lab.json("job", "report", lab.folder / "state/warpsight/snapshots"))
