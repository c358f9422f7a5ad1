"""Jobs on three nodes, under a real Slurm and real MPI launchers, with the stand-in driver."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.cluster import NODES, Cluster
from tests.support.diagnosis import only_child
from tests.support.lab import Lab, wait_until
from tests.support.ranks import NCCL_KERNEL, groups_of, job_script, odd_ones, rank_program, wait_for_ranks
from tests.support.remote import require_programs

SIX_TASKS = ("srun", "--nodes=3", "--ntasks=6")
MPI_LAUNCHERS = {"Open MPI": ("mpirun", "mpirun.openmpi", " slots=2"), "MPICH": ("mpiexec", "mpiexec.hydra", ":2")}

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def cluster(lab: Lab) -> Cluster:
    return Cluster(lab)


def engines_in(cluster: Cluster) -> int:
    return cluster.output_of("sh", "-c", "cat /proc/[0-9]*/stat || true").count("(ws-engine) S")


def mpi_settings(cluster: Cluster) -> dict[str, str]:
    """What a site would have set: how to reach its nodes."""
    return {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OMPI_MCA_plm_rsh_agent": str(cluster.remote_shell),
        "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
        "HYDRA_LAUNCHER": "rsh",
        "HYDRA_LAUNCHER_EXEC": str(cluster.remote_shell),
    }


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


@pytest.mark.parametrize(
    ("request_", "ids", "gpus"),
    [
        ("--nodes=2 --ntasks=4 --gpus=8", ["1"], ["node1 0,1,2,3", "node2 0,1,2,3"]),
        ("--nodes=2 --ntasks=4 --gpus=5", ["1"], ["node1 0,1,2,3", "node2 0"]),
        ("--nodes=3 --ntasks=4 --gpus=6", ["1"], ["node1 0,1,2,3", "node2 0", "node3 0"]),
        ("--nodes=2 --ntasks=4 --gpus-per-task=1", ["1"], ["node1 0,1", "node2 0,1"]),
        ("--ntasks=2 --gres=gpu:3 RANK : --nodes=2 --gpus=2", ["1", "2", "1+1"], ["node1 0,1,2", "node2 0", "node3 0"]),
    ],
    ids=["by-job", "uneven", "uneven-on-three", "by-task", "heterogeneous"],
)
def test_each_node_is_read_with_all_of_its_gpus(lab, cluster, request_, ids, gpus):
    cluster.start_slurm()
    program = rank_program(lab, {3: "stuck"})
    words = [program if word == "RANK" else word for word in [*request_.split(), "RANK"]]
    wait_for_ranks(lab.launch(lab.warpsight, "run", "--", "srun", *words), 4)
    seen, node_program = lab.folder / "seen", lab.folder / "node-program"
    node_program.write_text(
        f'#!/bin/sh\necho $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES >>{seen}\nexec {lab.warpsight} "$@"\n'
    )
    node_program.chmod(0o755)
    for job in ids:
        report = lab.json("job", "report", "--slurm", job, "--node-program", node_program)
        assert (odd_ones(report), groups_of(report)) == ([("other-kernel", "3")], ["3", "0-2"])
    attach = ["attach", "--job", "1", "--rank", "3", "--node-program", node_program, "--batch", "-ex", "bt"]
    assert "stuck.cu" in lab.command(*attach).stdout
    assert sorted(set(seen.read_text().splitlines())) == gpus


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


@pytest.mark.parametrize("launcher", MPI_LAUNCHERS)
def test_mpi_ranks_on_other_nodes_get_the_agent_and_are_found(lab: Lab, cluster: Cluster, launcher: str) -> None:
    _, mpirun, slots = MPI_LAUNCHERS[launcher]
    require_programs(mpirun)
    hosts = lab.folder / "hosts"
    hosts.write_text("".join(f"{node}{slots}\n" for node in NODES))
    program = rank_program(lab, {5: "calls"})
    job = [mpirun, "-hostfile", hosts, "-n", "5", program, ":", "-n", "1", program]
    wait_for_ranks(lab.launch(lab.warpsight, "run", "--", *job, **mpi_settings(cluster)), 6)

    ways = [
        "--hostfile",
        hosts,
        "--via",
        f"{cluster.remote_shell} {{host}} {{command-line}}",
        "--node-program",
        lab.warpsight,
    ]
    report = lab.json("job", "report", *ways)
    assert (report["job"]["launcher"], report["job"]["size"]) == (launcher.lower().replace(" ", "-"), 6)
    assert (odd_ones(report), report["odd"][0]["nodes"]) == ([("other-kernel", "5")], ["node3"])
    assert groups_of(report) == ["5", "0-4"]
    commands = ["--batch", "-ex", "info cuda kernels", "-ex", "print (6 * 7) > 1 ? 42 : 0"]
    answer = lab.command("attach", "--job", report["job"]["id"], "--rank", "5", *ways, *commands).stdout
    assert "three_callers" in answer
    assert "= 42" in answer


@pytest.mark.parametrize("launcher", ["Slurm", "Open MPI", "MPICH"])
def test_the_guides_job_script_names_the_rank_that_faulted(lab: Lab, cluster: Cluster, launcher: str) -> None:
    script = job_script(lab, launcher)
    # MPICH leaves the other ranks running unless it is told, as MPI_Abort does.
    on_failure = "echo cmd=abort exitcode=1 >&$PMI_FD" if launcher == "MPICH" else "exit 1"
    (lab.folder / "train").write_text(f"#!/bin/bash\n{rank_program(lab, {4: 'store'})} || {on_failure}\n")
    (lab.folder / "train").chmod(0o755)
    if launcher == "Slurm":
        cluster.start_slurm()
        cluster.output_of("sbatch", "--nodes=3", "--ntasks-per-node=2", "--gpus-per-node=2", "--output=job.out", script)
        log = lab.folder / "job.out"
        wait_until(lambda: log.exists() and "Job 1.0 (slurm)" in log.read_text(), "the job's report", 60)
        output = log.read_text()
    else:
        name, program, slots = MPI_LAUNCHERS[launcher]
        require_programs(program)
        real = Path(shutil.which(program) or program)
        (lab.folder / "bin" / name).symlink_to(real)
        (lab.folder / "bin/hydra_pmi_proxy").symlink_to(real.with_name("hydra_pmi_proxy"))  # Sought beside mpiexec.
        (lab.folder / "hosts").write_text("".join(f"{node}{slots}\n" for node in NODES))
        job = lab.launch(script, **mpi_settings(cluster))
        assert job.status() == 1
        output = job.output
    assert "Rank 4 on node3 faulted: illegal-address" in output


def test_the_guides_script_for_torchrun_gives_a_job_that_is_found(lab: Lab, cluster: Cluster) -> None:
    require_programs("torchrun")
    script = job_script(lab, "torchrun")
    script.write_text(script.read_text().replace("--nproc_per_node=8", "--nproc_per_node=2"))
    program = str(rank_program(lab, {2: "stuck"}))
    (lab.folder / "train.py").write_text(f"import os\nos.execl({program!r}, 'train')\n")
    # Debian's PyTorch 1.13 fails on its own default for redirecting the ranks' output.
    settings = {"NODES": "2", "HEAD": "node1", "RUN": "r7", "PET_REDIRECTS": "1", "PET_TEE": "1"}
    for torchrun in [lab.launch(*cluster.on(node), script, **settings) for node in NODES[:2]]:
        wait_for_ranks(torchrun, 2)
    via = f"{cluster.remote_shell} {{host}} {{command-line}}"
    report = lab.json("job", "report", "--hosts", "node[1-2]", "--via", via, "--node-program", lab.warpsight)
    assert report["job"] == {"id": "r7", "launcher": "torchrun", "size": 4}
    assert (odd_ones(report), groups_of(report)) == ([("other-kernel", "2")], ["2", "0-1,3"])


def test_nodes_are_reached_through_their_monitors(lab: Lab, cluster: Cluster) -> None:
    program = rank_program(lab, {2: "stuck"})
    for number, node in enumerate(NODES):
        role = "--reports-only" if node == "node1" else ""
        script = f"""export XDG_STATE_HOME=$PWD/{node} XDG_CONFIG_HOME=$PWD/{node}
            for rank in {2 * number} {2 * number + 1}; do RANK=$rank {lab.warpsight} run -- {program} & done
            {lab.warpsight} pair {role} --json >{node}.json
            {lab.warpsight} monitor --listen 0.0.0.0:7471 --web off"""
        started = lab.launch(*cluster.on(node), "sh", "-ec", script, WORLD_SIZE="6", TORCHELASTIC_RUN_ID="run")
        wait_for_ranks(started.wait_for("Listening"), 2)
        lab.command(
            "pair", f"{node}:7471", json.loads((lab.folder / f"{node}.json").read_text())["code"], "--name", node
        )

    hosts = ["--hosts", "node[1-3]", "--job", "run"]
    report = lab.json("job", "report", *hosts)
    assert (odd_ones(report), groups_of(report)) == ([("other-kernel", "2")], ["2", "0-1,3-5"])
    assert report["odd"][0]["nodes"] == ["node2"]
    assert "stuck.cu" in lab.command("attach", *hosts, "--rank", "2", "--batch", "-ex", "bt").stdout
    assert "stuck.cu" in lab.command("attach", "--host", "node2", "--rank", "2", "--batch", "-ex", "bt").stdout
    assert "for reports only" in lab.refusal("attach", *hosts, "--rank", "0", "--batch")
    assert "cannot go on to another host" in lab.refusal("attach", "--host", "node2", *hosts, "--rank", "4")

    cluster.cut_off("node3")
    report = lab.json("job", "report", *hosts, "--hosts", "stranger", "--timeout", "5s")
    assert (odd_ones(report), groups_of(report)) == ([("other-kernel", "2"), ("no-answer", "4-5")], ["2", "0-1,3"])
    assert [(one["node"], "pair" in one["reason"]) for one in report["unread"]] == [
        ("node3", False),
        ("stranger", True),
    ]
