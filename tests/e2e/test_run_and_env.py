import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import BUILD, SUPPORT
from tests.support.scenarios import ROOT, SCENARIOS

CALLS = {"STANDIN_DUMP": str(SCENARIOS["calls"].dump)}

pytestmark = pytest.mark.unsanitized


def assert_attachable(lab, pid):
    assert lab.json("report", pid, "--gpu", "always")["kernels"][0]["name"] == "three_callers"


def test_run_passes_on_streams_arguments_and_status(lab):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7'
    words = ["--help", "--", "", "a b", "--on-fault", "[x,y]"]
    command = [lab.warpsight, "run", "--", "sh", "-c", script, "sh", *words]
    result = subprocess.run(command, input="in\n", capture_output=True, text=True, env=lab.environment)
    assert (result.returncode, result.stdout, result.stderr) == (7, "in\n" + "".join(f"[{w}]" for w in words), "oops\n")


def test_run_needs_no_dashes(lab):
    assert lab.command("run", "--on-fault=off", "echo", "--version", "x").stdout == "--version x\n"


def test_run_passes_on_signals(lab):
    program = lab.start("calls").wait_for("ready")
    program.signal(signal.SIGTERM)
    assert program.status() == -signal.SIGTERM


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "a command is needed"),
        (["run"], 2, "run needs a command"),
        (["run", "--bogus", "--", "true"], 2, "no option --bogus"),
        (["run", "--", "/no/such/program"], 127, "No such file"),
        (["run", "--", "/etc/passwd"], 126, "Permission denied"),
        (["env", "--on-fault", "wait"], 2, "'wait' is not report"),
        (["env", "--on-fault", "hold=soon"], 2, "not a duration"),
        (["report"], 2, "TARGET is required"),
        (["report", "1", "--timeout", "0"], 2, "out of range"),
        (["report", "1", "--source-map", "here"], 2, "OLD=NEW"),
        (["frobnicate"], 2, "frobnicate"),
    ],
)
def test_wrong_usage(lab, arguments, status, cause):
    assert cause in lab.refusal(*arguments, status=status)


def test_env_makes_grandchildren_attachable(lab):
    script = f'eval "$({lab.warpsight} env --on-fault off)"; sh -c "{SUPPORT}/standin_program & echo pid \\$!; wait"'
    program = lab.launch("sh", "-c", script, **CALLS).wait_for("ready").wait_for("pid")
    assert_attachable(lab, program.output.split("pid ")[1].split()[0])


def test_env_keeps_text_as_text_and_can_be_repeated(lab):
    text = "a 'b' $(touch ran) \"c\"\n`touch ran`"
    lines = lab.command("env", "--on-fault-exec", text, "--on-fault", "hold=1.5m", LD_PRELOAD="libm.so.6").stdout
    shown = subprocess.check_output(
        ["sh", "-c", lines + 'printf %s "$WARPSIGHT_ON_FAULT_EXEC"'], cwd=lab.folder, text=True
    )
    assert shown == text
    assert "export NSIGHT_CUDA_DEBUGGER=1\n" in lines
    assert "export WARPSIGHT_ON_FAULT=hold=90\n" in lines
    once = lab.json("env", LD_PRELOAD="libm.so.6")
    assert once["LD_PRELOAD"].startswith("libm.so.6:")
    assert lab.json("env", **once) == once


def test_without_cuda_the_agent_does_nothing(lab):
    program = lab.launch(lab.warpsight, "run", "--", "sh", "-c", "echo ready; exec sleep 30").wait_for("ready")
    assert "[no-cuda]" in lab.refusal("report", program.pid)
    proc = Path(f"/proc/{program.pid}")
    assert len(os.listdir(proc / "task")) == 1
    assert sorted(os.listdir(proc / "fd")) == ["0", "1", "2"]
    assert "libcuda" not in (proc / "maps").read_text()


def test_the_agent_does_not_pose_as_the_driver(lab):
    script = "import ctypes; print(hasattr(ctypes.CDLL(None), 'cuInit'))"
    assert lab.command("run", "--", sys.executable, "-c", script).stdout == "False\n"


def test_the_agent_exports_and_needs_only_what_it_must():
    agent = BUILD / "lib/warpsight/libwarpsight-agent.so"
    exported = subprocess.check_output(["nm", "-D", "--defined-only", "-j", agent], text=True).split()
    assert {name for name in exported if not name.startswith("cu")} == {
        "dlsym",
        "prctl",
        "__asan_default_options",
        "warpsight_check_now",
        "warpsight_enable",
        "warpsight_protect",
        "warpsight_start_injected",
    }
    needed = [
        line for line in subprocess.check_output(["readelf", "-d", agent], text=True).splitlines() if "NEEDED" in line
    ]
    assert {line.split("[")[1].split(".")[0] for line in needed} <= {"libc", "libdl", "libpthread"}


def test_multiprocessing_children_and_a_late_fork(lab):
    program = lab.run(sys.executable, ROOT / "tests/programs/family.py", **CALLS).wait_for("ready")
    children = [int(pid) for pid in program.output.split("children:")[1].split("\n")[0].split()]
    rows = {row["pid"]: row for row in lab.json("ps")["processes"]}
    assert (rows[program.pid]["state"], len(children)) == ("launcher", 4)
    for pid in children:
        assert rows[pid]["depth"] == rows[rows[pid]["ppid"]]["depth"] + 1
        assert_attachable(lab, pid)
    assert f"\\_ {sys.executable}" in lab.command("ps").stdout
    program.signal(signal.SIGUSR1)
    assert program.status() == 0


def test_a_fork_after_cuda_has_started_leaves_the_parent_attachable(lab):
    script = """import ctypes, os, time
ctypes.CDLL('libcuda.so.1').cuInit(0)
if (child := os.fork()) != 0:
    print(child, 'ready', flush=True)
time.sleep(30)"""
    program = lab.run(sys.executable, "-c", script, **CALLS).wait_for("ready")
    assert_attachable(lab, program.pid)
    assert not lab.row(int(program.output.split()[0]))["attachable"]


def test_a_program_linked_with_the_driver(lab):
    program = lab.start("calls", program="standin_program_linked").wait_for("ready")
    assert_attachable(lab, program.pid)
    program.assert_unharmed()


@pytest.mark.parametrize("own_options", [[], ["ASAN_OPTIONS=detect_leaks=0"]])
def test_a_program_built_with_asan(lab, own_options):
    command = ["env", *own_options, SUPPORT / "standin_program_asan"]
    program = lab.launch(lab.warpsight, "run", "--on-fault", "off", "--", *command, **CALLS).wait_for("ready")
    assert_attachable(lab, program.pid)
    program.assert_unharmed()


@pytest.mark.skipif(not shutil.which("java"), reason="there is no JDK on this machine")
def test_a_jvm_that_loads_a_cuda_library(lab):
    (lab.folder / "Main.java").write_text("""class Main { public static void main(String[] given) throws Exception {
        System.load(given[0]); System.out.println("ready"); Thread.sleep(30000); } }""")
    program = lab.run("java", "Main.java", SUPPORT / "standin/libstandin_jni.so", **CALLS).wait_for("ready")
    assert_attachable(lab, program.pid)
    assert program.process.poll() is None


def test_deepspeed_is_told_of_our_variables_beside_the_users_own(lab):
    """The script reads what DeepSpeed's launcher reads."""
    (lab.folder / "deepspeed").write_text('#!/bin/sh\nenv -u LD_PRELOAD cat "$DS_ENV_FILE"\n')
    (lab.folder / "deepspeed").chmod(0o755)
    (lab.folder / ".deepspeed_env").write_text("NCCL_IB_DISABLE=1")
    lines = lab.command("run", "--on-fault", "hold", "--", "./deepspeed", HOME="/nonexistent").stdout.splitlines()
    exports = dict(line.split("=", 1) for line in lines)
    assert (exports["NCCL_IB_DISABLE"], exports["WARPSIGHT_ON_FAULT"]) == ("1", "hold")
    assert exports["LD_PRELOAD"].endswith("libwarpsight-agent.so")
    assert "cannot pass WARPSIGHT_ON_FAULT_EXEC" in lab.refusal(
        "run", "--on-fault-exec", "echo $x", "--", "./deepspeed"
    )
