"""The console, in a real terminal and in batches, on dumps and on the stand-in."""

import gzip
import json
import re
import signal
import subprocess

import pytest

from tests.support.console import PROMPT, Console
from tests.support.debugging import converse, line
from tests.support.lab import CUDA_ERROR, is_running, wait_until
from tests.support.scenarios import FIXTURES, ROOT, SCENARIOS, SOURCE_MAP

VALUES = FIXTURES / "values.core.gz"


def ask_dump(lab, *commands, dump=VALUES, status=0):
    return converse(lab, "attach", dump, *SOURCE_MAP, commands=commands, status=status)


def debug_standin(lab, *arguments, commands, status=0, script=""):
    settings = {"STANDIN_DUMP": str(SCENARIOS["calls"].dump), "STANDIN_SCRIPT": script}
    program = lab.programs / "standin_program"
    return converse(lab, "debug", "--", program, *arguments, commands=commands, status=status, **settings)


def test_history_completion_and_repetition_in_a_terminal(lab):
    with Console(lab, "attach", VALUES, *SOURCE_MAP) as console:
        assert "GPU fault: illegal-address" in console.greeting
        assert "$1 = 4.5" in console.ask("pri\tparticle.ma\t")
        assert "$2 = 4.5" in console.ask("\x1b[A")
        assert "relay" in console.ask("up")
        assert "@values" in console.ask("")
        console.type("info l\t")
        assert "lanes" in console.read_until("locals")
        console.read_until(PROMPT)
        console.interrupt()
        assert "\\033sight" in console.ask("p label")
        assert console.ask("p 1 + (2 * ").splitlines()[:2] == ["  1 + (2 *", "          ^"]
    assert console.process.returncode == 0
    assert b"\x1b[1m" in console.raw
    with Console(lab, "attach", VALUES, NO_COLOR="1") as console:
        assert "a value is missing" in console.ask("\x1b[A")
    assert b"\x1b[1m" not in console.raw


def cuda_gdb_frames(dump, thread):
    """For each frame: its function, its line, and its variables."""
    commands = [f"target cudacore {dump}", "set print frame-arguments none", "set width 0", f"cuda thread {thread}"]
    words = [word for command in [*commands, "echo @@\\n", "bt full"] for word in ("-ex", command)]
    shown = subprocess.run(["cuda-gdb", "-batch", *words], capture_output=True, text=True, timeout=120).stdout
    frames = []
    for text in re.split(r"^#\d+ +", shown.split("@@")[1], flags=re.M)[1:]:
        name, number = re.match(r"(?:0x\w+ in )?([\w:]+).*?(?::(\d+))?$", text, re.M).groups()
        frames.append((name, number and int(number), dict(re.findall(r"^ +(\w+) = (.*)", text, re.M))))
    return frames


@pytest.mark.parametrize(
    ("name", "thread"), [("values", 0), ("values", 29), ("twelve-deep-debug", 0), ("assert-debug", 0)]
)
def test_stacks_and_locals_are_those_of_cuda_gdb(lab, name, thread):
    dump = lab.folder / "core"
    dump.write_bytes(gzip.decompress((FIXTURES / f"{name}.core.gz").read_bytes()))
    thread = thread or ask_dump(lab, "frame", dump=dump)["frame"]["focus"]["thread"][0]
    theirs = cuda_gdb_frames(dump, thread)
    commands = [f"cuda thread {thread}", "bt", *(c for n in range(len(theirs)) for c in (f"frame {n}", "info locals"))]
    ours = ask_dump(lab, *commands, dump=dump)
    assert [(frame["function"], frame["line"]) for frame in ours["bt"]["frames"]] == [frame[:2] for frame in theirs]
    for index, (_, _, variables) in enumerate(theirs):
        for variable, value in variables.items():
            tidied = value.replace("__b_4Base", "<Base>").replace("_ZN6Colour6kGreenE", "Colour::kGreen")
            assert ours.variables(index=index)[variable] == tidied.replace("optimized", "optimised"), variable


EXPRESSIONS = {
    "lane * 2 + 1": "11",
    "small / 2 == -7 && letter == 'f'": "true",
    "quad": "{x = 5, y = 2, z = 3, w = 4}",
    "half * 2 + brain + tiny + coarse": "-47.125",
    "flags.level - 1u": "4294967292",
    "alias.id + (&particle)->position.z": "110",
    "particle.colour == Colour::kGreen ? sign : kPlus": "kMinus",
    "(Colour)6": "Colour::kBlue",
    "((geometry::Particle*)&alias)->mass": "4.5",
    "in_tile[0]@3": "{1, 1.25, 1.5}",
    "tile[1]": "{1, 1.25, 1.5, 1.75}",
    "&tile[1][2]": "(@shared float *) 0x418",
    "*(@shared float*)0x404": "0.25",
    "*(@parameter int*)0x220": "7",
    "*(float2*)&particle.position": "{x = 1, y = 2}",
    "table[lane % 4] + geometry::generation + ::managed_total": "71",
    "weights": "{0.5, 1.5, -2.25}",
    "out[0]@12": "{0 <repeats 12 times>}",
    "threadIdx": "{x = 5, y = 0, z = 0}",
    "blockDim.x * gridDim.x + warpSize": "64",
    "@threadIdx(5,0,0) && !@blockIdx(1)": "true",
    "sizeof(Particle) + sizeof quad": "40",
    "$R1 == $sp && $UR63 + $P0 >= 0": "true",
    "*target": "<unreadable: no memory at 0x0>",
    "*(int*)0x7000000000": "<not in this dump>",
    "($mine = lane + 1) + $mine": "12",
    "$1 + $": "23",
}


def test_expressions(lab):
    transcript = ask_dump(lab, "cuda thread (5,0,0)", "frame 2", *(f"print {text}" for text in EXPRESSIONS))
    assert {text: transcript.value(text) for text in EXPRESSIONS} == EXPRESSIONS
    assert transcript["print quad"]["text"] == ["$3 = {x = 5, y = 2, z = 3, w = 4}"]


def test_variables_that_were_spilled_to_the_stack(lab):
    variables = ask_dump(lab, "cuda thread 7", "info locals", dump=FIXTURES / "spills.core.gz").variables()
    assert variables == {name: str(n * (2**32 + 7)) for n, name in enumerate("abcdefghijkl", 1)}


def test_one_missing_value_hides_no_other(lab):
    assert ask_dump(lab, "up", "info locals").variables()["result"] == "<optimised out>"
    lab.command("snapshot", VALUES, "-o", "small.core")
    transcript = ask_dump(lab, "frame 2", "info args", "print alias.mass", "print table", dump="small.core")
    arguments = transcript.variables("info args")
    assert arguments["label"].endswith(" <not in this dump>")
    assert arguments["settings"] == "{steps = 7, scale = 0.125}"
    assert (transcript.value("alias.mass"), transcript.value("table")) == ("4.5", "<not in this dump>")


@pytest.mark.parametrize(
    ("command", "position", "problem"),
    [
        ("bakctrace", 0, "the nearest is 'backtrace'"),
        ("info warsp", 0, "the nearest is 'warps'"),
        ("de", 0, "detach, delete"),
        ("print depth + nothing", 8, "there is no nothing here"),
        ("print particle.size", 9, "has no member size"),
        ("print depth / (depth - depth)", 6, "divides by zero"),
        ("print depth depth", 6, "an operator is missing"),
        ("print twice(3)", 5, "cannot be called"),
        ("print " + "(" * 200 + "1", 101, "nested more than 100"),
        ("print/q 1", 1, "not a format"),
        ("cuda block x", 6, "X,Y,Z is needed"),
        ("info warps colour 3", 0, "not a column"),
    ],
)
def test_a_mistake_is_pointed_at_and_the_session_goes_on(lab, command, position, problem):
    transcript = ask_dump(lab, command, "print 1", status=1)
    assert problem in transcript[command]["error"]
    assert transcript[command]["mistake"]["position"] == position
    assert transcript.value("1") == "1"


def test_a_dump_is_read_only(lab):
    commands = ("continue", "next", "break relay", "print depth = 1", "kill")
    assert all("dump" in error for error in map(ask_dump(lab, *commands, status=1).errors.get, commands))


def test_the_info_pages(lab):
    pages = ("devices", "contexts", "modules", "functions kernel=true", "kernels", "blocks", "threads", "lanes")
    commands = (*(f"info cuda {page}" for page in pages), "info warps block 1,0,0 thread=(32,0,0)", "info args")
    transcript = ask_dump(lab, *commands, dump=SCENARIOS["calls"].dump)
    report = lab.json("report", SCENARIOS["calls"].dump)
    (kernel,) = report["kernels"]
    rows = {command.split()[2]: transcript[command].get("rows") for command in commands[:-1]}
    assert rows["devices"][0]["name"] == report["devices"][0]["name"]
    assert rows["contexts"][0]["watchdog"] is None
    assert "lines" in {row["debug_info"] for row in rows["modules"]}
    assert kernel["name"] in {row["function"] for row in rows["functions"]}
    assert [(row["kernel"], row["grid_dim"]) for row in rows["kernels"]] == [(kernel["name"], kernel["grid_dim"])]
    assert len(rows["blocks"]) == kernel["grid_dim"][0]
    assert [row["threads"] for row in rows["threads"]] == [group["threads"] for group in kernel["groups"]]
    assert [row["lane"] for row in rows["lanes"] if row["focus"]] == [transcript.answers[0]["focus"]["thread"][0]]
    assert [(row["block"], row["thread"]) for row in rows["block"]] == [([1, 0, 0], [32, 0, 0])]
    one = lab.command("attach", VALUES, "-batch", "-ex", "info grids --json").stdout.splitlines()[-1]
    assert json.loads(one)["rows"][0]["kernel"] == "values"


def test_memory_registers_source_and_disassembly(lab):
    commands = ("x/2fw &particle.position", "x/3xb &particle", "x", "info registers R1 p0", "list", "l relay", "disas")
    transcript = ask_dump(lab, *commands, "p/x $R1")
    assert transcript[commands[0]]["text"][0].split()[1:] == ["1", "2"]
    assert transcript[commands[1]]["text"][0].split()[1:] == ["0x64", "0x00", "0x00"]
    assert transcript["x"]["text"][0].split()[1:] == ["0x00", "0x00", "0x00"]
    assert transcript[commands[3]]["rows"][0]["hex"] == transcript["p/x $R1"]["value"]
    assert any(text.startswith(f"{line('store')} ") and "@store" in text for text in transcript["list"]["text"])
    assert any("@relay" in text for text in transcript["l relay"]["text"])
    listing = transcript["disas"]["text"]
    assert any("@store" in text for text in listing)
    assert any(text.startswith("*>") and "LD.E" in text for text in listing)


def test_commands_come_from_files_as_editors_save_them_and_from_pipes(lab):
    (lab.folder / "script").write_bytes(b"\xef\xbb\xbfset pagination off\r\n# a comment\r\n\r\n  p 6 * 7 \r\n")
    assert lab.command("attach", VALUES, "--batch", "-x", "script").stdout.endswith("$1 = 42\n")
    (lab.folder / "wide").write_text("p 1", encoding="utf-16")
    assert "not UTF-8" in lab.refusal("attach", VALUES, "--batch", "-x", "wide")
    piped = subprocess.run([lab.warpsight, "attach", VALUES], input="p 2\nq\np 3\n", capture_output=True, text=True)
    assert piped.stdout.endswith("$1 = 2\n")


def test_every_command_and_page_is_in_the_manual(lab):
    manual = (ROOT / "docs/debugger.md").read_text()
    transcript = ask_dump(lab, "help", "help info", "show")
    names = [text.split()[0] for text in transcript["help"]["text"][:-1] + transcript["help info"]["text"][3:]]
    assert len(names) > 40
    assert [name for name in names if not re.search(rf"`(info )?{name}\b", manual)] == []


def test_ctrl_c_pauses_and_leaving_lets_the_program_run(lab):
    program = lab.start("calls").wait_for("ready")
    with Console(lab, "attach", program.pid) as console:
        assert "another debugger has control" in lab.refusal("attach", program.pid, "--batch")
        console.type("continue\n")
        wait_until(lambda: "resume 0" in lab.journal(program), "the GPU to run")
        assert lab.json("report", program.pid)["kernels"]
        wait_until(lambda: lab.journal(program).count("resume 0") == 2, "the GPU to run again")
        assert "hangs.cu" in console.interrupt()
        assert lab.journal(program)[-1] == "suspend 0"
    program.assert_unharmed()


@pytest.mark.parametrize("command", ["stats {}", "find {}, 1", "dump value saved.npy {}"])
def test_reading_a_huge_buffer_shows_progress_and_ctrl_c_stops_it(lab, command):
    program = lab.start("calls", script="endless-memory").wait_for("ready")
    with Console(lab, "attach", program.pid) as console:
        console.type(command.format("((@global double*)0x7e0000000000)[0]@(1 << 30)") + "\n")
        console.read_until(" of 8.0 GiB read; Ctrl-C stops.")
        assert re.search(r"interrupted after [\d.]+ [MG]iB of 8.0 GiB", console.interrupt())
        assert "hangs.cu" in console.ask("backtrace")
    assert not list(lab.folder.glob("*saved.npy*"))
    program.assert_unharmed()


def test_kill_ends_the_program_and_its_death_is_announced(lab):
    program = lab.start("calls").wait_for("ready")
    assert "was killed" in converse(lab, "attach", program.pid, commands=["kill"])["kill"]["text"][0]
    assert program.status() == -signal.SIGKILL
    program = lab.start("calls").wait_for("ready")
    with Console(lab, "attach", program.pid) as console:
        program.signal(signal.SIGKILL)
        console.read_until(f"Process {program.pid} has ended.")
        console.read_until(PROMPT)
        assert "no program is running" in console.ask("bt")


def test_a_program_that_exits_while_it_is_debugged_does_so_at_once(lab):
    program = lab.start("calls").wait_for("ready")
    with Console(lab, "attach", program.pid) as console:
        console.type("continue\n")
        program.assert_unharmed()
        assert "has ended" in console.read_until(PROMPT)


def test_a_hold_waits_for_its_debugger_and_ends_when_that_lets_go(lab):
    program, _ = lab.catch("load", "hold=4s")
    with Console(lab, "attach", program.pid) as console:
        assert "GPU fault: illegal-address" in console.greeting
        assert lab.row(program.pid)["hold"]["seconds_left"] is None
        with pytest.raises(subprocess.TimeoutExpired):
            program.status(4)
        assert "cannot go on" in console.ask("continue")
    assert program.status() == CUDA_ERROR


def test_leaving_a_brkpt_resumes_the_program(lab):
    program, _ = lab.catch("brkpt", "hold")
    assert "runs on" in converse(lab, "attach", program.pid, commands=[])["quit"]["text"][0]
    assert program.status() == 0


def test_a_gpu_with_a_watchdog_is_refused_and_another_is_named(lab):
    program = lab.start("calls", script="watchdog").wait_for("ready")
    assert re.search("GPU 0 .* has a watchdog.* run it on GPU 1", lab.refusal("attach", program.pid, "--batch"))
    program.assert_unharmed()
    assert "has a watchdog" in debug_standin(lab, commands=["run"], script="watchdog", status=1)["run"]["error"]


def test_debug_stops_at_a_failing_call_and_ends_its_program(lab):
    transcript = debug_standin(lab, "api-error", commands=["catch api-error", "run"])
    assert "cudaSetDevice returned cudaErrorInvalidDevice (101)" in transcript["run"]["text"][1]
    assert not is_running(int(transcript["quit"]["text"][0].split()[1]))


def test_debug_says_how_a_program_without_cuda_ended(lab):
    transcript = converse(lab, "debug", "--", "sh", "-c", "exit 7", commands=["run"])
    assert transcript["run"]["ended"] == {"exit_code": 7}
    assert "cannot run" in converse(lab, "debug", "--", "no-such-program", commands=["run"], status=1)["run"]["error"]


@pytest.mark.parametrize(
    ("choice", "waits"), [("rank=1", [1]), ("rank=0,rank=2", [0, 2]), ("standin_program", [0, 1, 2]), ("program", [])]
)
def test_only_the_chosen_processes_wait_for_a_debugger(lab, choice, waits):
    ranks = [lab.start("calls", options=[f"--wait-for-debugger={choice}"], RANK=str(rank)) for rank in range(3)]
    for rank, program in enumerate(ranks):
        if rank in waits:
            lab.wait_for_state(program.pid, "waiting")
            assert lab.json("report", program.pid)["kernels"] == []
            assert (lab.wait_for_state(program.pid, "waiting")["attachable"], program.output) == (True, "")
            lab.command("release", program.pid)
        program.wait_for("ready").assert_unharmed()
