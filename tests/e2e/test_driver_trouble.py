"""Stalls, failures and hardware that only the stand-in can show."""

import os
import signal
import socket
import time

import pytest

from tests.support.host import start_job
from tests.support.lab import ABORTED, CUDA_ERROR, is_running, wait_until

ONE_ATTACH = ["handshake", "attached", "suspend 0", "resume 0", "detached"]

pytestmark = pytest.mark.unsanitized


def wait_for_detach(lab, program):
    wait_until(lambda: "detached" in lab.journal(program), "the detach")
    return lab.journal(program)


def test_every_gpu_of_the_process_is_reported_and_resumed(lab):
    program = lab.start("calls", "second-gpu", script="two-gpus").wait_for("ready")
    report = lab.json("report", program.pid)
    assert (
        [device["id"] for device in report["devices"]] == [kernel["device"] for kernel in report["kernels"]] == [0, 1]
    )
    assert lab.journal(program)[2:] == [*["suspend 0", "suspend 1", "resume 0", "resume 1"] * 2, "detached"]
    assert [gpu["id"] for gpu in lab.row(program.pid)["gpus"]] == [0, 1]


def test_a_stalled_attach_claims_no_cause_and_is_undone_later(lab):
    program = lab.start("calls", "survive", script="stall-attach").wait_for("ready")
    for _ in range(2):
        errors = lab.command("report", program.pid, "--timeout", "1s", status=1).stderr
        assert "the driver has not answered" in errors
        assert "unharmed" not in errors
    assert lab.row(program.pid)["state"] == "attaching"
    program.signal(signal.SIGUSR1)
    assert wait_for_detach(lab, program) == ONE_ATTACH
    program.wait_for("cudaSuccess")


def test_a_stalled_detach_keeps_the_report_and_is_finished_later(lab):
    program = lab.start("calls", "survive", script="stall-detach").wait_for("ready")
    report = lab.json("report", program.pid, "--looks", "1")
    assert [kernel["name"] for kernel in report["kernels"]] == ["three_callers"]
    assert report["paused_seconds"] is None
    assert "has not confirmed its detach" in report["notes"][0]
    assert lab.journal(program) == ONE_ATTACH[:-1]
    assert lab.row(program.pid)["state"] == "attached"
    program.signal(signal.SIGUSR1)
    assert wait_for_detach(lab, program) == ONE_ATTACH
    program.wait_for("cudaSuccess")
    lab.wait_for_state(program.pid, "attachable")


def test_a_program_that_ends_during_a_stalled_detach_is_unharmed(lab):
    program = lab.start("calls", script="stall-detach").wait_for("ready")
    assert "has not confirmed its detach" in lab.command("report", program.pid, "--looks", "1").stdout
    program.assert_unharmed()
    assert wait_for_detach(lab, program) == ONE_ATTACH


def test_a_second_look_that_misses_the_deadline_keeps_the_first(lab):
    program = lab.start("calls", "survive", script="stall-restop").wait_for("ready")
    whole = lab.json("report", program.pid, "--looks", "1")
    report = lab.json("report", program.pid, "--timeout", "3s")
    for part in ("verdict", "kernels", "devices"):
        assert report[part] == whole[part]
    assert report["paused_seconds"] is None
    assert "The deadline came before the GPU could be read a second time." in report["notes"]
    program.signal(signal.SIGUSR1)
    program.wait_for("cudaSuccess")
    lab.wait_for_state(program.pid, "attachable")
    assert lab.journal(program)[-3:] == ONE_ATTACH[2:]


def test_a_stop_that_the_driver_gives_up_is_made_again_and_gets_no_second_look(lab):
    program = lab.start("calls", script="stops-late").wait_for("ready")
    report = lab.json("report", program.pid, "--timeout", "60s")
    assert [kernel["name"] for kernel in report["kernels"]] == ["three_callers"]
    assert report["verdict"]["looks"] == 1
    assert lab.journal(program)[2:] == ["suspend 0", "suspend 0", "resume 0", "detached"]
    program.assert_unharmed()


def test_a_fault_whose_stop_the_driver_gives_up_is_read_without_a_resume(lab):
    program = lab.start("assert", script="stops-late")
    assert program.status(60) == CUDA_ERROR
    assert "GPU fault: assert in" in program.errors
    journal = wait_for_detach(lab, program)
    assert journal.index("stop channel 0") < journal.index("resume 0")


@pytest.mark.parametrize("options", [(), None], ids=["preloaded", "injected"])
def test_no_child_is_forked_while_an_attach_loads_the_drivers_library(lab, options):
    program = start_job(lab, "keep_forking", options=options, script="slow-handshake").wait_for("ready")
    lab.command("report", program.pid, "--inject", "--gpu", "always", "--looks", "1")
    so_far = program.output.count("forked")
    wait_until(lambda: program.output.count("forked") > so_far, "another fork")
    assert "would hang" not in program.output


def test_a_call_that_meets_a_detach_does_not_wait_for_the_old_debugger(lab):
    program = lab.start("calls", script="legacy-event").wait_for("ready")
    lab.command("report", program.pid, "--looks", "1")
    assert {"finds /none/cuda-gdb.pipe.3.2", "waits for /none/other"} <= set(lab.journal(program))
    program.assert_unharmed()


def test_a_context_that_is_gone_at_the_second_look(lab):
    program = lab.start("calls", script="loses-context").wait_for("ready")
    report = lab.json("report", program.pid)
    assert report["verdict"]["kind"] == "progressing"
    assert set(report["devices"][0]["warp_map"]) > {"/", "."}


@pytest.mark.parametrize("options", [(), None], ids=["preloaded", "injected"])
def test_no_detach_cuts_a_load_of_code_short(lab, options):
    program = start_job(lab, "keep_loading", options=options).wait_for("ready")
    for _ in range(5):
        lab.command("report", program.pid, "--inject", "--gpu", "always", "--looks", "1")
    assert lab.journal(program).count("detached") == 5
    assert "load cut by a detach" not in lab.journal(program)


def test_no_context_is_ended_while_the_program_is_read(lab):
    program = start_job(lab, "keep_resetting").wait_for("ready")
    for _ in range(5):
        lab.command("report", program.pid, "--gpu", "always", "--looks", "1")
    wait_until(lambda: lab.journal(program)[-1] == "reset", "the program to go on")
    assert lab.journal(program).count("detached") == 5
    assert "reset while attached" not in lab.journal(program)


@pytest.mark.parametrize(
    "steps",
    [
        "attach=0 reset=0",
        "attach=0 reset=0 attach=0 reset=0 attach=0",
        "trace=False attach=0 trace=False attach=0 trace=False",
        "attach=0 profile=0 events=1 attach=0 events=1",
        "profile=0 attach=0 total=1 attach=0 total=2",  # Only the agent's own call that ends each detach.
        "profile=0 events=1 attach=0 events=1 attach=0 events=1 profile=210",
    ],
)
def test_an_attach_leaves_nothing_that_a_reset_or_a_profiler_would_meet(lab, steps):
    launch = {"warpsight": str(lab.warpsight), "steps": [step.partition("=")[0] for step in steps.split()]}
    program = start_job(lab, "take_steps", launch=launch)
    assert (program.status(), program.output.strip()) == (0, steps), program.errors


def test_a_profiler_that_came_before_the_agent_is_named_at_once(lab):
    program = start_job(lab, "hang", launch={"is_profiled_from_the_start": True}).wait_for("ready")
    assert "a profiler, such as torch.profiler, began" in lab.refusal("report", program.pid)
    assert lab.row(program.pid)["state"] == "attachable"
    program.assert_unharmed()


def test_an_assert_keeps_its_code_when_the_gpu_cannot_be_read(lab):
    program = lab.start("assert", script="prints fail-initialize")
    assert program.status() == CUDA_ERROR
    assert "the GPU could not be read" in program.errors
    assert "result: error 710" in program.output


def test_the_callback_is_set_before_the_driver_can_send_events(lab):
    program = lab.start("calls").wait_for("ready")
    log = lab.folder / "log"
    report = lab.json("report", program.pid, "--log", f"trace:{log}")
    assert [kernel["name"] for kernel in report["kernels"]] == ["three_callers"]
    calls = log.read_text()
    assert calls.index(" setNotifyNewEventCallback41(") < calls.index(" initialize(")


def test_a_context_that_the_driver_does_not_announce_is_read_all_the_same(lab):
    hung, faulted = (lab.start(name, script="drops-event").wait_for("ready") for name in ("calls", "assert"))
    assert [kernel["name"] for kernel in lab.json("report", hung.pid)["kernels"]] == ["three_callers"]
    assert faulted.status() == CUDA_ERROR
    assert "GPU fault: assert in" in faulted.errors


def test_an_engine_that_is_told_to_end_says_by_whom(lab):
    program = lab.start("calls", script="stall-attach").wait_for("ready")
    command = lab.launch(lab.warpsight, "report", program.pid, "--timeout", "60s")
    os.kill(lab.wait_for_state(program.pid, "attaching")["engine_pid"], signal.SIGTERM)
    assert command.status() == 1
    assert f"told to end by signal 15 (Terminated) from process {os.getpid()}," in command.errors
    program.signal(signal.SIGUSR1)
    assert wait_for_detach(lab, program) == ONE_ATTACH


def test_a_gpu_that_never_stops_is_neither_called_idle_nor_left_stopped(lab):
    program = lab.start("calls", script="never-stops").wait_for("ready")
    assert "did not stop GPU 0 in 3 tries" in lab.refusal("report", program.pid, "--timeout", "60s")
    assert wait_for_detach(lab, program)[-4:] == ["suspend 0", "suspend 0", "resume 0", "detached"]
    program.assert_unharmed()


@pytest.fixture
def turn():
    """Another engine's turn to stop the stand-in's GPU."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as held:
        held.bind("\0warpsight/turn/pci/0")
        yield held


def test_a_stop_waits_for_its_turn(lab, turn):
    program = lab.start("calls").wait_for("ready")
    report = lab.launch(lab.warpsight, "report", program.pid, "--looks", "1")
    wait_until(lambda: ONE_ATTACH[1] in lab.journal(program), "the attach")
    time.sleep(0.3)
    assert "suspend 0" not in lab.journal(program)
    turn.close()
    assert report.status() == 0
    assert wait_for_detach(lab, program) == ONE_ATTACH


def test_a_turn_that_is_never_given_back_delays_a_report_only_once(lab, turn):
    program = lab.start("calls").wait_for("ready")
    log = lab.folder / "log"
    report = lab.json("report", program.pid, "--timeout", "60s", "--log", f"warning:{log}")
    assert [kernel["name"] for kernel in report["kernels"]] == ["three_callers"]
    assert report["verdict"]["looks"] == 2
    assert log.read_text().count("keeps the turn to stop GPU 0") == 1


def test_the_deadline_resumes_the_gpu(lab):
    program = lab.start("calls", script="slow-callers").wait_for("ready")
    result = lab.command("report", program.pid, "--timeout", "1s", status=1)
    assert "raise --timeout" in result.stderr
    assert "The GPU cannot be read" in result.stdout
    assert wait_for_detach(lab, program) == ONE_ATTACH
    program.assert_unharmed()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("fail-initialize", "start the Debugger API"),
        ("fail-suspend two-gpus", "stop GPU 1"),
        ("fail-list", "list the warps"),
    ],
)
def test_a_failing_call_is_named_and_harms_nothing(lab, script, cause):
    program = lab.start("calls", script=script).wait_for("ready")
    assert f"the driver could not {cause}: CUDBG_ERROR_" in lab.refusal("report", program.pid)
    lab.wait_for_state(program.pid, "attachable")
    program.assert_unharmed()


def test_a_greeting_is_answered_however_long_the_engine_was_busy(lab):
    program, _ = lab.catch("assert", "hold")
    engine = lab.row(program.pid)["engine_pid"]
    greeting = (1).to_bytes(8, "little") + b"?"
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(f"\0warpsight/engine/{os.readlink('/proc/self/ns/pid')}/{program.pid}")
        with socket.socket(socket.AF_UNIX) as later:  # The engine accepts in order.
            later.connect(client.getpeername())
            later.sendall(greeting)
            later.recv(4096)
        os.kill(engine, signal.SIGSTOP)
        client.sendall(greeting)
        time.sleep(2.2)  # The time that a client has for its greeting.
        os.kill(engine, signal.SIGCONT)
        assert client.recv(4096)


def test_the_engine_ends_with_the_program(lab):
    program = lab.start("calls", script="slow-callers").wait_for("ready")
    command = lab.launch(lab.warpsight, "report", program.pid)
    engine = lab.wait_for_state(program.pid, "attached")["engine_pid"]
    assert os.getsid(engine) == engine
    program.signal(signal.SIGKILL)
    assert command.status() == 1
    assert "ended" in command.errors
    wait_until(lambda: not is_running(engine), "the engine to end")


def test_many_attaches_at_once_and_in_turn_leak_nothing(lab):
    program = lab.start("calls").wait_for("ready")
    descriptors = os.listdir(f"/proc/{program.pid}/fd")
    for _ in range(8):
        commands = [lab.launch(lab.warpsight, "report", program.pid, "--looks", "1") for _ in range(5)]
        assert [(command.status(), command.errors) for command in commands] == [(0, "")] * 5
    wait_until(lambda: os.listdir(f"/proc/{program.pid}/fd") == descriptors, "the agent to close its descriptors")
    # The program's own, the agent's listener and its watches for hangs and for missed faults stay.
    wait_until(lambda: len(os.listdir(f"/proc/{program.pid}/task")) == 4, "the agent's other threads to end")
    assert lab.journal(program) == ONE_ATTACH * lab.journal(program).count("attached")
    program.assert_unharmed()


def test_a_fault_seen_by_a_report_is_shown_and_reaches_the_program(lab):
    program = lab.start("assert", "gated", script="stall-attach").wait_for("ready")
    command = lab.launch(lab.warpsight, "report", program.pid)
    lab.wait_for_state(program.pid, "attaching")
    program.signal(signal.SIGUSR1)
    assert command.status() == 0
    assert "GPU fault: assert" in command.output
    assert program.status() == CUDA_ERROR
    assert "result: error 710" in program.output
    journal = wait_for_detach(lab, program)
    assert journal.index("stop channel 0") < journal.index("resume 0")


@pytest.mark.parametrize("script", ["only-prints", "misses-fault"])
def test_a_fault_that_the_driver_misses_is_reported_and_reaches_the_program(lab, script):
    program = lab.start("assert", script=script)
    assert program.status() == CUDA_ERROR
    assert program.errors.count("GPU fault: assert in") == 1
    assert "result: error 710" in program.output


def test_only_a_preemption_that_never_completes_brings_an_engine_and_that_does_no_harm(lab):
    healthy = lab.start("calls", script="preempts").wait_for("ready")
    suspected = lab.start("calls", script="false-alarm").wait_for("ready")
    assert wait_for_detach(lab, suspected) == ONE_ATTACH
    suspected.assert_unharmed()
    assert lab.journal(healthy) == []
    healthy.assert_unharmed()


def test_a_gpu_with_a_watchdog_is_never_held(lab):
    program = lab.start("assert", options=["--on-fault", "hold"], script="watchdog")
    assert program.status() == CUDA_ERROR
    assert "has a watchdog" in program.errors
    assert "GPU fault: assert" in program.errors


def test_a_program_that_cannot_be_given_its_error_does_not_wait_for_ever(lab):
    program = lab.start("assert", script="no-channels")
    assert program.status() == ABORTED
    assert "cudaSuccess" not in program.output
