"""`--check`, on the stand-in, whose "GPU" is the host's memory and runs the checks' own device code."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.console import PROMPT, Console
from tests.support.dap import Editor
from tests.support.debugging import converse
from tests.support.host import lines_in, marks
from tests.support.lab import BUILD, CUDA_ERROR, wait_until
from tests.support.remote import Monitor
from tests.support.scenarios import ROOT, SCENARIOS

PROGRAM = "tests/support/standin/checked.py"
STANDIN = {"STANDIN_SCRIPT": "real-memory", "STANDIN_DUMP": str(SCENARIOS["calls"].dump)}
UNWRITTEN, FREED, DRIVERS_OWN = 0x7FF57FF5, 0x7FF37FF3, 0xFFFFFFFF
INVALID_VALUE, OUT_OF_MEMORY = 1, 2


def start(lab, checks, *arguments, options=(), **variables):
    options = ["--check", checks, "--on-fault-exec", "cat >>findings; echo , >>findings", *options]
    variables = STANDIN | {"PYTHONPATH": str(ROOT / "python")} | variables
    return lab.run(sys.executable, ROOT / PROGRAM, *arguments, options=options, **variables)


def check(lab, checks, *arguments, options=(), status=0, **variables):
    """The program, with what it has shown and its findings."""
    program, path = start(lab, checks, *arguments, options=options, **variables), lab.folder / "findings"
    assert program.status(100) == status, program.errors
    program.reports = json.loads(f"[{path.read_text().rstrip()[:-1]}]") if path.exists() else []
    program.findings = [report["faults"][0] for report in program.reports]
    program.shown = json.loads(program.output) if program.output.startswith("{") else None
    return program


def is_at(frames, mark):
    return marks(PROGRAM, mark)[0] in lines_in(frames, PROGRAM)


@pytest.mark.parametrize(
    ("checks", "edges"),
    [("memory", [True, True, False, False, False]), ("memory=before", [False, True, True, True, True])],
)
def test_a_block_lies_against_an_unmapped_page_and_is_painted(lab, checks, edges):
    program = check(lab, checks, "layout", options=["--error-exitcode", "9"])
    assert program.shown == {
        "edges": edges,
        "alignment": 0,
        "pitch": 1024,
        "fresh": [UNWRITTEN, UNWRITTEN],
        "range": [0, 4000, 0],
        "frees": [0, 0, 0],
        "freed": [False, FREED],
    }
    assert program.errors.endswith(
        "0 findings.\nwarpsight:   memory: 3 of 3 allocations were guarded, with up to 5 MiB more.\n"
    )


@pytest.mark.parametrize(
    ("offset", "ending", "relation", "distance", "call"),
    [
        (4000, "free", "past-end", 0, "cuMemFree"),
        (4090, "destroy", "past-end", 90, "cuCtxDestroy"),
        (-2001, "exit", "before-start", 2001, "exit"),
    ],
)
def test_a_small_overrun_is_found_with_the_kernels_that_had_the_pointer(lab, offset, ending, relation, distance, call):
    program = check(lab, "memory", "overrun", offset, ending, options=["--error-exitcode", "9"], status=9)
    (fault,) = program.findings
    assert (fault["kind"], fault["finding"]["count"], fault["finding"]["call"]) == ("overrun", 4, call)
    assert (fault["memory"]["relation"], fault["memory"]["distance"]) == (relation, distance)
    assert is_at(fault["memory"]["allocated_at"], "overrun-block")
    (user,) = fault["finding"]["users"]
    assert user["kernel"] == "scale" and is_at(user["frames"], "overrun-launch")
    assert "warpsight: Check failed: overrun of the 3.9 KiB block allocated at checked.py:" in program.errors
    assert program.output == "went on\n"
    assert lab.json("report", program.reports[0]["snapshot"])["faults"] == [fault]
    lab.command("report", program.reports[0]["snapshot"], "--html", "page.html")
    assert "overrun of the" in (lab.folder / "page.html").read_text()


def test_double_and_invalid_frees(lab):
    program = check(lab, "memory", "bad_frees")
    assert program.shown["results"] == [INVALID_VALUE, 0, 0, INVALID_VALUE, INVALID_VALUE, 0]
    inside, twice, unguarded = program.findings
    assert [one["kind"] for one in program.findings] == ["invalid-free", "double-free", "double-free"]
    assert inside["memory"]["distance"] == 16 and is_at(inside["finding"]["frames"], "inside")
    assert is_at(twice["memory"]["freed_at"], "first-free") and is_at(twice["finding"]["frames"], "second-free")
    assert unguarded["memory"]["kind"] == "managed"
    assert "1 of 2 allocations were guarded, with up to 1 MiB more; not guarded: 1 of other kinds." in program.errors


def test_a_copy_or_memset_that_leaves_its_block_is_refused(lab):
    program = check(lab, "memory", "bad_copies")
    assert program.shown["results"] == [0, 0, 1, 0, 1, 0, 1, 0, 1, 1]
    assert [(one["finding"]["call"], one["finding"]["count"]) for one in program.findings] == [
        ("cuMemcpyHtoD", 4004),
        ("cuMemsetD32", 4000),
        ("cuMemsetD2D16Async", 5000),
        ("cuMemcpy2D", 2000),
        ("cuMemcpyDtoDAsync", 8),
    ]
    assert is_at(program.findings[0]["finding"]["frames"], "copy")
    assert "was given freed memory" in program.findings[-1]["reason"]


@pytest.mark.parametrize(("later", "options", "is_reused"), [(9, [], False), (4, ["--check-budget", "8M"], None)])
def test_a_write_after_a_free_is_found_at_the_reuse_or_the_end(lab, later, options, is_reused):
    program = check(lab, "memory", "write_after_free", later, options=options)
    (fault,) = program.findings
    assert (fault["kind"], fault["memory"]["distance"], fault["finding"]["count"]) == ("use-after-free", 40, 2)
    assert is_at(fault["memory"]["freed_at"], "early-free") and is_at(fault["finding"]["users"][0]["frames"], "late")
    assert fault["finding"]["call"] == ("exit" if is_reused is False else "cuMemAllocAsync")


@pytest.mark.parametrize("ending", ["exit", "release"])
def test_leaks_are_listed_on_request_after_the_programs_own_exit_handlers(lab, ending):
    assert check(lab, "memory", "leaks").findings == []
    (fault,) = check(lab, "leaks", "leaks", ending).findings
    assert (fault["kind"], fault["finding"]["count"]) == ("leak", 2) and is_at(fault["finding"]["frames"], "leak")


def test_a_tensor_is_guarded_and_pytorch_keeps_its_own_count(lab):
    program = check(lab, "memory", "tensors")
    assert program.shown == {"edges": [0, True, False], "twins": [1, 0], "pooled": DRIVERS_OWN, "freed": FREED}
    (fault,) = program.findings
    tensor = fault["memory"]["tensor"]
    assert (tensor["type"], tensor["shape"], tensor["relation"]) == ("float32", [3, 33], "past-end")
    assert is_at(tensor["made_at"], "tensor") and is_at(fault["finding"]["frames"], "delete")
    assert "not guarded: 1 for graphs and pools." in program.errors


@pytest.mark.parametrize(("bug", "kinds"), [("none", []), ("overrun", ["overrun"]), ("stale", ["use-after-free"])])
def test_tensors_that_are_painted_in_batches_are_fresh_and_guarded(lab, bug, kinds):
    program = check(lab, "memory", "steps", bug, options=["--check-budget", "1G"])
    assert (program.shown["fresh"], [one["kind"] for one in program.findings]) == ([UNWRITTEN], kinds)
    assert ("It was found before its memory was reused." in program.errors) == (bug == "stale")


def test_a_step_that_repeats_its_sizes_takes_one_launch_for_16_tensors(lab):
    assert check(lab, "memory", "phases", STANDIN_SCRIPT="real-memory large-gpu").shown["launches"] == 3 * 160 / 16


def test_on_a_full_gpu_tensors_of_new_sizes_take_the_pages_of_old_ones(lab):
    errors = check(lab, "memory", "new_sizes", options=["--check-budget", "1G"]).errors
    assert int(re.search(r"(\d+) of 401 allocations were guarded", errors)[1]) == 400, errors


def test_a_tensor_that_another_stream_uses_is_left_as_it_is_until_that_has_finished(lab):
    program = check(lab, "memory", "other_stream", options=["--check-budget", "16M"])
    assert program.shown["kept"] == 0x3F800000 and program.shown["later"] in (FREED, UNWRITTEN)
    assert program.findings == []


@pytest.mark.parametrize(("makes_another", "kept"), [("no", 0x3F800000), ("yes", FREED)])
def test_a_freed_tensor_is_left_to_another_stream_until_pytorch_could_reuse_it(lab, makes_another, kept):
    program = check(lab, "memory", "joined_later", makes_another)
    assert (program.shown, program.findings) == ({"kept": kept, "later": FREED}, [])


def test_a_capture_gets_none_of_our_work(lab):
    program = check(lab, "memory,nan", "during_capture")
    assert program.shown == {"inside": DRIVERS_OWN, "before": UNWRITTEN}
    assert (program.findings, lab.journal(program)) == ([], [])


def test_past_the_budget_other_tensors_are_guarded_in_each_round(lab):
    program = check(lab, "memory", "sample", options=["--check-budget", "40M"])
    rounds = program.shown["rounds"]
    assert all(10 <= len(one) <= 20 for one in rounds) and len({tuple(one) for one in rounds}) > 1
    assert int(re.search(r"with up to (\d+) MiB more; not guarded: \d+ over the budget", program.errors)[1]) <= 40


def test_the_guards_give_way_to_a_program_that_needs_their_memory(lab):
    program = check(lab, "memory", "nearly_full")
    assert program.shown == {"values": list(range(10)), "too_much": OUT_OF_MEMORY, "is_guarded": True}
    assert program.errors.count("moved to the host") == 1
    assert program.findings == []


@pytest.mark.parametrize("owner", ["block", "tensor"])
def test_guarded_memory_can_be_shared_with_another_process(lab, owner):
    program = check(lab, "memory", "share", owner)
    assert (program.shown["answer"], program.findings) == ("pingpong", [])


def test_a_peer_gets_the_guarded_blocks_that_there_are_and_those_that_follow(lab):
    program = check(lab, "memory", "peer")
    assert lab.journal(program).count("opened to GPU 3") == 2


def test_a_protected_tensor_can_be_read_and_not_written(lab):
    program = check(lab, "memory,nan", "protection")
    part, pooled = program.shown.pop("refusals")
    assert "part of a tensor" in part and "is not guarded" in pooled
    assert program.shown == {"inside": [True, False, INVALID_VALUE], "after": [True, 0], "findings": 1}
    (fault,) = program.findings
    assert fault["reason"] == "a copy or a memset wrote to a protected tensor"
    assert is_at(fault["finding"]["frames"], "upload") and "warpsight.protect has made read-only" in program.errors
    assert "run --check memory" in check(lab, "nan", "protection").shown["refusals"][0]


@pytest.mark.parametrize(("checks", "seed"), [("memory,nan,inf", 1), ("memory=before", 2), ("nan", 3)])
def test_a_correct_program_keeps_its_values_and_has_no_finding(lab, checks, seed):
    program = check(lab, checks, "correct", seed)
    assert (program.findings, program.errors.count("had 0 findings.")) == ([], 1)


@pytest.mark.parametrize(
    ("element", "checks"), [("float16", "nan"), ("bfloat16", "nan"), ("float32", "memory,nan"), ("float64", "nan")]
)
def test_the_first_nan_has_its_kernel_line_tensor_and_inputs(lab, element, checks):
    program = check(lab, checks, "first_nan", element)
    (fault,) = program.findings
    assert (fault["kind"], fault["kernel"], fault["memory"]["argument"]) == ("nan", "divide", 2)
    assert is_at(fault["launch"]["sites"][0]["frames"], "divide")
    assert is_at(fault["memory"]["tensor"]["made_at"], "output")
    assert re.search(
        rf"Output: +argument 3, {element}\[7, 1001\], .* From 0.25 to 0.25. "
        r"2 NaN and 0 infinite; the first is at \[3, 5\].\n"
        rf" +Before: +argument 2, {element}\[3\], .* From -2 to 3.\n",
        program.errors,
    )
    assert "nan: 3 of 3 launches had" in program.errors


@pytest.mark.parametrize("mode", ["new", "in-place"])
def test_an_elementwise_kernel_is_named_with_its_inputs_range(lab, mode):
    program = check(lab, "nan", "elementwise", mode)
    (fault,) = program.findings
    assert is_at(fault["launch"]["sites"][0]["frames"], "elementwise") and fault["memory"]["argument"] == 0
    assert re.search(r"Before: .* From -2 to 3.\n", program.errors)


def test_a_nan_that_spreads_through_unscanned_memory_is_not_called_new(lab):
    assert [one["kernel"] for one in check(lab, "nan", "through_a_workspace").findings] == ["first", "second"]


@pytest.mark.parametrize("form", ["separate", "packed"])
def test_typed_pointers_of_a_cpp_kernel_are_scanned(lab, form):
    (fault,) = check(lab, "nan", "typed_pointers", form).findings
    assert is_at(fault["launch"]["sites"][0]["frames"], "solve")
    output, (weights, before) = fault["memory"]["tensor"], fault["finding"]["inputs"]
    assert (output["type"], output["shape"], output["values"]["first_not_finite_at"]) == ("float64", [4], [1])
    assert (weights["tensor"]["values"]["maximum"], before["tensor"]["values"]["unwritten"]) == (4, 2)


def test_a_nan_that_was_copied_in_is_not_blamed_on_a_kernel(lab):
    program = check(lab, "nan", "copied_nan")
    (fault,) = program.findings
    assert fault["finding"]["was_there_before"] and fault["memory"]["argument"] == 0
    assert "Check failed: nan given to linear" in program.errors


def test_masks_integers_and_fresh_memory_give_no_alarm_and_an_infinity_only_on_request(lab):
    assert check(lab, "nan,inf", "masks_and_fresh_memory").findings == check(lab, "nan", "infinity").findings == []
    (fault,) = check(lab, "nan,inf", "infinity").findings
    assert (fault["kind"], fault["kernel"]) == ("infinity", "exp")


@pytest.mark.parametrize(("checks", "kernel"), [("nan", "difference"), ("nan,inf", "scaled_product")])
def test_an_overflow_of_the_backward_pass_counts_unless_a_loss_scaler_takes_it(lab, checks, kernel):
    program = check(lab, checks, "overflow", "scaler")
    assert program.findings == [] and "3 overflows were left to the loss scaler" in program.errors
    program = check(lab, checks, "overflow", "none")
    assert [one["kernel"] for one in program.findings] == [kernel]
    assert program.errors.index("Check failed") < program.errors.index("stepped")


def test_a_place_is_reported_once_and_only_the_first_places_are(lab):
    program = check(lab, "memory", "many_findings")
    assert len(program.findings) == 10 and "had 16 findings." in program.errors


def test_a_finding_holds_the_program_and_is_a_notice(lab):
    monitor = Monitor(lab, web="0")
    program = start(lab, "memory", "overrun", 4000, "free", options=["--on-fault", "hold"]).wait_for("is held")
    assert "overrun of" in json.dumps(lab.wait_for_state(program.pid, "held"))
    monitor.wait_for_state(lambda state: "overrun of" in json.dumps(state["notices"]))
    assert program.output == ""
    lab.command("release", program.pid)
    assert (program.status(), program.output) == (0, "went on\n")


def test_the_debugger_stops_at_a_finding(lab):
    command = ["debug", "--check", "memory", "--", sys.executable, ROOT / PROGRAM, "overrun", "4000", "free"]
    transcript = converse(lab, *command, commands=["run", "continue"], **STANDIN)
    assert transcript["run"]["stop"]["reason"] == "finding"
    assert transcript["run"]["text"][0].startswith("A check has found overrun of")
    assert transcript["continue"]["ended"] == {"exit_code": 0}


def test_an_editor_stops_at_a_finding(lab):
    with Editor([lab.warpsight, "dap"], lab.environment | STANDIN) as editor:
        editor.begin("launch", program=sys.executable, args=[str(ROOT / PROGRAM), "first_nan", "float32"], check="nan")
        editor.ask("configurationDone")
        stop = editor.event("stopped")
        assert stop["text"].startswith("A check has found nan in divide")
        assert editor.ask("exceptionInfo", threadId=stop["threadId"])["exceptionId"] == "finding"
        editor.ask("continue", threadId=stop["threadId"])
        assert editor.event("exited") == {"exitCode": 0}


def test_catch_nan_starts_the_scan_in_a_running_program(lab):
    program = lab.run(sys.executable, ROOT / PROGRAM, "later_nan", **STANDIN).wait_for("ready")
    with Console(lab, "attach", program.pid) as console:
        console.ask("catch nan")
        console.type("continue\n")
        wait_until(lambda: "resume" in " ".join(lab.journal(program)), "the program to go on")
        (lab.folder / "go").touch()
        assert "Breakpoint 1." in console.read_until("A check has found nan in update")
        console.read_until(PROMPT)
    assert program.status() == 0
    assert "Check failed: nan in update" in program.errors


def test_the_exit_status_counts_a_gpu_fault_and_keeps_the_programs_own(lab):
    assert lab.start("store", options=["--error-exitcode", "9"]).status() == CUDA_ERROR
    script = "import ctypes; cuda = ctypes.CDLL('libcuda.so.1'); cuda.cuInit(0); cuda.cuCtxSynchronize()"
    faulting = {"STANDIN_DUMP": str(SCENARIOS["store"].dump), "STANDIN_SCRIPT": "fault"}
    options = ["--error-exitcode", "9", "--on-fault", "off"]
    assert lab.run(sys.executable, "-c", script, options=options, **faulting).status() == 9


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--check", "memory,nans"], "the nearest is 'nan'"),
        (["--check", "off,nan"], "cannot stand beside"),
        (["--check", "nan", "--record", "off"], "needs the recorder"),
        (["--check-budget", "20"], "such as 512M"),
        (["--error-exitcode", "256"], "from 0 to 255"),
    ],
)
def test_a_bad_choice_is_refused(lab, flags, complaint):
    assert complaint in lab.refusal("env", *flags, status=2)


def test_the_settings_file_can_turn_a_check_on_and_a_flag_off_again(lab):
    (lab.folder / "warpsight").mkdir()
    text = '\ufeffcheck = "memory, inf"\r\ncheck-budget = "2G"\r\nerror-exitcode = 7\r\n'
    (lab.folder / "warpsight/config.toml").write_text(text)
    variables = lab.json("env", XDG_CONFIG_HOME=str(lab.folder))
    names = ["WARPSIGHT_CHECK", "WARPSIGHT_CHECK_BUDGET_MIB", "WARPSIGHT_ERROR_EXITCODE"]
    assert [variables[name] for name in names] == ["memory,inf", "2048", "7"]
    assert lab.json("env", "--check", "off", XDG_CONFIG_HOME=str(lab.folder))["WARPSIGHT_CHECK"] == "off"


def test_the_variables_that_a_check_sets(lab):
    variables = lab.json("env", "--check", "memory, nan", "--check-budget", "1.5 GiB")
    assert (variables["WARPSIGHT_CHECK"], variables["WARPSIGHT_CHECK_BUDGET_MIB"]) == ("memory,nan", "1536")
    assert variables["XLA_PYTHON_CLIENT_ALLOCATOR"] == "platform"
    assert "XLA_PYTHON_CLIENT_ALLOCATOR" not in lab.json("env", "--check", "nan")


@pytest.mark.unsanitized
@pytest.mark.parametrize("architecture", [75, 120])
def test_the_kernels_that_the_agent_holds_compile_and_need_next_to_no_stack(lab, architecture):
    agent = (BUILD / "lib/warpsight/libwarpsight-agent.so").read_bytes()
    (lab.folder / "kernels.ptx").write_bytes(re.search(rb"\.version 8\.0\n[^\0]*", agent)[0])
    assembler = shutil.which("ptxas") or pytest.skip("there is no CUDA toolkit")
    command = [assembler, "-v", f"-arch=sm_{architecture}", "kernels.ptx"]
    said = subprocess.run(command, cwd=lab.folder, check=True, capture_output=True, text=True).stderr
    assert [int(size) <= 64 for size in re.findall(r"(\d+) bytes stack frame", said)] == [True] * 3
