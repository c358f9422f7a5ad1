"""A target and a client on one machine, each with a home of its own, and the ways from one to the other."""

import json
import os
import shutil
import socket
import ssl
import struct
import subprocess
import urllib.request

import pytest

from tests.support.diagnosis import require_namespaces
from tests.support.lab import Lab, wait_until

SYSTEM_PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"


def require_programs(*names):
    if missing := [name for name in names if not shutil.which(name, path=SYSTEM_PATH)]:
        pytest.skip(f"{' and '.join(missing)} must be installed")


def other_machine(lab, name="client"):
    """A lab that shares nothing with `lab` but its end."""
    folder = lab.folder / name
    folder.mkdir()
    other = Lab(folder, lab.is_gpu)
    other.warpsight, other.started = lab.warpsight, lab.started
    other.environment["HOME"] = str(folder)
    return other


class Monitor:
    def __init__(self, lab, listen="127.0.0.1:0", web="off", options=(), **variables):
        self.lab, self.home = lab, lab.folder / "home"
        self.home.mkdir(exist_ok=True)
        variables = {"HOME": str(self.home), "DBUS_SESSION_BUS_ADDRESS": ""} | variables
        self.program = lab.launch(
            lab.warpsight, "monitor", "--json", "--listen", listen, "--web", web, *options, **variables
        )
        wait_until(lambda: self.program.output.endswith("}\n") or self.program.process.poll(), "the monitor")
        if "already runs" in self.program.errors:
            pytest.skip("a user has one monitor, and this user's runs")
        assert self.program.output, self.program.errors
        facts = json.loads(self.program.output)
        self.address, self.page = facts["listen"], facts["page"]

    def pair(self, client, *options, name="gpu"):
        code = self.lab.json("pair", *options)["code"]
        client.command("pair", self.address, code, "--name", name)
        return client

    def connect(self):
        host, _, port = self.address.rpartition(":")
        return socket.create_connection((host, int(port)), timeout=30)

    def connect_as(self, client):
        """A TLS connection with the client's key, past the greeting."""
        context = unchecking_context()
        context.load_cert_chain(client.folder / "state/warpsight/pairings/identity.pem")
        stream = context.wrap_socket(self.connect()).makefile("rwb", buffering=0)
        assert stream.readline() == b"warpsight-serve\n"
        return stream

    def ask_page(self, route, method="GET", token=None):
        root, _, own_token = self.page.partition("#token=")
        headers = {"Authorization": f"Bearer {own_token if token is None else token}"}
        request = urllib.request.Request(root + route, method=method, headers=headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
            return response.read().decode()

    def wait_for_state(self, condition):
        """Without asking for a look, so the monitor must learn of the change by itself."""
        state = {"version": 0}
        while True:
            known = state["version"]
            state = json.loads(self.ask_page(f"api/state?after={known}"))
            assert state["version"] != known, state
            if condition(state):
                return state


def unchecking_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def message(kind, *fields, body=None):
    body = b"".join(os.fsencode(str(field)) + b"\0" for field in fields) if body is None else body
    return kind.encode() + struct.pack("<I", len(body)) + body


def start_sshd(lab, client):
    """A real sshd for this user alone. Returns the value of --host."""
    require_programs("sshd", "ssh", "ssh-keygen")
    folder = lab.folder / "ssh"
    (folder / "home").mkdir(parents=True)
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    names = ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "STANDIN_DIR", "LD_LIBRARY_PATH")
    variables = [f"{name}={lab.environment[name]}" for name in names if name in lab.environment]
    variables += [f"WARPSIGHT_NVDISASM={path}" for path in [shutil.which("nvdisasm")] if path]
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nPidFile none\n"
        f"StrictModes no\nUsePAM no\nSetEnv HOME={folder}/home {' '.join(variables)}\n"
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known\nBatchMode yes\n"
    )
    sshd = [shutil.which("sshd", path=SYSTEM_PATH), "-D", "-e", "-f", folder / "sshd_config"]
    if os.geteuid() == 0 and not os.path.isdir("/run/sshd"):
        # Root's sshd wants this folder, which only the system's service makes.
        require_namespaces("--mount")
        script = 'mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd; exec "$@"'
        sshd = ["unshare", "--mount", "sh", "-ec", script, "sh", *sshd]
    lab.launch(*sshd).wait_for("Server listening")
    client.environment["WARPSIGHT_SSH"] = f"ssh -F {folder}/ssh_config"
    return f"ssh://127.0.0.1:{port}"


class TwoHosts:
    """Puts each lab in a network namespace of its own, with one cable between them."""

    TARGET = "10.7.0.1"

    def __init__(self, target, client):
        if os.geteuid() != 0:
            pytest.skip("only root can join two network namespaces")
        require_programs("ip", "nsenter")
        require_namespaces("--net")
        self.client = client
        holders = [lab.launch("unshare", "--net", "sh", "-c", "echo ready; exec sleep 600") for lab in (target, client)]
        for lab, holder in zip((target, client), holders, strict=True):
            lab.prefix = ["nsenter", f"--target={holder.wait_for('ready').pid}", "--net"]
        self._ip(target, f"link add cable type veth peer name cable netns {holders[1].pid}")
        for lab, address in ((target, self.TARGET), (client, "10.7.0.2")):
            self._ip(lab, f"address add {address}/24 dev cable")
            self._ip(lab, "link set cable up")

    @staticmethod
    def _ip(lab, words):
        subprocess.run([*lab.prefix, shutil.which("ip", path=SYSTEM_PATH), *words.split()], check=True)

    def cut(self):
        self._ip(self.client, "link set cable down")
