"""A fault gives the program the same codes, output and exit status as without warpsight."""

import re
import sys

import pytest

from tests.support.lab import CUDA_ERROR, wait_until
from tests.support.scenarios import ROOT

# Each kind of fault, and where the host is when it comes.
NATIVE = [
    *(("assert", place) for place in ("sync", "copy", "queue")),
    ("load", "free"),
    ("exited", "copy"),
    ("misaligned", "driver"),
    ("shared", "event"),
    ("local", "poll"),
    ("trap", "queue"),
    ("illegal-instruction", "sync"),
    ("stack-overflow", "driver"),
    ("invalid-pc", "sync"),
]
FRAMEWORKS = ["torch_assert", "triton_load", "cupy_store", "cupy_assert", "numba_load", "jax_load"]


def run_in_every_way(lab, *command):
    """The four start together, and then fault in turn."""
    ways = {"alone": lab.launch(*command, lab.folder / "alone")}
    for way in ("plain", "attached", "held"):
        ways[way] = lab.run(*command, lab.folder / way, options=["--on-fault", "hold"] if way == "held" else [])
    for way, program in ways.items():
        program.wait_for("ready", 120)
        if way == "attached":
            report = lab.json("report", program.pid, "--gpu", "always", "--looks", "1")
            assert report["devices"], (report["verdict"]["summary"], report["notes"], program.errors)
        (lab.folder / way).touch()
        if way != "alone":
            program.wait_for("snapshot saved")
        if way == "held":
            lab.command("release", program.pid)
    return ways.pop("alone"), ways


def complaints_in(errors):
    """Not whole lines: a framework's have times and addresses, and name whichever call met the error first."""
    return set(re.findall(r"CUDA_ERROR_\w+|cudaError\w+|Assertion `.*` failed", errors))


def assert_as_alone(alone, ways):
    status = alone.status(60)
    assert status != 0
    for way, program in ways.items():
        assert (program.status(60), program.output) == (status, alone.output), (way, program.errors[-2000:])
        assert program.errors.count("warpsight: GPU fault: ") == 1, (way, program.errors)
        assert complaints_in(program.errors) == complaints_in(alone.errors), way


@pytest.mark.parametrize(("kind", "place"), NATIVE)
def test_the_runtime_and_the_driver_api(lab, kind, place):
    alone, ways = run_in_every_way(lab, lab.programs / "aftermath", kind, place)
    assert_as_alone(alone, ways)
    assert "the next kernel ran: 0" in alone.output


@pytest.mark.parametrize(("kind", "place"), [("assert", "copy"), ("trap", "queue"), ("misaligned", "driver")])
def test_a_fault_that_the_driver_misses(lab, kind, place):
    command = lab.programs / "aftermath", kind, place, lab.folder / "go"
    command[-1].touch()
    missed = lab.run(*command, LD_PRELOAD=str(lab.programs / "liblose_completions.so"))
    assert_as_alone(lab.launch(*command), {"missed": missed})
    assert "a preemption did not complete" in lab.log.read_text()
    assert "snapshot saved" in missed.errors


def test_after_an_attach_a_fault_in_a_last_instruction_fails_the_first_wait_and_has_its_thread(lab):
    program = lab.run(lab.programs / "window_store", lab.folder / "go", WARPSIGHT_LOG="info:log").wait_for("ready")
    lab.command("report", program.pid, "--gpu", "always", "--looks", "1")
    wait_until(lambda: "error barriers restored: 1" in (lab.folder / "log").read_text(), lambda: program.errors)
    (lab.folder / "go").touch()
    assert (program.status(), program.output) == (CUDA_ERROR, "ready\nresult: cudaErrorInvalidAddressSpace\n")
    assert "GPU fault: invalid-address-space in scatter at window_store.cu" in program.errors
    assert "thread (41,0,0)" in program.errors


@pytest.mark.parametrize("case", FRAMEWORKS)
def test_a_framework(lab, case):
    assert_as_alone(*run_in_every_way(lab, sys.executable, ROOT / "tests/programs/framework_faults.py", case))
