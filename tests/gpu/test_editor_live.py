"""What only a real GPU can show of the debug adapter."""

import base64
import struct

import pytest

from tests.support.dap import Editor
from tests.support.debugging import DEBUGGEE, line
from tests.support.lab import Lab
from tests.support.scenarios import ROOT

pytestmark = pytest.mark.alone


def test_a_breakpoint_is_set_while_the_kernel_runs_and_memory_is_written(lab: Lab) -> None:
    with Editor([lab.warpsight, "dap"], lab.environment) as editor:
        editor.begin("launch", program=str(lab.programs / "debuggee"), args=["spin"], sourceFolders=[str(ROOT)])
        editor.ask("configurationDone")
        editor.wait_for_output("stdout", "ready")
        editor.ask("setBreakpoints", source={"path": str(ROOT / DEBUGGEE)}, breakpoints=[{"line": line("released")}])
        assert editor.move("pause")["reason"] == "pause"
        flag = editor.ask("evaluate", expression="released", context="watch")["memoryReference"]
        editor.ask("writeMemory", memoryReference=flag, data=base64.b64encode(struct.pack("i", 2)).decode())
        assert editor.move("continue")["reason"] == "breakpoint"
        assert editor.stack()[0]["line"] == line("released")
        editor.ask("continue", threadId=1)
        assert editor.event("exited") == {"exitCode": 0}
        assert "total: 64" in editor.printed("stdout")


def test_break_on_launch_and_an_instruction_breakpoint(lab: Lab) -> None:
    with Editor([lab.warpsight, "dap"], lab.environment) as editor:
        editor.begin("launch", program=str(lab.programs / "debuggee"), args="flow", breakOnLaunch=True)
        editor.ask("configurationDone")
        editor.event("stopped")
        (frame,) = editor.stack()
        assert (frame["name"], frame["line"]) == ("flow", line("flow"))
        here = frame["instructionPointerReference"]
        editor.ask("setInstructionBreakpoints", breakpoints=[{"instructionReference": here, "offset": 16}])
        assert editor.move("continue")["reason"] == "instruction breakpoint"
        assert int(editor.stack()[0]["instructionPointerReference"], 16) == int(here, 16) + 16


def test_a_data_breakpoint_stops_at_the_write(lab: Lab) -> None:
    with Editor([lab.warpsight, "dap"], lab.environment) as editor:
        editor.begin("launch", program=str(lab.programs / "debuggee"), args="flow", breakOnLaunch=True)
        editor.ask("configurationDone")
        editor.event("stopped")
        frame = editor.stack()[0]
        editor.type("set var ring[40] = -1", frame)
        place = editor.ask("dataBreakpointInfo", frameId=frame["id"], name="ring[40]")["dataId"]
        editor.ask("setDataBreakpoints", breakpoints=[{"dataId": place}])
        assert editor.move("continue")["reason"] == "data breakpoint"
        frame = editor.stack()[0]
        values = [editor.ask("evaluate", expression=one, frameId=frame["id"]) for one in ("ring[40]", "threadIdx.x")]
        assert [value["result"] for value in values] == ["80", "40"]
        editor.ask("setDataBreakpoints", breakpoints=[])
        editor.ask("continue", threadId=1)
        assert editor.event("exited") == {"exitCode": 0}


def test_a_full_gpu_is_a_few_threads(lab: Lab) -> None:
    program = lab.run(lab.programs / "hangs", "full", "8").wait_for("ready")
    with Editor([lab.warpsight, "dap"], lab.environment) as editor:
        editor.begin("attach", processId=program.pid, stopOnAttach=True)
        editor.ask("configurationDone")
        editor.event("stopped")
        assert 2 <= len(editor.ask("threads")["threads"]) < 50
        page = editor.ask("warpsight/info", page="warps", start=100, count=40)
        assert (len(page["rows"]), page["total"] > 1000) == (40, True)
        editor.ask("disconnect")
    assert program.status() == 0
