"""Real clients: Microsoft's test client on dumps, and the packaged extension in code-server, driven in Chromium."""

import json
import os
import re
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import CUDA_ERROR, Lab
from tests.support.remote import Monitor
from tests.support.scenarios import FIXTURES, ROOT

pytestmark = pytest.mark.unsanitized

EXTENSION = ROOT / "scripts/extension.sh"
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
}


def extension_script(*words: object) -> str:
    return subprocess.check_output([EXTENSION, *map(str, words)], text=True).strip()


def run_node_tests(lab: Lab, name: str, **variables: object) -> None:
    extension_script("compile")
    given = {"WARPSIGHT": lab.warpsight} | variables
    tests = lab.launch(EXTENSION, "node", f"out/test/{name}.test.js", **{key: str(given[key]) for key in given})
    assert tests.status(500) == 0, tests.output + tests.errors
    assert re.search(r"pass [1-9]", tests.output)


def test_microsofts_test_client_on_dumps(lab: Lab) -> None:
    run_node_tests(lab, "adapter")


def make_workspace(lab: Lab) -> Path:
    workspace = lab.folder / "project"
    for folder in ("examples", "tests/programs"):
        shutil.copytree(ROOT / folder, workspace / folder)
    for name in ("stuck", "values"):
        shutil.copy(FIXTURES / f"{name}.core.gz", workspace)
    return workspace


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium must be installed")
def test_the_packaged_extension_in_a_browser(lab: Lab) -> None:
    home, password = lab.folder / "editor", secrets.token_hex()
    user = home / "data/User"
    user.mkdir(parents=True)
    (user / "settings.json").write_text(json.dumps(SETTINGS))
    installed = Path(extension_script("code-server")) / "bin"
    server = [installed / "code-server", "--user-data-dir", home / "data", "--extensions-dir", home / "extensions"]
    variables = {"HOME": str(home), "XDG_DATA_HOME": str(home), "PASSWORD": password, "EXTENSIONS_GALLERY": "{}"}
    variables["PATH"] = os.pathsep.join([str(lab.warpsight.parent), str(installed), os.environ["PATH"]])
    variables["VSCODE_CLI"] = "1"  # Or it takes its PATH from a login shell.
    package = extension_script("package", lab.folder / "warpsight.vsix")
    installer = lab.launch(*server, "--install-extension", package, **variables)
    quiet = [f"--disable-{what}" for what in ("telemetry", "update-check", "workspace-trust", "proxy")]

    Monitor(lab).pair(lab)
    attachable = lab.start("calls").wait_for("ready")
    unprepared = lab.launch(lab.programs / "standin_program", STANDIN_DUMP=str(FIXTURES / "calls.core.gz"))
    held, _ = lab.catch("load", "hold")
    assert installer.status(120) == 0, installer.errors
    editor = lab.launch(*server, *quiet, "--bind-addr", "127.0.0.1:0", **variables).wait_for("Not serving HTTPS")
    try:
        run_node_tests(
            lab,
            "browser",
            CHROMIUM=shutil.which("chromium"),
            ADDRESS=re.findall(r"listening on (http://\S+)", editor.output)[0],
            PASSWORD=password,
            WORKSPACE=make_workspace(lab),
            ATTACHABLE=attachable.pid,
            UNPREPARED=unprepared.pid,
            HELD=held.pid,
        )
    finally:
        os.killpg(editor.pid, signal.SIGTERM)
        print(*(log.read_text() for log in home.rglob("warpsight.log")))
    assert held.status() == CUDA_ERROR
    attachable.assert_unharmed()
