"""Which ranks a merged report names, from saved reports that are built on real dumps."""

import copy
import json
import re
from pathlib import Path

import pytest

from tests.support.lab import Lab
from tests.support.ranks import Json, groups_of, nccl_dump, odd_ones
from tests.support.scenarios import ROOT, SCENARIOS, SOURCE_MAP

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
SEND_RECEIVE = "ncclDevKernel_SendRecv"
HOST_CALLS = {
    "mpi": {"language": "native", "function": "PMPI_Allreduce"},
    "connect": {"language": "python", "function": "send", "file": "/lib/torch/distributed/distributed_c10d.py"},
}
_reports: dict[str, Json] = {}


def report_of(lab: Lab, name: str) -> Json:
    if name not in _reports:
        _reports[name] = lab.json("report", SCENARIOS[name].dump)
    return copy.deepcopy(_reports[name])


def host(line: int, *inner: Json) -> list[Json]:
    frames = [*inner, {"language": "python", "function": "step", "file": "/project/train.py", "line": line}]
    return [{"ids": [1], "name": "python", "state": "blocked", "frames": frames}]


def state(lab: Lab, name: str) -> Json:
    """`name` is WHAT or WHAT@LINE, where LINE is the host's."""
    what, _, line = name.partition("@")
    if what in SCENARIOS and SCENARIOS[what].faults:
        return report_of(lab, what)
    report = report_of(lab, {"slow": "slow", "slow-dump": "slow", "own": "stuck"}.get(what, "loop"))
    kind = {"moving": "progressing", "full": "unreadable", "dead": "deadlock"}
    kind |= dict.fromkeys(["idle", *HOST_CALLS], "gpu-idle")
    report["verdict"] |= {"kind": kind.get(what, report["verdict"]["kind"]), "looks": 1 if "dump" in what else 2}
    if kernel := {"reduce": ALL_REDUCE, "receive": SEND_RECEIVE, "gather": "ncclKernel_AllGather_RING_LL"}.get(what):
        report["kernels"][0] |= {"name": kernel, "full_name": kernel, "mangled": kernel}
    if what in ("idle", "full", *HOST_CALLS):
        report["kernels"] = []
    calls = [HOST_CALLS[what] | {"library": True}] if what in HOST_CALLS else []
    return report | {"host_threads": host(int(line or 10), *calls)}


def save(lab: Lab, reports: list[Json | None], job: str = "7") -> Path:
    folder = lab.folder / "reports"
    folder.mkdir(exist_ok=True)
    for rank, report in enumerate(reports):
        if report:
            process = {"pid": 100 + rank, "host": f"gpu{rank // 8 + 1:02}", "command": "train"}
            place = {"id": job, "rank": rank, "size": len(reports), "launcher": "torchrun"}
            (folder / f"{job}-{rank}.json").write_text(json.dumps(report | {"process": process, "job": place}))
    return folder


def merged(lab: Lab, states: str) -> Json:
    return lab.json("job", "report", save(lab, [None if name == "-" else state(lab, name) for name in states.split()]))


@pytest.mark.parametrize(
    ("states", "odd"),
    [
        ("reduce own reduce reduce", [("other-kernel", "1")]),
        ("reduce slow", [("other-kernel", "1")]),
        ("reduce idle", [("never-entered", "1")]),
        ("reduce reduce idle own receive", [("other-kernel", "3"), ("never-entered", "2")]),
        ("mpi mpi slow mpi", [("other-kernel", "2")]),
        ("mpi mpi mpi idle", [("never-entered", "3")]),
        ("reduce gather reduce reduce", [("other-collective", "1")]),
        ("reduce reduce@20 reduce reduce", [("other-place", "1")]),
        ("loop loop own loop", [("other-kernel", "2")]),
        ("loop loop idle loop", [("idle", "2")]),
        ("moving dead moving moving", [("stuck", "1")]),
        ("reduce store reduce idle", [("faulted-first", "1")]),
        ("reduce reduce full reduce", [("unreadable", "2")]),
        ("full full full reduce idle", [("never-entered", "4")]),
        ("reduce reduce - reduce", [("missing", "2")]),
        ("- store - -", [("faulted-first", "1")]),
        ("receive receive slow receive", [("other-kernel", "2")]),
        ("receive receive receive reduce", [("other-collective", "3")]),
        ("connect idle idle", [("unmatched", "0")]),
        # Healthy pipelines, and jobs in which all ranks are alike.
        ("connect idle moving idle", []),
        ("moving receive receive receive", []),
        ("moving slow receive idle", []),
        ("receive slow-dump receive receive", []),
        ("own slow loop receive", []),
        ("slow-dump slow-dump slow-dump loop", []),
        ("receive@1 receive@2 receive@2 receive@2", []),
        ("idle idle idle reduce", []),
        ("reduce reduce reduce", []),
        ("dead dead", []),
        ("own", []),
    ],
)
def test_who_stands_out(lab: Lab, states: str, odd: list[tuple[str, str]]) -> None:
    report = merged(lab, states)
    assert odd_ones(report) == odd
    assert report["summary"].startswith("Nothing stands out: ") == (not odd)


def test_the_text_opens_with_the_odd_rank_and_fits_a_screen(lab: Lab) -> None:
    folder = save(lab, [state(lab, "own" if rank == 41 else "reduce") for rank in range(64)])
    lines = lab.command("job", "report", folder, *SOURCE_MAP).stdout.splitlines()
    assert lines[:2] == [
        f"Rank 41 on gpu06 is in sum_tiles, while ranks 0-40,42-63 wait in {ALL_REDUCE}.",
        "Job 7 (torchrun): 64 ranks read on 8 nodes, in 2 groups.",
    ]
    assert any(line.startswith("Ranks 0-40,42-63 on gpu[01-08]: 63 alike; this is rank 0") for line in lines)
    assert any("__syncthreads();" in line for line in lines)
    assert len(lines) < 30


def test_ranks_group_whatever_their_addresses_and_places_in_a_loop(lab: Lab) -> None:
    reports = [state(lab, name) for name in ("own", "own", "own", "own@11", "reduce", "reduce")]
    reports[1]["devices"][0]["id"] = reports[1]["kernels"][0]["device"] = reports[1]["verdict"]["device"] = 5
    reports[1]["verdict"]["waits"][0]["address"] = "0x7f00"
    reports[1]["kernels"][0]["groups"].reverse()
    reports[1]["kernels"][0]["groups"][0]["frames"][0]["offset"] += 16
    reports[1]["host_threads"] = host(10, {"language": "native", "function": "sched_yield", "library": True})
    reports[2]["kernels"][0]["groups"][0]["frames"][0]["line"] += 1
    reports[5]["kernels"][0]["groups"][0]["frames"][0]["line"] += 1
    assert sorted(groups_of(lab.json("job", "report", save(lab, [*reports])))) == ["0-1", "2", "3", "4-5"]


@pytest.mark.parametrize("name", ["stuck", "lock", "wrong-phase", "two"])
def test_waiting_ranks_group_by_their_waits_and_not_by_where_a_loop_was_stopped(lab: Lab, name: str) -> None:
    reports = [report_of(lab, name) for _ in range(4)]
    for kernel in reports[1]["kernels"]:
        kernel["groups"][-1]["frames"][0]["line"] += 1
    for kernel in reports[2]["kernels"]:
        in_helper = copy.deepcopy(kernel["groups"][-1])
        in_helper["frames"].insert(0, in_helper["frames"][0] | {"function": "back_off", "full_name": "back_off"})
        kernel["groups"].append(in_helper)
    verdict = reports[3]["verdict"]
    (verdict["waits"] + verdict["awaited"])[-1]["frames"][-1]["line"] += 1
    assert sorted(groups_of(lab.json("job", "report", save(lab, reports)))) == ["0-2", "3"]


def test_other_blocks_barriers_do_not_part_ranks_while_some_block_runs(lab: Lab) -> None:
    reports = [report_of(lab, "stuck") for _ in range(2)]
    reports[1]["kernels"][0]["groups"][0]["frames"][0]["line"] += 1
    for report in reports:
        report["verdict"]["waiting_blocks"] -= 1
    assert groups_of(lab.json("job", "report", save(lab, reports))) == ["0-1"]


def test_the_earliest_fault_leads(lab: Lab) -> None:
    times = {0: ("store", 100.5), 1: ("assert", 100.25), 2: ("store", 100.125), 3: ("store", 101)}
    folder = save(lab, [state(lab, name) | {"faulted_at": time} for name, time in times.values()])
    report = lab.json("job", "report", folder)
    assert odd_ones(report) == [("faulted-first", "2"), ("faulted", "0,3"), ("faulted", "1")]
    assert report["summary"].startswith("Rank 2 on gpu01 faulted first, 0.125 s before the next: illegal-address")
    assert report["groups"][0]["shown"]["rank"] == 2

    unknown = merged(lab, "store assert store store")
    assert {kind for kind, _ in odd_ones(unknown)} == {"faulted"}
    assert "Which rank faulted first is not known" in unknown["notes"][0]


def test_the_drivers_dumps_are_numbered_by_name_and_say_so(lab: Lab) -> None:
    folder = lab.folder / "dumps"
    folder.mkdir()
    waiting = nccl_dump(lab)
    for number in (1, 2, 9, 10):
        (folder / f"rank{number}.core").symlink_to(SCENARIOS["stuck"].dump if number == 10 else waiting)
    (folder / "slurm-7.out").write_text("a log")
    (folder / "cut.core").write_bytes(waiting.read_bytes()[:999])
    report = lab.json("job", "report", folder)
    assert (odd_ones(report), report["ranks_are_numbered_here"]) == ([("other-kernel", "10")], True)
    assert report["groups"][0]["shown"]["file"].endswith("rank10.core")
    assert [(Path(one["file"]).name, "cut short" in one["reason"]) for one in report["unread"]] == [("cut.core", True)]


@pytest.mark.parametrize(("name", "blamed"), [("rank{}.json", "5"), ("core.{}.json", "5"), ("core_9000{}.json", "3")])
def test_a_missing_or_damaged_file_shifts_no_rank_that_a_name_gives(lab, name, blamed):
    (lab.folder / "saved").mkdir()
    for rank in (0, 2, 3, 4, 5, 6):
        text = json.dumps(state(lab, "own" if rank == 5 else "reduce")) if rank != 2 else "{"
        (lab.folder / "saved" / name.format(rank)).write_text(text)
    assert odd_ones(lab.json("job", "report", "saved")) == [("other-kernel", blamed)]


def test_a_shared_folder_holds_several_jobs_and_repeats(lab: Lab) -> None:
    save(lab, [state(lab, "reduce"), state(lab, "idle")], job="7")
    folder = save(lab, [state(lab, "store"), state(lab, "reduce")], job="8")
    assert "2 jobs (8, 7); choose one with --job ID" in lab.refusal("job", "report", folder)
    saved_on_windows = "\ufeff" + json.dumps(json.loads((folder / "7-1.json").read_text()), indent=1).replace(
        "\n", "\r\n"
    )
    (folder / "again.txt").write_text(saved_on_windows)
    report = lab.json("job", "report", folder, folder / "again.txt", "--job", "7")
    assert (odd_ones(report), report["unread"]) == ([("never-entered", "1")], [])
    assert [len(group["processes"]) for group in report["groups"]] == [1, 1]


def test_names_stay_text_on_the_page_and_the_terminal(lab: Lab) -> None:
    hostile = "<script>alert(1)</script>\x1b[2J"
    own = state(lab, "own")
    own["kernels"][0] |= {"name": hostile, "full_name": hostile}
    folder = save(lab, [state(lab, "reduce"), own], job='"><b>')
    text = lab.command("job", "report", folder, "--html", "job.html").stdout
    page = (lab.folder / "job.html").read_text()
    assert "\x1b" not in text + page
    assert not re.search("<script|<b>", page)
    assert re.search(r'<h1 class="alarm">Rank 1 on gpu01 is in &#60;script', page)
    assert page.count("<details") == page.count('<a href="#group-') == 2


def test_every_json_field_and_flag_is_described(lab: Lab) -> None:
    (lab.folder / "bad.json").write_text("{")
    report = lab.json("job", "report", save(lab, [state(lab, "reduce"), state(lab, "own")]), "bad.json")
    names = set().union(report, report["job"], report["odd"][0], report["groups"][0], report["unread"][0])
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs/jobs.md").read_text()))
    flags = set(re.findall(r"--[a-z-]+", lab.command("job", "report", "--help").stdout)) - {
        "--help",
        "--log",
        "--version",
    }
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/commands.md").read_text().split("## `job`")[1]))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["absent"], 1, "cannot read absent: No such file"),
        (["."], 1, "holds no file that ends in .json"),
        (["/etc/passwd"], 1, "no rank could be read. /etc/passwd: /etc/passwd is not a CUDA core dump"),
        (["--job", "none-such"], 1, "no rank of the job was found"),
        (["--slurm", "1;id"], 1, "is not the id of a Slurm job"),
        (["--slurm", "1", "--hosts", "a"], 2, "only one of"),
        (["--hosts", "a[1-999999999]"], 2, "over 65,536 hosts"),
        (["--hosts", "$(id)"], 2, "is not a host's name"),
        (["--hosts", ""], 2, "no host is named"),
        (["--hostfile", "/dev/zero"], 1, "over 16.0 MiB"),
        (["--via", "run {host}"], 2, "go together"),
        (["--html", "absent/job.html"], 1, "cannot write absent/job.html"),
    ],
)
def test_bad_input_is_refused_with_its_cause(lab: Lab, arguments: list[str], status: int, words: str) -> None:
    assert words in lab.refusal("job", "report", *arguments, status=status)
