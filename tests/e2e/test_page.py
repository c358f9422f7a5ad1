"""The monitor's page and saved reports, as a user meets them in Chromium."""

import json
import re
import signal

import pytest

from tests.support.browser import Browser, button
from tests.support.lab import CUDA_ERROR, wait_until
from tests.support.ranks import rank_program
from tests.support.remote import Monitor
from tests.support.scenarios import SCENARIOS, SOURCE_MAP

REPORT = "document.getElementById('report').contentDocument"

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def browser(lab):
    with Browser(lab.folder) as started:
        yield started
        assert started.seen("Runtime.exceptionThrown") == []


def open_page(lab, browser, **options):
    monitor = Monitor(lab, web="0", **options)
    browser.open(monitor.page)
    return monitor


def node(selector):
    return f"document.querySelector('{selector}')"


def set_timeout(lab, text):
    (lab.folder / "config/warpsight").mkdir(parents=True, exist_ok=True)
    (lab.folder / "config/warpsight/config.toml").write_text(text)


def test_a_stalled_attach_shows_the_host_and_never_replaces_a_later_report(lab, browser):
    set_timeout(lab, 'timeout = "3s"\n')
    assert lab.catch("store", "report")[0].status() == CUDA_ERROR
    lab.start("calls", script="stall-attach").wait_for("ready")
    open_page(lab, browser, options=SOURCE_MAP)
    browser.wait_for("bad_store")
    browser.click("Report", ".process")
    browser.click("Report", ".notice")
    browser.wait_for("bad_store", REPORT)
    answers = "performance.getEntriesByType('resource').filter((one) => one.name.endsWith('/report')).length"
    wait_until(lambda: browser.value(answers) == 2, "the slow answer")
    assert "bad_store" in browser.value("document.getElementById('report').srcdoc")
    assert browser.value(f"{REPORT}.querySelectorAll('.source').length") > 0
    browser.click("With --full")
    browser.wait_for("Read at")
    assert "--full" not in browser.value("document.getElementById('report').srcdoc")

    browser.click("Report", ".process")
    browser.wait_for("The GPU cannot be read", REPORT)
    browser.wait_for("cuCtxSynchronize", REPORT)


def test_a_hold_from_its_notice_to_its_release(lab, browser):
    open_page(lab, browser)
    held, _ = lab.catch("load", "hold")
    for _ in range(4):
        assert lab.catch("store", "report")[0].status() == CUDA_ERROR
    wait_until(lambda: browser.value("document.querySelectorAll('#past .notice').length") == 4, "the notices")
    assert browser.is_in_view(node(".notice.held"))
    assert re.search(r"\d+ min \d+ s left", browser.value(node(".notice.held") + ".innerText"))
    browser.click("Report", ".notice.held")
    browser.wait_for("Read at")
    assert browser.is_in_view(node("#report"))

    browser.click("Dismiss all")
    wait_until(lambda: browser.value("document.querySelectorAll('.notice').length") == 1, "one notice")
    browser.click("Release", ".notice.held", times=2)
    browser.wait_for("gets its CUDA error")
    assert lab.row(held.pid)["state"] == "held"
    browser.click("Release", "dialog", times=2)
    assert held.status() == CUDA_ERROR
    browser.wait_for("It was held, and then released.")
    browser.wait_for("has ended since, so this report is out of date")
    browser.click("Report", "#past")
    browser.wait_for("Dump ", REPORT)
    assert "out of date" not in browser.value("document.body.innerText")
    browser.click("Close")
    assert browser.value(node("#detail") + ".hidden")


def test_a_jobs_ranks_stand_together_and_fit_a_narrow_window(lab, browser):
    program, place = rank_program(lab, {2: "stuck"}), {"WORLD_SIZE": "3", "TORCHELASTIC_RUN_ID": "seven"}
    for rank in "210":
        lab.launch(lab.warpsight, "run", "--", program, RANK=rank, **place).wait_for("ready")
    long = lab.start("calls", "x" * 4000, options=["--wait-for-debugger"]).wait_for("waits for a debugger")
    open_page(lab, browser)
    browser.wait_for("Job seven (torchrun): 3 of 3 ranks here")
    browser.wait_for("It waits just before CUDA starts")
    assert re.findall(r"Rank (\d)", browser.value(node(".job") + ".innerText")) == ["0", "1", "2"]
    for width in (640, 390):
        browser.resize(width, 800)
        assert browser.box(node(".process.card"))["height"] < 200
        assert browser.is_in_view(button("Release", ".process"))
        assert browser.is_in_view(button("Job report"))

    browser.value(button("Job report") + ".focus()")
    long.signal(signal.SIGKILL)
    wait_until(lambda: "It waits just" not in browser.value("document.body.innerText"), "the list to change")
    assert browser.value("document.activeElement.textContent") == "Job report"
    browser.click("Job report")
    browser.wait_for("Rank 2", REPORT)
    assert browser.is_in_view(button("Close"))


def test_trouble_is_shown_for_as_long_as_it_lasts(lab, browser):
    monitor = open_page(lab, browser)
    browser.wait_for("No CUDA process is running")
    set_timeout(lab, "timeot = 3\n")
    browser.wait_for("timeot")
    assert "No CUDA process" not in browser.value("document.body.innerText")
    set_timeout(lab, "")
    lab.catch("load", "hold")
    browser.wait_for("is held")
    offline = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
    browser.call("Network.emulateNetworkConditions", offline=True, **offline)
    browser.click("Release", ".notice.held")
    browser.click("Release", "dialog")
    browser.wait_for("The monitor does not answer")
    browser.call("Network.emulateNetworkConditions", offline=False, **offline)
    monitor.ask_page("api/refresh", "POST")
    wait_until(lambda: "does not answer" not in browser.value("document.body.innerText"), "the trouble to go")


def test_the_map_is_small_and_numbered_and_its_key_matches_the_cards(lab, browser):
    program = lab.start("stuck").wait_for("ready")
    lab.command("report", program.pid, "--html", "live.html", *SOURCE_MAP)
    browser.open((lab.folder / "live.html").as_uri())
    browser.wait_for("multiprocessors in use")
    assert browser.box(node(".map svg"))["height"] < 200
    assert browser.box(node(".source"))["top"] < browser.box(node(".map"))["top"]
    assert browser.value("document.querySelectorAll('.map text').length") > 1
    pairs = browser.value(
        "[...document.querySelectorAll('.key')].map((a) => [a.innerText, document.querySelector(a.hash).innerText])"
    )
    assert len({key for key, _ in pairs}) == len(pairs) > 1
    for key, card in pairs:
        name, counts = re.match(r"(Group \d+), ([^:]+):", key).groups()
        assert re.match(rf"{name}\s+{counts}\b", card)

    browser.resize(300, 800)
    lefts = browser.value(
        """[...document.querySelectorAll('.source .line')].flatMap((line) => {
          const range = new Range();
          range.selectNodeContents(line);
          const [first, ...rest] = range.getClientRects();
          return rest.filter((box) => box.top > first.top).map((box) => box.left - first.left);
        })"""
    )
    assert min(lefts) > 40


def test_a_click_on_a_rank_opens_its_group(lab, browser):
    (lab.folder / "saved").mkdir()
    for rank, name in enumerate(["calls", "calls", "slow"]):
        (lab.folder / f"saved/rank{rank}.json").write_text(json.dumps(lab.json("report", SCENARIOS[name].dump)))
    lab.command("job", "report", "saved", "--html", "job.html")
    browser.open((lab.folder / "job.html").as_uri())
    browser.wait_for("red stands out")
    assert browser.value("[...document.querySelectorAll('.ranks text')].map((one) => one.textContent)") == list("012")
    group = node("#group-1") + ".closest('details').open"
    assert not browser.value(group)
    browser.click_on(node('a[href="#group-1"] rect'))
    wait_until(lambda: browser.value(group), "the group to open")
