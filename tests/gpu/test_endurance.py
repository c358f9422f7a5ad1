"""Many faults and many attaches, none of which may be lost or do harm."""

import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.host import marks
from tests.support.lab import is_running, wait_until
from tests.support.scenarios import ROOT

PROGRAMS = ROOT / "tests/programs"

pytestmark = pytest.mark.alone


def start_report(lab, pid, *options):
    command = [lab.warpsight, "report", str(pid), "--gpu", "always", "--looks", "1", *options]
    return subprocess.Popen(command, env=lab.environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def describe_stuck(lab, pid):
    """Its own lines of the log, which the other programs soon push out of the tail that a failure shows."""
    logged = [line for line in lab.log.read_text().splitlines() if re.search(rf"\b{pid}\b", line)]
    for gpu in ("never", "always"):
        report = lab.launch(lab.warpsight, "report", pid, "--full", "--gpu", gpu, "--timeout", "10s")
        logged.append(f"--gpu {gpu} gave {report.status()}: {report.output}{report.errors}")
    return "\n".join(logged)


def test_100_pytorch_asserts_of_100_are_reported(lab):
    program = lab.run(sys.executable, PROGRAMS / "torch_asserts.py", 100, 4)
    births, deadline = {}, time.monotonic() + 500
    while program.process.poll() is None:
        assert time.monotonic() < deadline, "it did not end"
        for pid in filter(is_running, re.findall(r"started (\d+)\n", program.output)):
            assert time.monotonic() - births.setdefault(pid, time.monotonic()) < 60, describe_stuck(lab, pid)
        time.sleep(0.5)
    assert program.status() == 0
    others = re.findall(r"warpsight: (?!GPU fault: assert in|snapshot saved).*|.*could not be read.*", program.errors)
    assert (program.errors.count("warpsight: GPU fault: assert in"), others) == (100, []), others
    assert program.output.count("device-side assert triggered") == 100, program.output


# 200 in all. The driver takes attaches one at a time, so each 50 need about 45 s.
@pytest.mark.parametrize(
    ("count", "options"), [*[(50, ())] * 4, (40, ("--inject",))], ids=[*["preloaded"] * 4, "injected"]
)
def test_starting_trainers_finish_under_a_loop_of_reports(lab, count, options):
    def report_until_it_ends(pid):
        statuses = []
        while is_running(pid):
            (report := start_report(lab, pid, *options)).communicate()
            statuses.append(report.returncode)
        return statuses.count(0)

    program = (lab.launch if options else lab.run)(sys.executable, PROGRAMS / "starting_trainers.py", count, 6)
    loops = {}
    with ThreadPoolExecutor(12) as pool:
        while program.process.poll() is None:
            for pid in set(re.findall(r"started (\d+)\n", program.output)) - set(loops):
                loops[pid] = pool.submit(report_until_it_ends, pid)
            time.sleep(0.02)
    assert re.findall(r"ended \d+ (\S+)", program.output) == ["0"] * count
    assert sum(loop.result() for loop in loops.values()) >= count


def test_workers_that_are_forked_during_a_first_attach_do_not_hang(lab):
    jobs = [lab.run(sys.executable, PROGRAMS / "busy_job.py") for _ in range(8)]
    for job in jobs:
        job.wait_for("epoch", 120)
    for job in jobs:
        lab.command("report", job.pid, "--gpu", "always", "--looks", "1")
        job.assert_unharmed()  # It first finishes its epoch.


def test_a_busy_job_finishes_under_500_reports_of_which_some_are_interrupted(lab):
    program = lab.run(sys.executable, PROGRAMS / "busy_job.py").wait_for("ready", 120)

    def wait_for_epoch():
        epochs = program.output.count("epoch")
        where = ["report", program.pid, "--gpu", "never", "--full"]
        wait_until(lambda: program.output.count("epoch") > epochs, lambda: lab.command(*where).stdout + program.errors)

    refusals = []
    for index in range(500):
        if index % 50 == 0:
            wait_for_epoch()
        report = start_report(lab, program.pid)
        if index % 5 != 0:
            errors = report.communicate()[1]
            refusals += [(index, errors)] if report.returncode != 0 else []
            continue
        time.sleep(index / 2000)  # Each meets another step.
        report.send_signal(signal.SIGINT if index % 2 else signal.SIGKILL)
        report.communicate()
    program.assert_unharmed()
    assert "wrong: 0\n" in program.output
    assert not refusals, "\n".join(map(str, refusals))


@pytest.mark.parametrize("options", [(), ("--inject",)], ids=["preloaded", "injected"])
def test_stops_of_busy_programs_do_not_stall_a_third(lab, options):
    drivers_timeout = 4
    worker = (lab.programs / "worker", "sum")
    bystander = lab.launch(*worker).wait_for("ready")
    stopped = [(lab.launch if options else lab.run)(*worker).wait_for("ready") for _ in range(2)]

    def report_often(program):
        for _ in range(15):
            lab.command("report", program.pid, "--gpu", "always", *options, WARPSIGHT_LOG="debug:stops.log")

    with ThreadPoolExecutor() as pool:
        list(pool.map(report_often, stopped))
    for program in (bystander, *stopped):
        program.assert_unharmed()
        assert "wrong: 0\n" in program.output
    assert float(re.search(r"longest round: (.*)", bystander.output)[1]) < drivers_timeout - 1
    suspends = re.findall(r"suspending a context (\w+) preemption", (lab.folder / "stops.log").read_text())
    assert len(suspends) >= 30
    assert set(suspends) == {"after"}


@pytest.mark.parametrize("options", [(), ("--inject",)], ids=["preloaded", "injected"])
def test_threads_that_switch_contexts_during_a_detach_do_not_stall(lab, options):
    drivers_wait = 30
    program = (lab.launch if options else lab.run)(lab.programs / "context_switches").wait_for("ready")
    for _ in range(10):
        lab.command("report", program.pid, "--gpu", "always", "--looks", "1", *options)
    program.assert_unharmed()
    assert float(re.search(r"longest round: (.*)", program.output)[1]) < drivers_wait / 2


def test_a_program_that_resets_its_device_in_a_loop(lab):
    program = lab.run(lab.programs / "resets").wait_for("ready")
    statuses = [lab.launch(lab.warpsight, "report", program.pid, "--gpu", "always").status() for _ in range(9)]
    assert set(statuses) <= {0, 1}
    assert 0 in statuses
    program.assert_unharmed()


def test_a_slow_healthy_job_is_not_stopped_and_its_slow_line_is_named(lab):
    program = lab.run(sys.executable, PROGRAMS / "slow_input.py").wait_for("ready", 120)
    for _ in range(6):
        report = lab.json("report", program.pid)
        assert (report["verdict"]["kind"], report["devices"]) == ("progressing", [])
        assert [report["verdict"]["line"]] == marks("tests/programs/slow_input.py", "input")
