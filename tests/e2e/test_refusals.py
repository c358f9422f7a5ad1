import ctypes
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys

import pytest

from tests.support.agent import start_imitation
from tests.support.diagnosis import assert_refused, only_child, require_namespaces, standin, start_bare, with_mounts
from tests.support.lab import SUPPORT, is_running, wait_until
from tests.support.scenarios import SCENARIOS

pytestmark = pytest.mark.unsanitized


def address(role, pid):
    return f"\0warpsight/{role}/{os.readlink('/proc/self/ns/pid')}/{pid}"


def test_a_pid_that_is_gone(lab):
    program = lab.launch("true")
    program.status()
    assert f"there is no process {program.pid}" in lab.refusal("report", program.pid)
    assert "no pid is that large" in lab.refusal("report", "9" * 30)


def test_a_process_that_is_ending_is_not_said_to_have_no_cuda(lab):
    script = "import ctypes, threading, time; threading.Thread(target=time.sleep, args=[60]).start()\n"
    program = lab.launch(sys.executable, "-c", script + "ctypes.CDLL(None).pthread_exit(0)")
    wait_until(lambda: not is_running(program.pid), "its main thread to end")
    assert f"process {program.pid} is ending" in lab.refusal("report", program.pid)


def test_no_agent_suggests_inject(lab):
    program = start_bare(lab, "driver")
    row = assert_refused(lab, program, "no-agent")
    assert f"warpsight report --inject {program.pid}" in row["fix"]
    assert row["injectable"]


def test_a_launcher_that_clears_the_environment_is_named(lab):
    kept = " ".join(f"{name}={lab.environment[name]}" for name in ("LD_LIBRARY_PATH", "STANDIN_DIR"))
    launcher = lab.run("sh", "-c", f"env -i {kept} timeout 60 {SUPPORT}/threads driver; true").wait_for("ready")
    between = only_child(launcher.pid)
    row = assert_refused(lab, only_child(between), "no-agent")
    assert f"its ancestor {launcher.pid} (sh) had it, but started {between} (timeout) without" in row["cause"]
    assert [lab.row(pid)["state"] for pid in (launcher.pid, between)] == ["launcher"] * 2
    os.kill(between, signal.SIGTERM)  # It has left the launcher's process group.


@pytest.mark.parametrize("name", ["LD_PRELOAD", "NSIGHT_CUDA_DEBUGGER"])
def test_a_variable_that_the_program_sets_itself(lab, name):
    program = start_bare(lab, "driver", f"{name}={lab.json('env')[name]}")
    assert f"set {name}" in assert_refused(lab, program, "no-agent")["cause"]


def test_switched_on_only_after_cuinit(lab):
    program = lab.run(SUPPORT / "threads", "driver", "NSIGHT_CUDA_DEBUGGER=1", NSIGHT_CUDA_DEBUGGER="0")
    assert "only after cuInit" in assert_refused(lab, program.wait_for("ready"), "switched-off")["cause"]


def test_switched_off_by_the_program(lab):
    script = """import ctypes, os, time
os.environ['NSIGHT_CUDA_DEBUGGER'] = '0'
ctypes.CDLL('libcuda.so.1').cuInit(0)
print('ready', flush=True)
time.sleep(60)"""
    program = lab.run(sys.executable, "-c", script).wait_for("ready")
    assert "itself" in assert_refused(lab, program, "switched-off")["cause"]


def test_only_nsights_variable_gets_the_line_that_completes_it(lab):
    row = assert_refused(lab, start_bare(lab, "driver", NSIGHT_CUDA_DEBUGGER="1"), "no-agent")
    assert "NSIGHT_CUDA_DEBUGGER=1, but that alone" in row["cause"]
    line = 'eval "$(warpsight env)"'
    assert line in row["fix"]
    path = f"{lab.warpsight.parent}:{os.environ['PATH']}"
    completed = lab.launch("sh", "-c", f"{line}; exec {SUPPORT}/threads", NSIGHT_CUDA_DEBUGGER="1", PATH=path)
    assert lab.row(completed.wait_for("ready").pid)["attachable"]


def test_an_agent_that_the_loader_cannot_find(lab):
    program = start_bare(lab, "driver", LD_PRELOAD="/no/such/libwarpsight-agent.so")
    assert "/no/such/libwarpsight-agent.so in LD_PRELOAD" in assert_refused(lab, program, "no-agent")["cause"]


def test_a_fork_of_a_cuda_process_points_to_its_parent(lab):
    program = start_bare(lab, "driver", "fork")
    row = assert_refused(lab, only_child(program.pid), "forked")
    assert (row["fix"], row["owns_context"]) == (f"run 'warpsight report {program.pid}'", False)


@pytest.mark.parametrize(("bits", "code"), [(32, "32-bit"), (64, "static")])
def test_a_program_that_no_agent_fits(lab, bits, code):
    command = [SUPPORT / f"freestanding{bits}", SUPPORT / "standin/libcuda.so.1"]
    try:
        subprocess.run(command, timeout=0.01)
    except subprocess.TimeoutExpired:
        program = lab.run(*command)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    wait_until(lambda: lab.row(program.pid), "it to map the driver")
    assert_refused(lab, program, code)
    assert f"[{code}]" in lab.refusal("report", "--inject", program.pid)


def test_another_user_is_found_without_an_agent(public_lab, as_root):
    lab = public_lab
    program = start_bare(lab, "driver", program=SUPPORT / "threads")
    lab.as_user(lab.ordinary_user)
    row = assert_refused(lab, program, "other-user")
    assert (row["owns_context"], row["user"]) == (True, "root")
    assert f"sudo warpsight report {program.pid}" in row["fix"]


def test_a_setuid_program(public_lab, as_root):
    lab = public_lab
    if os.statvfs(lab.folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    # It is a copy that does nothing but sleep, and its owner is as powerless as its user.
    copy = shutil.copy(SUPPORT / "threads", lab.folder / "setuid")
    os.chown(copy, lab.ordinary_user - 1, -1)
    os.chmod(copy, 0o4755)
    as_user = ["setpriv", f"--reuid={lab.ordinary_user}"]
    program = start_bare(lab, f"driver:{lab.programs}/standin/libcuda.so.1", "driver", before=as_user, program=copy)
    assert "ignores LD_PRELOAD" in assert_refused(lab, program, "setuid")["cause"]
    lab.as_user(lab.ordinary_user)
    assert_refused(lab, program, "setuid")


def test_another_tools_library(lab):
    tool = shutil.copy(SUPPORT / "standin/libdie_in_ptrace.so", lab.folder / "libsanitizer-collection.so")
    program = lab.start("calls", LD_PRELOAD=str(tool)).wait_for("ready")
    assert "compute-sanitizer" in assert_refused(lab, program, "other-tool")["cause"]


def test_another_tools_variable(lab):
    program = lab.start("calls", CUDA_INJECTION64_PATH="/opt/libprofiler.so").wait_for("ready")
    assert "/opt/libprofiler.so" in assert_refused(lab, program, "other-tool")["cause"]


def test_an_mps_client(lab):
    (lab.folder / "control").touch()
    client, other = (lab.start("calls", CUDA_MPS_PIPE_DIRECTORY=str(lab.folder)).wait_for("ready") for _ in range(2))
    assert_refused(lab, client, "mps-client", STANDIN_MPS_PID=str(client.pid))
    assert lab.json("report", other.pid, STANDIN_MPS_PID=str(client.pid))["kernels"]


def test_a_context_that_the_agent_never_saw(lab):
    script = "import ctypes, time; ctypes.CDLL('libcuda.so.1').standin_start_event_thread(); print('ready', flush=True)"
    assert_refused(lab, lab.run(sys.executable, "-c", f"{script}; time.sleep(60)").wait_for("ready"), "agent-inactive")


@pytest.mark.parametrize(
    ("answer", "code"), [(struct.pack("<III", 1, 1, 0), "agent-version"), (b"", "no-answer")], ids=["old", "silent"]
)
def test_an_agent_that_cannot_be_talked_to(lab, answer, code):
    assert_refused(lab, start_imitation(lab, answer), code)


@pytest.mark.parametrize(("code", "major"), [("no-driver", None), ("old-driver", "11"), ("no-debugger-library", "13")])
def test_what_the_driver_lacks(lab, code, major):
    program = lab.start("calls").wait_for("ready")
    variables = {"LD_LIBRARY_PATH": str(SUPPORT / "standin/old")} | ({"STANDIN_API_MAJOR": major} if major else {})
    if code in {check["reason"] for check in lab.json("doctor", **variables)["checks"]}:
        assert_refused(lab, program, code, **variables)
        bare = start_bare(lab, "driver")
        assert f"[{code}]" in lab.refusal("report", "--inject", bare.pid, **variables)
    else:
        assert "libcudadebugger" in subprocess.check_output(["ldconfig", "-p"], text=True)
        pytest.skip("this machine has a real debugger library")


@pytest.mark.parametrize(
    ("code", "script"),
    [
        (
            "ptrace-scope",
            "mount -t tmpfs none /proc/sys/kernel; cd /proc/sys/kernel; mkdir yama; echo 2 >yama/ptrace_scope",
        ),
        (
            "no-device-access",
            "mount -t tmpfs none /dev; mknod -m 666 /dev/null c 1 3; install -m 600 /dev/null /dev/nvidiactl",
        ),
    ],
)
def test_what_the_machine_forbids(public_lab, as_root, code, script):
    lab = public_lab
    lab.as_user(lab.ordinary_user)
    program = lab.start("calls").wait_for("ready")
    lab.prefix = [*with_mounts(script), *lab.prefix]
    assert_refused(lab, program, code)
    assert code in {check["reason"] for check in lab.json("doctor")["checks"][1:]}


def test_switched_off(lab):
    program = lab.start("calls", NSIGHT_CUDA_DEBUGGER="0").wait_for("ready")
    assert_refused(lab, program, "switched-off")
    assert len(os.listdir(f"/proc/{program.pid}/task")) == 1


def test_attachable_once_cuda_starts(lab):
    program = lab.start("calls", "late").wait_for("loaded")
    assert_refused(lab, program, "cuda-not-started")
    program.signal(signal.SIGUSR2)
    program.wait_for("ready")
    row = lab.row(program.pid)
    assert (row["state"], row["gpus"]) == ("attachable", [{"id": 0, "pci_address": "0000:00:00.0"}])


def test_a_stopped_program(lab):
    program = lab.start("calls").wait_for("ready")
    program.signal(signal.SIGSTOP)
    os.waitpid(program.pid, os.WUNTRACED)
    assert_refused(lab, program, "stopped")


def test_not_dumpable(public_lab):
    public_lab.as_user(public_lab.ordinary_user)
    assert_refused(public_lab, public_lab.start("calls", "not-dumpable").wait_for("ready"), "not-dumpable")


@pytest.mark.parametrize("namespace", [["--net"], ["--pid", "--fork", "--mount-proc"]])
def test_only_root_reaches_another_namespace(public_lab, as_root, namespace):
    lab = public_lab
    require_namespaces(*namespace)
    lab.as_user(lab.ordinary_user)
    as_user = lab.prefix
    lab.prefix = ["unshare", *namespace, *as_user]
    pid = lab.run(lab.programs / "standin_program", **standin(lab)).wait_for("ready").pid
    lab.prefix = as_user
    assert_refused(lab, only_child(pid) if "--fork" in namespace else pid, "other-namespace")


def test_an_impostor_on_the_agents_socket_is_not_believed(lab):
    program = lab.start("calls", "late").wait_for("loaded")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor:
        impostor.bind(address("agent", program.pid))
        impostor.listen()
        program.signal(signal.SIGUSR2)
        assert_refused(lab, program.wait_for("ready"), "socket-taken")
    assert "cannot be attached to" in program.errors
    program.assert_unharmed()


def test_the_agent_itself_refuses_another_user(lab, as_root):
    program = lab.start("calls").wait_for("ready")
    agent = address("agent", program.pid)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        os.seteuid(65534)
        try:
            client.connect(agent)
        finally:
            os.seteuid(0)
            ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # Changing users has made this process not dumpable.
        reply = client.recv(4096)
    other_user = 2
    assert struct.unpack_from("<II", reply)[1] == other_user
    assert not any(reply[8:])


def test_rubbish_on_the_agents_socket_harms_nothing(lab):
    program = lab.start("calls").wait_for("ready")
    for message in (b"", b"x", b"\xff" * 268, struct.pack("<III256x", 1, 4, 0), b"\1" * 9000):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect(address("agent", program.pid))
            client.send(message)
            client.recv(4096)
    assert lab.journal(program) == []
    assert lab.json("report", program.pid)["kernels"]


def test_control_characters_in_a_command_stay_text(lab):
    program = lab.start("calls", "\x1b]0;owned\x07").wait_for("ready")
    for arguments in (["ps"], ["ps", "--json"], ["report", program.pid], ["report", program.pid, "--json"]):
        output = lab.command(*arguments).stdout
        assert "owned" in output
        assert not set("\x1b\x07") & set(output)
    assert "\x1b" not in lab.refusal("report", "\x1b[2J")


def test_the_id_of_a_thread_means_its_process(lab):
    program = lab.run(SUPPORT / "standin_program", STANDIN_DUMP=str(SCENARIOS["calls"].dump)).wait_for("ready")
    thread = wait_until(lambda: set(os.listdir(f"/proc/{program.pid}/task")) - {str(program.pid)}, "a thread").pop()
    assert lab.json("report", thread)["process"]["pid"] == program.pid
