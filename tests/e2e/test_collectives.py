"""The ledger of collectives and its verdicts, with live ranks on the stand-ins for the driver and for NCCL."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.support.host import marks, start_job
from tests.support.lab import wait_until
from tests.support.ranks import nccl_dump, odd_ones
from tests.support.scenarios import FIXTURES, ROOT

RANKS = "tests/support/standin/ranks.py"
WORLD = "on the communicator of ranks 0-3"
SRUN = {"SLURM_JOB_ID": "81", "SLURM_STEP_ID": "2", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}


def start(lab, case, rank, size, options=(), **variables):
    variables = {"STANDIN_DUMP": str(nccl_dump(lab))} | variables
    return lab.run(sys.executable, ROOT / RANKS, case, rank, size, options=options, **variables)


def start_all(lab, case, size=4, **variables):
    """No launcher gives them a rank."""
    variables |= {"MASTER_ADDR": lab.folder.name, "MASTER_PORT": "1"}
    return [rank.wait_for("ready") for rank in [start(lab, case, rank, size, **variables) for rank in range(size)]]


def report_on(lab, *options):
    return lab.json("job", "report", "--job", f"{lab.folder.name}:1", *options)


def line(name):
    return f"ranks.py:{marks(RANKS, name)[0]}"


@pytest.mark.parametrize(
    ("case", "odd", "words"),
    [
        (
            "types",
            [("mismatch", "3")],
            f"Ranks disagree at collective 1 {WORLD}: rank 3 called all-reduce (sum) of 1,024 int32",
        ),
        ("swapped", [("mismatch", "3")], "rank 3 called all-gather of 8 float32"),
        ("one_more", [("mismatch", "3")], "rank 3 called all-gather of 8 float32"),
        ("cycle", [("cycle", "3")], "The ranks wait for each other: ranks 0-2 wait for rank 3 in collective 1"),
        ("cycle_on_two_streams", [("cycle", "3")], "The ranks probably wait for each other"),
        ("cycle", [("cycle", "3")], "on another communicator of those ranks."),
        ("unmatched", [("unmatched", "1")], f"has made 1 receive from rank 0 {WORLD}, and rank 0 waits in send 2"),
        ("all_to_all", [("cycle", "3")], "ranks 0-2 wait for rank 3 in send 1"),
        ("through_a_pair", [("never-entered", "3")], "has made 1 collective on the communicator of ranks 2-3"),
        ("replay", [("never-entered", "3")], f"has made 5 collectives {WORLD}, and ranks 0-2 wait in collective 6"),
        ("network", [("all-entered", "")], "collective 2 (reduce (maximum) of 3 float32 with root 1 at"),
        ("straggler", [("slow", "3")], "is slow: it came last to"),
        ("healthy", [], "Nothing stands out"),
    ],
)
def test_the_ledgers_name_the_rank_and_the_call(lab, case, odd, words):
    start_all(lab, case)
    report = report_on(lab)
    assert odd_ones(report) == odd, report["summary"]
    assert words in report["summary"]
    assert (report["job"]["launcher"], report["job"]["size"]) == ("nccl", 4)


def test_a_skipped_call_is_found_long_before_the_hang(lab):
    start_all(lab, "skip")
    report = report_on(lab, "--html", "job.html")
    assert odd_ones(report) == [("never-entered", "3"), ("skipped-call", "3")]
    assert f"has made 419 collectives {WORLD}, and ranks 0-2 wait in collective 420" in report["summary"]
    assert f"The host of rank 3 is at {line('sleep')}" in report["summary"]
    sides = f"at collective 19 {WORLD}: rank 3 called .* from {line('loss')} .*; ranks 0-2 .* from {line('gradients')} "
    assert re.search(sides, report["odd"][1]["summary"])
    page = (lab.folder / "job.html").read_text()
    assert re.search(
        f"19, the first difference</th><td>[^<]*{line('gradients')}[^<]*</td><td>[^<]*{line('loss')}", page
    )
    printed = lab.command("job", "report", "--job", f"{lab.folder.name}:1", "--html", "-").stdout
    assert (printed[:9].lower(), (lab.folder / "-").exists()) == ("<!doctype", False)


def test_unequal_counts_give_both_sides_without_an_attach(lab):
    ranks = start_all(lab, "counts", size=2)
    report = report_on(lab)
    assert odd_ones(report) == [("mismatch", "0-1")]
    sides = f"rank 0 called .* 4,194,304 float32 .*{line('counts')}.*; rank 1 .* 12,582,912 float32 .*{line('counts')}"
    assert re.search(sides, report["summary"])
    assert [lab.journal(rank) for rank in ranks] == [[], []]


def test_a_linked_program_has_a_ledger_that_its_snapshot_keeps(lab):
    program = lab.run(lab.programs / "nccl_program", STANDIN_DUMP=str(nccl_dump(lab))).wait_for("ready")
    report = lab.json("report", program.pid)
    assert report["verdict"]["kind"] == "in-collective"
    (world,) = report["collectives"]["communicators"]
    assert (world["rank"], world["size"], world["collectives"], report["collectives"]["unfinished"]) == (1, 2, 2, [0])
    place = f"nccl_program.cpp:{marks('tests/support/standin/nccl_program.cpp', 'hang')[0]}"
    assert f"The last call: all-reduce (maximum) of 7 float16 at {place}." in lab.command("report", program.pid).stdout
    lab.command("snapshot", program.pid, "-o", "saved.core")
    assert lab.json("report", "saved.core")["collectives"]["communicators"][0]["calls"] == world["calls"]
    program.assert_unharmed()
    names = set().union(report["collectives"], world, world["calls"][0])
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs/collectives.md").read_text()))


def test_version_1_of_the_collectives_section_opens(lab):
    (world,) = lab.json("report", FIXTURES / "collectives-1/linked.core.zst")["collectives"]["communicators"]
    assert [(call["count"], call["type"], call["operation"]) for call in world["calls"]] == [
        (5, "float16", "sum"),
        (7, "float16", "maximum"),
    ]


def test_a_damaged_ledger_is_refused(lab):
    report = lab.json("report", FIXTURES / "collectives-1/linked.core.zst")
    report["collectives"]["communicators"][0]["recent"] = [9]
    (lab.folder / "bad.json").write_text(json.dumps(report))
    assert "is not a call that its ledger has" in lab.refusal("job", "report", "bad.json")


@pytest.mark.parametrize(
    ("case", "variables", "place"),
    [
        ("wiped", {"RANK": "5", "WORLD_SIZE": "8"}, (None, 5, 8, "other")),
        ("own_rank", SRUN, ("81", 2, 4, "other")),
        ("network", SRUN, ("81", 2, 4, "nccl")),
        ("network", SRUN | {"SLURM_PROCID": "6", "SLURM_STEP_NUM_TASKS": "8"}, ("81.2", 6, 8, "slurm")),
    ],
)
def test_the_rank_is_the_one_that_the_program_has_now(lab, case, variables, place):
    programs = [
        start(lab, case, 2, 4, options=["--on-fault", "hold", "--hold-ranks", ranks], **variables).wait_for("ready")
        for ranks in (str(place[1]), "0")
    ]
    rows = [lab.row(program.pid) for program in programs]
    assert tuple(rows[0]["job"].values()) == place
    assert [row["on_fault"] for row in rows] == ["hold", "report"]


def test_ps_folds_a_ranks_workers(lab):
    rank = start(lab, "workers", 0, 2).wait_for("ready")
    workers = [row["pid"] for row in lab.json("ps")["processes"] if row["ppid"] == rank.pid]
    assert len(workers) == 3
    text = lab.command("ps").stdout
    assert "It has 3 workers with no CUDA context" in text
    assert [str(pid) in [row.split()[0] for row in text.splitlines()] for pid in workers] == [False] * 3


def test_a_job_that_hung_with_nobody_there_is_explained_from_its_folder(lab):
    ranks = start_all(lab, "skip", WARPSIGHT_TEST_HANG_MS="1500")
    for rank in ranks:
        assert len(rank.wait_for("Saved: ").errors.splitlines()) == 1
        assert lab.journal(rank) == []
        rank.end()
    report = lab.json("job", "report", lab.folder / "state/warpsight/snapshots")
    assert odd_ones(report) == [("never-entered", "3"), ("skipped-call", "3")]


@pytest.mark.parametrize("script", ["fail-suspend", "never-stops"])
def test_the_default_watch_saves_the_host_when_the_gpu_cannot_be_read(lab, script):
    hung = start_job(lab, "hang", script=script, WARPSIGHT_TEST_HANG_MS="1500")
    (saved,) = wait_until(lambda: re.findall(r"Saved: (.*)\n", hung.errors), lambda: hung.errors)
    assert "The GPU cannot be read" in hung.errors
    assert json.loads(Path(saved).read_text())["host_threads"]
    hung.assert_unharmed()


def test_the_default_watch_saves_a_hung_kernel_once_and_leaves_an_idle_program_alone(lab):
    idle = start(lab, "no_nccl", 0, 2, WARPSIGHT_TEST_HANG_MS="300").wait_for("ready")
    off = start_job(lab, "hang", options=["--hang-timeout", "off"], WARPSIGHT_TEST_HANG_MS="300").wait_for("ready")
    hung = start_job(lab, "hang", options=["--on-fault-exec", "touch ran"], WARPSIGHT_TEST_HANG_MS="1500")
    (saved,) = wait_until(lambda: re.findall(r"Saved: (.*)\n", hung.errors), "the snapshot")
    assert lab.json("report", saved)["verdict"]["kernel"] == "sum_tiles"
    assert (idle.errors, off.errors, len(hung.errors.splitlines())) == ("", "", 1)
    assert not (lab.folder / "ran").exists()
    hung.assert_unharmed()
