"""The flight recorder, pacing and --hang-timeout, on the stand-in."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from tests.support.host import JOB, catch, lines_in, marks, start_job
from tests.support.lab import ABORTED, wait_until
from tests.support.scenarios import SCENARIOS


def site_lines(launch):
    return [lines_in(site["frames"], JOB)[1] for site in launch["sites"]]


def paced(lab, program):
    def look():
        report = lab.json("report", program.pid, "--looks", "1")
        return report["host_threads"][0]["state"] == "paced" and report

    return wait_until(look, "the program to be paced")


@pytest.mark.parametrize(
    ("offset", "frees", "words"),
    [
        (4112, False, "16 bytes past the end of the 4.0 KiB block allocated at job.py:{} (argument 1)\n"),
        (-40, False, "40 bytes before the 4.0 KiB block allocated at job.py:{} (argument 1)\n"),
        (100, True, "100 bytes into the 4.0 KiB block allocated at job.py:{}, freed at job.py:{}\n"),
    ],
)
def test_a_fault_names_its_launch_and_its_memory(lab, offset, frees, words):
    fault, text = catch(lab, "fault", offset=offset, frees=frees)
    assert (fault["launch"]["certain"], site_lines(fault["launch"])) == (True, marks(JOB, "fault"))
    allocated = lines_in(fault["memory"]["allocated_at"], JOB)
    assert allocated[1:2] == marks(JOB, "allocate")
    assert words.format(allocated[0], *marks(JOB, "free")) in text
    assert frees or [note["base"] for note in fault["arguments"][0]["memory"]] == [fault["memory"]["base"]]


def test_a_kernel_captured_twice_is_told_apart_by_its_arguments(lab):
    fault, text = catch(lab, "graph")
    assert (fault["launch"]["certain"], site_lines(fault["launch"])) == (True, marks(JOB, "bad-capture"))
    assert lines_in(fault["launch"]["sites"][0]["graph_frames"], JOB)[:1] == marks(JOB, "replay")
    assert lines_in(fault["launch"]["before"][0]["frames"], JOB)[1:2] == marks(JOB, "good-capture")
    assert re.search(r"It was captured at job.py:\d+ into graph 1, launched from job.py", text)


@pytest.mark.parametrize(("mode", "words"), [("child_graph", "captured at"), ("changed_node", "set at")])
def test_a_kernel_of_a_child_graph_or_with_new_parameters(lab, mode, words):
    fault, text = catch(lab, mode)
    assert fault["launch"]["certain"]
    assert marks(JOB, mode)[0] in lines_in(fault["launch"]["sites"][0]["frames"], JOB)
    assert f"It was {words} job.py" in text


def test_a_match_that_is_not_certain_says_so(lab):
    program = start_job(lab, "twins").wait_for("ready")
    launch = lab.json("report", program.pid)["kernels"][0]["launch"]
    assert (launch["certain"], site_lines(launch)) == (False, marks(JOB, "first-twin", "second-twin"))
    assert "That is not certain: launches from several places fit." in lab.command("report", program.pid).stdout


def test_a_launch_that_has_finished_is_ruled_out(lab):
    program = start_job(lab, "finished_twin").wait_for("ready")
    launch = lab.json("report", program.pid)["kernels"][0]["launch"]
    assert (launch["certain"], site_lines(launch)) == (True, marks(JOB, "unfinished"))


@pytest.mark.parametrize("record", ["on", "off"])
def test_the_queue_is_never_filled_behind_a_hang(lab, record):
    program = start_job(lab, "flood", options=["--record", record]).wait_for("ready")
    report = paced(lab, program)
    assert lines_in(report["host_threads"][0]["frames"], JOB)[1:2] == marks(JOB, "flood")
    assert report["recorder"] == record
    launch = report["kernels"][0]["launch"]
    assert (launch and site_lines(launch)) == (marks(JOB, "before-flood") if record == "on" else None)
    program.assert_unharmed()
    assert "queue full" not in lab.journal(program)


def test_the_queue_is_kept_short_while_the_program_is_read(lab):
    program = start_job(lab, "launch_while_read", options=["--pacing", "20ms"]).wait_for("ready")
    assert lab.json("report", program.pid)["verdict"]["looks"] == 2
    assert "launched after 2 looks" in program.wait_for("launched").output
    program.assert_unharmed()
    assert program.errors == ""


@pytest.mark.parametrize("record", ["on", "off"])
def test_pacing_leaves_a_thousand_launches_alone(lab, record):
    program = start_job(lab, "gate", launch={"count": 1000}, options=["--record", record])
    assert (program.status(), program.errors) == (0, "")


def test_pacing_reports_and_gives_way_to_a_program_that_needs_the_last_places(lab):
    program = start_job(lab, "gate", launch={"count": 1021}, options=["--pacing", "200ms"])
    assert program.status() == 0
    assert program.errors.index("snapshot saved") < program.errors.index("may now fill")


def test_a_queue_known_to_be_full_is_not_attached_to(lab):
    program = start_job(lab, "flood", options=["--pacing", "off"]).wait_for("ready")
    wait_until(lambda: "queue full" in lab.journal(program), "the queue to fill")
    time.sleep(0.3)  # The agent calls a launch blocked after 0.2 s.
    result = lab.command("report", program.pid, "--json", status=1)
    assert json.loads(result.stdout)["verdict"]["kind"] == "unreadable"
    assert "handshake" not in lab.journal(program)
    program.assert_unharmed()


def test_pacing_ruins_no_capture(lab):
    program = start_job(lab, "capture_beside_flood")
    assert program.status() == 0, program.errors
    assert not {"capture ruined", "queue full"} & set(lab.journal(program))


def test_the_recorder_stays_bounded_and_right(lab):
    def kilobytes(*options):
        program = start_job(lab, "churn", launch={"count": 40000}, options=options).wait_for("ready")
        return program, int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{program.pid}/status").read_text())[1])

    (program, used), (_, unused) = kilobytes("--record", "on"), kilobytes("--record", "off")
    assert 4 << 10 < used - unused < 14 << 10
    assert site_lines(lab.json("report", program.pid)["kernels"][0]["launch"]) == marks(JOB, "hang")


def test_a_hang_is_reported_once_with_nobody_there(lab):
    program = start_job(lab, "hang", options=["--hang-timeout", "100ms", "--on-fault-exec", "cat >>reports.json"])
    program.wait_for("snapshot saved")
    for _ in range(4):  # Each takes longer than the time-out.
        lab.command("report", program.pid)
        lab.wait_for_state(program.pid, "attachable")
    program.assert_unharmed()
    report = json.loads((lab.folder / "reports.json").read_text())
    assert (report["verdict"]["kind"], report["verdict"]["looks"]) == ("polling", 2)
    assert Path(report["snapshot"]).name.startswith("warpsight-hang-")
    assert site_lines(lab.json("report", report["snapshot"])["kernels"][0]["launch"]) == marks(JOB, "hang")
    assert program.errors.count("has GPU work queued") == 1


@pytest.mark.parametrize(
    "mode", ["destroy_hung_stream", "hang_while_another_launches", "hang_after_many_threads", "hang_in_exit"]
)
def test_no_hang_escapes_the_watch(lab, mode):
    program = start_job(lab, mode, options=["--hang-timeout", "300ms", "--on-hang", "kill"])
    assert program.status() == ABORTED
    assert "sum_tiles has not moved" in program.errors


def test_an_idle_program_is_no_hang(lab):
    program = start_job(lab, "idle", options=["--hang-timeout", "20ms", "--on-hang", "kill"]).wait_for("ready")
    for _ in range(3):
        lab.command("report", SCENARIOS["loop"].dump)
    assert (program.process.poll(), program.errors) == (None, "")


def test_a_hang_can_end_the_program(lab):
    program = start_job(lab, "hang", options=["--hang-timeout", "100ms", "--on-hang", "kill"])
    assert program.status() == ABORTED
    assert program.errors.index("snapshot saved") < program.errors.index("--on-hang is kill")


def test_a_hang_can_hold_the_program_until_it_is_released(lab):
    program = start_job(lab, "hang", options=["--hang-timeout", "100ms", "--on-hang", "hold"]).wait_for("is held")
    assert "sum_tiles" in lab.wait_for_state(program.pid, "held")["hold"]["reason"]
    program.signal(signal.SIGUSR1)
    assert lab.json("report", program.pid)["host_threads"][0]["call"] == "cuCtxSynchronize"
    assert "result" not in program.output
    lab.command("release", program.pid)
    assert program.status() == 0


def test_a_hold_for_a_hang_times_out(lab):
    program = start_job(lab, "hang", options=["--hang-timeout", "100ms", "--on-hang", "hold=1s"]).wait_for("is held")
    program.assert_unharmed()


@pytest.mark.parametrize(
    "words",
    [["--record", "maybe"], ["--hang-timeout", "soon"], ["--hang-timeout", "1s", "--on-hang", "panic"]],
)
def test_bad_settings_are_refused(lab, words):
    assert words[-2] in lab.refusal("env", *words, status=2)


def test_the_settings_file_sets_the_agent_up_and_chooses_the_looks(lab):
    (lab.folder / "own/warpsight").mkdir(parents=True)
    text = 'record = "on"\nhang-timeout = 90\non-hang = "hold=2m"\npacing = "off"\nlooks = 1\n'
    (lab.folder / "own/warpsight/config.toml").write_text(text)
    home = {"XDG_CONFIG_HOME": str(lab.folder / "own")}
    exports = lab.command("env", **home).stdout
    for setting in ("RECORD=on", "HANG_TIMEOUT_MS=90000", "ON_HANG=hold=120", "PACING_MS=0"):
        assert f"WARPSIGHT_{setting}" in exports.replace("'", "")
    program = lab.start("stuck").wait_for("ready")
    assert [lab.json("report", program.pid, *more, **home)["verdict"]["looks"] for more in ([], ["--looks", 2])] == [
        1,
        2,
    ]


@pytest.mark.parametrize("way", ["live", "snapshot"])
def test_the_info_pages_list_what_was_recorded(lab, way):
    program = start_job(lab, "graph", launch={"arguments": [8], "sizes": [8]}).wait_for("ready")
    if way == "snapshot":
        lab.command("snapshot", program.pid, "-o", "taken.core")
    pages = [word for page in ("streams", "allocations", "graphs", "launches") for word in ("-ex", f"info {page}")]
    output = lab.command("attach", program.pid if way == "live" else "taken.core", "--batch", "--json", *pages).stdout
    streams, allocations, graphs, launches = (
        row["rows"] for row in map(json.loads, output.splitlines()) if "rows" in row
    )
    assert [(row["stream"], row["launches"]) for row in streams] == [("0x5000", 1)]
    assert [(row["address"], row["size"], row["state"]) for row in allocations] == [("0x7000", 256, "live")]
    assert [(row["graph"], row["kernel"], row["launches"]) for row in graphs] == [(1, "sum_tiles", 1)] * 2
    assert [(row["graph"], row["launched_from"]) for row in launches] == [(1, f"job.py:{marks(JOB, 'replay')[0]}")]
    program.assert_unharmed()


def test_the_info_pages_say_when_nothing_was_recorded(lab):
    result = lab.command("attach", SCENARIOS["stuck"].dump, "--batch", "-ex", "info launches", status=1)
    assert "no record of the host" in result.stdout + result.stderr


def test_a_source_that_was_edited_while_the_program_ran_is_not_quoted(lab):
    (source := lab.folder / "step.py").write_text("go()  # first\n")
    program = start_job(lab, "from_file").wait_for("ready")
    assert "go()  # first" in lab.command("report", program.pid, "--full").stdout
    os.utime(source, (time.time() + 60,) * 2)
    text = lab.command("report", program.pid, "--full").stdout
    assert "go()  # first" not in text
    assert "step.py has changed" in text
