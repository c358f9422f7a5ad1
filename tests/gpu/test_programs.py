"""What only a real GPU can show."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import ABORTED, CUDA_ERROR, is_running, wait_until
from tests.support.scenarios import FAULT_KINDS, ROOT, line_of, stack_of

TORCH = ROOT / "tests/programs/torch_job.py"
TRITON = "tests/programs/triton_kernels.py"


def run_program(lab, name, *arguments, **rest):
    return lab.run(lab.programs / name, *arguments, **rest).wait_for("ready")


def catch_python(lab, script):
    report = lab.folder / "report.json"
    program = lab.run(sys.executable, script, "fault", options=["--on-fault-exec", f"cat >{report}"])
    assert program.status(120) == 1
    assert program.errors.index("GPU fault") < program.errors.index("Traceback")
    return json.loads(report.read_text())["faults"][0]


def test_200_attaches_change_nothing_and_leak_nothing(lab):
    program = run_program(lab, "worker", "sum")
    proc = Path(f"/proc/{program.pid}")

    def usage_after(attaches):
        for _ in range(attaches):
            assert lab.json("report", program.pid, "--gpu", "always", "--looks", "1")["faults"] == []
        wait_until(lambda: lab.row(program.pid)["engine_pid"] is None, "the engine to end")
        resident = int((proc / "statm").read_text().split()[1]) * 4096
        return len(os.listdir(proc / "fd")), len(os.listdir(proc / "task")), resident

    before, after = usage_after(10), usage_after(190)
    print(f"descriptors, threads and resident bytes: {before} after 10 attaches, {after} after 200")
    program.assert_unharmed()
    assert "wrong: 0\n" in program.output
    assert after[:2] == before[:2]
    assert after[2] - before[2] < 16 << 20


@pytest.mark.alone  # A neighbour's fault resets the clock that torch.cuda._sleep waits on.
def test_a_hung_pytorch_program_is_explained_and_carries_on(lab):
    program = lab.run(sys.executable, TORCH, "hang", "5").wait_for("ready", 120)
    (kernel,) = lab.json("report", program.pid)["kernels"]
    assert kernel["name"].endswith("spin_kernel")
    frame = kernel["groups"][0]["frames"][0]
    assert (frame["function"], frame["line"]) == (kernel["name"], None)
    assert lab.row(program.pid)["gpus"][0]["id"] == 0
    assert program.status(60) == 0
    assert "cudaSuccess" in program.output


def test_a_pytorch_assert_comes_before_the_traceback(lab):
    fault = catch_python(lab, TORCH)
    assert fault["kind"] == "assert"
    assert "index out of bounds" in fault["assertion"]["text"]


def test_a_triton_hang_has_python_lines(lab):
    program = lab.run(sys.executable, ROOT / TRITON, "hang", "4").wait_for("ready", 120)
    (kernel,) = lab.json("report", program.pid)["kernels"]
    frame = kernel["groups"][0]["frames"][0]
    assert (kernel["name"], frame["file"], frame["line"]) == ("consume", str(ROOT / TRITON), line_of(TRITON, "@wait"))
    assert program.status() == 0


def test_a_triton_fault_has_python_lines(lab):
    fault = catch_python(lab, ROOT / TRITON)
    assert (fault["kind"], stack_of(fault)) == ("illegal-address", [("gather", line_of(TRITON, "@gather"))])


def test_python_multiprocessing_children_are_attachable(lab):
    program = lab.run(sys.executable, ROOT / "tests/programs/family.py").wait_for("ready")
    for pid in program.output.split("children: ")[1].split("\n")[0].split():
        assert lab.json("report", pid, "--gpu", "always")["devices"]
    program.signal(signal.SIGUSR1)
    assert program.status() == 0


def test_nvrtc_code_through_the_linked_driver_api(lab):
    program = run_program(lab, "runtime_compiled")
    (kernel,) = lab.json("report", program.pid)["kernels"]
    assert (kernel["name"], kernel["grid_dim"]) == ("jitted", [3, 1, 1])
    assert {(Path(g["frames"][-1]["file"]).name, g["frames"][-1]["line"]) for g in kernel["groups"]} == {
        ("jitted.cu", 3)
    }
    assert lab.row(program.pid)["gpus"][0]["id"] == 0
    program.assert_unharmed()


@pytest.mark.alone
def test_a_full_gpu_is_sampled_and_says_so(lab):
    program = run_program(lab, "hangs", "full", "10")
    (kernel,) = lab.json("report", program.pid, "--looks", "1")["kernels"]
    assert sum(group["threads"] for group in kernel["groups"]) == kernel["grid_dim"][0] * 1024
    assert kernel["groups"][0]["callers_sampled"]
    assert stack_of(kernel["groups"][0])[-1] == ("fill_gpu", line_of("tests/programs/hangs.cu", "@fill"))
    lab.command("snapshot", program.pid, "-o", "full.core")
    assert lab.json("report", "full.core")["kernels"][0]["groups"][0]["callers_sampled"]
    opened = subprocess.run(
        ["cuda-gdb", "-batch", "-ex", "target cudacore full.core", "-ex", "info cuda kernels", "-ex", "bt"],
        cwd=lab.folder,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "fill_gpu" in opened.stdout, opened.stderr
    assert program.status() == 0


@pytest.mark.alone
def test_exact_reads_every_thread_of_a_full_gpu(lab):
    program = run_program(lab, "hangs", "full", "120")
    report = lab.json("report", program.pid, "--exact")
    print(f"--exact kept a full GPU stopped for {report['paused_seconds']:.0f} s")
    (kernel,) = report["kernels"]
    assert sum(group["threads"] for group in kernel["groups"]) == kernel["grid_dim"][0] * 1024
    assert {(g["callers_sampled"], g["frames"][-1]["function"]) for g in kernel["groups"]} == {(False, "fill_gpu")}


@pytest.mark.parametrize(
    "steps",
    [
        "profile=7 fault=assert",
        "attach=1 profile=7 attach=1 profile=7 fault=assert",
        "profile=7 hang=spin profile=7 fault=assert",
        "both=7 profile=7 fault=assert",
    ],
)
def test_pytorchs_profiler_and_an_attach_work_in_any_order(lab, steps):
    names = [step.partition("=")[0] for step in steps.split()]
    program = lab.run(sys.executable, ROOT / "tests/programs/torch_profiled.py", lab.warpsight, *names)
    assert (program.status(120), program.output.strip()) == (0, steps)
    assert "GPU fault: assert in" in program.errors


@pytest.mark.parametrize("attaches", [1, 2])
def test_a_context_that_replaces_one_that_was_attached_to(lab, attaches):
    program = run_program(lab, "resets", "once")
    assert lab.json("report", program.pid, "--gpu", "always")["devices"]
    program.signal(signal.SIGUSR1)
    program.wait_for("renewed")
    if attaches == 2:
        assert lab.json("report", program.pid, "--gpu", "always")["devices"]
    program.signal(signal.SIGUSR1)
    assert program.status() == 3
    assert program.errors.startswith("warpsight: GPU fault: illegal-address in store_astray")


def test_an_idle_gpu_and_a_process_without_a_context(lab):
    idle = run_program(lab, "hangs", "idle", "30")
    assert "No kernel is running" in lab.command("report", idle.pid, "--gpu", "always").stdout
    idle.assert_unharmed()
    started = run_program(lab, "worker", "init")
    assert "[cuda-not-started]" in lab.refusal("report", started.pid)
    started.assert_unharmed()


def test_without_pacing_a_full_launch_queue_harms_nothing(lab):
    program = run_program(lab, "hangs", "queue", "30", options=["--pacing", "off"])
    result = lab.command("report", program.pid, "--timeout", "2s", status=1)
    assert "full launch queue" in result.stdout + result.stderr
    engine = lab.row(program.pid)["engine_pid"]
    program.assert_unharmed()
    wait_until(lambda: not is_running(engine), "the engine to end")


def test_a_full_launch_queue_is_reported(lab):
    program = run_program(lab, "hangs", "queue", "30")

    def paced_report():
        report = lab.json("report", program.pid)
        return report["host_threads"][0]["state"] == "paced" and report

    assert wait_until(paced_report, "the queue to fill")["kernels"][0]["name"] == "shaped"
    program.assert_unharmed()


@pytest.mark.parametrize("name", FAULT_KINDS)
def test_every_fault_with_a_full_launch_queue_is_reported(lab, name):
    program, report = lab.catch(name, "report", "after=0.3", "queue")
    assert [bool(fault["kernel"]) for fault in report["faults"]] == [True]
    assert program.status() == CUDA_ERROR


def test_without_pacing_a_fault_behind_a_full_queue_still_reaches_the_program(lab):
    program = lab.start("load", "after=0.3", "queue", options=["--pacing", "off"])
    assert program.status(60) == CUDA_ERROR
    assert "GPU fault: illegal-address" in program.errors


def test_a_snapshot_is_small_with_most_memory_in_use(lab):
    program, report = lab.catch("load", "report", "hog")
    assert Path(report["snapshot"]).stat().st_size < 1 << 20
    assert program.status() == CUDA_ERROR


def test_the_users_own_dump_settings_win(lab):
    dump = lab.folder / "own.core"
    flags = "skip_global_memory,skip_constbank_memory"
    settings = {"CUDA_COREDUMP_FILE": str(dump), "CUDA_COREDUMP_GENERATION_FLAGS": flags}
    program = lab.start("load", CUDA_ENABLE_COREDUMP_ON_EXCEPTION="1", **settings)
    assert program.status() == ABORTED
    assert "CUDA_ENABLE_COREDUMP_ON_EXCEPTION is set and takes precedence" in program.errors
    assert lab.json("report", dump)["faults"][0]["kernel"] == "bad_load"


def test_compute_sanitizer_can_still_run_the_program(lab):
    program = lab.run("compute-sanitizer", lab.programs / "faults", "load")
    program.status(60)
    assert "Invalid __global__ read" in program.output, program.errors
    helper = wait_until(lambda: re.search(r"fault-report\[(\d+)]", lab.log.read_text()), "the agent's report")[1]
    wait_until(lambda: not is_running(helper), "the agent's report to end")


def test_cuda_gdb_can_still_run_the_program(lab):
    program = lab.run("cuda-gdb", "-batch", "-ex", "run", "--args", lab.programs / "faults", "load")
    program.status(60)
    assert "CUDA_EXCEPTION_14" in program.output + program.errors
