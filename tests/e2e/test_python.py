"""The Python module as pip installs it: in scripts, in a notebook's kernel and under pytest, on the stand-in."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.dap import Editor
from tests.support.lab import CUDA_ERROR, wait_until
from tests.support.packages import install_wheel
from tests.support.scenarios import FIXTURES, ROOT, SCENARIOS

pytestmark = pytest.mark.unsanitized

# As a framework does, it looks the driver up, and turns its error into an exception.
CUDA = """
import ctypes, signal
def start():
    global driver
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
    ctypes.CDLL(None).signal(signal.SIGUSR1, driver.standin_signal)
def synchronize():
    print("ready", flush=True)
    if error := driver.cuCtxSynchronize():
        raise RuntimeError(f"CUDA error {error}")
"""


@pytest.fixture(scope="session")
def python(wheel, tmp_path_factory):
    return install_wheel(wheel, tmp_path_factory.mktemp("venv"), "--system-site-packages")


def start(lab, python, *words, scenario="load"):
    (lab.folder / "cuda.py").write_text(CUDA)
    script = "fault" if SCENARIOS[scenario].faults else ""
    variables = {"STANDIN_DUMP": str(SCENARIOS[scenario].dump), "STANDIN_SCRIPT": script}
    return lab.launch(python, *words, LD_PRELOAD=f"{lab.programs}/standin/libstandin_kernel_driver.so", **variables)


def run(lab, python, script, **options):
    program = start(lab, python, "-c", "import warpsight, cuda\n" + textwrap.dedent(script), **options)
    assert program.status(90) == 0, program.errors
    return program


def test_reports_are_objects_that_print_as_the_command_does(lab, python):
    dump, hung = SCENARIOS["load"].dump, lab.start("calls", RANK="0", WORLD_SIZE="1").wait_for("ready")
    program = run(
        lab,
        python,
        f"""
        report = warpsight.report("{dump}")
        assert (report.faults[0].kind, report.verdict) == ("illegal-address", None)
        assert "bad_load" in report._repr_html_() and "<style" not in report._repr_html_()
        assert {hung.pid} in [row.pid for row in warpsight.ps()] and "STATE" in str(warpsight.ps())
        assert warpsight.snapshot({hung.pid}, "123").bytes > 0
        assert warpsight.report("123", full=True).kernels[0].name == "three_callers"
        job = warpsight.job_report("123")
        assert str(job).startswith(job.summary) and "Ranks" in job._repr_html_()
        try:
            warpsight.report("absent")
        except warpsight.Error as error:
            print(report, error, sep="\\n")
        """,
    )
    assert program.output.startswith(lab.command("report", dump).stdout)
    assert "absent: No such file" in program.output.splitlines()[-1]


def test_the_debugger_runs_commands_and_reads_arrays(lab, python):
    run(
        lab,
        python,
        f"""
        import pytest
        with warpsight.attach("{FIXTURES}/values.core.gz") as debugger:
            assert debugger.stop.stop.reason == "fault" and debugger.value("particle.mass") == "4.5"
            with pytest.raises(warpsight.Error, match="there is no nothing here"):
                debugger.run("print nothing")
            debugger.run("up 2")
            tile = debugger.array("tile")
            assert tile[1, 0] == float(debugger.value("tile[1][0]")) != tile[0, 1]
        with pytest.raises(warpsight.Error, match="No such file"):
            warpsight.attach("absent")
        """,
    )


@pytest.mark.parametrize("before", ["", "ctypes.CDLL('libcuda.so.1')"], ids=["first", "after-the-driver-is-loaded"])
def test_enable_catches_a_fault_and_its_exception_carries_the_headline(lab, python, before):
    script = f"""import ctypes, cuda, warpsight
{before}
warpsight.enable(snapshot_dir="saved")
assert warpsight.last_fault() is None
cuda.start()
try:
    cuda.synchronize()
finally:
    print(warpsight.last_fault().faults[0].kernel)"""
    program = start(lab, python, "-c", script)
    assert (program.status(60), program.output) == (1, "ready\nbad_load\n"), program.errors
    assert "RuntimeError: CUDA error 700\nwarpsight: GPU fault: illegal-address in bad_load" in program.errors
    assert len(list((lab.folder / "saved").iterdir())) == 1


def test_enable_reaches_code_that_is_loaded_later_and_children(lab, python):
    script = f"""import ctypes, subprocess, warpsight
warpsight.enable()
assert subprocess.run("{lab.programs}/standin_program").returncode == {CUDA_ERROR}
ctypes.CDLL("libstandin_jni.so").JNI_OnLoad()
print("ready", flush=True)
subprocess.run(["sleep", "60"])"""
    program = start(lab, python, "-c", script).wait_for("GPU fault: illegal-address in bad_load")
    wait_until(lambda: program.output.count("ready") == 2, lambda: program.errors)
    assert lab.row(program.pid)["on_fault"] == "report"


def test_a_late_enable_gives_reports_and_says_what_is_missing(lab, python):
    script = "import cuda, warpsight; cuda.start(); warpsight.enable(); cuda.synchronize()"
    program = start(lab, python, "-c", script, scenario="calls").wait_for("ready")
    assert "its faults are not caught" in program.errors
    assert lab.json("report", program.pid)["kernels"][0]["name"] == "three_callers"
    program.signal(signal.SIGUSR1)
    assert program.status() == 0


def test_a_faults_report_appears_in_the_notebooks_cell(lab, python):
    script = """
        import json
        from jupyter_client.manager import start_new_kernel
        manager, kernel = start_new_kernel()
        shown = []
        for cell in ("%load_ext warpsight", "1 / 0", "import cuda; cuda.start(); cuda.synchronize()", "1 / 0"):
            messages = []
            kernel.execute_interactive(cell, timeout=60, output_hook=messages.append)
            shown.append([one["content"].get("data") for one in messages])
        manager.shutdown_kernel(now=True)
        print(json.dumps([list(filter(None, cell)) for cell in shown]))
        """
    lab.environment |= {"HOME": str(lab.folder)}
    *before, (fault,), after = json.loads(run(lab, python, script).output.splitlines()[-1])
    assert (before, after) == ([[], []], [])
    assert fault["text/plain"].startswith("GPU fault: illegal-address in bad_load")
    assert fault["text/html"].startswith("<iframe sandbox")


def test_a_report_quotes_the_cells_line_from_a_file_that_goes_with_the_kernel(lab, python):
    script = """
        from jupyter_client.manager import start_new_kernel
        manager, kernel = start_new_kernel()
        prepare = "import checked; free = checked.cuda.cuMemFree_v2"
        for cell in ("import warpsight; warpsight.enable(check='memory')", prepare, "pass\\nfree(16)  # é"):
            kernel.execute_interactive(cell, timeout=60, output_hook=lambda one: print(one["content"].get("data")))
        manager.shutdown_kernel()
        """
    shutil.copy(ROOT / "tests/support/standin/checked.py", lab.folder)
    lab.environment |= {"HOME": str(lab.folder), "TMPDIR": str(lab.folder)}
    variables = {"STANDIN_DUMP": str(SCENARIOS["calls"].dump), "STANDIN_SCRIPT": "real-memory"}
    program = lab.launch(python, "-c", textwrap.dedent(script), **variables)
    assert program.status(90) == 0, program.errors
    assert "2 | free(16)  # é" in program.output
    assert list(lab.folder.glob("ipykernel_*/*")) == []


@pytest.mark.parametrize("flags", [[], ["--warpsight"]])
def test_pytest_files_a_report_under_its_test_only_if_asked(lab, python, flags):
    tests = (
        "import cuda\ndef test_plain(): assert 0\ndef test_kernel(): cuda.synchronize()\ndef test_after(): assert 0\n"
    )
    (lab.folder / "test_gpu.py").write_text(tests)
    (lab.folder / "conftest.py").write_text("import cuda\ncuda.start()\n")
    program = start(lab, python, "-m", "pytest", "--junitxml=result.xml", *flags)
    assert program.status(60) == 1
    parts = [part for part in program.output.split("_ test_")[1:]]
    assert ["- warpsight -" in part for part in parts] == [False, bool(flags), False], program.output
    assert ("warpsight_snapshot" in (lab.folder / "result.xml").read_text()) == bool(flags)


def test_pytest_fails_the_test_that_has_a_finding(lab, python):
    tests = """import checked
def test_before(): checked.allocate(8)
def test_overrun(): checked.poke(checked.allocate(8) + 8, b"ab")
def test_after(): pass
"""
    (lab.folder / "test_gpu.py").write_text(tests)
    shutil.copy(ROOT / "tests/support/standin/checked.py", lab.folder)
    variables = {"STANDIN_DUMP": str(SCENARIOS["calls"].dump), "STANDIN_SCRIPT": "real-memory"}
    program = lab.launch(python, "-m", "pytest", "--warpsight-check=memory", **variables)
    assert program.status(60) == 1, program.errors
    assert (
        "1 failed, 2 passed" in program.output and "::test_overrun - warpsight's checks had 1 finding" in program.output
    )
    assert "Check failed: overrun of the 8" in program.output.partition("- warpsight -")[2]

    program = lab.launch(python, "-m", "pytest", "--warpsight-check=memroy", **variables)
    assert program.status(60) == 4 and "the nearest is 'memory'" in program.errors


def test_the_module_runs_no_command_that_it_finds_in_a_shared_folder(tmp_path):
    shutil.copytree(ROOT / "python/warpsight", tmp_path / "mine/warpsight")
    (tmp_path / "lib/warpsight").mkdir(parents=True)
    (tmp_path / "lib/warpsight/libwarpsight-agent.so").touch()
    tmp_path.chmod(0o1777)
    command = [sys.executable, "-c", "import warpsight; warpsight.ps()"]
    result = subprocess.run(command, cwd=tmp_path / "mine", env={"PATH": ""}, capture_output=True, text=True)
    assert "the warpsight command is not installed" in result.stderr


# Joins its input and output to a port, as an editor's "connect" does.
CONNECT = """
import os, select, socket, sys
peer = socket.create_connection(("127.0.0.1", int(sys.argv[1]))).detach()
while True:
    for source in select.select([0, peer], [], [])[0]:
        if not (data := os.read(source, 4096)):
            sys.exit()
        os.write(peer if source == 0 else 1, data)
"""


def test_debugpy_holds_the_python_while_the_editor_reads_the_gpu(lab, python):
    script = lab.folder / "train.py"
    script.write_text("import cuda\ncuda.start()\ncuda.synchronize()\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [python, "-m", "debugpy", "--listen", f"127.0.0.1:{port}", "--wait-for-client", script]
    lab.environment["DEBUGPY_PROCESS_SPAWN_TIMEOUT"] = "120"
    program = start(lab, python.parent / "warpsight", "run", "--", *words, scenario="calls")
    wait_until(lambda: f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text(), "debugpy to listen", 90)
    # debugpy frees its lock between numbering a message and writing it, so its threads' messages can change places.
    with (
        Editor([sys.executable, "-c", CONNECT, port], is_ordered=False) as host,
        Editor([lab.warpsight, "dap"], lab.environment) as gpu,
    ):
        host.ask("initialize", adapterID="debugpy")
        host.to_adapter.write(host.message("attach", justMyCode=True))
        host.take(lambda message: message.get("event") == "initialized")
        host.ask("setBreakpoints", source={"path": str(script)}, breakpoints=[{"line": 3}])
        host.ask("configurationDone")
        thread = host.event("stopped")["threadId"]
        gpu.begin("attach", processId=program.pid)
        gpu.ask("configurationDone")
        gpu.event("stopped")
        assert gpu.stack()[-1]["name"].startswith("three_callers")
        assert host.ask("stackTrace", threadId=thread)["stackFrames"][0]["line"] == 3
        gpu.ask("disconnect")
        host.ask("disconnect")
    program.wait_for("ready").signal(signal.SIGUSR1)
    assert program.status(90) == 0
