"""--inject on the stand-in. Threads, ptrace, the loader and namespaces are all real."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bench.tools import has_agent
from tests.support.diagnosis import only_child, require_namespaces, standin, start_bare, tracers
from tests.support.lab import BUILD, CUDA_ERROR, SUPPORT, is_running, wait_until
from tests.support.scenarios import SCENARIOS

UNTOUCHED = "slept 1, errno 1, rounding 1, signals 1"


def inject(lab, pid, *options):
    report = lab.json("report", "--inject", pid, *options)
    assert (report["process"]["pid"], report["kernels"][0]["name"]) == (pid, "three_callers")
    assert tracers(pid) == set()


def footprint(pid):
    proc = Path(f"/proc/{pid}")
    return (proc / "maps").read_text(), sorted(os.listdir(proc / "task")), sorted(os.listdir(proc / "fd"))


def test_the_drivers_idle_thread_serves_while_the_program_waits_in_the_driver(lab):
    program = start_bare(lab, "driver")
    inject(lab, program.pid, "--log", "debug:log")
    log = (lab.folder / "log").read_text()
    assert re.search(r"borrowing thread \d+ \(cuda-EvtHandlr\)", log)
    assert f"agent[{program.pid}] injected" in log
    row = lab.row(program.pid)
    assert (row["state"], row["on_fault"], row["gpus"][0]["id"]) == ("attachable", "off", 0)
    assert lab.json("report", program.pid)["kernels"]
    program.assert_unharmed()
    assert program.errors == ""


def test_nothing_is_injected_without_the_flag(lab):
    program = start_bare(lab, "driver", "read")
    before = footprint(program.pid)
    for command in (["report"], ["snapshot", "-o", "x.core"]):
        assert "--inject" in lab.refusal(*command, program.pid)
    lab.command("doctor", program.pid, **standin(lab))
    assert footprint(program.pid) == before


def test_inject_leaves_an_agent_alone_and_is_not_for_dumps(public_lab):
    lab = public_lab
    lab.as_user(lab.ordinary_user)  # With ptrace denied.
    inject(lab, lab.start("calls").wait_for("ready").pid)
    assert "is not a pid" in lab.refusal("report", "--inject", SCENARIOS["calls"].dump, status=2)


def test_attach_injects_and_logs_too(lab):
    program = start_bare(lab, "driver")
    shown = lab.command("attach", "--inject", program.pid, "--log", "info:log", "--batch", "-ex", "bt").stdout
    assert "three_callers" in shown
    assert re.search(r"attach\[\d+\] borrowing", (lab.folder / "log").read_text())
    program.assert_unharmed()


def test_snapshot_injects_too(lab):
    program = start_bare(lab, "read")
    lab.command("snapshot", "--inject", program.pid, "-o", "taken.core")
    assert lab.json("report", "taken.core")["process"]["pid"] == program.pid


@pytest.mark.parametrize("sleep", ["nanosleep", "poll", "condition", "read", "epoll", "sigwait"])
def test_a_borrowed_thread_notices_nothing(lab, sleep):
    program = start_bare(lab, sleep)
    inject(lab, program.pid)
    program.assert_unharmed()
    assert f"{sleep}: {UNTOUCHED}" in program.output


@pytest.mark.unsanitized
def test_a_borrowed_thread_sleeps_only_the_time_that_it_had_left(lab):
    program = start_bare(lab, "nanosleep")
    inject(lab, program.pid)
    (thread,) = [path for path in Path(f"/proc/{program.pid}/task").iterdir() if path.name != str(program.pid)][:1]
    restart_syscall = "219"
    assert (thread / "syscall").read_text().split()[0] == restart_syscall
    program.assert_unharmed()
    assert int(program.output.split("milliseconds: ")[1].split()[0]) >= 3000


@pytest.mark.parametrize(
    ("word", "verdict"),
    [
        ("spin", "is busy"),
        ("handler", "signal handler"),
        ("malloc", "is inside malloc"),
        ("mutex", "waits for a lock"),
        ("callback", "callback from libc"),
        (f"load:{SUPPORT}/standin/libslow_library.so", "is inside the loader"),
    ],
    ids=lambda value: value.split(":")[0],
)
def test_with_no_safe_point_the_program_stays_as_it_was(lab, word, verdict):
    program = start_bare(lab, word)
    if word.startswith("load:"):
        program.wait_for("loading")
    before = footprint(program.pid)
    refusal = lab.refusal("report", "--inject", program.pid, "--timeout", "300ms")
    assert "[no-safe-point]" in refusal
    assert verdict in refusal
    assert (footprint(program.pid), tracers(program.pid)) == (before, set())
    (lab.folder / "loaded").touch()
    program.assert_unharmed()


def test_a_thread_that_the_program_has_in_the_driver_is_never_borrowed(lab):
    program = start_bare(lab)
    lab.refusal("report", "--inject", program.pid, "--timeout", "500ms", "--log", "debug:log")
    assert f"thread {program.pid} is inside the driver" in (lab.folder / "log").read_text()
    assert not has_agent(program.pid)


def test_it_waits_for_a_safe_point(lab):
    script = """import ctypes, os, time
ctypes.CDLL('libcuda.so.1').cuInit(0)
print('ready', flush=True)
while not os.path.exists('rest'): pass
time.sleep(60)"""
    program = lab.launch(sys.executable, "-c", script, **standin(lab)).wait_for("ready")
    log = lab.folder / "log"
    command = lab.launch(lab.warpsight, "report", "--inject", program.pid, "--log", f"debug:{log}")
    wait_until(lambda: log.exists() and "is busy" in log.read_text(), "a first look")
    (lab.folder / "rest").touch()
    assert command.status() == 0, command.errors
    assert program.process.poll() is None


def test_a_loader_that_another_thread_keeps_holds_nobody_up(lab):
    program = start_bare(lab, "read", f"load:{SUPPORT}/standin/libslow_library.so").wait_for("loading")
    assert "[inject-failed]" in lab.refusal("report", "--inject", program.pid, "--timeout", "100ms")
    (lab.folder / "loaded").touch()
    wait_until(lambda: len(footprint(program.pid)[1]) == 2, "our thread to end")
    assert not has_agent(program.pid)
    inject(lab, program.pid)
    program.assert_unharmed()
    assert UNTOUCHED in program.output


@pytest.mark.unsanitized
def test_the_program_survives_our_death_at_any_step(lab):
    """Every step while the program's thread is borrowed, and then every seventh."""
    killer = {"LD_PRELOAD": str(SUPPORT / "standin/libdie_in_ptrace.so")}
    for step in itertools.chain(range(1, 60), itertools.count(60, 7)):
        program = start_bare(lab, "read", "driver")
        command = lab.launch(lab.warpsight, "report", "--inject", program.pid, **killer, DIE_AT_PTRACE=str(step))
        if command.status() == 0:
            break
        assert command.status() == -signal.SIGKILL, command.errors
        if step % 5 == 0:
            wait_until(lambda: lab.row(program.pid)["reason"] in (None, "no-agent"), "a settled state")  # noqa: B023
            inject(lab, program.pid)
        program.assert_unharmed()
        assert UNTOUCHED in program.output, step
    assert step > 60


def test_signals_that_come_meanwhile_are_not_lost(lab):
    # Python puts off its own handler if a signal comes just before it sleeps. The wake-up file gets a byte at once.
    script = """import ctypes, os, signal, time
ctypes.CDLL('libcuda.so.1').cuInit(0)
signal.set_wakeup_fd(os.open('delivered', os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK))
signal.signal(signal.SIGUSR2, lambda *_: None)
print('ready', flush=True)
time.sleep(60)"""
    program = lab.launch(sys.executable, "-c", script, **standin(lab)).wait_for("ready")
    command = lab.launch(lab.warpsight, "report", "--inject", program.pid)
    for sent in itertools.count(1):
        program.signal(signal.SIGUSR2)
        wait_until(lambda: (lab.folder / "delivered").stat().st_size == sent, "the signal")  # noqa: B023
        if command.process.poll() is not None:
            break
    assert command.status() == 0, command.errors


def test_two_at_once(lab):
    program = start_bare(lab, "read", "epoll", "driver")
    commands = [lab.launch(lab.warpsight, "report", "--inject", program.pid) for _ in range(2)]
    assert [command.status() for command in commands] == [0, 0], [command.errors for command in commands]
    program.assert_unharmed()
    assert program.output.count(UNTOUCHED) == 2


def test_a_program_built_with_asan(lab):
    program = start_bare(lab, "driver", program="threads_address", ASAN_OPTIONS="detect_leaks=0")
    inject(lab, program.pid)
    program.assert_unharmed()


def test_a_program_built_with_tsan_is_refused(lab):
    if subprocess.run(["setarch", "-R", "true"]).returncode != 0:
        pytest.skip("ThreadSanitizer may need fixed addresses, which this machine does not allow")
    program = start_bare(lab, "driver", before=["setarch", "-R"], program="threads_thread")
    assert "[unsupported-runtime]" in lab.refusal("report", "--inject", program.pid)
    assert not has_agent(program.pid)


@pytest.mark.skipif(not shutil.which("java"), reason="there is no JDK on this machine")
def test_a_jvm(lab):
    (lab.folder / "Main.java").write_text("""class Main { public static void main(String[] given) throws Exception {
        System.load(given[0]); System.out.println("ready"); System.in.read(); Thread.sleep(30000); } }""")
    program = lab.launch("java", "Main.java", SUPPORT / "standin/libstandin_jni.so", **standin(lab)).wait_for("ready")
    inject(lab, program.pid)
    assert program.process.poll() is None


def test_ptrace_denied(public_lab):
    lab = public_lab
    shutil.copy(SUPPORT / "threads", lab.programs)
    lab.as_user(lab.ordinary_user)
    program = start_bare(lab, "read")
    assert "[ptrace-denied]" in lab.refusal("report", "--inject", program.pid)
    program.assert_unharmed()


def test_another_tracer_and_a_stopped_program(lab):
    program = start_bare(lab, "read")
    seize = f"import ctypes, time; ctypes.CDLL(None).ptrace(0x4206, {program.pid}, 0, 0); print('ready', flush=True)"
    tracer = lab.launch(sys.executable, "-c", f"{seize}; time.sleep(60)").wait_for("ready")
    assert f"is traced by process {tracer.pid}" in lab.refusal("report", "--inject", program.pid)
    tracer.end()
    program.signal(signal.SIGSTOP)
    os.waitpid(program.pid, os.WUNTRACED)
    assert "[stopped]" in lab.refusal("report", "--inject", program.pid)


def test_a_program_with_no_room_for_the_agent(lab):
    program = start_bare(lab, "read")
    subprocess.run(["prlimit", f"--pid={program.pid}", "--nofile=3"], check=True)
    refusal = lab.refusal("report", "--inject", program.pid)
    assert "Too many open files) [inject-failed]" in refusal
    program.assert_unharmed()


def test_root_injects_into_a_user_who_cannot_read_the_installation(public_lab, as_root):
    lab = public_lab
    shutil.copy(SUPPORT / "threads", lab.programs)
    lab.as_user(lab.ordinary_user)
    program = start_bare(lab, "read")
    lab.prefix = []
    (lab.folder / "lib").chmod(0o700)
    inject(lab, program.pid)
    assert "memfd:libwarpsight-agent.so" in footprint(program.pid)[0]
    program.assert_unharmed()


def test_an_exit_waits_for_the_detach(lab):
    program = start_bare(lab, "driver", STANDIN_SCRIPT="slow-callers")
    command = lab.launch(lab.warpsight, "report", "--inject", program.pid, "--exact")
    wait_until(lambda: "suspend 0" in lab.journal(program), "the attach")
    program.assert_unharmed()
    assert command.status() == 0
    wait_until(lambda: "detached" in lab.journal(program), "the detach")


def test_a_fault_during_the_attach_reaches_the_program(lab):
    kernel_driver = str(SUPPORT / "standin/libstandin_kernel_driver.so")
    program = start_bare(lab, "driver", LD_PRELOAD=kernel_driver, **standin(lab, "load", "fault gated stall-attach"))
    command = lab.launch(lab.warpsight, "report", "--inject", program.pid)
    wait_until(lambda: "handshake" in lab.journal(program), "the attach")
    program.signal(signal.SIGUSR1)
    assert program.status() == CUDA_ERROR
    assert "GPU fault: illegal-address" in program.errors
    assert "cudaSuccess" not in program.output
    command.status()


def test_a_fault_afterwards_is_the_programs_own(lab):
    program = start_bare(lab, "driver", **standin(lab, "load", "fault gated"))
    lab.json("report", "--inject", program.pid)
    program.signal(signal.SIGUSR1)
    assert (program.status(), program.errors) == (CUDA_ERROR, "")


CONTAINER = ["--pid", "--fork", "--mount-proc", "--net", "--ipc"]


def start_in_container(lab, *command, options=(), hidden=(), **variables):
    """Returns the program, with the pid that the host sees."""
    require_namespaces(*options, *CONTAINER)
    script = "".join(f"mount -t tmpfs none {folder}; " for folder in hidden) + 'exec "$@"'
    program = lab.launch(
        "unshare", *options, *CONTAINER, "sh", "-ec", script, "sh", *command, **standin(lab) | variables
    ).wait_for("ready")
    return program, only_child(program.pid)


def assert_ends_well(program, pid):
    os.kill(pid, signal.SIGUSR1)
    assert program.status() == 0, program.errors
    assert "cudaSuccess" in program.output


def test_root_attaches_to_a_container_that_has_the_agent(lab, as_root):
    program, pid = start_in_container(lab, lab.warpsight, "run", "--on-fault=off", "--", SUPPORT / "threads")
    assert lab.row(pid)["state"] == "attachable"
    mounts = Path("/proc/self/mountinfo").read_text()
    assert lab.json("report", pid)["process"]["pid"] == pid
    lab.command("snapshot", pid, "--full", "-o", "full.core")
    assert lab.json("report", "full.core")["process"]["pid"] == pid
    assert Path("/proc/self/mountinfo").read_text() == mounts
    assert_ends_well(program, pid)


def test_a_fault_report_inside_joins_the_hosts_engine(lab, as_root):
    command = [lab.warpsight, "run", "--on-fault=off", "--", "sh", "-c", f"{SUPPORT}/threads; echo status $?; sleep 60"]
    program, shell = start_in_container(lab, *command, **standin(lab, "load", "fault gated stall-attach"))
    pid = only_child(shell)
    lab.launch(lab.warpsight, "report", pid)
    lab.wait_for_state(pid, "attaching")
    os.kill(pid, signal.SIGUSR1)
    program.wait_for(f"status {128 + signal.SIGABRT}")
    assert "GPU fault: illegal-address" in program.errors


def test_root_attaches_to_a_rootless_container(public_lab, as_root):
    lab = public_lab
    lab.prefix = ["setpriv", f"--reuid={lab.ordinary_user}", f"--regid={lab.ordinary_user}", "--clear-groups"]
    if subprocess.run([*lab.prefix, "unshare", "--map-root-user", "true"]).returncode != 0:
        pytest.skip("this machine gives ordinary users no user namespaces")
    shutil.copy(SUPPORT / "threads", lab.programs)
    program, pid = start_in_container(lab, lab.programs / "threads", "driver", options=["--map-root-user"])
    lab.prefix = []
    inject(lab, pid)
    lab.command("snapshot", pid, "-o", "small.core")
    assert "could not write the dump" in lab.refusal("snapshot", pid, "--full", "-o", "full.core")
    assert_ends_well(program, pid)


def test_a_container_without_warpsight_gets_a_copy_that_can_recover(lab, as_root):
    command = [SUPPORT / "threads", "driver"]
    program, pid = start_in_container(
        lab, *command, hidden=[BUILD / "bin", BUILD / "lib"], STANDIN_SCRIPT="slow-callers"
    )
    assert lab.row(pid)["reason"] == "no-agent"
    inject(lab, pid)
    assert "memfd:libwarpsight-agent.so" in footprint(pid)[0]

    journal = lab.folder / "1.journal"
    stops = journal.read_text().count("suspend")
    stopped = lab.launch(lab.warpsight, "report", pid, "--exact")
    wait_until(lambda: journal.read_text().count("suspend") > stops, "the second attach")
    stopped.signal(signal.SIGSTOP)
    engine = lab.row(pid)["engine_pid"]
    assert Path(f"/proc/{engine}/comm").read_text() == "ws-engine\n"
    os.kill(engine, signal.SIGKILL)
    wait_until(lambda: not is_running(engine) and journal.read_text().count("detached") == 2, "the recovery")
    assert_ends_well(program, pid)
