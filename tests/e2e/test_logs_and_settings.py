import re
import shutil
from datetime import UTC, datetime

import pytest

from tests.support.diagnosis import standin
from tests.support.lab import SUPPORT, wait_until
from tests.support.remote import Monitor, other_machine
from tests.support.scenarios import FIXTURES, RECORDED_IN, ROOT, SCENARIOS

LINE = re.compile(r"(\S+Z) (error|warning|info|debug|trace) ([a-z-]+)\[\d+\] (.*)")


def lines_of(path):
    return [LINE.fullmatch(line).groups() for line in path.read_text().splitlines()]


def test_one_log_for_all_in_folders_that_are_made(lab):
    log = lab.folder / "new/folders/all.log"
    start = datetime.now(UTC)
    program = lab.start("calls", options=["--log", "debug:new/folders/all.log"]).wait_for("ready")
    lab.command("report", program.pid, WARPSIGHT_LOG=f"debug:{log}")
    wait_until(lambda: "done with process" in log.read_text(), "the engine to end")
    lines = lines_of(log)
    assert {role for _, _, role, _ in lines} == {"run", "agent", "report", "engine"}
    assert {level for _, level, _, _ in lines} == {"info", "debug"}
    assert all(start <= datetime.fromisoformat(time) <= datetime.now(UTC) for time, *_ in lines)


def test_the_agent_makes_the_folder_itself_and_logs_a_fault(lab):
    variables = lab.json("env") | standin(lab, "load", "fault") | {"WARPSIGHT_ON_FAULT": "hold=1"}
    variables["LD_PRELOAD"] += f":{SUPPORT}/standin/libstandin_kernel_driver.so"
    lab.launch(SUPPORT / "standin_program", **variables, WARPSIGHT_LOG="info:by/agent.log").status()
    assert ("info", "agent") in {line[1:3] for line in lines_of(lab.folder / "by/agent.log")}
    assert "fault-report" in {line[2] for line in lines_of(lab.folder / "by/agent.log")}


def test_the_monitor_and_its_connections_log_alike(lab):
    (lab.folder / "file").touch()
    assert "file/monitor.log" in lab.refusal("monitor", "--listen", "0", "--log", "info:file/monitor.log")
    monitor = Monitor(lab, WARPSIGHT_LOG="info:new/monitor.log")
    monitor.pair(other_machine(lab)).command("ps", "--host", "gpu")
    lines = lines_of(lab.folder / "new/monitor.log")
    assert {role for _, _, role, _ in lines} == {"monitor", "serve", "ps"}
    assert any(text.endswith("runs ps") for *_, text in lines)


def test_a_level_alone_goes_to_the_state_folder(lab):
    lab.refusal("report", "no\x1b[2Jfile", "--log", "error")
    ((_, level, role, text),) = lines_of(lab.folder / "state/warpsight/warpsight.log")
    assert (level, role, "no\\x1b[2Jfile" in text) == ("error", "report", True)


def test_the_trace_has_each_call_with_its_result_and_time(lab):
    program = lab.start("calls", script="two-gpus fail-suspend").wait_for("ready")
    lab.refusal("report", program.pid, "--log", "trace:trace.log")
    wait_until(lambda: "finalize" in (lab.folder / "trace.log").read_text(), "the detach")
    calls = re.findall(r"\] (\w+\(.*\) = \w+) in \d+ us", (lab.folder / "trace.log").read_text())
    assert calls[:2] == ["setNotifyNewEventCallback41(_) = CUDBG_SUCCESS", "initialize() = CUDBG_SUCCESS"]
    assert {"suspendDevice(0) = CUDBG_SUCCESS", "suspendDevice(1) = CUDBG_ERROR_INTERNAL"} <= set(calls)


def test_a_trace_changes_no_answer(lab):
    program = lab.start("calls").wait_for("ready")
    assert lab.json("report", program.pid, "--log", "trace")["kernels"] == lab.json("report", program.pid)["kernels"]


@pytest.mark.parametrize(
    ("setting", "status", "cause"),
    [
        ("debug:/dev/null/x.log", 1, "cannot write the log /dev/null/x.log: Not a directory"),
        ("debug:.", 1, "Is a directory"),
        ("warn", 2, "the nearest is 'warning'"),
        ("DEBUG", 2, "the nearest is 'debug'"),
        ("/tmp/x.log", 2, "as in 'debug:/tmp/x.log'"),
        ("debug:" + "x" * 5000, 2, "too long"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_log_that_cannot_be_had_is_reported(lab, setting, status, cause):
    assert cause in lab.refusal("run", "--log", setting, "--", "echo", "ran", status=status)
    assert cause in lab.refusal("ps", WARPSIGHT_LOG=setting)
    lab.command("ps", "--log", "off", WARPSIGHT_LOG=setting)


def test_a_full_disk_is_reported_once(lab):
    assert lab.command("ps", "--log", "debug:/dev/full").stderr.count("No space left") == 1


@pytest.mark.parametrize(("setting", "cause"), [("info:/dev/null/x", "cannot write the log"), ("1", "must be LEVEL")])
def test_the_agent_reports_a_bad_log_and_goes_on(lab, setting, cause):
    program = lab.launch(SUPPORT / "standin_program", **lab.json("env") | standin(lab), WARPSIGHT_LOG=setting)
    assert lab.json("report", program.wait_for("ready").pid)["kernels"]
    assert program.errors.count(cause) == 1
    program.assert_unharmed()


@pytest.fixture
def settings(lab):
    lab.environment |= {"XDG_CONFIG_HOME": str(lab.folder / "config"), "HOME": str(lab.folder)}
    (lab.folder / "config/warpsight").mkdir(parents=True)
    return lab.folder / "config/warpsight/config.toml"


def test_the_first_format_still_reads(lab, settings):
    shutil.copy(FIXTURES / "format-1/config.toml", settings)
    assert {name: value for name, value in lab.json("env").items() if name.startswith("WARPSIGHT_")} == {
        "WARPSIGHT_ON_FAULT": "hold=300",
        "WARPSIGHT_ON_FAULT_EXEC": 'notify-send "GPU fault" $(id -un)',
        "WARPSIGHT_SNAPSHOT_DIR": f"{lab.folder}/gpu faults",
        "WARPSIGHT_LOG": f"info:{lab.folder}/logs/warpsight.log",
        "WARPSIGHT_NVDISASM": "/opt/cuda/bin/nvdisasm",
    }
    assert (lab.folder / "logs/warpsight.log").exists()


def test_a_flag_comes_before_a_variable_before_the_file(lab, settings):
    settings.write_text('on-fault = "hold"\n')
    assert lab.json("env")["WARPSIGHT_ON_FAULT"] == "hold"
    assert lab.json("env", WARPSIGHT_ON_FAULT="off")["WARPSIGHT_ON_FAULT"] == "off"
    assert lab.json("env", "--on-fault", "report", WARPSIGHT_ON_FAULT="off")["WARPSIGHT_ON_FAULT"] == "report"
    assert lab.row(lab.start("calls").wait_for("ready").pid)["on_fault"] == "hold"


def test_without_xdg_the_file_is_under_home(lab, settings):
    settings.write_text('on-fault = "off"')
    (lab.folder / "config").rename(lab.folder / ".config")
    assert lab.json("env", XDG_CONFIG_HOME="")["WARPSIGHT_ON_FAULT"] == "off"


def test_the_timeout_and_source_maps_of_the_file(lab, settings):
    settings.write_text(f'timeout = "300ms"\nsource-map = ["{RECORDED_IN}={ROOT}"]\n')
    assert "| return *entry;" in lab.command("report", SCENARIOS["bad_index"].dump).stdout
    program = lab.start("calls", script="stall-attach").wait_for("ready")
    assert "in 0.3 s" in lab.command("report", program.pid, status=1).stderr
    assert "in 0.4 s" in lab.command("report", program.pid, "--timeout", "0.4", status=1).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'# mine\n\non_fault = "hold"\n', ":3: there is no setting 'on_fault'; the nearest is 'on-fault'"),
        (
            b'log = "off"\r\non-fault = "hlod"\r\n',
            ":2: on-fault: 'hlod' is not report, hold, hold=DURATION or off; the nearest is 'hold'",
        ),
        (b"\non-fault = hold\n", ":2: "),
        ('on-fault = "off"'.encode("utf-16"), " is not UTF-8"),
        (b"#" * 70000, " is over the limit of 16.0 KiB"),
        (b'"\\u001b[2J" = 1', ":1: there is no setting '\\x1b[2J'"),
    ],
    ids=range(6),
)
def test_a_bad_file_stops_a_command_with_its_line(lab, settings, content, cause):
    settings.write_bytes(content)
    assert f"{settings}{cause}" in lab.refusal("run", "--", "echo", "ran")
    lab.command("run", "--help")


def test_a_file_that_is_none(lab, settings):
    settings.mkdir()
    assert "is not a file" in lab.refusal("ps")
