"""Every command with --host, through the monitor and through a real sshd."""

import os
import re
import signal
import subprocess

import pytest

from tests.support.console import Console
from tests.support.debugging import converse
from tests.support.lab import CUDA_ERROR, is_running, wait_until
from tests.support.remote import Monitor, TwoHosts, other_machine, start_sshd
from tests.support.scenarios import FIXTURES, RECORDED_IN, ROOT, SCENARIOS, SOURCE_MAP

pytestmark = pytest.mark.unsanitized


@pytest.fixture(params=["monitor", "ssh"])
def client(request, lab):
    """A client whose `host` is the options that lead to `lab`."""
    client = other_machine(lab)
    if request.param == "ssh":
        client.host = ("--host", start_sshd(lab, client))
    else:
        Monitor(lab).pair(client)
        client.host = ("--host", "gpu")
    return client


def standin_command(lab, *arguments):
    return ("env", f"STANDIN_DUMP={SCENARIOS['calls'].dump}", lab.programs / "standin_program", *arguments)


def test_commands_answer_as_they_do_there(lab, client):
    program, _ = lab.catch("load", "hold")
    rows = client.json("ps", *client.host)["processes"]
    assert [row["state"] for row in rows if row["pid"] == program.pid] == ["held"]
    assert client.json("report", program.pid, *client.host)["faults"] == lab.json("report", program.pid)["faults"]
    for name in ("assert", "stuck"):
        words = ("report", SCENARIOS[name].dump, *SOURCE_MAP)
        assert client.command(*words, *client.host).stdout == lab.command(*words).stdout
    assert client.refusal("report", os.getpid(), *client.host) == lab.refusal("report", os.getpid())

    assert client.json("snapshot", program.pid, "-o", "a b.zst", *client.host)["snapshot"].endswith("a b.zst")
    assert client.json("report", "a b.zst")["faults"][0]["kernel"] == "bad_load"
    client.command("doctor", program.pid, "--bundle", "bundle.txt", *client.host)
    assert str(program.pid) in (client.folder / "bundle.txt").read_text()
    assert client.json("release", program.pid, *client.host)["outcome"] == "error"
    assert program.status() == CUDA_ERROR

    client.refusal("snapshot", program.pid, "-o", "late.zst", *client.host)
    assert list(client.folder.glob("*late*")) == []


def test_source_comes_from_the_local_checkout(client):
    (client.folder / "examples").mkdir()
    source = (ROOT / "examples/stuck.cu").read_text()
    (client.folder / "examples/stuck.cu").write_text(source.replace("__syncthreads();", "__only_on_cli();"))
    words = (SCENARIOS["stuck"].dump, "--source-map", f"{RECORDED_IN}=.", *client.host)
    assert "| __only_on_cli();" in client.command("report", *words).stdout
    assert "__only_on_cli();" in client.command("attach", "--batch", "-ex", "list 20", *words).stdout


def test_run_passes_on_words_streams_signals_and_status(client):
    words = ["", "a b", "$HOME;'\"", "--host", "\udcff"]
    script = 'printf "[%s]" "$@" >&2; echo $NSIGHT_CUDA_DEBUGGER >&2; cat; exit 7'
    data = os.urandom(9 << 20)
    command = [client.warpsight, "run", *client.host, "--", "sh", "-c", script, "sh", *words]
    result = subprocess.run(command, env=client.environment, input=data, capture_output=True, timeout=100)
    assert result.stderr == os.fsencode("".join(f"[{word}]" for word in words) + "1\n")
    assert (result.returncode, result.stdout == data) == (7, True)

    sleeper = client.launch(client.warpsight, "run", *client.host, "--", "sh", "-c", "echo $$ up; exec sleep 60")
    pid = int(sleeper.wait_for("up").output.split()[0])
    sleeper.signal(signal.SIGTERM)
    assert sleeper.status() == -signal.SIGTERM
    assert not is_running(pid)


def test_the_console_in_a_terminal(lab, client):
    with Console(client, "attach", FIXTURES / "values.core.gz", *SOURCE_MAP, *client.host) as console:
        assert "GPU fault: illegal-address" in console.greeting + console.ask("bt")
        assert "$1 = 4.5" in console.ask("pri\tparticle.ma\t")
    assert console.process.returncode == 0

    program = lab.start("calls").wait_for("ready")
    with Console(client, "attach", program.pid, *client.host) as console:
        console.type("continue\n")
        wait_until(lambda: lab.journal(program)[-1].startswith("resume"), lambda: lab.journal(program))
        assert "three_callers" in console.interrupt() + console.ask("bt")
    program.assert_unharmed()


def test_batches_answer_as_they_do_there(lab, client):
    commands = ["bt", "up", "info locals", "list", "print missing", "info warps", "report"]
    words = ("attach", FIXTURES / "values.core.gz", *SOURCE_MAP)
    there = converse(lab, *words, commands=commands, status=1)
    assert converse(client, *words, *client.host, commands=commands, status=1).answers == there.answers


@pytest.mark.parametrize("how", ["attach", "debug"])
def test_a_client_that_is_killed_leaves_the_program_running(lab, client, how):
    if how == "attach":
        words = ("attach", *client.host, lab.start("calls").wait_for("ready").pid)
    else:
        words = ("debug", *client.host, "--", *standin_command(lab))
    before = {row["pid"] for row in lab.json("ps")["processes"]} - {words[-1]}

    def row_in(*states):
        rows = lab.json("ps")["processes"]
        mine = [row for row in rows if (lab.folder / f"{row['pid']}.journal").exists() and row["pid"] not in before]
        return next((row for row in mine if row["state"] in states), None)

    with Console(client, *words) as console:
        if how == "debug":
            console.type("run\n")
            console.read_until("ready")
            console.interrupt()
        pid = wait_until(lambda: row_in("attached"), "the attach")["pid"]
        console.process.kill()
        console.process.wait()
    try:
        wait_until(lambda: row_in("attachable"), "the detach")
        os.kill(pid, signal.SIGUSR1)
        wait_until(lambda: not is_running(pid), "its end")
    finally:
        if is_running(pid):
            os.kill(pid, signal.SIGKILL)

    def outputs():
        saved = [path.read_text() for path in lab.folder.glob("state/warpsight/output/*")]
        return "".join([*saved, *(one.output for one in lab.started)])

    wait_until(lambda: "result: cudaSuccess" in outputs(), outputs)


def test_a_program_whose_debugger_goes_before_cuda_starts_is_not_left_waiting(lab, client):
    command = ("sh", "-c", 'echo "pid $$."; exec "$@"', "sh", *standin_command(lab, "late"))
    with Console(client, "debug", *client.host, "--", *command) as console:
        console.type("run\n")
        pid = int(re.search(r"pid (\d+)\.", console.read_until("loaded"))[1])
        console.process.kill()
        console.process.wait()
    try:
        os.kill(pid, signal.SIGUSR2)
        lab.wait_for_state(pid, "attachable")
    finally:
        os.kill(pid, signal.SIGKILL)


def test_killing_the_monitor_harms_no_program_or_session(lab):
    monitor = Monitor(lab)
    client = monitor.pair(other_machine(lab))
    program = lab.start("calls").wait_for("ready")
    with Console(client, "attach", program.pid, "--host", "gpu") as console:
        monitor.program.end()
        assert "three_callers" in console.ask("bt")
    program.assert_unharmed()


def test_when_the_link_is_cut_the_gpu_resumes_and_no_half_file_stays(lab):
    client = other_machine(lab)
    hosts = TwoHosts(lab, client)
    monitor = Monitor(lab, listen=f"{hosts.TARGET}:7471")
    monitor.pair(client)
    program = lab.start("calls").wait_for("ready")
    (client.folder / "work").mkdir()
    with (client.folder / "work/large").open("wb") as large:
        large.truncate(1 << 30)
    copy = monitor.home / "warpsight-sync/work"

    with Console(client, "attach", program.pid, "--host", "gpu") as console:
        assert lab.row(program.pid)["state"] == "attached"
        sync = client.launch(client.warpsight, "sync", "work", "--host", "gpu")
        wait_until(lambda: list(copy.glob("*.partial")), "the transfer")
        hosts.cut()
        lab.wait_for_state(program.pid, "attachable")
        program.assert_unharmed()
        console.type("\n")
        console.read_until("has been silent for 10 s")
        assert console.process.wait(30) == 1
    assert sync.status() == 1
    wait_until(lambda: list(copy.iterdir()) == [], lambda: list(copy.iterdir()))


def test_ssh_failures_are_explained(lab):
    client = other_machine(lab)
    host = start_sshd(lab, client)
    assert "ssh://NAME/PATH/TO/warpsight" in client.refusal("ps", "--host", f"{host}/absent/warpsight")
    assert "processes" in client.json("ps", "--host", f"{host}{lab.warpsight}")
    assert "is not an address" in client.refusal("ps", "--host", "ssh://-oProxyCommand=true")
    (lab.folder / "ssh/user.pub").write_text("")
    assert "ssh could not reach" in client.refusal("ps", "--host", host)
