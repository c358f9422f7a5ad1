"""ps, doctor and --inject on programs that were started without warpsight, with the real driver."""

import json
import os
import re
import shutil
import signal
import sys
import time

import pytest

from bench.tools import running
from bench.unprepared import TRAINERS, Trainers, inject_into
from tests.support.diagnosis import only_child, require_namespaces, tracers
from tests.support.lab import BUILD, CUDA_ERROR, wait_until


def start(lab, name, *arguments, before=()):
    return lab.launch(*before, lab.programs / name, *arguments).wait_for("ready")


def test_a_program_that_spins_in_the_driver(lab):
    program = start(lab, "hangs", "calls", "30")
    row = lab.row(program.pid)
    assert (row["reason"], row["owns_context"], len(row["gpus"])) == ("no-agent", True, 1)
    report = lab.json("report", "--inject", program.pid, "--log", "trace:log")
    assert report["kernels"][0]["name"] == "three_callers"
    log = (lab.folder / "log").read_text()
    assert re.search(r"borrowing thread \d+ \(cuda", log)
    assert re.search(r"suspendDevice\(0\) = CUDBG_SUCCESS in \d+ us", log)
    assert tracers(program.pid) == set()
    assert [gpu["pci_address"] for gpu in lab.row(program.pid)["gpus"]] == [row["gpus"][0]["pci_address"]]
    assert lab.json("report", program.pid)["kernels"]
    program.assert_unharmed()
    assert program.errors == ""


def test_attach_with_inject(lab):
    program = start(lab, "hangs", "calls", "30")
    shown = lab.command("attach", "--inject", program.pid, "--log", "trace:log", "--batch", "-ex", "stepi", "-ex", "bt")
    assert "three_callers" in shown.stdout
    assert re.search(r"(singleStepWarp|resumeWarpsUntilPC)\w*\(.*\) = CUDBG_SUCCESS", (lab.folder / "log").read_text())
    program.assert_unharmed()


def test_training_pytorch_keeps_its_results():
    with running(TRAINERS) as program:
        trainers = Trainers(program)
        control, *others = trainers.start(3)
        trainers.train(control)
        trainers.stop(control)
        print("seconds:", [inject_into(trainers, pid) for pid in others])
        (expected,) = trainers.digests(control)
        assert [trainers.digests(pid) for pid in others] == [[expected]] * 2


@pytest.mark.parametrize("delay", [0.005, 0.02, 0.04, 0.07, 0.1])
def test_an_exit_during_the_attach_keeps_its_status(lab, delay):
    program = start(lab, "hangs", "calls", "30")
    command = lab.launch(lab.warpsight, "report", "--inject", program.pid)
    time.sleep(delay)  # Each meets another step.
    program.assert_unharmed()
    assert command.status() in (0, 1)


@pytest.mark.parametrize("name", ["load", "exited", "assert"])
def test_a_fault_during_the_attach_never_ends_in_success(lab, name):
    program = start(lab, "faults", name, "gated")
    log = lab.folder / "log"
    command = lab.launch(lab.warpsight, "report", "--inject", program.pid, "--log", f"debug:{log}")
    wait_until(lambda: log.exists() and "cudbgApiClientPid" in log.read_text(), "the attach to begin")
    program.signal(signal.SIGUSR1)
    assert program.status() == CUDA_ERROR, program.output
    assert ("cudaErrorAssert" if name == "assert" else "cudaErrorIllegalAddress") in program.output
    command.status()


def test_a_fault_afterwards_is_the_programs_own(lab):
    program = start(lab, "faults", "exited", "gated")
    lab.json("report", "--inject", program.pid)
    lab.wait_for_state(program.pid, "attachable")  # On a shared GPU the detach can outlast the report.
    program.signal(signal.SIGUSR1)
    assert program.status() == CUDA_ERROR


def test_a_program_that_survived_its_fault_survives(lab):
    program = lab.launch(lab.programs / "faults", "store", "survive").wait_for("surviving")
    lab.launch(lab.warpsight, "report", "--inject", program.pid, "--timeout", "2s").status()
    program.signal(signal.SIGUSR2)
    assert program.status() == CUDA_ERROR, program.errors


def test_a_program_that_waits_at_its_fault_is_held(lab):
    program = lab.launch(lab.programs / "faults", "load", CUDA_DEVICE_WAITS_ON_EXCEPTION="1").wait_for("device error")
    for _ in range(2):
        assert lab.json("report", "--inject", program.pid)["faults"][0]["kernel"] == "bad_load"
    assert lab.row(program.pid)["state"] == "held"
    lab.command("release", program.pid)
    assert program.status() == CUDA_ERROR


def test_no_context_no_injection(lab):
    program = start(lab, "worker", "init")
    assert not lab.row(program.pid)["owns_context"]
    assert "[cuda-not-started]" in lab.refusal("report", "--inject", program.pid)
    program.assert_unharmed()


def test_a_fork_does_not_own_its_parents_context(lab):
    script = """import ctypes, os, time
driver = ctypes.CDLL('libcuda.so.1')
driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
if os.fork(): print('ready', flush=True)
time.sleep(30)"""
    program = lab.launch(sys.executable, "-c", script).wait_for("ready")
    row = lab.row(only_child(program.pid))
    assert (row["reason"], row["owns_context"]) == ("forked", False)


def test_an_ordinary_user(public_lab, as_root):
    lab = public_lab
    roots = start(lab, "hangs", "idle", "30")
    lab.prefix = ["setpriv", f"--reuid={lab.ordinary_user}", f"--regid={lab.ordinary_user}", "--clear-groups"]
    row = lab.row(roots.pid)
    assert (row["reason"], row["owns_context"], len(row["gpus"])) == ("other-user", True, 1)
    program = start(lab, "hangs", "calls", "30")
    assert lab.json("report", "--inject", program.pid)["kernels"]
    program.assert_unharmed()
    roots.assert_unharmed()


@pytest.mark.parametrize("kind", ["with-agent", "without-warpsight", "rootless"])
def test_root_attaches_to_a_container(public_lab, as_root, kind):
    lab = public_lab
    options = [
        "--pid",
        "--fork",
        "--mount-proc",
        "--net",
        "--ipc",
        *(["--map-root-user"] if kind == "rootless" else []),
    ]
    require_namespaces(*options)
    before = ["unshare", *options, "sh", "-ec"]
    if kind == "with-agent":
        before = [*before, 'exec "$@"', "sh", lab.warpsight, "run", "--"]
    else:
        # With a /tmp and a /dev/shm of its own, it cannot see the lab's copy of warpsight.
        shutil.copy(BUILD / "programs/hangs", lab.folder)
        private = "mount -t tmpfs none /tmp; mount -t tmpfs none /dev/shm"
        before = [*before, f'{private}; shift; exec ./hangs "$@"', "sh"]
    if kind == "rootless":
        before = ["setpriv", f"--reuid={lab.ordinary_user}", f"--regid={lab.ordinary_user}", "--clear-groups", *before]
    program = start(lab, "hangs", "calls", "30", before=before)
    pid = only_child(program.pid)
    assert lab.row(pid)["owns_context"]
    command = lab.launch(lab.warpsight, "report", "--inject", pid, "--json", "--log", "trace:log")
    assert command.status() == 0, (
        command.errors,
        (lab.folder / "log").read_text()[-1500:],
        program.process.poll(),
        program.errors,
    )
    report = json.loads(command.output)
    assert (report["process"]["pid"], report["kernels"][0]["name"]) == (pid, "three_callers")
    os.kill(pid, signal.SIGUSR1)
    assert program.status() == 0, program.errors


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        (["compute-sanitizer"], "compute-sanitizer"),
        (["ncu", "--clock-control", "none"], "Nsight Compute"),
        (["cuda-gdb", "-batch", "-ex", "handle SIGUSR1 nostop", "-ex", "run", "--args"], "cuda-gdb"),
    ],
    ids=["compute-sanitizer", "ncu", "cuda-gdb"],
)
def test_another_tool_is_named(lab, tool, name):
    if not shutil.which(tool[0]):
        pytest.skip(f"there is no {tool[0]} on this machine")
    program = lab.launch(*tool, lab.programs / "worker", "init").wait_for("ready")
    (row,) = [
        row
        for row in lab.json("ps")["processes"]
        if row["command"] == f"{lab.programs}/worker init" and row["reason"] == "other-tool" and name in row["cause"]
    ]
    assert "[other-tool]" in lab.refusal("report", "--inject", row["pid"])
    os.kill(row["pid"], signal.SIGUSR1)
    program.status()


@pytest.mark.skipif(not shutil.which("nvidia-cuda-mps-control"), reason="this machine has no MPS")
def test_an_mps_client_is_named(lab):
    """The daemon is private to this test, and changes no setting of the GPU."""
    private = dict.fromkeys(["CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_LOG_DIRECTORY"], str(lab.folder))
    daemon = lab.launch("nvidia-cuda-mps-control", "-f", **private)
    wait_until((lab.folder / "control").exists, "the daemon")
    try:
        client = lab.launch(lab.warpsight, "run", "--", lab.programs / "hangs", "idle", "10", **private).wait_for(
            "ready", 15
        )
        assert lab.row(client.pid)["reason"] == "mps-client", lab.command("ps").stdout
        assert "[mps-client]" in lab.refusal("report", client.pid)
        client.assert_unharmed()
    finally:
        lab.launch("sh", "-c", "echo quit | nvidia-cuda-mps-control", **private).status()
        daemon.status()


def test_the_doctor_attaches_to_its_own_program(lab):
    found = lab.json("doctor")
    assert found["ok"], found
    assert "warpsight_self_test" in found["checks"][-1]["text"]
    assert "gpus-hidden" in lab.command("doctor", CUDA_VISIBLE_DEVICES="").stdout
