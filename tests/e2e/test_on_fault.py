import os
import signal
import stat
from pathlib import Path

import pytest

from tests.support.host import JOB, start_job
from tests.support.lab import CUDA_ERROR, wait_until
from tests.support.scenarios import line_of


def test_the_default_reports_saves_and_lets_the_error_through(lab):
    program = lab.start("load")
    assert program.status() == CUDA_ERROR
    (snapshot,) = (lab.folder / "state/warpsight/snapshots").iterdir()
    assert program.errors.startswith("warpsight: GPU fault: illegal-address in bad_load")
    assert f"snapshot saved: {snapshot}" in program.errors
    assert stat.S_IMODE(snapshot.stat().st_mode) == 0o600


def catch_with_fatal_page(lab, name, pointer_argument):
    """The fault, and the page far past that argument, which the kernel driver is made to report."""
    _, without = lab.catch(name, "report")
    page = hex(int(without["faults"][0]["arguments"][pointer_argument]["value"], 16) + (4 << 36))
    _, report = lab.catch(name, "report", STANDIN_FATAL_PAGE=page)
    (fault,) = report["faults"]
    return fault, page


def test_the_page_from_the_kernel_driver_names_the_thread(lab):
    fault, page = catch_with_fatal_page(lab, "store", 0)
    assert (fault["thread_idx"], fault["thread_is_exact"], fault["address"]) == ([13, 0, 0], True, page)


def test_the_page_names_the_thread_of_a_load_but_not_its_address(lab):
    fault, page = catch_with_fatal_page(lab, "bad_index", 1)
    assert (fault["thread_idx"], fault["address"], fault["page"]) == ([7, 0, 0], None, page)


def test_the_report_prints_when_no_snapshot_can_be_saved(lab):
    (lab.folder / "file").touch()
    program = lab.start("load", options=["--snapshot-dir", "file/below"])
    assert program.status() == CUDA_ERROR
    assert "GPU fault" in program.errors
    assert "no snapshot was saved" in program.errors


def test_a_failing_command_is_named(lab):
    program = lab.start("load", options=["--on-fault-exec", "echo from the hook; exit 9"])
    assert program.status() == CUDA_ERROR
    assert "from the hook" in program.errors
    assert "exited with status 9" in program.errors


def test_a_program_killed_at_its_fault_leaves_only_whole_snapshots(lab):
    program = lab.start("load", options=["--snapshot-dir", "kept", "--on-fault-exec", "touch done"])
    program.wait_for("GPU fault").end()
    wait_until((lab.folder / "done").exists, "the report to finish")
    (snapshot,) = (lab.folder / "kept").iterdir()
    assert lab.json("report", snapshot)["faults"][0]["kernel"] == "bad_load"


@pytest.mark.parametrize("program", ["standin_program", "standin_program_linked"])
@pytest.mark.parametrize("mode", ["report", "hold=1s", "off"])
def test_every_call_gives_an_assert_its_own_code(lab, program, mode):
    program = lab.start("assert", "more-calls", options=["--on-fault", mode], program=program)
    assert program.status() == CUDA_ERROR
    assert program.output == "ready\nresult: error 710\nlater: 710\n"


def test_the_context_ends_before_the_gpu_runs_again_and_no_other_does(lab):
    program = lab.start("load", "second-gpu")
    assert program.status() == CUDA_ERROR
    wait_until(lambda: "detached" in lab.journal(program), "the detach")
    assert lab.journal(program) == ["handshake", "attached", "suspend 0", "stop channel 0", "resume 0", "detached"]


@pytest.mark.parametrize(
    ("script", "cause"), [("fail-initialize", "start the Debugger API"), ("copy-fault", "CUDA error 700")]
)
def test_a_gpu_that_cannot_be_read_still_gives_a_report(lab, script, cause):
    program, report = lab.catch("load", "report", script=script, STANDIN_FATAL_PAGE="0x7f0000001000")
    (fault,) = report["faults"]
    assert (fault["kind"], fault["page"], fault["kernel"]) == ("illegal-address", "0x7f0000001000", None)
    assert cause in fault["notes"][0]
    assert report["host_threads"][0]["call"] == "cuCtxSynchronize"
    assert program.status() == CUDA_ERROR
    assert program.errors.count("GPU fault") == 1
    assert "warp" not in program.errors.replace("warpsight", "")


def test_a_gpu_that_cannot_be_read_leaves_the_last_launch_as_a_lead(lab):
    launch = {"block_at": (1 << 32, 4096), "arguments": [1 << 32]}
    errors = start_job(lab, "fault", "load", launch=launch, script="fail-initialize").wait_for("Host thread").errors
    assert f"The last launch was of bad_load, from job.py:{line_of(JOB, 'cuda.cuLaunchKernel(function')}." in errors


def test_nothing_is_armed_under_the_multi_process_service(lab):
    (lab.folder / "control").touch()
    program = lab.start("load", CUDA_MPS_PIPE_DIRECTORY=str(lab.folder))
    assert program.status() == CUDA_ERROR
    assert "Multi-Process Service" in program.errors
    assert lab.journal(program) == []


def test_without_the_kernel_drivers_queue_nothing_is_armed(lab):
    if Path("/dev/nvidia-uvm-tools").exists():
        pytest.skip("this machine has the real device")
    program = lab.start("exited", LD_PRELOAD="")
    assert program.status() == CUDA_ERROR
    assert "will not be caught" in program.errors


def test_an_exited_warps_fault_that_has_no_page_fails_the_first_wait(lab):
    program = lab.start("load", script="exited announced")
    assert program.status() == CUDA_ERROR
    assert program.errors.count("warpsight: GPU fault: ") == 1


def test_an_announced_stop_that_is_no_fault_leaves_the_wait_its_success(lab):
    program = lab.start("calls", script="announced", WARPSIGHT_LOG="debug:log").wait_for("ready")
    program.assert_unharmed()
    assert "has announced a stop" in (lab.folder / "log").read_text()


@pytest.mark.parametrize(("mode", "is_restored"), [("report", True), ("off", False)])
def test_the_error_barrier_is_restored_after_an_attach_only_where_faults_are_caught(lab, mode, is_restored):
    program = lab.start("calls", options=["--on-fault", mode], WARPSIGHT_LOG="info:log").wait_for("ready")
    for _ in range(2):  # The second attach comes after all that follows the first.
        lab.command("report", program.pid, "--gpu", "always")
    program.assert_unharmed()
    assert ("error barriers restored: 1" in (lab.folder / "log").read_text()) == is_restored


def test_the_users_own_settings_win_and_are_named(lab):
    program = lab.start("load", "gated", CUDA_COREDUMP_FILE="mine").wait_for("ready")
    assert "CUDA_COREDUMP_FILE is set and takes precedence" in program.errors
    assert lab.row(program.pid)["on_fault"] == "users-own-settings"


def test_the_users_own_wait_is_never_ended_by_a_report(lab):
    program = lab.start("assert", CUDA_DEVICE_WAITS_ON_EXCEPTION="1").wait_for("device error")
    assert lab.wait_for_state(program.pid, "held")["hold"]["seconds_left"] is None
    assert lab.json("report", program.pid)["faults"][0]["kind"] == "assert"
    assert "resume 0" not in lab.journal(program)
    assert program.process.poll() is None


def test_a_hold_keeps_the_drivers_variable_out_of_the_environment(lab):
    program = lab.start("assert", options=["--on-fault", "hold", "--on-fault-exec", "env >seen; touch done"])
    wait_until((lab.folder / "done").exists, "the command")
    assert "CUDA_DEVICE_WAITS" not in (lab.folder / "seen").read_text() + program.errors
    assert 500 < lab.row(program.pid)["hold"]["seconds_left"] <= 600
    assert f"warpsight release {program.pid}" in lab.command("ps").stdout
    assert Path(f"/proc/{program.pid}/task/{os.listdir(f'/proc/{program.pid}/task')[0]}/children").read_text() == ""


def test_a_brkpt_that_is_not_released_times_out(lab):
    program = lab.start("brkpt", options=["--on-fault", "hold=1"])
    assert program.status() == CUDA_ERROR


def test_a_brkpt_that_may_be_a_trap_does_not_resume(lab):
    program, report = lab.catch("brkpt-plain", "hold")
    assert report["faults"][0]["kind"] == "trap"
    lab.command("release", program.pid)
    assert program.status() == CUDA_ERROR


def test_release_needs_a_hold(lab):
    program = lab.start("calls").wait_for("ready")
    assert "is not held" in lab.refusal("release", program.pid)
    program.assert_unharmed()


@pytest.mark.parametrize("setting", ["HOLD", "hold=", "hold=5m", "off\r"])
def test_a_mistyped_setting_is_named(lab, setting):
    program = lab.start("load", "gated", WARPSIGHT_ON_FAULT=setting).wait_for("ready")
    assert "WARPSIGHT_ON_FAULT must be" in program.errors
    program.signal(signal.SIGUSR1)
    assert program.status() == CUDA_ERROR
