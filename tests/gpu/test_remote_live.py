"""The monitor and its clients, on a real GPU."""

import shutil

import pytest

from tests.contract.test_debugger import place
from tests.support.console import Console
from tests.support.debugging import converse, line
from tests.support.lab import CUDA_ERROR
from tests.support.remote import Monitor, other_machine

pytestmark = pytest.mark.alone


def test_a_remote_launch_is_synced_and_stops_at_a_breakpoint(lab):
    client = Monitor(lab).pair(other_machine(lab))
    (client.folder / "work").mkdir()
    shutil.copy(lab.programs / "debuggee", client.folder / "work")
    words = ("debug", "--host", "gpu", "--sync=work", "--", "./debuggee", "flow")
    transcript = converse(client, *words, commands=["tbreak flow", "run", "next", "continue"])
    assert place(transcript["run"])[:2] == ("flow", line("flow"))
    assert place(transcript["next"])[:2] == ("flow", line("call"))
    assert transcript["continue"]["ended"] == {"exit_code": 0}


def test_a_held_fault_is_announced_read_and_released(lab):
    monitor = Monitor(lab, web="0")
    client = monitor.pair(other_machine(lab))
    program, _ = lab.catch("load", "hold")

    def own_notices(state):
        return [one for one in state["notices"] if one["pid"] == program.pid and one["kernel"]]

    (notice,) = own_notices(monitor.wait_for_state(own_notices))
    assert (notice["held"], notice["kernel"], notice["device"]) == (True, "bad_load", 0)
    assert "bad_load" in monitor.ask_page(f"api/processes/{program.pid}/report", "POST")
    assert client.json("report", "--host", "gpu", program.pid)["faults"][0]["kernel"] == "bad_load"
    client.command("release", "--host", "gpu", program.pid)
    assert program.status() == CUDA_ERROR


def test_a_client_that_dies_at_a_breakpoint_leaves_the_program_right(lab):
    client = Monitor(lab).pair(other_machine(lab))
    program = lab.run(lab.programs / "worker", "sum").wait_for("ready")
    with Console(client, "attach", "--host", "gpu", program.pid) as console:
        console.ask("break mix")
        assert "Breakpoint 1" in console.ask("continue")
        console.process.kill()
    lab.wait_for_state(program.pid, "attachable")
    program.assert_unharmed()
    assert "wrong: 0\n" in program.output
