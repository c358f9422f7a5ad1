"""The debug adapter on the stand-in: starting, pausing and leaving, launch files, and damaged messages."""

import json
import os
import random
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.support.dap import FOCUS, Editor, Refused, framed
from tests.support.lab import CUDA_ERROR, Lab, is_running, wait_until
from tests.support.scenarios import FIXTURES, ROOT, SCENARIOS

VALUES = str(FIXTURES / "values.core.gz")
STANDIN = {"STANDIN_DUMP": str(SCENARIOS["calls"].dump), "STANDIN_SCRIPT": ""}


def editor_in(lab: Lab, **variables: str) -> Editor:
    return Editor([lab.warpsight, "dap"], lab.environment | variables)


def stop_in(editor: Editor, request: str, **configuration: object) -> dict:
    editor.begin(request, **configuration)
    editor.ask("configurationDone")
    return editor.event("stopped")


def run_to_end(lab: Lab, **configuration: object) -> Editor:
    with editor_in(lab, OLD="old", GONE="here") as editor:
        editor.begin("launch", cwd=str(lab.folder), **configuration)
        editor.ask("configurationDone")
        editor.event("terminated")
    return editor


def test_a_running_gpu_takes_breakpoints_pauses_and_is_left_running(lab: Lab) -> None:
    program = lab.start("calls").wait_for("ready")
    with editor_in(lab) as editor:
        assert stop_in(editor, "attach", processId=f"{program.pid}:name")["reason"] == "pause"
        assert editor.event("progressStart")["progressId"] == editor.event("progressEnd")["progressId"]
        editor.ask("continue", threadId=FOCUS)
        wait_until(lambda: "resume 0" in lab.journal(program), "the GPU to run")
        assert editor.ask("threads")["threads"] == [{"id": FOCUS, "name": "GPU"}]
        with pytest.raises(Refused, match="notStopped"):
            editor.stack()
        wanted = [{"name": "three_callers", "hitCondition": hits} for hits in ("%3", "> 2", "<3")]
        answers = editor.ask("setFunctionBreakpoints", breakpoints=wanted)["breakpoints"]
        assert [answer["verified"] for answer in answers] == [True, True, False]
        assert editor.ask("setFunctionBreakpoints", breakpoints=wanted[1:2])["breakpoints"] == answers[1:2]
        wait_until(lambda: lab.journal(program)[-1] == "resume 0", "the GPU to run again")
        assert editor.move("pause")["reason"] == "pause"
        assert [message.get("event") for message in editor.received].count("stopped") == 2
        (row,) = json.loads(editor.type("info breakpoints --json"))["rows"]
        assert row["ignore"] == 2
        with pytest.raises(Refused, match=r"there is no k here|k is unknown"):
            editor.type("k")
        editor.ask("continue", threadId=FOCUS)
        editor.ask("disconnect")
    program.assert_unharmed()


def test_a_data_breakpoint_is_set_from_a_variable_and_keeps_its_place_when_its_condition_changes(lab):
    program = lab.start("calls-debug").wait_for("ready")
    with editor_in(lab) as editor:
        stop_in(editor, "attach", processId=program.pid)
        frame = editor.stack()[0]
        registers = editor.scope(frame, 2)["variablesReference"]
        info = editor.ask("dataBreakpointInfo", variablesReference=registers, name="$R4")
        assert (info["description"], info["accessTypes"]) == ("$R4", ["write"])
        refusal = editor.ask("dataBreakpointInfo", frameId=frame["id"], name="$R4 = 1")
        assert refusal == {"dataId": None, "description": "$R4 = 1 would change the program; == compares"}
        wanted = [{"dataId": info["dataId"]}, {"dataId": info["dataId"], "accessType": "read"}, {"dataId": "7"}]
        answers = editor.ask("setDataBreakpoints", breakpoints=wanted)["breakpoints"]
        assert [answer["verified"] for answer in answers] == [True, False, False]
        editor.ask("continue", threadId=FOCUS)
        editor.move("pause")
        editor.ask("setDataBreakpoints", breakpoints=[wanted[0] | {"condition": "$R4 > 3"}])
        (row,) = json.loads(editor.type("info breakpoints --json"))["rows"]
        assert (row["kind"], row["where"], row["condition"]) == ("watch", "$R4", "$R4 > 3")
        assert "It follows block" in editor.printed("console")
        editor.ask("disconnect")
    program.assert_unharmed()


@pytest.mark.parametrize("how", ["closes", signal.SIGTERM, signal.SIGKILL])
def test_however_the_editor_goes_the_program_runs_on(lab: Lab, how: str | int) -> None:
    program = lab.start("calls").wait_for("ready")
    editor = editor_in(lab)
    stop_in(editor, "attach", processId=program.pid)
    editor.to_adapter.close() if how == "closes" else editor.process.send_signal(how)
    assert editor.process.wait(30) == (-how if how == signal.SIGKILL else 0)
    program.assert_unharmed()


def test_a_held_fault_is_explained_and_cannot_be_continued(lab: Lab) -> None:
    program, report = lab.catch("load", "hold")
    with editor_in(lab) as editor:
        assert stop_in(editor, "attach", processId=program.pid, stopOnAttach=False)["reason"] == "exception"
        assert editor.ask("exceptionInfo", threadId=FOCUS)["exceptionId"] == report["faults"][0]["kind"]
        with pytest.raises(Refused, match="cannot go on"):
            editor.ask("next", threadId=FOCUS)
    assert program.status() == CUDA_ERROR


def test_the_end_of_an_attached_program_ends_the_session(lab: Lab) -> None:
    program = lab.start("calls").wait_for("ready")
    with editor_in(lab) as editor:
        stop_in(editor, "attach", processId=program.pid)
        program.signal(signal.SIGKILL)
        editor.event("terminated")
        assert "has ended" in editor.printed("console")


@pytest.mark.parametrize("by_filter", [False, True])
def test_a_launched_program_stops_at_a_failing_call_and_ends_with_the_session(lab: Lab, by_filter: bool) -> None:
    with editor_in(lab) as editor:
        program = {"program": str(lab.programs / "standin_program"), "args": ["api-error"], "environment": STANDIN}
        editor.begin("launch", onAPIError="hide" if by_filter else "stop", **program)
        editor.ask("setExceptionBreakpoints", filters=["api-error"] if by_filter else [])
        editor.ask("configurationDone")
        assert editor.event("stopped")["reason"] == "exception"
        assert "cudaErrorInvalidDevice" in editor.ask("exceptionInfo", threadId=FOCUS)["description"]
        pid = editor.event("process")["systemProcessId"]
        editor.ask("disconnect")
    assert not is_running(pid)


@pytest.mark.parametrize("is_debugged", [True, False])
def test_a_launched_program_prints_as_it_goes_and_exits(lab: Lab, is_debugged: bool) -> None:
    with editor_in(lab, **STANDIN) as editor:
        editor.begin("launch", program=str(lab.programs / "standin_program"), noDebug=not is_debugged)
        editor.ask("configurationDone")
        editor.wait_for_output("stdout", "ready\n")
        pid = editor.event("process")["systemProcessId"]
        assert lab.row(pid)["state"] == ("attached" if is_debugged else "attachable")
        os.kill(pid, signal.SIGUSR1)
        assert editor.event("exited") == {"exitCode": 0}
        assert editor.printed("stdout") == "ready\nresult: cudaSuccess\n"


def test_a_launched_program_that_is_let_go_can_still_print(lab: Lab) -> None:
    os.mkfifo(lab.folder / "gate")
    with editor_in(lab) as editor:
        script = "read line <gate; head -c 1000000 /dev/zero && touch done"
        editor.begin("launch", program="sh", args=["-c", script], cwd=str(lab.folder))
        editor.ask("configurationDone")
        progress = editor.event("progressStart")
        editor.ask("cancel", progressId=progress["progressId"])
        assert (editor.event("stopped")["reason"], editor.stack()) == ("pause", [])
        editor.ask("disconnect", terminateDebuggee=False)
    (lab.folder / "gate").write_text("\n")
    wait_until((lab.folder / "done").exists, "the program to finish")


def test_a_launch_file_for_nvidias_extension(lab: Lab) -> None:
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)])); sys.exit('é')"
    (lab.folder / "show.py").write_text(show)
    (lab.folder / "vars").write_bytes(b'\xef\xbb\xbf# note\r\nexport A="x y"\r\nB = 1\r\nunset GONE\r\n')
    editor = run_to_end(
        lab,
        program=sys.executable,
        args="show.py 'a b' $A 2>&1",
        environment=[{"name": "B", "value": "2"}, {"name": "LD_PRELOAD", "value": "libm.so.6"}],
        envFile="vars",
        breakOnLaunch=True,
        initCommands=["set pagination off", "handle SIGUSR1 nostop", "echo hello", "run"],
        logFile=str(lab.folder / "log"),
        debuggerPath="/usr/local/cuda/bin/cuda-gdb",
    )
    shown, last = sorted(editor.printed("stdout").splitlines())
    arguments, folder, variables = json.loads(shown)
    assert (arguments, folder, last) == (["a b", "x", "y"], str(lab.folder), "é")
    assert [variables.get(name) for name in ("A", "B", "OLD", "GONE")] == ["x y", "2", "old", None]
    assert re.fullmatch(r"libm.so.6:.*agent.so", variables["LD_PRELOAD"])
    assert editor.event("exited") == {"exitCode": 1}
    assert "'debuggerPath' is ignored.\nhello\n" in editor.printed("console")
    assert re.findall(r"'(\w+).*' was passed over", editor.printed("stderr")) == ["handle", "run"]
    assert '"event":"exited"' in (lab.folder / "log").read_text()
    assert (lab.folder / "log").stat().st_mode & 0o77 == 0


def test_a_list_of_arguments_stays_text(lab: Lab) -> None:
    words = ["%s|", "$OLD", "a b", "; exit 3", '"', ""]
    assert run_to_end(lab, program="printf", args=words).printed("stdout") == '$OLD|a b|; exit 3|"||'


def test_a_wrong_configuration_is_named_and_can_be_given_again(lab: Lab) -> None:
    with editor_in(lab) as editor:
        with pytest.raises(Refused, match="'initialize' must come first"):
            editor.ask("attach", dump=VALUES)
        editor.ask("initialize")
        for request, configuration, cause in [
            ("launch", {}, "'program' is missing"),
            ("launch", {"program": "no-such-program"}, "cannot run no-such-program"),
            ("launch", {"program": "true", "cwd": "/no/such"}, "/no/such does not exist"),
            ("launch", {"program": "true", "args": 3}, "'args' must be a list"),
            ("launch", {"program": "true", "envFile": str(lab.folder)}, "cannot read the envFile"),
            ("launch", {"program": "true", "onAPIError": "halt"}, "hide, ignore or stop"),
            ("attach", {}, "either 'processId' or 'dump'"),
            ("attach", {"processId": "${command:cuda.pickProcess}"}, "not a pid"),
            ("attach", {"processId": os.getpid()}, "warpsight run|CUDA"),
            ("attach", {"dump": __file__}, "dump"),
            ("stackTrace", {"threadId": 1}, "must come first"),
        ]:
            with pytest.raises(Refused, match=cause):
                editor.ask(request, **configuration)
        editor.ask("attach", dump=VALUES)


def test_damaged_messages_get_errors_and_the_session_goes_on(lab: Lab) -> None:
    def body(text: bytes) -> bytes:
        return b"Content-Length: %d\r\n\r\n%s" % (len(text), text)

    with editor_in(lab) as editor:
        stop_in(editor, "attach", dump=VALUES)
        for damage, cause in [
            (body(b"{no"), "not JSON"),
            (body(b'{"seq": "\xff"}'), "not JSON"),
            (body(b"[" * 100000), "nested more than"),
            (framed({str(n): 0 for n in range(20000)}), "more than 10,000"),
            (framed([]), "not a JSON object"),
            (framed({"type": "request"}), "'seq' is missing"),
            (body(b" " * (5 << 20)), "the limit is 4.0 MiB"),
            (b"Content-Length: -1\r\n\r\n{}", "must begin with"),
            (b"x" * 5000, "must begin with"),
        ]:
            editor.to_adapter.write(damage)
            assert cause in editor.response(0)["message"]
            assert editor.type("depth") == "1"
        editor.to_adapter.write(
            editor.message("threads")
            + editor.message("stackTrace", threadId=FOCUS)
            + editor.message("cancel", requestId=editor.seq)
        )
        assert editor.response(editor.seq - 1)["message"] == "cancelled"
        editor.to_adapter.write(b"Content-Length: 99999999999\r\n\r\n")
        assert "the limit is" in editor.response(0)["message"]


def test_every_request_is_documented_and_answers_any_arguments(lab: Lab) -> None:
    code = "".join(path.read_text() for path in sorted(ROOT.glob("src/ui/dap/*_requests.cpp")))
    commands = sorted(set(re.findall(r'handle<.*?>\("([\w/]+)"', code)))
    assert [name for name in commands if f"`{name}`" not in (ROOT / "docs/editors.md").read_text()] == []
    names = sorted(set(re.findall(r'>\("(\w+)"\)', code)) - {"host"})
    numbers = [0, 1, 1, 2, 3, -1, 2**31, 2**63, 2**64 - 1]
    texts = ["", "0x0", "`", "warps", "out[0]@999999999", "[1]", "{", "é😀", "1@shared:0", "particle", "`p"]
    chance = random.Random(1)

    def value(name: str, depth: int) -> object:
        if name in ("source", "focus", "format", "breakpoints", "filterOptions") and depth < 2:
            return [arguments(depth + 1)] if name.endswith("s") else arguments(depth + 1)
        is_text = re.search("(?i)expression|text|memoryRef|nRef|name|path|data|page|value|filter|condition|log", name)
        return chance.choice([1.5, True, [], {}] if chance.random() < 0.03 else texts if is_text else numbers)

    def arguments(depth: int) -> dict:
        return {name: value(name, depth) for name in names if chance.random() < 0.6}

    with editor_in(lab, WARPSIGHT_NVDISASM="/bin/false") as editor:
        stop_in(editor, "attach", dump=VALUES)
        editor.unfold(editor.scope(editor.stack()[2]))
        answers = []
        for command in [name for name in commands if name != "disconnect"] * 25:
            editor.to_adapter.write(editor.message(command, **arguments(0)))
            answers.append(editor.response(editor.seq)["success"])
        assert 50 < sum(answers) < len(answers)


def test_an_editor_on_windows_gets_its_own_paths(lab: Lab) -> None:
    with editor_in(lab) as editor:
        folders = {"/tmp/warpsight": "c:\\src\\app"}
        stop_in(editor, "attach", dump=VALUES, editorIsRemote=True, sourceFileMap=folders)
        assert editor.stack()[0]["source"]["path"] == "C:\\src\\app\\tests\\programs\\debuggee.cu"


def test_the_manual_has_every_attribute_of_the_extension() -> None:
    manifest = json.loads(Path(ROOT / "editors/vscode/package.json").read_text())
    requests = manifest["contributes"]["debuggers"][0]["configurationAttributes"].values()
    names = {name for request in requests for name in request["properties"]}
    assert {name for name in names if f"`{name}`" not in (ROOT / "docs/editors.md").read_text()} == set()
    assert f"VERSION {manifest['version']}" in (ROOT / "CMakeLists.txt").read_text()


def test_the_hosts_frames_at_the_launch_follow_the_kernels(lab):
    with editor_in(lab) as editor:
        stop_in(editor, "attach", dump=str(FIXTURES / "details-1/token.core.zst"))
        answer = editor.ask("stackTrace", threadId=FOCUS)
        label, *host = answer["stackFrames"][len(editor.stack()) :]
        assert (label["name"], label["presentationHint"]) == ("Kernel launched by", "label")
        assert (host[-1]["name"], host[-1]["source"]["name"], host[-1]["line"]) == ("<module>", "bad_token.py", 16)
        assert (host[0]["presentationHint"], "presentationHint" in host[-1]) == ("subtle", False)
        assert editor.ask("scopes", frameId=host[-1]["id"])["scopes"] == []
        page = editor.ask("stackTrace", threadId=FOCUS, startFrame=answer["totalFrames"] - 1, levels=20)
        assert [frame["line"] for frame in page["stackFrames"]] == [16]
