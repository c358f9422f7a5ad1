"""Who may come in through the monitor, and what the others are told."""

import json
import shutil
import ssl
import stat
import time
from contextlib import ExitStack

import pytest

from tests.support.lab import wait_until
from tests.support.remote import Monitor, message, other_machine, unchecking_context
from tests.support.scenarios import FIXTURES, SCENARIOS


@pytest.fixture
def monitor(lab):
    return Monitor(lab)


@pytest.fixture
def client(lab):
    return other_machine(lab)


def test_a_code_works_once_and_keys_are_private(lab, monitor, client):
    code = lab.json("pair", "--name", "laptop")["code"]
    slipped = code[:-1] + ("0" if code[-1] != "0" else "1")
    assert "has not been used up" in client.refusal("pair", monitor.address, slipped)
    typed = " " + code.lower().replace("-", "\u2013").replace("0", "o") + "\r\n"
    assert client.json("pair", monitor.address, typed, "--name", "gpu")["reports_only"] is False
    assert "has been used" in other_machine(lab, "second").refusal("pair", monitor.address, code)

    assert client.json("pair", "--list")["hosts"] == [{"name": "gpu", "address": monitor.address}]
    assert [one["name"] for one in lab.json("pair", "--list")["clients"]] == ["laptop"]
    assert "processes" in client.json("ps", "--host", "gpu")
    assert "laptop runs ps" in monitor.program.errors
    for side in (lab, client):
        paths = list((side.folder / "state/warpsight/pairings").rglob("*"))
        assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}

    (client.folder / "state/warpsight/pairings/identity.pem").chmod(0o644)
    assert "chmod -R go=" in client.refusal("ps", "--host", "gpu")


def test_the_machines_openssl_configuration_is_not_read(lab, client):
    without_algorithms = lab.folder / "openssl.cnf"
    without_algorithms.write_text(
        "openssl_conf = init\n[init]\nproviders = all\n[all]\nnull = on\n[on]\nactivate = 1\n"
    )
    for side in (lab, client):
        side.environment["OPENSSL_CONF"] = str(without_algorithms)
    Monitor(lab).pair(client)
    assert "processes" in client.json("ps", "--host", "gpu")


def test_a_code_expires(lab, monitor, client):
    code = lab.json("pair", "--expires", "1ms")["code"]
    time.sleep(0.01)
    assert "expired" in client.refusal("pair", monitor.address, code)
    assert lab.json("pair", "--list")["clients"] == []


def test_a_code_pins_the_targets_certificate(lab, monitor, client):
    code = other_machine(lab, "meant").json("pair")["code"]
    assert "not the one that 'warpsight pair' pinned" in client.refusal("pair", monitor.address, code)
    assert client.json("pair", "--list")["hosts"] == []


def test_a_revoked_client_is_cut_off_and_told_only_how_to_pair(lab, monitor, client):
    program = lab.start("calls").wait_for("ready")
    monitor.pair(client, "--name", "laptop")
    watch = client.launch(client.warpsight, "ps", "--watch", "--host", "gpu").wait_for(str(program.pid))
    lab.command("pair", "--revoke", "laptop")
    assert watch.status() == 1
    assert "revoked" in watch.errors
    assert "run 'warpsight pair' on the target" in client.refusal("ps", "--host", "gpu")

    stream = monitor.connect_as(client)
    stream.write(message("H", 1, "0.1.0") + message("R", "", "", "ps"))
    refusal = (
        b"this client is not paired, or has been revoked; "
        b"run 'warpsight pair' on the target, and then the command that it prints"
    )
    assert stream.readall() == message("N", body=refusal)

    client.command("pair", "--forget", "gpu")
    assert "no host 'gpu' is paired" in client.refusal("ps", "--host", "gpu")


def test_a_client_for_reports_only_changes_nothing(lab, monitor, client):
    program = lab.start("calls").wait_for("ready")
    monitor.pair(client, "--reports-only")
    assert client.json("report", program.pid, "--host", "gpu")["kernels"][0]["name"] == "three_callers"
    for words in (
        ("run", "--host", "gpu", "--", "touch", "made"),
        ("debug", "--host", "gpu", "--", "touch", "made"),
        ("attach", "--host", "gpu", program.pid),
        ("release", "--host", "gpu", program.pid),
        ("snapshot", "--host", "gpu", program.pid, "-o", "made"),
        ("report", "--host", "gpu", program.pid, "--inject"),
        ("ps", "--host", "gpu", "--log", "debug:made"),
        ("doctor", "--host", "gpu", "--bundle", "made"),
        ("sync", "--host", "gpu", "--to", "made"),
    ):
        assert "paired for reports only" in client.refusal(*words), words
    assert list(monitor.home.iterdir()) == []
    program.assert_unharmed()


def test_older_tls_and_clients_without_a_certificate_get_nothing(monitor):
    old = unchecking_context()
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        old.wrap_socket(monitor.connect())
    with pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"):
        unchecking_context().wrap_socket(monitor.connect()).recv(1)


def test_a_version_mismatch_names_both_versions(lab, monitor, client):
    monitor.pair(client)
    own = lab.command("--version").stdout.split()[1]
    stream = monitor.connect_as(client)
    stream.write(message("H", 99, "7.3.0"))
    answer = stream.readall().decode(errors="replace")
    assert "has warpsight 7.3.0 (remote protocol 99)" in answer
    assert f"has {own} (protocol 1); install the same version" in answer

    (lab.folder / "answer").write_bytes(b"Welcome!\nwarpsight-serve\n" + message("H", 99, "7.3.0"))
    newer = f"sh -c 'cat {lab.folder}/answer; cat >/dev/null' --"
    refusal = client.refusal("ps", "--host", "ssh://newer", WARPSIGHT_SSH=newer)
    assert "7.3.0" in refusal
    assert own in refusal


def test_silent_and_malformed_clients_are_dropped_while_others_are_served(monitor, client):
    monitor.pair(client)
    with ExitStack() as stack:
        silent = [stack.enter_context(monitor.connect()) for _ in range(34)]
        stack.enter_context(monitor.connect()).sendall(b"GET / HTTP/1.1\r\n\r\n")
        oversized = monitor.connect_as(client)
        oversized.write(b"H\xff\xff\xff\xff")
        assert oversized.readall() == b""
        assert "processes" in client.json("ps", "--host", "gpu")
        assert [connection.recv(1) for connection in silent] == [b""] * len(silent)
    for cause in ("slowest of 32 handshakes", "over the limit of 1", "timed out"):
        wait_until(lambda cause=cause: cause in monitor.program.errors, lambda: monitor.program.errors)


def test_a_host_that_is_not_there_is_explained(lab, monitor, client):
    monitor.pair(client)
    assert "those paired are gpu" in client.refusal("report", SCENARIOS["load"].dump, "--host", "gpu2")
    assert f"already runs, as process {monitor.program.pid}" in lab.refusal("monitor", "--listen", "0")
    monitor.program.end()
    assert "start 'warpsight monitor --listen" in client.refusal("ps", "--host", "gpu")


def test_pairings_of_format_1_still_open(lab):
    folder = lab.folder / "state/warpsight/pairings"
    shutil.copytree(FIXTURES / "pairings-1", folder)
    records = list(folder.rglob("*.json"))
    for path in records:
        path.chmod(0o600)
    listing = lab.json("pair", "--list")
    assert listing["hosts"] == [{"name": "gpu7", "address": "gpu7.example:7471"}]
    assert listing["clients"] == [
        {"id": "0123456789ab", "name": "laptop", "reports_only": True, "paired_at": "2026-12-25T00:00:00Z"}
    ]
    records[0].write_text(json.dumps(json.loads(records[0].read_text()) | {"format": 2}))
    assert "has format 2" in lab.refusal("pair", "--list")
