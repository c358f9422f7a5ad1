"""The debugger's scripts as an editor gives them: live with --gpu, and otherwise from the same tapes."""

import base64
import lzma
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from tests.contract.test_debugger import FLOW_TOTAL, STEPPED_BY_CUDA_GDB, lines
from tests.support.dap import FOCUS, Editor, Message, Refused
from tests.support.debugging import DEBUGGEE, SCRIPTS, TAPES, line
from tests.support.lab import Lab
from tests.support.scenarios import ROOT

pytestmark = pytest.mark.alone

SOURCE = {"path": str(ROOT / DEBUGGEE)}


@contextmanager
def attached(lab: Lab, script: str, *first_commands: str) -> Iterator[Editor]:
    tape, mode = lab.folder / "tape", SCRIPTS[script].mode
    if lab.is_gpu:
        program = lab.run(lab.programs / "debuggee", mode, options=["--wait-for-debugger"])
    else:
        tape.write_bytes(lzma.decompress((TAPES / f"{script}.xz").read_bytes()))
        program = lab.start("calls", options=["--wait-for-debugger"])
    program.wait_for("waits for a debugger")
    with Editor([lab.warpsight, "dap"], lab.environment | {"STANDIN_TAPE": str(tape)}) as editor:
        editor.begin("attach", processId=program.pid, initCommands=first_commands, sourceFolders=[str(ROOT)])
        yield editor
        editor.ask("disconnect")
    if lab.is_gpu:
        assert program.status() == 0, program.errors
        assert mode != "flow" or f"total: {FLOW_TOTAL}" in program.output
        return
    # An editor reads more than the console did when the tape was made, but it must make the same moves.
    misses = tape.with_suffix(".misses")
    assert [miss for miss in (misses.read_text().splitlines() if misses.exists() else []) if miss[:4] != "read"] == []
    program.assert_unharmed()


def run_to_stop(editor: Editor) -> Message:
    editor.ask("configurationDone")
    return editor.event("stopped")


def line_after(editor: Editor, command: str, **arguments: object) -> int:
    assert editor.move(command, **arguments)["reason"] == "step"
    return editor.stack()[0]["line"]


def test_stepping_in_visits_the_lines_that_cuda_gdb_does(lab: Lab) -> None:
    with attached(lab, "step", "set step-moves warp") as editor:
        wanted = {"name": "flow", "condition": "@blockIdx(0) && @threadIdx(1)", "hitCondition": "==1"}
        (pending,) = editor.ask("setFunctionBreakpoints", breakpoints=[wanted])["breakpoints"]
        assert (pending["verified"], pending["reason"]) == (False, "pending")
        stop = run_to_stop(editor)
        assert (stop["reason"], stop["hitBreakpointIds"]) == ("function breakpoint", [pending["id"]])
        found = editor.event("breakpoint")["breakpoint"]
        assert (found["verified"], found["source"]["path"], found["line"]) == (True, SOURCE["path"], line("flow"))
        assert not editor.event("breakpoint")["breakpoint"]["verified"]
        assert editor.event("changedCudaFocus")["focus"]["threadIdx"] == {"x": 1, "y": 0, "z": 0}
        assert [line_after(editor, "stepIn") for _ in STEPPED_BY_CUDA_GDB] == STEPPED_BY_CUDA_GDB
        assert [frame["name"] for frame in editor.stack()] == ["clamped (inlined)", "flow"]


def test_next_the_warp_watch_and_moves_from_the_debug_console(lab: Lab) -> None:
    with attached(lab, "next") as editor:
        editor.ask("setFunctionBreakpoints", breakpoints=[{"name": "flow"}])
        run_to_stop(editor)
        editor.ask("changeCudaFocus", focus={"type": "software", "threadIdx": {"x": 2}})
        assert "thread (2,0,0)" in editor.ask("threads")["threads"][0]["name"]
        (old,) = editor.stack()
        stepped = [line_after(editor, "next") for _ in range(7)]
        assert stepped == lines("call", "share", "barrier", "exchange", "branch", "even", "join")
        with pytest.raises(Refused, match="not one of this stop"):
            editor.scope(old)
        watched = editor.ask("warpsight/warpWatch", expressions="value", count=3)
        assert [row["value"] for row in watched["rows"]] == ["127", "130", "123"]
        editor.type(f"until {line('result')}")
        assert editor.event("continued")["allThreadsContinued"]
        assert (editor.event("stopped")["reason"], editor.type("value")) == ("step", "102")
        counters = []
        for command in ("stepIn", "next"):
            editor.move(command, granularity="instruction")
            counters.append(int(editor.stack()[0]["instructionPointerReference"], 16))
        assert counters[1] - counters[0] == 16
        editor.type("step 2")
        assert editor.event("stopped")["description"] == "The thread has exited"


def test_conditions_log_points_and_stepping_out(lab: Lab) -> None:
    with attached(lab, "breakpoints", "break twice<float>", "disable 1") as editor:
        log = {"line": line("exchange"), "logMessage": "me={me}", "condition": "me == 63"}
        bottom = {"line": line("bottom"), "condition": "@blockIdx(1,0,0) && @threadIdx(33,0,0)", "hitCondition": "==1"}
        editor.ask("setBreakpoints", source=SOURCE, breakpoints=[log, bottom])
        assert run_to_stop(editor)["reason"] == "breakpoint"
        assert "[block (1,0,0), thread (63,0,0)] me=63\n" in editor.printed("console")
        frames = editor.stack()
        assert [frame["line"] for frame in frames] == lines("bottom", "recurse", "recurse", "odd")
        assert editor.type("n", frames[2]) == "3"
        editor.type("finish", frames[2])
        editor.event("stopped")
        assert editor.unfold(editor.scope(editor.stack()[0]))["(returned)"]["value"] == "6"
        editor.ask("setBreakpoints", source=SOURCE, breakpoints=[])
        editor.ask("setFunctionBreakpoints", breakpoints=[{"name": "clamped", "hitCondition": "==1"}])
        editor.move("continue")
        assert editor.stack()[0]["line"] == line("inlined")
        editor.move("stepOut")
        assert editor.stack()[0]["name"] == "flow"


def test_variables_registers_and_memory_are_written(lab: Lab) -> None:
    with attached(lab, "values") as editor:

        def assign(parent: Message, name: str, value: str) -> str:
            reference = parent["variablesReference"]
            return editor.ask("setVariable", variablesReference=reference, name=name, value=value)["value"]

        editor.ask("setBreakpoints", source=SOURCE, breakpoints=[{"line": line("store")}])
        run_to_stop(editor)
        editor.ask("changeCudaFocus", focus={"type": "hardware", "lane": 3})
        inner, _, kernel = editor.stack()
        scope = editor.scope(kernel)
        variables = editor.unfold(scope)
        assert (variables["small"]["value"], variables["letter"]["value"]) == ("-9", "100 'd'")
        assert assign(scope, "small", "-7") == "-7"
        assign(editor.unfold(variables["particle"])["<Base>"], "id", "500")  # The tape reads it back only later.
        assert assign(variables["flags"], "level", "-8") == "-8"
        changed = editor.ask("setExpression", expression="half", value="0.1", frameId=kernel["id"])
        assert changed["value"] == "0.099975586"
        assert assign(editor.unfold(variables["tile"])["[1]"], "[0]", "tile[1][0] + 8") == "9"
        assert editor.type("table[3] = 1", kernel) == "1"
        assert editor.type("out[100] = 1000000", kernel) == "1000000"
        read = editor.ask("readMemory", memoryReference=variables["out"]["memoryReference"], offset=400, count=4)
        assert base64.b64decode(read["data"]) == struct.pack("i", 1000000)
        assert editor.type("particle.id", inner) == "500"
        assert assign(editor.scope(inner), "doubled", "70") == "70"
        for register in ("$R0", "$P0", "$UR4"):
            editor.ask("setExpression", expression=register, value=register, frameId=inner["id"])
        editor.move("stepOut", threadId=FOCUS)
        assert editor.unfold(editor.scope(editor.stack()[0]))["(returned)"]["value"] == "70"
        editor.ask("setFunctionBreakpoints", breakpoints=[{"name": "weighed"}])
        editor.move("continue")
        assert editor.type("mass") == "4.5"
