"""Whatever happens to the command or its engine, the program carries on, and no fault is lost."""

import json
import os
import re
import signal

import pytest

from tests.support.lab import CUDA_ERROR, is_running, wait_until

pytestmark = pytest.mark.unsanitized


def without_ages(faults):
    """A launch is older at each reading."""
    return re.sub(r'"seconds_ago": [^,}]+', "", json.dumps(faults))


def start_stopped_report(lab, program, *options):
    """A report that has the GPU stopped, and is itself stopped by SIGSTOP. Returns it and its engine's pid."""
    for _ in range(20):
        command = lab.launch(lab.warpsight, "report", program.pid, "--exact", "--gpu", "always", *options)
        row = lab.row(program.pid)
        while row["state"] == "attachable" and command.process.poll() is None:
            row = lab.row(program.pid)
        command.signal(signal.SIGSTOP)
        if row["engine_pid"] and lab.json("report", program.pid) and lab.row(program.pid)["state"] == "attached":
            return command, row["engine_pid"]
        command.end()
        lab.wait_for_state(program.pid, "attachable")
    raise AssertionError("no report could be stopped while it was attached")


# What the log says at each step of an attach. The stand-in's "slow-handshake" lingers after each.
HANDSHAKE = [
    "started for process",
    "cudbgApiClientPid = ",
    "cudbgIpcFlag = 1",
    "suspendDevice(0) = ",
    "resumeDevice(0) = ",
]
LOGGED = {"WARPSIGHT_LOG": "trace:warpsight.log"}


def report_until(lab, program, step):
    """Starts a report, and returns it once the log shows that step."""
    log = lab.folder / "warpsight.log"
    command = lab.launch(lab.warpsight, "report", program.pid, "--gpu", "always", "--json", "--log", f"trace:{log}")
    wait_until(lambda: log.exists() and step in log.read_text(), lambda: f"{step!r} in the log: {command.errors}")
    return command


def assert_it_reported_or_said_why_not(command, program):
    if command.status() == 0:
        assert json.loads(command.output)["process"]["pid"] == program.pid
    else:
        assert command.status() == 1
        assert f"process {program.pid}" in command.errors


@pytest.fixture
def spinning(lab):
    return lab.start("calls", script="slow-callers").wait_for("ready")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_the_command_is_killed(lab, spinning, ending):
    command, engine = start_stopped_report(lab, spinning)
    os.killpg(command.pid, ending)
    command.signal(signal.SIGCONT)
    assert command.status() == -ending
    wait_until(lambda: not is_running(engine), "the engine to end")
    assert lab.row(spinning.pid)["state"] == "attachable"
    spinning.assert_unharmed()


def test_a_stopped_command_loses_the_gpu_at_its_deadline(lab, spinning):
    command, engine = start_stopped_report(lab, spinning, "--timeout", "8s")
    wait_until(lambda: not is_running(engine), "the engine to end")
    spinning.assert_unharmed()
    command.signal(signal.SIGCONT)
    assert command.status() == 1


def test_a_second_client_joins_the_engine(lab, spinning):
    command, engine = start_stopped_report(lab, spinning)
    assert lab.json("report", spinning.pid)["kernels"][0]["name"] == "three_callers"
    assert lab.row(spinning.pid)["engine_pid"] == engine
    command.signal(signal.SIGCONT)
    assert command.status() == 0, command.errors
    assert "three_callers" in command.output
    spinning.assert_unharmed()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_gpu_resumes_when_the_engine_is_killed(lab, spinning, ending):
    _, engine = start_stopped_report(lab, spinning)
    os.kill(engine, ending)
    spinning.assert_unharmed()


def test_an_ordinary_user_with_ptrace_denied(public_lab):
    lab = public_lab
    lab.as_user(lab.ordinary_user)
    program = lab.start("calls").wait_for("ready")
    assert lab.json("report", program.pid)["kernels"][0]["name"] == "three_callers"
    program.assert_unharmed()


def test_only_the_owner_and_root_may_attach(public_lab, as_root):
    lab = public_lab
    lab.as_user(lab.ordinary_user)
    program = lab.start("calls").wait_for("ready")
    lab.as_user(lab.ordinary_user - 1)
    assert "[other-user]" in lab.refusal("report", program.pid)
    assert lab.row(program.pid)["reason"] == "other-user"
    lab.prefix = []
    assert lab.json("report", program.pid)["kernels"]
    program.assert_unharmed()


@pytest.mark.parametrize("name", ["load", "exited", "assert", "trap", "illegal-instruction"])
def test_a_fault_around_an_attach_is_never_swallowed(lab, name):
    program = lab.start(name, "gated", options=["--on-fault-exec", "cat >fault.json"], script="slow-callers", **LOGGED)
    command = report_until(lab, program.wait_for("ready"), "cudbgApiClientPid = ")
    program.signal(signal.SIGUSR1)
    assert program.status() == CUDA_ERROR
    assert "cudaSuccess" not in program.output
    kind = {"load": "illegal-address", "exited": "illegal-address"}.get(name, name)
    assert program.errors.count(f"warpsight: GPU fault: {kind}") == 1, program.errors
    assert [fault["kind"] for fault in json.loads((lab.folder / "fault.json").read_text())["faults"]] == [kind]
    assert_it_reported_or_said_why_not(command, program)


@pytest.mark.parametrize("step", HANDSHAKE)
def test_a_program_that_exits_during_an_attach_keeps_its_status(lab, step):
    program = lab.start("calls", script="slow-handshake", **LOGGED).wait_for("ready")
    command = report_until(lab, program, step)
    program.assert_unharmed()
    assert_it_reported_or_said_why_not(command, program)


@pytest.mark.parametrize("name", ["load", "exited", "assert"])
def test_a_fault_after_attaches_is_reported(lab, name):
    program = lab.start(name, "gated").wait_for("ready")
    for _ in range(2):
        assert lab.json("report", program.pid, "--gpu", "always")["notes"] == []
    assert lab.row(program.pid)["on_fault"] == "report"
    program.signal(signal.SIGUSR1)
    assert program.status() == CUDA_ERROR
    assert "warpsight: GPU fault: " in program.errors


@pytest.mark.parametrize("mode", ["report", "off"])
def test_a_program_that_survived_its_fault_is_said_to_have_lost_cuda(lab, mode):
    program = lab.start("store", "survive", options=["--on-fault", mode]).wait_for("surviving")
    verdict = lab.json("report", program.pid)["verdict"]
    assert verdict["kind"] == "context-failed"
    assert "CUDA error 700" in verdict["summary"]
    assert ("in bad_store" in verdict["summary"]) == (mode == "report")
    assert "CUDA error 700" in lab.refusal("snapshot", program.pid, "-o", "late.core")
    row = lab.row(program.pid)
    assert (row["state"], row["cuda_error"]) == ("attachable", 700)
    program.signal(signal.SIGUSR2)
    assert program.status() == CUDA_ERROR, program.errors


@pytest.mark.parametrize("name", ["load", "assert", "trap"])
def test_reports_never_end_a_hold(lab, name):
    program, first = lab.catch(name, "hold")
    for _ in range(2):
        assert without_ages(lab.json("report", program.pid)["faults"]) == without_ages(first["faults"])
    assert lab.row(program.pid)["state"] == "held"
    assert json.loads(lab.command("release", program.pid, "--json").stdout)["outcome"] == "error"
    assert program.status() == CUDA_ERROR


def test_a_hold_works_after_an_attach(lab):
    program = lab.start("assert", "gated", options=["--on-fault", "hold=1s"]).wait_for("ready")
    assert lab.json("report", program.pid)["notes"] == []
    program.signal(signal.SIGUSR1)
    assert program.status() == CUDA_ERROR
    assert "GPU fault: assert" in program.errors


def test_a_hold_times_out_with_its_engine_dead(lab):
    program, _ = lab.catch("assert", "hold=6s")
    os.kill(lab.row(program.pid)["engine_pid"], signal.SIGKILL)
    assert program.status() == CUDA_ERROR
    assert "cudaSuccess" not in program.output


def test_a_hold_times_out_with_no_engine_to_be_had(public_lab):
    lab = public_lab
    program = lab.start("assert", "gated", options=["--on-fault", "hold=1s"]).wait_for("ready")
    lab.warpsight.unlink()
    program.signal(signal.SIGUSR1)
    assert program.status() == CUDA_ERROR
    assert "cannot start" in program.errors


def test_off_leaves_the_fault_to_the_program(lab):
    program = lab.start("exited", options=["--on-fault", "off"])
    assert program.status() == CUDA_ERROR
    assert program.errors == ""


def test_a_full_snapshot_reads_back(lab):
    program, report = lab.catch("shared", "hold")
    lab.command("snapshot", program.pid, "--full", "-o", "all.core")
    saved = lab.json("report", "all.core")
    assert saved["process"]["pid"] == program.pid
    assert without_ages(saved["faults"]) == without_ages(report["faults"])
