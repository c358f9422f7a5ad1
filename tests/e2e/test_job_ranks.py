"""Live ranks on one machine, on the stand-in."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from tests.support.diagnosis import start_bare
from tests.support.lab import CUDA_ERROR, Lab, Program, is_running, wait_until
from tests.support.ranks import groups_of, odd_ones, rank_program, wait_for_ranks
from tests.support.remote import other_machine, start_sshd

TORCHRUN = {"RANK": "5", "WORLD_SIZE": "8", "TORCHELASTIC_RUN_ID": "none", "MASTER_ADDR": "gpu1", "MASTER_PORT": "295"}
SRUN = {"SLURM_JOB_ID": "81", "SLURM_STEP_ID": "2", "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "4"}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_SIZE": "6", "PMIX_NAMESPACE": "prterun-a-7@1"}

pytestmark = pytest.mark.unsanitized


def place_of(lab: Lab, rank: int, size: int) -> dict[str, str]:
    """The variables that torchrun documents."""
    return {"RANK": str(rank), "WORLD_SIZE": str(size), "TORCHELASTIC_RUN_ID": job_of(lab)}


def job_of(lab: Lab) -> str:
    return str(lab.folder.name)


def start_ranks(lab: Lab, size: int, program: Path, *options: str) -> list[Program]:
    ranks = [lab.launch(lab.warpsight, "run", *options, "--", program, **place_of(lab, n, size)) for n in range(size)]
    return [rank.wait_for("ready") for rank in ranks]


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        (TORCHRUN, ("gpu1:295", 5, 8, "torchrun")),
        (TORCHRUN | {"TORCHELASTIC_RUN_ID": "my run/$1"}, ("my_run__1", 5, 8, "torchrun")),
        (SRUN | TORCHRUN, ("81", 5, 8, "torchrun")),
        (SRUN | {"PMI_RANK": "1", "PMI_SIZE": "4"}, ("81.2", 1, 4, "slurm")),
        (OPEN_MPI, ("prterun-a-7@1", 3, 6, "open-mpi")),
        (SRUN | OPEN_MPI, ("81", 3, 6, "open-mpi")),
        ({"RANK": "2", "WORLD_SIZE": "1"}, (None, 2, None, "other")),
        ({"RANK": "captain"}, None),
    ],
)
def test_ps_reports_and_snapshots_know_the_rank(lab: Lab, variables: dict[str, str], place: tuple | None) -> None:
    program = lab.start("calls", **variables).wait_for("ready")
    job = place and dict(zip(("id", "rank", "size", "launcher"), place, strict=True))
    lab.command("snapshot", program.pid, "-o", "saved.core")
    assert lab.row(program.pid)["job"] == lab.json("report", "saved.core")["job"] == job
    if job:
        (line,) = [line for line in lab.command("ps").stdout.splitlines() if f" {program.pid}*" in line]
        assert line.split()[4:6] == [job["id"] or "?", str(job["rank"])]


def test_a_launchers_pid_gives_its_ranks_and_harms_none(lab: Lab) -> None:
    program = rank_program(lab, {2: "stuck"})
    script = f"for rank in 0 1 2 3; do RANK=$rank {program} & done; wait"
    launcher = wait_for_ranks(lab.launch(lab.warpsight, "run", "--", "sh", "-c", script, WORLD_SIZE="4"), 4)
    bystander = lab.start("calls", RANK="1").wait_for("ready")
    report = lab.json("job", "report", launcher.pid)
    assert (odd_ones(report), groups_of(report)) == ([("other-kernel", "2")], ["2", "0-1,3"])
    assert lab.journal(bystander) == []
    for group in report["groups"]:
        for process in group["processes"]:
            os.kill(process["pid"], signal.SIGUSR1)
    assert launcher.status() == 0
    assert launcher.output.count("result: cudaSuccess") == 4


def test_ranks_of_a_healthy_pipeline_are_not_blamed(lab: Lab) -> None:
    start_ranks(lab, 4, rank_program(lab, {0: "slow", 1: "pipeline", 3: "two"}))
    report = lab.json("job", "report", "--job", job_of(lab))
    assert (report["odd"], groups_of(report)) == ([], ["0", "1", "2", "3"])
    assert report["summary"].startswith("Nothing stands out")


def test_ranks_that_cannot_be_read_cost_only_themselves(lab: Lab) -> None:
    ranks = start_ranks(lab, 6, rank_program(lab, {1: "calls"}, "stall-attach"))
    ranks[2].signal(signal.SIGSTOP)
    ranks[3].end()
    ranks[4].end()
    start_bare(lab, "driver", **place_of(lab, 4, 6))
    report = lab.json("job", "report", "--job", job_of(lab), "--timeout", "6s")
    assert odd_ones(report) == [("no-answer", "2,4"), ("missing", "3")]
    assert [one["reason"].split("[")[1].split("]")[0] for one in report["unread"]] == ["stopped", "no-agent"]
    assert {group["ranges"]: group["activity"] for group in report["groups"]} == {"0,5": "waiting", "1": "unreadable"}
    ranks[1].assert_unharmed()


def test_a_node_with_two_jobs_attaches_to_neither(lab: Lab) -> None:
    programs = [lab.start("calls", RANK="0", TORCHELASTIC_RUN_ID=job).wait_for("ready") for job in ("a", "b")]
    assert "choose one with --job ID" in lab.refusal("job", "report")
    assert "have rank 0" in lab.refusal("attach", "--rank", "0")
    assert [lab.journal(program) for program in programs] == [[], []]


def test_slow_dead_and_noisy_nodes_cost_only_the_deadline(lab: Lab) -> None:
    start_ranks(lab, 2, rank_program(lab, {1: "stuck"}))
    (lab.folder / "reach").write_text("""
        host=$1; shift
        case $host in
        good) echo "Welcome!"; "$@" | sed 's/^/0: /; s/$/\\r/';;
        slow*) exec sleep 60;;
        dead) echo "no route to host" >&2; exit 255;;
        lossy) "$@" | sed 3d;;
        esac""")
    ways = ["--via", "exec sh reach {host}", "--node-program", lab.warpsight, "--job", job_of(lab), "--timeout", "4s"]
    started = time.monotonic()
    report = lab.json("job", "report", "--hosts", "slow[01-20],dead,lossy,good", *ways)
    assert time.monotonic() - started < 40, "the slow nodes were waited for in turn"
    assert odd_ones(report) == [("other-kernel", "1"), ("no-answer", "")]
    assert report["odd"][1]["summary"].startswith("Nodes dead,lossy,slow[01-20] did not answer")
    assert [one["reason"] for one in report["unread"][:3]] == [
        "no route to host",
        "part of its answer was lost on the way",
        "there was no answer in 4 s",
    ]


def test_a_node_is_reached_by_ssh(lab: Lab) -> None:
    start_ranks(lab, 3, rank_program(lab, {1: "stuck"}))
    client = other_machine(lab)
    ways = ["--hosts", start_sshd(lab, client).removeprefix("ssh://"), "--ssh", "--job", job_of(lab)]
    report = client.json("job", "report", *ways)
    assert (odd_ones(report), groups_of(report)) == ([("other-kernel", "1")], ["1", "0,2"])
    assert "stuck.cu" in client.command("attach", *ways, "--rank", "1", "--batch", "-ex", "bt").stdout


def test_one_command_may_reach_many_nodes(lab: Lab) -> None:
    for rank in range(2):
        lab.start("calls", RANK=str(rank), TORCHELASTIC_RUN_ID=f"{job_of(lab)}-{rank}").wait_for("ready")
    both = f'set -- {{command}}; for n in 0 1; do "$@" --job {job_of(lab)}-$n & done; wait'
    assert groups_of(lab.json("job", "report", "--via", both, "--node-program", lab.warpsight)) == ["0-1"]


def test_only_the_chosen_ranks_wait_and_attach_finds_them(lab: Lab) -> None:
    options = ["--wait-for-debugger=rank=1,3-4"]
    ranks = [lab.start("calls", options=options, **place_of(lab, rank, 5)) for rank in range(5)]
    for rank, program in enumerate(ranks):
        program.wait_for("waits for a debugger" if rank in (1, 3, 4) else "ready")
    report = lab.json("job", "report", "--job", job_of(lab))
    assert (odd_ones(report), groups_of(report)) == ([("no-answer", "1,3-4")], ["0,2"])
    assert "it waits for a debugger" in report["summary"]
    lab.command("attach", "--job", job_of(lab), "--rank", "1", "--batch")
    ranks[1].wait_for("ready")
    assert lab.row(ranks[3].pid)["state"] == "waiting"


def test_only_the_chosen_ranks_are_held_and_the_first_fault_is_known(lab: Lab) -> None:
    program = rank_program(lab, dict.fromkeys(range(3), "store"), "gated")
    ranks = start_ranks(lab, 3, program, "--on-fault", "hold", "--hold-ranks", "1-2")
    for rank in (2, 0, 1):
        ranks[rank].signal(signal.SIGUSR1)
        ranks[rank].wait_for("snapshot saved")
    assert ranks[0].status() == CUDA_ERROR
    assert [lab.row(rank.pid)["state"] for rank in ranks[1:]] == ["held", "held"]
    assert odd_ones(lab.json("job", "report", "--job", job_of(lab))) == [("faulted-first", "2"), ("faulted", "1")]
    saved = lab.json("job", "report", lab.folder / "state/warpsight/snapshots")
    assert odd_ones(saved) == [("faulted-first", "2"), ("faulted", "0-1")]
    assert "needs --on-fault hold" in lab.refusal("env", "--hold-ranks", "1", status=2)
    assert "'3-1' is not a rank" in lab.refusal("env", "--on-fault", "hold", "--hold-ranks", "3-1", status=2)


def test_a_fault_report_outlives_a_launcher_that_ends_everything(lab: Lab) -> None:
    slow_tool = lab.folder / "nvdisasm"
    slow_tool.write_text(
        f"#!/bin/sh\necho $PPID >{lab.folder}/new; mv {lab.folder}/new {lab.folder}/reporter\n"
        f"until [ -e {lab.folder}/killed ]; do sleep 0.01; done\n"
    )
    slow_tool.chmod(0o755)
    options = ["--on-fault-exec", "cat >new.json; mv new.json report.json", "--log", "info:log"]
    rank = lab.start("store", options=options, WARPSIGHT_NVDISASM=str(slow_tool), **place_of(lab, 1, 2))
    wait_until((lab.folder / "reporter").exists, "the report to begin")
    reporter = int((lab.folder / "reporter").read_text())
    wait_until(lambda: "snapshot taken" in (lab.folder / "log").read_text(), "the GPU to be read")
    rank.end()
    os.kill(reporter, signal.SIGTERM)
    (lab.folder / "killed").touch()
    wait_until(lambda: not is_running(reporter), "the report to end")
    snapshot = json.loads((lab.folder / "report.json").read_text())["snapshot"]
    assert snapshot.endswith("-rank1.core.zst")
    assert odd_ones(lab.json("job", "report", snapshot)) == [("faulted-first", "1")]
