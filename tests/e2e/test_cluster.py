"""Jobs on three nodes, under a real Slurm and real MPI launchers, with the stand-in driver."""

import re
from pathlib import Path

import pytest

from tests.support.cluster import NODES, Cluster, require_programs
from tests.support.diagnosis import only_child
from tests.support.lab import Lab, wait_until
from tests.support.ranks import NCCL_KERNEL, groups_of, odd_ones, rank_program, wait_for_ranks

SIX_TASKS = ("srun", "--nodes=3", "--ntasks=6")


@pytest.fixture
def cluster(lab: Lab) -> Cluster:
    return Cluster(lab)


def engines_in(cluster: Cluster) -> int:
    return cluster.output_of("sh", "-c", "cat /proc/[0-9]*/stat || true").count("(ws-engine) S")


def test_slurm_names_the_stuck_rank_and_then_the_node_that_is_cut_off(lab: Lab, cluster: Cluster) -> None:
    cluster.start_slurm()
    srun = wait_for_ranks(lab.launch(lab.warpsight, "run", "--", *SIX_TASKS, rank_program(lab, {3: "stuck"})), 6)

    # As from inside the job's script, whose variables would otherwise act as options of srun and squeue.
    report = lab.json("job", "report", "--slurm", "1", SLURM_NTASKS="6", SLURM_CPUS_PER_TASK="9", SQUEUE_USERS="nobody")
    assert report["job"] == {"id": "1.0", "launcher": "slurm", "size": 6}
    assert (odd_ones(report), groups_of(report)) == ([("other-kernel", "3")], ["3", "0-2,4-5"])
    assert report["summary"] == f"Rank 3 on node2 is in sum_tiles, while ranks 0-2,4-5 wait in {NCCL_KERNEL}."

    status = Path(f"/proc/{only_child(srun.pid)}/status").read_text()
    srun_pid = re.findall(r"NSpid:.*\t(\d+)", status)[0]
    assert groups_of(lab.json("job", "report", srun_pid)) == ["3", "0-2,4-5"]
    assert "stuck.cu" in lab.command("attach", "--job", "1", "--rank", "3", "--batch", "-ex", "bt").stdout
    assert "rank 6 was not found, only 0-5" in lab.refusal("attach", "--job", "1", "--rank", "6")
    assert "Slurm says nothing of job 9" in lab.refusal("job", "report", "--slurm", "9")

    cluster.cut_off("node1")
    report = lab.json("job", "report", "--slurm", "1", "--timeout", "8s")
    assert (odd_ones(report), groups_of(report)) == ([("other-kernel", "3"), ("no-answer", "0-1")], ["3", "2,4-5"])
    assert report["odd"][1]["nodes"] == ["node1"]
    wait_until(lambda: engines_in(cluster) == 0, "the engines to leave")
    assert not re.search("result|warpsight", srun.output + srun.errors)


def test_a_step_lasts_as_long_as_its_engines(lab: Lab, cluster: Cluster) -> None:
    cluster.start_slurm()
    program = rank_program(lab, {1: "calls"}, "stall-attach")
    srun = wait_for_ranks(lab.launch("srun", "--ntasks=2", lab.warpsight, "run", "--", program), 2)
    assert odd_ones(lab.json("job", "report", "--slurm", "1", "--timeout", "6s")) == [("unreadable", "1")]
    steps = ("squeue", "--steps", "--noheader", "--format=%j")
    assert "warpsight" in cluster.output_of(*steps)
    assert engines_in(cluster) == 1
    cluster.output_of("scancel", "--signal=USR1", "1.0")
    assert srun.status() == 0
    assert srun.output.count("result: cudaSuccess") == 2


def test_a_fault_is_on_record_after_slurm_has_killed_the_job(lab: Lab, cluster: Cluster) -> None:
    cluster.start_slurm()
    folder = lab.folder / "shared"
    srun = lab.launch(*SIX_TASKS, lab.warpsight, "run", "--snapshot-dir", folder, "--", rank_program(lab, {4: "store"}))
    assert srun.status(60) != 0
    assert "Terminating StepId=1.0" in srun.errors
    report = lab.json("job", "report", folder)
    assert (odd_ones(report), report["odd"][0]["nodes"]) == ([("faulted-first", "4")], ["node3"])
    assert "job 1 is not running" in lab.refusal("job", "report", "--slurm", "1")


@pytest.mark.parametrize("launcher", ["open-mpi", "mpich"])
def test_mpi_ranks_on_other_nodes_get_the_agent_and_are_found(lab: Lab, cluster: Cluster, launcher: str) -> None:
    hosts = lab.folder / "hosts"
    if launcher == "open-mpi":
        hosts.write_text("".join(f"{node} slots=2\n" for node in NODES))
        mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "--hostfile", str(hosts)]
        mpirun += ["--mca", "plm_rsh_agent", str(cluster.remote_shell), "--mca", "plm_rsh_no_tree_spawn", "1"]
    else:
        hosts.write_text("".join(f"{node}:2\n" for node in NODES))
        mpirun = ["mpiexec.hydra", "-f", str(hosts), "-launcher", "rsh", "-launcher-exec", str(cluster.remote_shell)]
    require_programs(mpirun[0])
    program = rank_program(lab, {5: "calls"})
    wait_for_ranks(lab.launch(lab.warpsight, "run", "--", *mpirun, "-n", "5", program, ":", "-n", "1", program), 6)

    ways = [
        "--hostfile",
        hosts,
        "--via",
        f"{cluster.remote_shell} {{host}} {{command-line}}",
        "--node-program",
        lab.warpsight,
    ]
    report = lab.json("job", "report", *ways)
    assert (report["job"]["launcher"], report["job"]["size"]) == (launcher, 6)
    assert (odd_ones(report), report["odd"][0]["nodes"]) == ([("other-kernel", "5")], ["node3"])
    assert groups_of(report) == ["5", "0-4"]
    commands = ["--batch", "-ex", "info cuda kernels", "-ex", "print (6 * 7) > 1 ? 42 : 0"]
    answer = lab.command("attach", "--job", report["job"]["id"], "--rank", "5", *ways, *commands).stdout
    assert "three_callers" in answer
    assert "= 42" in answer
