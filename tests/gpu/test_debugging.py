"""What only a real GPU can show of the debugger."""

import array
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tests.contract.test_debugger import STEPPED_BY_CUDA_GDB, place, stack
from tests.support.console import Console
from tests.support.debugging import at, converse, line
from tests.support.lab import CUDA_ERROR, wait_until
from tests.support.scenarios import ROOT, line_of

pytestmark = pytest.mark.alone

TRITON = "tests/programs/triton_kernels.py"
TRITON_DEBUGGEE = "tests/programs/triton_debuggee.py"


def debug(lab, program, *arguments, commands, **rest):
    return converse(lab, "debug", "--", lab.programs / program, *arguments, commands=commands, **rest)


def cuda_gdb(lab, mode, commands):
    words = [word for command in ["set breakpoint pending on", *commands] for word in ("-ex", command)]
    return subprocess.check_output(
        ["cuda-gdb", "-batch", *words, "--args", lab.programs / "debuggee", mode], text=True, timeout=100
    )


def test_cuda_gdb_steps_through_the_same_lines(lab):
    shown = cuda_gdb(lab, "flow", ["break flow", "run", "cuda thread 1", *["step"] * len(STEPPED_BY_CUDA_GDB)])
    assert list(map(int, re.findall(r"^(\d+)\t", shown, re.M)))[2:] == STEPPED_BY_CUDA_GDB


def test_one_script_prints_the_same_values_in_cuda_gdb(lab):
    def prints(*expressions):
        return [f"print {expression}" for expression in expressions]

    commands = [
        *(f"tbreak {at('store')}", "run", "cuda thread 3"),
        *prints("depth", "doubled", "particle.position", "particle.mass * 2", "threadIdx"),
        *("up", *prints("history", "wide", "wide & 0xff", "sizeof(history)")),
        *("up", *prints("small", "letter", "precise", "flags", "word.bits", "quad", "settings", "*in_tile")),
        *prints("tile[1][2]", "table", "weights", "sum"),
        *("set var small = -7", *prints("small", "small * quad.w"), "continue"),
    ]
    theirs = re.findall(r"^\$\d+ = (.*)", cuda_gdb(lab, "values", commands), re.M)
    ours = debug(lab, "debuggee", "values", commands=commands)
    assert [answer["value"] for answer in ours.answers if answer["command"].startswith("print ")] == theirs


def test_one_thread_of_a_million_and_every_warp_is_counted_once(lab):
    commands = [f"break {at('million')} if @blockIdx(4000,0,0) && @threadIdx(200,0,0)", f"break {at('million')}"]
    commands += ["ignore 2 1000000", "run", "print i", "next", "continue", "info breakpoints"]
    transcript = debug(lab, "debuggee", "million", commands=commands)
    assert place(transcript["run"]) == ("million", line("million"), 4000, 200)
    assert transcript.value("i") == str(4000 * 256 + 200)
    assert transcript["continue"]["ended"] == {"exit_code": 0}
    assert [row["hits"] for row in transcript["info breakpoints"]["rows"]] == [1, 4096 * 8]


def test_a_step_in_a_full_gpu_loses_no_warp_and_no_later_hit(lab):
    commands = [f"break {at('million')}", "run", "info warps", "next", "info warps", "ignore 1 1000000", "continue"]
    transcript = debug(lab, "debuggee", "million", commands=[*commands, "info breakpoints"])
    before, after = (len(answer["rows"]) for answer in transcript.all("info warps"))
    assert before == after > 4096
    assert [row["hits"] for row in transcript["info breakpoints"]["rows"]] == [4096 * 8]


def test_a_program_with_an_opengl_context_stops_at_breakpoints(lab):
    if lab.launch(lab.programs / "debuggee", "egl").status() == 77:
        pytest.skip("this machine has no libEGL.so.1")
    transcript = debug(lab, "debuggee", "egl", commands=["tbreak flow", "run", "next", "continue"])
    assert place(transcript["next"])[:2] == ("flow", line("call"))
    assert transcript["continue"]["ended"] == {"exit_code": 0}


def test_a_failing_call_stops_the_program(lab):
    transcript = debug(lab, "debuggee", "api-error", commands=["catch api-error", "run", "continue"])
    assert "cudaSetDevice returned cudaErrorInvalidDevice (101)" in transcript["run"]["text"][1]
    assert transcript["continue"]["ended"] == {"exit_code": 0}


def test_each_launch_stops_once(lab):
    transcript = debug(lab, "worker", "sum", commands=["catch launch", "run", "continue", "continue"])
    stops = [transcript["run"], *transcript.all("continue")]
    assert [stop["focus"]["function"] for stop in stops] == ["churn"] * 3
    assert len({stop["focus"]["grid"] for stop in stops}) == 3


def test_optimised_code_is_stepped_and_gives_the_same_results(lab):
    program = lab.run(lab.programs / "worker", "sum").wait_for("ready")
    commands = ["tbreak mix", "continue", "bt", "finish", *["next"] * 8, "info args"]
    transcript = converse(lab, "attach", program.pid, commands=commands)
    assert [name for name, _ in stack(transcript["bt"])] == ["mix", "churn"]
    assert len(set(transcript.lines("next"))) > 2
    program.assert_unharmed()
    assert "wrong: 0\n" in program.output


def test_a_breakpoint_waits_for_code_that_is_compiled_at_run_time(lab):
    assert debug(lab, "runtime_compiled", commands=["break jitted", "run"])["run"]["focus"]["function"] == "jitted"
    commands = [f"break triton_kernels.py:{line_of(TRITON, '@wait')}", "run"]
    transcript = converse(lab, "debug", "--", sys.executable, ROOT / TRITON, "hang", "4", commands=commands)
    assert place(transcript["run"])[:2] == ("consume", line_of(TRITON, "@wait"))


def test_a_watchpoint_finds_the_thread_that_overwrites_shared_memory(lab):
    commands = ["tbreak flow", "run", "set var ring[40] = -1", "watch ring[40]", "continue", "delete", "continue"]
    transcript = debug(lab, "debuggee", "flow", commands=commands)
    written, ended = transcript.all("continue")
    block = place(transcript["run"])[2]
    assert written["changes"] == [{"breakpoint": 2, "expression": "ring[40]", "old": "-1", "new": "80"}]
    assert f"Written by block ({block},0,0), thread (40,0,0), in flow at {at('share')}." in written["text"]
    assert ended["ended"] == {"exit_code": 0}


def test_watchpoints_on_a_variable_and_on_global_memory(lab):
    commands = [f"tbreak {at('share')} if @blockIdx(1,0,0) && @threadIdx(1,0,0)", "run", "watch value", "watch out[65]"]
    transcript = debug(lab, "debuggee", "flow", commands=[*commands, *["continue"] * 6])
    changes = [(one["expression"], one["new"]) for stop in transcript.all("continue") for one in stop["changes"]]
    assert changes == [*(("value", str(value)) for value in (124, 130, 100, 101, 102)), ("out[65]", "102")]


def test_a_write_by_an_intrinsic_is_shown_at_the_users_line(lab):
    commands = ["tbreak consume", "run", "watch numbers[0]", "continue", "print numbers[1]", "frame 0", "info locals"]
    transcript = debug(lab, "large_buffer", commands=[*commands, "delete", "continue"])
    number = line_of("tests/programs/large_buffer.cu", "@consume")
    cause = f"Written by block (0,0,0), thread (0,0,0), in consume at large_buffer.cu:{number}."
    assert cause in transcript.all("continue")[0]["text"]
    assert transcript.value("numbers[1]") == "1"
    assert transcript["info locals"]["text"] == ["This function has no source: 'up' selects its caller."]


def test_a_buffer_of_many_pieces_is_measured_searched_and_saved(lab):
    count = 3 << 20
    buffer = f"numbers[0]@{count}"
    commands = ["tbreak consume", "run", f"stats {buffer}", f"find {buffer}, NAN", f"dump value raw {buffer}"]
    transcript = debug(lab, "large_buffer", count, commands=[*commands, "continue"])
    rows = {row["statistic"]: (row["value"], row["at"]) for row in transcript[f"stats {buffer}"]["rows"]}
    assert (rows["minimum"], rows["maximum"]) == (("0", "[0]"), ("999", "[999]"))
    assert (rows["nans"], rows["infinities"]) == (("1", f"[{count // 2}]"), ("1", f"[{count - 1}]"))
    assert transcript[f"find {buffer}, NAN"]["matches"] == {"count": 1, "indexes": [[count // 2]]}
    saved = array.array("f", (lab.folder / "raw").read_bytes())
    assert len(saved) == count
    assert [at for at, number in enumerate(saved) if number != at % 1000] == [count // 2, count - 1]
    assert transcript["continue"]["ended"] == {"exit_code": 0}


def test_the_end_of_a_block_that_the_driver_cannot_read_is_left_out(lab):
    stats = "stats numbers[0]@3000000"
    answer = debug(lab, "large_buffer", 3_000_000, commands=["tbreak consume", "run", stats, "continue"])[stats]
    assert int(answer["rows"][0]["value"]) + answer.get("left_out", 0) == 3_000_000


@pytest.mark.parametrize(
    ("kernel", "mark", "values"),
    [
        ("matmul", "@store", {"depth": "96", "alpha": "0.5", "a[0]": "1", "c[2047]": "0"}),
        ("attention", "@attend", {"length": "96", "scale": "0.125", "v[5]": "1"}),
    ],
)
def test_a_triton_kernel_has_its_arguments(lab, kernel, mark, values):
    number = line_of(TRITON_DEBUGGEE, mark)
    commands = [f"tbreak triton_debuggee.py:{number}", "run", *(f"print {name}" for name in values), "continue"]
    transcript = converse(lab, "debug", "--", sys.executable, ROOT / TRITON_DEBUGGEE, kernel, commands=commands)
    assert place(transcript["run"])[:2] == (kernel, number)
    assert {name: transcript.value(name) for name in values} == values
    assert transcript["continue"]["ended"] == {"exit_code": 0}


def test_a_triton_kernel_is_stepped_by_statements_and_its_helper_has_a_breakpoint(lab):
    left, product = (line_of(TRITON_DEBUGGEE, mark) for mark in ("@left", "@product"))
    commands = [f"tbreak triton_debuggee.py:{left}", "run", *["next"] * 3, "tbreak leaky", "continue", "continue"]
    transcript = converse(lab, "debug", "--", sys.executable, ROOT / TRITON_DEBUGGEE, "matmul", commands=commands)
    # The loop is pipelined, so its first loads come before its head.
    assert transcript.lines("next") == [left + 1, left - 1, product]
    in_helper, ended = transcript.all("continue")
    assert in_helper["focus"]["line"] == line_of(TRITON_DEBUGGEE, "scaled = x")
    assert ended["ended"] == {"exit_code": 0}


def test_a_triton_kernels_threads_show_their_shares_of_block_values(lab):
    def shares(kernel, mark, names, rounds=1):
        stop = f"break triton_debuggee.py:{line_of(TRITON_DEBUGGEE, mark)} if @blockIdx(0,0,0) && @threadIdx(5,0,0)"
        commands = [
            stop,
            "run",
            *["continue"] * (rounds - 1),
            *(f"print {name}" for name in names),
            "delete",
            "continue",
        ]
        transcript = converse(lab, "debug", "--", sys.executable, ROOT / TRITON_DEBUGGEE, kernel, commands=commands)
        assert transcript.all("continue")[-1]["ended"] == {"exit_code": 0}
        return [set(re.findall(r"(?<!repeats )\b[\d.]+", transcript.value(name))) for name in names]

    # The products' inputs are ones, so each round adds 32 to each element.
    assert shares("matmul", "@product", ["acc"], rounds=3) == [{"64"}]
    assert shares("softmax", "@weights", ["scores"]) + shares("softmax", "@share", ["weights"]) == [{"1.5"}, {"1"}]
    assert shares("normalise", "@factor", ["factor"]) == [{"0.25"}]
    assert shares("attention", "@decay", ["weights", "new_top", "total"], rounds=2) == [{"1"}, {"4"}, {"32"}]


def test_ctrl_c_pauses_a_step_that_cannot_end_and_other_processes_run_on(lab):
    program = lab.run(lab.programs / "debuggee", "spin").wait_for("ready")
    with Console(lab, "attach", program.pid) as console:
        other = lab.launch(lab.programs / "debuggee", "million")
        assert other.status() == 0
        assert lab.json("report", program.pid)["kernels"][0]["name"] == "spin"
        # With its file, since a pause can land in a header's inlined code.
        for command in ("continue", f"until {at('released')}"):
            console.type(f"{command}\n")
            assert lab.json("report", program.pid)["faults"] == []
            console.interrupt()
            assert "debuggee.cu" in console.ask("backtrace"), console.raw.decode()
        console.ask("set var released = 3")
        assert "@released" in console.ask(f"until {at('released')}")
        assert "has ended" in console.ask("continue")
    assert program.status() == 0
    assert "total: 96" in program.output


def test_a_barrier_that_never_opens_does_not_hang_the_debugger(lab):
    program = lab.start("stuck").wait_for("ready")
    waiting = wait_until(
        lambda: [g for k in lab.json("report", program.pid)["kernels"] for g in k["groups"] if g["waiting_at"]],
        "a wait at the barrier",
    )[0]
    focus = "cuda block {},{},{} thread {},{},{}".format(*waiting["block_idx"], *waiting["thread_idx"])
    transcript = converse(lab, "attach", program.pid, commands=[focus, "set step-moves warp", "next"])
    assert "waits for warps that are frozen" in transcript["next"]["text"][0]
    assert program.status() == 0


@pytest.mark.parametrize("how", ["held", "started", "snapshot"])
def test_locals_at_a_fault_in_every_frame(lab, how):
    commands = ["bt", "info locals", "up", "info locals", "up", "info locals", "print alias.id"]
    if how == "started":
        transcript = debug(lab, "debuggee", "values", "fault", commands=["run", *commands])
    else:
        program = lab.run(lab.programs / "debuggee", "values", "fault", options=["--on-fault", "hold"])
        snapshot = program.wait_for("snapshot saved: ").errors.split("snapshot saved: ")[1].splitlines()[0]
        transcript = converse(lab, "attach", program.pid if how == "held" else snapshot, commands=commands)
        assert how != "held" or program.status() == CUDA_ERROR
    assert [name for name, _ in stack(transcript["bt"])] == ["store_at", "relay", "values"]
    inner, middle, outer = (transcript.variables(index=index) for index in range(3))
    assert (inner["doubled"], middle["history"], outer["letter"]) == ("2", "{0, 1, 2}", "97 'a'")
    assert transcript.value("alias.id") == "100"


def test_functions_that_are_loaded_one_after_another_all_have_names(lab):
    transcript = debug(lab, "faults", "load", commands=["tbreak innocent", "tbreak bad_load", "run", "continue"])
    assert (place(transcript["run"])[0], place(transcript["continue"])[0]) == ("innocent", "bad_load")


def test_a_brkpt_can_be_stepped_from_and_continued(lab):
    program, _ = lab.catch("brkpt", "hold")
    transcript = converse(lab, "attach", program.pid, commands=["stepi", "continue"])
    assert transcript["stepi"]["stop"]["reason"] == "step"
    assert program.status() == 0
    assert debug(lab, "faults", "brkpt", commands=["run", "continue"])["continue"]["ended"] == {"exit_code": 0}


def test_a_fault_that_a_step_meets_is_not_swallowed(lab):
    commands = ["tbreak store_at", "run", "next 3", "continue"]
    transcript = debug(lab, "debuggee", "values", "fault", commands=commands, status=1)
    assert transcript["next 3"]["stop"]["reason"] == "fault"
    assert "cannot go on" in transcript["continue"]["error"]


def test_gdb_debugs_the_host_side_meanwhile(lab):
    if not shutil.which("gdb"):
        pytest.skip("this machine has no gdb")
    program = lab.run(lab.programs / "debuggee", "spin").wait_for("ready")
    with Console(lab, "attach", program.pid) as console:
        hold = "shell echo stopped; while [ ! -e go ]; do sleep 0.05; done"
        gdb = lab.launch("gdb", "-batch", "-nx", "-p", program.pid, "-ex", "bt", "-ex", hold).wait_for("stopped")
        assert "$1 = 0" in console.ask("print released")
        assert "pc 0x" in console.ask("stepi")
        (lab.folder / "go").touch()
        assert gdb.status() == 0
        assert "#1 " in gdb.output
        console.ask("set var released = 1")
    assert program.status() == 0


def test_a_killed_debugger_leaves_no_breakpoint_behind(lab):
    program = lab.run(lab.programs / "worker", "sum").wait_for("ready")
    with Console(lab, "attach", program.pid) as console:
        console.ask("break mix")
        assert "Breakpoint 1" in console.ask("continue")
        console.process.send_signal(signal.SIGKILL)
    lab.wait_for_state(program.pid, "attachable")
    program.assert_unharmed()
    assert "wrong: 0\n" in program.output


def test_leaving_a_program_that_has_no_context_yet(lab):
    program = lab.run(lab.programs / "worker", "init", options=["--wait-for-debugger"]).wait_for("waits for")
    with Console(lab, "attach", program.pid) as console:
        console.type("continue\n")
        program.wait_for("ready")
        assert "has not used a GPU yet" in console.interrupt()
    program.assert_unharmed()
