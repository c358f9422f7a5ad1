import ctypes
import os
import signal
import socket
import struct
import subprocess

import pytest

from tests.support.lab import SUPPORT, wait_until
from tests.support.scenarios import SCENARIOS


def assert_refused(lab, program, code):
    assert f"[{code}]" in lab.refusal("report", program.pid)
    row = lab.row(program.pid)
    assert (row["attachable"], row["reason"], row["state"]) == (False, code, "not-attachable")
    assert row["fix"] in lab.command("ps").stdout
    assert lab.journal(program) == []


def address(role, pid):
    return f"\0warpsight/{role}/{os.readlink('/proc/self/ns/pid')}/{pid}"


def test_a_pid_that_is_gone(lab):
    program = lab.launch("true")
    program.status()
    assert f"there is no process {program.pid}" in lab.refusal("report", program.pid)
    assert "no pid is that large" in lab.refusal("report", "9" * 30)


def test_no_agent(lab):
    assert_refused(lab, lab.launch(SUPPORT / "standin_program").wait_for("ready"), "no-agent")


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


def test_another_network_namespace(lab, as_root):
    if subprocess.run(["unshare", "--net", "true"]).returncode != 0:
        pytest.skip("this machine allows no network namespaces")
    assert_refused(lab, lab.run("unshare", "--net", SUPPORT / "standin_program").wait_for("ready"), "other-namespace")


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
