"""What the monitor learns by itself, and shows on the desktop and on its page."""

import os
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.error import HTTPError

import pytest

from tests.support.browser import Browser
from tests.support.console import Console
from tests.support.lab import CUDA_ERROR, wait_until
from tests.support.remote import Monitor, require_programs
from tests.support.scenarios import RECORDED_IN, ROOT, SCENARIOS

MARKUP = "<img src=x onerror=alert(1)>"
REPORT = "document.getElementById('report').contentDocument"


def notices_of(state, program):
    return [notice for notice in state["notices"] if notice["pid"] == program.pid]


def test_it_learns_of_programs_and_faults_from_before_and_after_its_start(lab):
    earlier, _ = lab.catch("load", "hold")
    monitor = Monitor(lab, web="0")
    state = monitor.wait_for_state(lambda state: any(one["kernel"] for one in notices_of(state, earlier)))
    assert [(one["held"], one["kernel"], one["device"]) for one in notices_of(state, earlier)] == [
        (True, "bad_load", 0)
    ]

    later = lab.start("store", "gated")
    monitor.wait_for_state(lambda state: later.pid in [row["pid"] for row in state["processes"] if row["attachable"]])
    later.wait_for("ready").signal(signal.SIGUSR1)
    assert later.status() == CUDA_ERROR
    state = monitor.wait_for_state(lambda state: any(one["snapshot"] for one in notices_of(state, later)))
    (notice,) = notices_of(state, later)
    assert "bad_store" in monitor.ask_page(f"api/notices/{notice['id']}/report", "POST")
    monitor.ask_page(f"api/notices/{notice['id']}/dismiss", "POST")
    monitor.wait_for_state(lambda state: not notices_of(state, later))

    earlier.end()
    monitor.wait_for_state(lambda state: earlier.pid not in [row["pid"] for row in state["processes"]])
    monitor.program.signal(signal.SIGTERM)
    assert monitor.program.status() == 0


def test_notices_outlast_the_monitor_and_a_debugger(lab):
    def start():
        monitor = Monitor(lab, web="0")
        return monitor, monitor.wait_for_state(lambda state: any(one["snapshot"] for one in notices_of(state, held)))

    ended, _ = lab.catch("store", "report")
    assert ended.status() == CUDA_ERROR
    (old,) = (lab.folder / "state/warpsight/snapshots").iterdir()
    os.utime(old, (86400, 86400))
    held, report = lab.catch("load", "hold", WARPSIGHT_SNAPSHOT_DIR=str(lab.folder / "elsewhere"))
    os.utime(report["snapshot"], (90000, 90000))
    monitor, _ = start()
    state = monitor.wait_for_state(lambda state: notices_of(state, ended))
    assert [(one["time"], one["held"], one["snapshot"]) for one in state["notices"]] == [
        (90000, True, report["snapshot"]),
        (86400, False, str(old)),
    ]
    monitor.ask_page("api/notices/dismiss", "POST")
    monitor.program.end()
    os.utime(old, (95000, 95000))  # It would now be read first.
    monitor, state = start()
    assert (notices_of(state, ended), old.exists()) == ([], True)
    with Console(lab, "attach", held.pid):
        state = monitor.wait_for_state(lambda state: notices_of(state, held)[0]["ending"])
    assert [(one["ending"], one["snapshot"]) for one in state["notices"]] == [("debugged", report["snapshot"])]


def test_a_notice_says_that_its_hold_ran_out(lab):
    monitor = Monitor(lab, web="0")
    program, _ = lab.catch("load", "hold=5s")
    state = monitor.wait_for_state(lambda state: any(one["ending"] for one in notices_of(state, program)))
    assert notices_of(state, program)[0]["ending"] == "timed-out"


def test_the_page_needs_its_token_and_stays_on_loopback(lab):
    program, _ = lab.catch("load", "hold")
    assert "only a loopback address" in lab.refusal("monitor", "--listen", "0", "--web", "0.0.0.0:0")
    monitor = Monitor(lab, web="0")
    for route, method in (("api/state", "GET"), (f"api/processes/{program.pid}/release", "POST")):
        with pytest.raises(HTTPError, match="401"):
            monitor.ask_page(route, method, token="0" * 32)
    assert lab.row(program.pid)["state"] == "held"


def test_a_desktop_notice_shows_until_a_debugger_attaches(lab):
    require_programs("dbus-daemon", "gdbus")
    if subprocess.run(["/usr/bin/python3", "-c", "import dbusmock"], capture_output=True).returncode != 0:
        pytest.skip("the system's Python needs python-dbusmock")
    bus = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={lab.folder}/bus"}
    address = f"--address={bus['DBUS_SESSION_BUS_ADDRESS']}"
    lab.launch("dbus-daemon", "--session", "--nofork", "--print-address", address).wait_for("unix:")
    desktop = lab.launch("/usr/bin/python3", "-m", "dbusmock", "--session", "-t", "notification_daemon", **bus)
    assert lab.launch("gdbus", "wait", "--session", "org.freedesktop.Notifications", **bus).status() == 0
    Monitor(lab, **bus)

    program, report = lab.catch("load", "hold", MARKUP)
    desktop.wait_for("Kernel: bad_load")
    for text in ("Device: 0", report["faults"][0]["context"], report["faults"][0]["reason"], "&lt;img"):
        assert text in desktop.output
    closed = desktop.output.count("CloseNotification")
    with Console(lab, "attach", program.pid):
        wait_until(lambda: desktop.output.count("CloseNotification") > closed, lambda: desktop.output)


def test_the_page_and_a_saved_report_in_chromium(lab):
    """WARPSIGHT_PICTURES=FOLDER keeps a picture of the page."""
    source = (ROOT / "examples/bad_index.cu").read_text()
    (lab.folder / "config/warpsight").mkdir(parents=True)
    (lab.folder / "config/warpsight/config.toml").write_text(f'source-map = ["{RECORDED_IN}={ROOT}"]\n')
    (lab.folder / "build").symlink_to(lab.programs)
    lab.programs = Path("build")  # The picture then shows no path of this machine.
    monitor = Monitor(lab, web="0")
    with Browser(lab.folder) as browser:
        browser.open(monitor.page.partition("#")[0])
        browser.wait_for("needs its token")
        browser.open(monitor.page)
        held, _ = lab.catch("bad_index", "hold")
        browser.wait_for(f"warpsight attach {held.pid}")
        assert "token" not in browser.value("location.href")
        browser.click("Report", ".notice.held")
        browser.wait_for("return *entry;", REPORT)
        if folder := os.environ.get("WARPSIGHT_PICTURES"):
            browser.save_picture(Path(folder) / "monitor.png")

        lab.start("calls", MARKUP, NSIGHT_CUDA_DEBUGGER="0").wait_for("ready")
        browser.wait_for(MARKUP)
        browser.wait_for("[switched-off]")
        browser.click("Release", ".notice.held")
        browser.click("Release", "dialog")
        assert held.status() == CUDA_ERROR
        requested = {one["request"]["url"] for one in browser.seen("Network.requestWillBeSent")}
        assert [url for url in requested if not url.startswith((monitor.page.partition("#")[0], "data:"))] == []
        monitor.program.end()
        browser.wait_for("The monitor does not answer")

        # A source of another length would not be shown.
        (lab.folder / "bad_index.cu").write_text(source.replace("return *entry;", "<img src=x>&lt"))
        dump = shutil.copy(SCENARIOS["bad_index"].dump, lab.folder / f"{MARKUP}.core")
        lab.command("report", dump, "--html", "saved.html", "--source-map", f"{RECORDED_IN}/examples=.")
        browser.open((lab.folder / "saved.html").as_uri())
        browser.wait_for("<img src=x>&lt")
        assert browser.value("document.querySelectorAll('img, script, link[href^=http]').length") == 0
        assert browser.seen("Runtime.exceptionThrown") == browser.seen("Page.javascriptDialogOpening") == []
