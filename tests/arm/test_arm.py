"""What depends on the instruction set, in the build for aarch64. `./dev arm` runs it under qemu-user."""

import pytest

from tests.support.host import lines_in, marks
from tests.support.lab import BUILD, CUDA_ERROR
from tests.support.ranks import nccl_dump
from tests.support.scenarios import FIXTURES, SCENARIOS

LAUNCHER = "tests/support/standin/launcher.cpp"


@pytest.fixture(autouse=True)
def arm_programs(lab):
    assert lab.warpsight.read_bytes()[18] == 183, "this is not the build for aarch64"
    lab.programs = BUILD / "tests"
    lab.environment["LD_LIBRARY_PATH"] = f"{BUILD}/tests/standin:{BUILD}/lib/warpsight/symbols"


@pytest.mark.parametrize("name", ["load", "stuck", "assert", "thrust", "twelve-deep-debug"])
def test_a_dump_is_read(lab, name):
    report = lab.json("report", SCENARIOS[name].dump)
    assert (bool(report["faults"]), bool(report["kernels"])) == (bool(SCENARIOS[name].faults), True)


def test_a_snapshot_of_an_x86_host_is_read(lab):
    assert (
        "int64[8, 64], made at bad_token.py:14" in lab.command("report", FIXTURES / "details-1/token.core.zst").stdout
    )


@pytest.mark.parametrize("program", ["standin_program", "standin_program_linked"])
def test_a_hung_program_is_read_and_carries_on(lab, program):
    running = lab.start("calls", "more-calls", program=program).wait_for("ready")
    assert lab.json("report", running.pid)["kernels"][0]["name"] == "three_callers"
    running.assert_unharmed()
    assert "later: 0" in running.output


@pytest.mark.parametrize("build", ["optimised", "plain"])
def test_a_launch_has_its_stack(lab, build):
    dump = SCENARIOS["stuck"].dump
    name = lab.json("report", dump)["kernels"][0]["mangled"]
    program = lab.run(lab.programs / f"standin_launcher_{build}", name, STANDIN_DUMP=str(dump)).wait_for("ready")
    report = lab.json("report", program.pid)
    assert lines_in(report["kernels"][0]["launch"]["sites"][0]["frames"], LAUNCHER) == marks(
        LAUNCHER, "launch", "step", "main"
    )
    assert lines_in(report["host_threads"][0]["frames"], LAUNCHER) == marks(LAUNCHER, "synchronize")


def test_nccls_arguments_pass_through(lab):
    program = lab.run(lab.programs / "nccl_program", STANDIN_DUMP=str(nccl_dump(lab))).wait_for("ready")
    (world,) = lab.json("report", program.pid)["collectives"]["communicators"]
    assert (world["rank"], world["size"], [call["count"] for call in world["calls"]]) == (1, 2, [5, 7])
    program.assert_unharmed()


def test_a_fault_is_held_and_the_program_then_gets_its_error(lab):
    """qemu-user refuses the clone with which the agent starts the automatic report, so the test asks for one."""
    program = lab.start("load", "more-calls", options=["--on-fault", "hold"]).wait_for("ready")
    lab.wait_for_state(program.pid, "held")
    assert lab.json("report", program.pid)["faults"][0]["kernel"] == "bad_load"
    lab.command("release", program.pid)
    assert program.status(60) == CUDA_ERROR
    assert "later: 700" in program.output


def test_a_failing_call_is_caught(lab):
    commands = ["-ex", "catch api-error", "-ex", "run", "--batch", "--", lab.programs / "standin_program", "api-error"]
    assert "returned" in lab.command("debug", *commands, STANDIN_DUMP=str(SCENARIOS["calls"].dump)).stdout


def test_inject_says_why_not(lab):
    program = lab.launch(lab.programs / "standin_program", STANDIN_DUMP=str(SCENARIOS["calls"].dump)).wait_for("ready")
    assert "only on x86-64" in lab.refusal("report", "--inject", program.pid)
