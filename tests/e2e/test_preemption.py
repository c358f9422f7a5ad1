"""A context's channels are disabled around each suspend, and never stay so."""

import signal

import pytest

from tests.support.diagnosis import standin, start_bare
from tests.support.lab import SUPPORT, wait_until

pytestmark = pytest.mark.unsanitized


def stops_in(lab, program):
    return [line for line in lab.journal(program) if line.split()[0] in ("disable", "enable", "suspend")]


def stop_of(device):
    return [f"disable {device}", f"enable {device}", f"suspend {device}"]


def are_whole(stops):
    return stops == stop_of(0) * max(1, stops.count("suspend 0"))


def test_each_gpu_has_its_own_channels_disabled(lab):
    program = lab.start("calls", "second-gpu", script="two-gpus watches-channels").wait_for("ready")
    lab.command("report", program.pid)
    assert stops_in(lab, program) == [*stop_of(0), *stop_of(1)] * 2
    program.assert_unharmed()


def test_a_kernel_that_cannot_be_preempted_is_not_waited_for(lab):
    program = lab.start("calls", script="watches-channels maxwell").wait_for("ready")
    lab.command("report", program.pid, "--looks", "1")
    assert stops_in(lab, program) == ["suspend 0"]


def test_an_injected_agent_finds_the_channels(lab):
    kernel_driver = str(SUPPORT / "standin/libstandin_kernel_driver.so")
    program = start_bare(lab, "driver", LD_PRELOAD=kernel_driver, **standin(lab, "calls", "watches-channels"))
    lab.command("report", "--inject", program.pid, "--looks", "1")
    assert are_whole(stops_in(lab, program))
    program.assert_unharmed()


def test_the_channels_are_enabled_when_the_engine_is_killed_in_between(lab):
    program = lab.start("calls", script="watches-channels dies-in-suspend").wait_for("ready")
    lab.command("report", program.pid, "--looks", "1")
    wait_until(lambda: "detached" in lab.journal(program), "the recovery")
    stops = stops_in(lab, program)
    assert stops[:2] == ["disable 0", "enable 0"]
    assert are_whole(stops[2:])
    program.assert_unharmed()


def test_a_program_that_a_signal_has_stopped_is_suspended_all_the_same(lab):
    program = lab.start("calls", script="watches-channels slow-handshake").wait_for("ready")
    command = lab.launch(lab.warpsight, "report", program.pid, "--gpu", "always")
    wait_until(lambda: "suspend 0" in lab.journal(program), "the first look")
    program.signal(signal.SIGSTOP)
    wait_until(lambda: lab.journal(program).count("suspend 0") == 2, "the second look")
    program.signal(signal.SIGCONT)
    assert command.status() == 0
    wait_until(lambda: lab.journal(program).count("enable 0") == 2, "the late request to be undone")
    assert lab.journal(program).count("disable 0") == 2
    program.assert_unharmed()
