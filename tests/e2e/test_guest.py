"""The agent beside whatever else lives in a program."""

import os
import shutil
import signal
import struct
import subprocess
import sys

import pytest

from tests.support import agent
from tests.support.lab import BUILD, CUDA_ERROR, SUPPORT, wait_until
from tests.support.scenarios import SCENARIOS

AGENT = BUILD / "lib/warpsight/libwarpsight-agent.so"
KERNEL_DRIVER = SUPPORT / "standin/libstandin_kernel_driver.so"
CALLS = {"STANDIN_DUMP": str(SCENARIOS["calls"].dump)}


@pytest.mark.parametrize("way", ["once", "always", "in-libc"])
@pytest.mark.parametrize("order", ["{hook}:{agent}", "{agent}:{hook}"])
def test_another_dlsym_hook_and_the_agent_both_work(lab, order, way):
    preload = order.format(hook=SUPPORT / "standin/libdlsym_hook.so", agent=AGENT)
    program = lab.launch(SUPPORT / "standin_program", LD_PRELOAD=preload, HOOK_FINDS_DLSYM=way, **CALLS)
    assert program.wait_for("ready").output.count("the hook saw cuInit") == 1
    assert lab.json("report", program.pid)["host_threads"][0]["call"] == "cuCtxSynchronize"
    program.assert_unharmed()


def test_no_probe_finds_a_driver_that_is_not_there(lab):
    alone = subprocess.check_output([SUPPORT / "driver_probe"], text=True)
    assert alone == "weak 0\n" + "found 0, error 1\n" * 3
    assert lab.command("run", "--", SUPPORT / "driver_probe").stdout == alone


def test_every_probe_finds_a_driver_that_is_there(lab):
    command = ["sh", "-c", f"LD_PRELOAD=$LD_PRELOAD:libcuda.so.1 exec {SUPPORT}/driver_probe"]
    assert lab.command("run", "--", *command).stdout == "weak 1\n" + "found 1, error 0\n" * 3


@pytest.mark.skipif(not shutil.which("musl-gcc"), reason="there is no musl-gcc on this machine")
def test_a_child_that_uses_musl(lab):
    (lab.folder / "child.c").write_text("""#include <dlfcn.h>
        #include <stdio.h>
        #include <sys/prctl.h>
        int main() { printf("%d %d", dlsym(RTLD_DEFAULT, "puts") == puts, prctl(PR_GET_DUMPABLE)); }""")
    subprocess.run(["musl-gcc", "child.c", "-o", "child"], cwd=lab.folder, env={"PATH": os.defpath}, check=True)
    result = lab.command("run", "--", "sh", "-c", "./child")
    assert (result.stdout, result.stderr) == ("1 1", "")


def test_the_programs_ptracer_is_left_alone_or_put_back(lab):
    script = """import ctypes, time
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
ctypes.CDLL('libcuda.so.1').cuInit(0)
print('ready', flush=True)
time.sleep(30)"""
    preload = f"{KERNEL_DRIVER}:{AGENT}:{SUPPORT}/standin/libyama.so"
    program = lab.launch(sys.executable, "-c", script, LD_PRELOAD=preload, **CALLS).wait_for("ready")
    assert lab.json("report", program.pid, "--gpu", "always")["kernels"]
    wait_until(lambda: lab.row(program.pid)["engine_pid"] is None, "the engine to end")
    assert program.output == "ptracer: -1\nready\n"
    with agent.connect(program.pid) as link:
        assert [agent.refusal_of(link, operation) for operation in (agent.CLAIM, agent.GIVE_RIGHTS)] == [0, 0]
    wait_until(lambda: program.output.endswith(f"ready\nptracer: {os.getpid()}\nptracer: -1\n"), lambda: program.output)


def test_a_tool_that_follows_children_does_not_get_the_agents_helpers(lab):
    program = lab.start("load", LD_PRELOAD=f"{KERNEL_DRIVER}:{SUPPORT}/standin/libspawn_hook.so")
    assert program.status() == CUDA_ERROR
    assert "GPU fault: illegal-address" in program.errors


def test_a_hold_is_announced_past_pytests_capture(lab):
    (lab.folder / "test_kernel.py").write_text("""import ctypes
def test_kernel():
    cuda = ctypes.CDLL('libcuda.so.1')
    cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
    assert cuda.cuCtxSynchronize() == 0""")
    faulting = {"STANDIN_DUMP": str(SCENARIOS["load"].dump), "STANDIN_SCRIPT": "fault"}
    program = lab.run(sys.executable, "-m", "pytest", "test_kernel.py", options=["--on-fault", "hold"], **faulting)
    program.wait_for(f"is held at a GPU fault for 600 s; 'warpsight attach {program.pid}'")
    lab.command("release", program.pid)
    assert program.status() == 1
    assert "assert 700 == 0" in program.output
    assert "GPU fault: illegal-address" in program.output


def test_during_cuinit_the_process_has_not_started_cuda_yet(lab):
    program = lab.start("calls", script="slow-init")
    wait_until(lambda: "warpsight/agent" in subprocess.getoutput(f"grep /{program.pid}$ /proc/net/unix"), "the agent")
    assert "[cuda-not-started]" in lab.refusal("report", program.pid)


def test_after_a_failed_cuinit_the_agent_is_silent_and_has_no_thread(lab):
    script = """import ctypes, os, time
result = ctypes.CDLL('libcuda.so.1').cuInit(0)
while len(os.listdir('/proc/self/task')) > 1: time.sleep(0.01)
print(result, len(os.listdir('/proc/self/fd')))"""
    settings = {"LD_LIBRARY_PATH": str(SUPPORT / "standin/old"), "STANDIN_NO_GPU": "1"}
    result = lab.command("run", "--", sys.executable, "-c", script, **settings)
    assert (result.stdout, result.stderr) == ("100 4\n", "")


@pytest.mark.parametrize(
    ("operation", "size", "refusal"),
    [(agent.STATUS, 4000, 0), (999, 280, agent.NOT_NOW), (agent.STATUS, 100, agent.OTHER_VERSION)],
)
def test_a_later_command_may_say_more(lab, operation, size, refusal):
    program = lab.start("calls").wait_for("ready")
    with agent.connect(program.pid) as link:
        assert agent.refusal_of(link, operation, size) == refusal


def test_a_later_agent_may_say_more(lab):
    program = agent.start_imitation(lab, struct.pack("<5I", 3, 0, 0, 0, 1).ljust(1888, b"\0") + b"news" * 50)
    assert lab.row(program.pid)["state"] == "attachable"


def test_the_pages_of_an_earlier_context_are_forgotten(lab):
    script = """import ctypes
cuda, kernel = ctypes.CDLL('libcuda.so.1'), ctypes.CDLL(None)
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
kernel.standin_record_fatal_page(ctypes.c_uint64(0x1000))
cuda.cuCtxDestroy_v2(ctypes.c_void_p(5))
exit(cuda.cuCtxSynchronize() and 3)"""
    faulting = {"STANDIN_DUMP": str(SCENARIOS["load"].dump), "STANDIN_SCRIPT": "fault fail-initialize"}
    program = lab.run(sys.executable, "-c", script, STANDIN_FATAL_PAGE="0x9000", **faulting)
    assert program.status() == CUDA_ERROR
    assert "page at 0x9000" in program.errors


def test_a_file_size_limit_is_the_programs_own_to_meet(lab):
    program = lab.run("sh", "-c", "ulimit -f 1; exec head -c 9000 /dev/zero >big")
    assert program.status() == -signal.SIGXFSZ
