"""Launch sites, memory, pacing and hangs, where only a real driver can show them."""

import json
import signal
import sys
import time

import pytest

from tests.support.debugging import converse
from tests.support.host import lines_in, marks, own_line
from tests.support.lab import ABORTED, CUDA_ERROR, wait_until
from tests.support.scenarios import ROOT

ORIGINS = "tests/programs/origins.cu"
TORCH = "tests/programs/torch_origins.py"


def start(lab, *arguments, program="origins", **rest):
    return lab.run(lab.programs / program, *arguments, **rest)


def catch(lab, *command, status=CUDA_ERROR, mode="report"):
    program = lab.run(*command, options=["--on-fault", mode, "--on-fault-exec", "cat >report.json"])
    assert program.status(120) == status, program.errors
    print(program.errors[:3000])
    return json.loads((lab.folder / "report.json").read_text())["faults"][0]


def report_when(lab, program, is_settled=lambda report: report["kernels"]):
    def look():
        report = lab.json("report", program.pid)
        return is_settled(report) and report

    return wait_until(look, "the program to settle", 10)


def is_paced(report):
    return any(threads["state"] == "paced" for threads in report["host_threads"])


def sites(entry):
    return entry["launch"]["certain"], [own_line(site["frames"]) for site in entry["launch"]["sites"]]


@pytest.mark.parametrize("program", ["origins", "origins_shared"])
def test_a_store_past_the_end_with_either_runtime(lab, program):
    fault = catch(lab, lab.programs / program, "past-end")
    assert sites(fault) == (True, marks(ORIGINS, "past-end"))
    before = fault["launch"]["before"][0]
    assert (before["kernel"], [own_line(before["frames"])]) == ("warm_up", marks(ORIGINS, "warm-up"))
    memory = fault["memory"]
    assert (memory["relation"], memory["distance"], memory["size"]) == ("past-end", 16, 4 << 20)
    assert [own_line(memory["allocated_at"])] == marks(ORIGINS, "allocate")
    assert fault["arguments"][0]["memory"][0]["distance"] == 0


def test_a_use_after_free_while_held(lab):
    fault = catch(lab, lab.programs / "origins", "freed", mode="hold=1s")
    assert sites(fault) == (True, marks(ORIGINS, "after-free"))
    assert (fault["memory"]["distance"], [own_line(fault["memory"]["freed_at"])]) == (40, marks(ORIGINS, "free"))


def test_a_kernel_captured_from_two_places(lab):
    fault = catch(lab, lab.programs / "origins", "graph")
    assert sites(fault) == (True, marks(ORIGINS, "bad-capture"))
    assert [own_line(fault["launch"]["sites"][0]["graph_frames"])] == marks(ORIGINS, "replay")


def test_equal_launches_are_both_offered(lab):
    program = start(lab, "twins").wait_for("ready")
    report = report_when(lab, program)
    assert sites(report["kernels"][0]) == (False, marks(ORIGINS, "first-twin", "second-twin"))
    verdict = report["verdict"]
    assert (verdict["kind"], [verdict["line"]]) == ("polling", marks(ORIGINS, "wait"))
    assert (verdict["waits"][0]["value"], verdict["waits"][0]["memory"]["kind"]) == ("0x0", "pinned")
    program.assert_unharmed()


def test_the_linked_driver_api_is_recorded(lab):
    program = start(lab, program="runtime_compiled").wait_for("ready")
    assert report_when(lab, program)["kernels"][0]["launch"]["certain"]
    program.assert_unharmed()


@pytest.mark.parametrize("kind", ["big", "copies", "graphs", "per-thread"])
def test_a_flooded_queue_gives_a_report(lab, kind):
    program = start(lab, "flood", kind).wait_for("ready")
    assert sites(report_when(lab, program, is_paced)["kernels"][0]) == (True, marks(ORIGINS, "before-flood"))
    program.assert_unharmed()


@pytest.mark.parametrize("arguments", [("gate", "1000"), ("capture",), ("churn",)])
def test_pacing_harms_nothing(lab, arguments):
    program = start(lab, *arguments)
    assert (program.status(25), program.errors) == (0, "")


def test_pacing_gives_way_to_a_program_that_needs_the_whole_queue(lab):
    program = start(lab, "gate", "1020", options=["--pacing", "300ms"])
    assert program.status(25) == 0
    assert "snapshot saved" in program.errors


def test_without_pacing_the_host_is_still_shown(lab):
    program = start(lab, "flood", "per-thread", options=["--pacing", "off"]).wait_for("ready")
    time.sleep(0.5)  # No sign shows from outside that the queue has filled.
    report = json.loads(lab.command("report", program.pid, "--json", "--timeout", "2s", status=1).stdout)
    assert (report["verdict"]["kind"], report["host_threads"][0]["call"]) == ("unreadable", "cuLaunchKernel")
    program.assert_unharmed()


def test_each_hang_at_night_is_reported_once(lab):
    program = start(lab, "night", options=["--hang-timeout", "1s"])
    for count, step in enumerate((137, 337), 1):
        wait_until(lambda count=count: program.errors.count("snapshot saved") == count, lambda: program.errors)
        program.signal(signal.SIGUSR1)
        program.wait_for(f"passed step {step}")
    assert program.status() == 0
    print(program.errors)
    snapshots = list(lab.folder.glob("state/warpsight/snapshots/warpsight-hang-*"))
    assert [sites(lab.json("report", path)["kernels"][0]) for path in snapshots] == [
        (True, marks(ORIGINS, "night"))
    ] * 2


def test_a_hang_can_end_the_program(lab):
    program = start(lab, "twins", options=["--hang-timeout", "1s", "--on-hang", "kill"])
    assert program.status(60) == ABORTED
    assert program.errors.index("snapshot saved") < program.errors.index("--on-hang is kill")


def test_a_hang_can_hold_the_program_until_it_is_released(lab):
    program = start(lab, "twins", options=["--hang-timeout", "1s", "--on-hang", "hold"]).wait_for("is held")
    assert "wait_for_flag" in lab.wait_for_state(program.pid, "held")["hold"]["reason"]
    program.signal(signal.SIGUSR1)
    report_when(lab, program, lambda report: report["devices"] and not report["kernels"])
    assert "result" not in program.output
    lab.command("release", program.pid)
    assert program.status() == 0


def test_the_info_pages_list_what_was_recorded(lab):
    program = start(lab, "flood", "graphs").wait_for("ready")
    report_when(lab, program, is_paced)
    pages = [f"info {page}" for page in ("streams", "allocations", "graphs", "launches")]
    transcript = converse(lab, "attach", program.pid, commands=pages)
    streams, allocations, graphs, launches = (transcript[page]["rows"] for page in pages)
    assert max(row["maybe_unfinished"] for row in streams) > 900
    places = {mark: f"origins.cu:{marks(ORIGINS, mark)[0]}" for mark in ("allocate", "before-flood")}
    assert [row["allocated_at"] for row in allocations if row["size"] == 4 << 20] == [places["allocate"]]
    assert [row["kernel"] for row in graphs if row["launches"]] == ["warm_up"] * 3
    assert [row["launched_from"] for row in launches if row["kernel"] == "wait_for_flag"] == [places["before-flood"]]
    program.assert_unharmed()


def test_a_busy_program_is_no_hang(lab):
    program = start(lab, "sum", program="worker", options=["--hang-timeout", "2s", "--on-hang", "kill"])
    program.wait_for("ready")
    assert {lab.json("report", program.pid)["verdict"]["kind"] for _ in range(4)} == {"progressing"}
    program.assert_unharmed()


@pytest.mark.parametrize("mode", ["pipeline", "waves"])
def test_a_healthy_kernel_makes_progress(lab, mode):
    program = start(lab, mode, "20", program="deadlocks").wait_for("ready")
    kinds = {lab.json("report", program.pid)["verdict"]["kind"] for _ in range(3)}
    assert kinds <= {"progressing", "running"}


def test_a_stuck_host_is_named(lab):
    program = start(lab, "sleep").wait_for("ready")
    verdict = report_when(lab, program, lambda report: report["verdict"]["kind"] == "host-stuck")["verdict"]
    assert [verdict["line"]] == marks(ORIGINS, "sleep")
    program.assert_unharmed()


@pytest.mark.alone
@pytest.mark.parametrize("when", ["while-it-fills", "once-it-is-full"])
def test_a_training_job_that_fills_the_queue(lab, when):
    program = lab.run(sys.executable, ROOT / TORCH, "queue").wait_for("ready", 120)
    time.sleep(0.5 if when == "once-it-is-full" else 0)  # No sign shows from outside that the queue has filled.
    (kernel,) = report_when(lab, program, is_paced)["kernels"]
    print(lab.command("report", program.pid).stdout)
    assert sites(kernel) == (True, marks(TORCH, "hang"))
    earlier = [one for one in kernel["launch"]["before"] if [own_line(one["frames"])] == marks(TORCH, "cublas")]
    assert any("libcublas" in (frame["module"] or "") for frame in earlier[0]["frames"])
    assert program.status(60) == 0


@pytest.mark.alone
@pytest.mark.parametrize("record", ["on", "off"])
def test_a_healthy_job_that_is_far_ahead_of_its_gpu_is_read(lab, record):
    program = lab.run(sys.executable, ROOT / TORCH, "ahead", options=["--record", record]).wait_for("ready", 120)
    assert {lab.json("report", program.pid)["verdict"]["kind"] for _ in range(4)} == {"progressing"}
    (lab.folder / "go").touch()
    assert program.status() == 0


def test_a_triton_fault_in_pytorchs_pool(lab):
    fault = catch(lab, sys.executable, ROOT / TORCH, "fault", status=1)
    assert sites(fault) == (True, marks(TORCH, "triton"))
    (note,) = fault["arguments"][0]["memory"]
    assert (note["pool"], note["tensor"]["shape"]) == ("PyTorch", [32, 64])
    assert [own_line(note["tensor"]["made_at"])] == marks(TORCH, "batch")


def test_a_hang_in_a_pytorch_graph(lab):
    program = lab.run(sys.executable, ROOT / TORCH, "graph").wait_for("ready", 120)
    report = report_when(lab, program)
    assert sites(report["kernels"][0]) == (True, marks(TORCH, "captured"))
    assert lines_in(report["host_threads"][0]["frames"], TORCH) == marks(TORCH, "synchronize")
    (lab.folder / "go").touch()
    assert program.status(60) == 0


def test_an_nccl_collective_that_waits_for_a_rank(lab):
    settings = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
    command = (sys.executable, ROOT / TORCH, "nccl", lab.folder / "store")
    ranks = [lab.run(*command, RANK=rank, NCCL_HOSTID=f"host{rank}", **settings) for rank in "01"]
    report_when(lab, ranks[0].wait_for("ready", 120), lambda report: report["verdict"]["kind"] == "in-collective")
    report = lab.json("report", ranks[0].pid, "--gpu", "always")
    assert report["verdict"]["kind"] == "polling", report["verdict"]["summary"]
    (kernel,) = report["kernels"]
    assert kernel["name"].startswith("nccl")
    assert sites(kernel) == (True, marks(TORCH, "all-reduce"))
    (lab.folder / "go").touch()
    assert [rank.status(60) for rank in ranks] == [0, 0]


@pytest.mark.parametrize(
    ("tool", "sign"), [(["compute-sanitizer"], "ERROR SUMMARY: 0 errors"), (["ncu", "--clock-control=none"], "warm_up")]
)
def test_nvidias_tools_work_as_without_the_recorder(lab, tool, sign):
    program = lab.run(*tool, lab.programs / "origins", "none")
    assert program.status(60) == 0, program.output + program.errors
    assert sign in program.output
