"""Host stacks, on the stand-in. Set WARPSIGHT_TEST_PYTHONS to test more interpreters than those on the PATH."""

import os
import shutil
import subprocess

import pytest

from tests.support.host import JOB, lines_in, marks, start_job
from tests.support.lab import wait_until
from tests.support.scenarios import SCENARIOS

LAUNCHER = "tests/support/standin/launcher.cpp"


def find_python(version):
    folders = os.pathsep.join([os.environ.get("WARPSIGHT_TEST_PYTHONS", ""), os.environ["PATH"]])
    python = shutil.which(f"python{version}", path=folders)
    if not python or subprocess.run([python, "-c", "import ctypes"], capture_output=True).returncode != 0:
        pytest.skip(f"there is no python{version} on the PATH or in WARPSIGHT_TEST_PYTHONS")
    return python


def settled_report(lab, program, is_settled):
    def look():
        report = lab.json("report", program.pid, "--looks", "1")
        return report["host_threads"][0]["call"] == "cuCtxSynchronize" and is_settled(report) and report

    return wait_until(look, "the threads to settle")


def start_launcher(lab, build, folder=None):
    dump = SCENARIOS["stuck"].dump
    name = lab.json("report", dump)["kernels"][0]["mangled"]
    return lab.run((folder or lab.programs) / f"standin_launcher_{build}", name, STANDIN_DUMP=str(dump)).wait_for(
        "ready"
    )


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.13t", "3.14t"])
def test_python_stacks_are_read_while_a_stuck_thread_holds_the_gil(lab, version):
    program = start_job(lab, "hang", python=find_python(version)).wait_for("ready")
    report = settled_report(lab, program, lambda report: True)
    main, *others = report["host_threads"]
    assert sum(len(threads["ids"]) for threads in others) == 3
    waiting = others[-1]
    assert (main["ids"], lines_in(main["frames"], JOB)) == ([program.pid], marks(JOB, "synchronize"))
    assert lines_in(waiting["frames"], JOB)[:1] == marks(JOB, "wait")
    assert {frame["language"] for frame in waiting["frames"]} == {"native", "python"}
    launch = report["kernels"][0]["launch"]
    assert launch["certain"]
    assert lines_in(launch["sites"][0]["frames"], JOB)[1:3] == marks(JOB, "hang", "step")
    assert any((frame["function"] or "").endswith("一步") for frame in launch["sites"][0]["frames"])
    assert [(one["kernel"], lines_in(one["frames"], JOB)[1:2]) for one in launch["before"]] == [
        ("other", marks(JOB, "before"))
    ]
    program.assert_unharmed()


@pytest.mark.parametrize("build", ["optimised", "plain", "lto", "zstd", "dwarf64", "split", "separate"])
def test_native_stacks_have_lines_and_equal_ones_fold(lab, build):
    program = start_launcher(lab, build)

    def by_line(report):
        return {(lines_in(t["frames"], LAUNCHER) or [0])[0]: len(t["ids"]) for t in report["host_threads"]}

    expected = dict(zip(marks(LAUNCHER, "synchronize", "doze", "spin"), (1, 3, 1), strict=True))
    report = settled_report(lab, program, lambda report: by_line(report) == expected)
    frames = report["kernels"][0]["launch"]["sites"][0]["frames"]
    assert lines_in(frames, LAUNCHER) == marks(LAUNCHER, "launch", "step", "main")
    assert [(f["function"], f["inlined"]) for f in frames[:2]] == [("job::launch", True), ("job::step", False)]
    text = lab.command("report", program.pid).stdout
    assert f"It was launched from launcher.cpp:{marks(LAUNCHER, 'launch')[0]}" in text
    assert "and 2 more, blocked" in text
    program.assert_unharmed()


def test_the_debug_file_of_another_build_is_not_believed(lab):
    shutil.copy(lab.programs / "standin_launcher_separate", lab.folder)
    shutil.copy(lab.programs / "standin_launcher_dwarf64", lab.folder / "launcher.debug")
    program = start_launcher(lab, "separate", folder=lab.folder)
    report = settled_report(lab, program, bool)
    assert [lines_in(threads["frames"], LAUNCHER) for threads in report["host_threads"]] == [[]] * len(
        report["host_threads"]
    )


@pytest.mark.unsanitized
def test_reading_stacks_interrupts_no_system_call_and_leaves_no_handler(lab):
    program = start_launcher(lab, "optimised")
    states = {t["state"] for _ in range(15) for t in lab.json("report", program.pid, "--looks", "1")["host_threads"]}
    assert "running" in states
    program.assert_unharmed()
    assert "interruptions: 0\nhandler left: 0\n" in program.output


@pytest.mark.unsanitized
def test_a_thread_that_ends_while_stacks_are_read_is_left_out(lab):
    program = start_job(lab, "brief_threads").wait_for("ready")
    reports = [lab.json("report", program.pid, "--looks", "1") for _ in range(20)]
    assert all(report["host_threads"][0]["ids"] == [program.pid] for report in reports)
    assert all(threads["name"] for report in reports for threads in report["host_threads"])


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_a_snapshot_keeps_the_host(lab, flags):
    program = start_job(lab, "hang").wait_for("ready")
    live = settled_report(lab, program, lambda report: True)
    lab.command("snapshot", program.pid, "-o", "taken.core", *flags)
    program.assert_unharmed()
    lab.command("snapshot", "taken.core", "-o", "shrunk.core.zst")
    for name in ("taken.core", "shrunk.core.zst"):
        saved = lab.json("report", name)
        assert saved["host_threads"][0]["frames"] == live["host_threads"][0]["frames"]
        assert saved["kernels"][0]["launch"]["before"] == live["kernels"][0]["launch"]["before"]


def test_an_idle_gpu_points_at_the_host(lab):
    program = start_job(lab, "idle", "load").wait_for("ready")  # Before its fault, the stand-in's GPU is idle.

    def verdict():
        found = lab.json("report", program.pid)["verdict"]
        return found["kind"] == "host-stuck" and found

    stuck = wait_until(verdict, "a second without launches")
    assert (stuck["file"].endswith(JOB), [stuck["line"]]) == (True, marks(JOB, "idle"))
    assert "the host is stuck" in stuck["summary"]
    assert lab.json("report", program.pid, "--gpu", "always", "--looks", "1")["verdict"]["kind"] == "gpu-idle"


def test_an_unreadable_gpu_still_gives_the_host(lab):
    program = start_job(lab, "hang", script="stall-attach").wait_for("ready")
    result = lab.command("report", program.pid, "--timeout", "1s", status=1)
    assert result.stdout.startswith("The GPU cannot be read: the driver has not answered")
    assert f"job.py:{marks(JOB, 'synchronize')[0]}" in result.stdout
    assert "queue" not in result.stdout + result.stderr
    program.assert_unharmed()
