import shutil

import pytest

from tests.support.diagnosis import standin
from tests.support.lab import SUPPORT, is_running

OLD_DRIVER = {"LD_LIBRARY_PATH": str(SUPPORT / "standin/old"), "STANDIN_API_MAJOR": "13"}

pytestmark = pytest.mark.unsanitized


def checks_of(lab, *arguments, script="", **variables):
    found = lab.json("doctor", *arguments, **standin(lab, script=script) | variables)
    assert found["ok"] == all(check["result"] != "failed" for check in found["checks"])
    return {check["name"]: check for check in found["checks"]}


def outcome(check):
    return check["result"], check["reason"]


def test_a_good_machine_ends_with_a_real_attach(lab):
    checks = checks_of(lab, WARPSIGHT_NVDISASM="/bin/true", WARPSIGHT_WAIT_FOR_DEBUGGER="all", NSIGHT_CUDA_DEBUGGER="0")
    assert [name for name, check in checks.items() if check["reason"]] == []
    assert list(checks)[-1] == "attach"
    assert "three_callers" in checks["attach"]["text"]
    assert checks["debugger-api"]["text"] == "13.0, revision 163"
    (journal,) = lab.folder.glob("*.journal")
    assert journal.read_text().split("\n")[-4:] == ["suspend 0", "resume 0", "detached", ""]
    assert not is_running(journal.stem)
    assert lab.command("doctor", **standin(lab)).stdout.split("\n")[-2].startswith("0 failures")


def test_an_attachable_process_is_not_attached_to(lab):
    program = lab.start("calls").wait_for("ready")
    assert outcome(checks_of(lab, program.pid)["process"]) == ("ok", None)
    assert lab.journal(program) == []
    assert "there is no process" in lab.refusal("doctor", 4194305)


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine has a driver")
def test_no_driver(lab):
    checks = checks_of(lab, LD_LIBRARY_PATH="")
    assert (outcome(checks["driver"]), checks["attach"]["result"]) == (("failed", "no-driver"), "skipped")
    text = lab.command("doctor", LD_LIBRARY_PATH="").stdout
    assert "[no-driver]" in text
    assert f"Fix: {checks['driver']['fix']}" in text


def test_an_old_gpu(lab):
    checks = checks_of(lab, **OLD_DRIVER)
    assert outcome(checks["gpu"]) == ("warning", "gpu-generation")
    assert "sm_61" in checks["gpu"]["text"]


def test_a_gpu_with_a_watchdog_is_not_stopped(lab):
    checks = lab.json("doctor", **standin(lab, script="watchdog"))["checks"]
    assert [outcome(check) for check in checks[-3:]] == [("warning", "watchdog"), ("ok", None), ("ok", None)]
    only_one = checks_of(lab, **OLD_DRIVER, STANDIN_WATCHDOG="1")
    assert only_one["attach"]["text"] == "it could freeze the display"


@pytest.mark.parametrize("chosen", ["", "7"])
def test_hidden_gpus(lab, chosen):
    assert outcome(checks_of(lab, **OLD_DRIVER, CUDA_VISIBLE_DEVICES=chosen)["visible-devices"]) == (
        "failed",
        "gpus-hidden",
    )


def test_no_gpu(lab):
    check = checks_of(lab, **OLD_DRIVER, STANDIN_NO_GPU="1")["gpu"]
    assert outcome(check) == ("failed", "no-gpu")
    assert "cuInit failed with CUDA_ERROR_NO_DEVICE" in check["text"]


def test_an_attach_that_fails(lab):
    check = checks_of(lab, script="fail-suspend")["attach"]
    assert outcome(check) == ("failed", "self-test-failed")
    assert "could not stop GPU 0" in check["text"]


def test_what_is_wrong_around_warpsight_is_all_reported_at_once(public_lab):
    lab = public_lab
    shutil.rmtree(lab.folder / "lib")
    (lab.folder / "warpsight").mkdir()
    (lab.folder / "warpsight/config.toml").write_text("timeuot = 5")
    wrong = dict.fromkeys(["WARPSIGHT_NVDISASM", "TMPDIR", "WARPSIGHT_SNAPSHOT_DIR"], "/dev/null/x")
    checks = checks_of(lab, **wrong, WARPSIGHT_LOG="info:/dev/null/x", XDG_CONFIG_HOME=str(lab.folder))
    assert {name: check["reason"] for name, check in checks.items() if check["reason"]} == {
        "installation": "bad-installation",
        "settings": "bad-settings",
        "log": "bad-log",
        "nvdisasm": "no-nvdisasm",
        "runtime-folder": "folder-unwritable",
        "snapshot-folder": "folder-unwritable",
    }
    assert checks["nvdisasm"]["fix"].startswith("correct or remove WARPSIGHT_NVDISASM")
    assert checks["attach"]["result"] == "skipped"


def test_a_bundle_has_logs_and_versions_and_no_secrets(lab):
    (lab.folder / "warpsight").mkdir()
    (lab.folder / "warpsight/config.toml").write_text('on-fault-exec = "post secret-1"\ntimeout = 20\n')
    theirs = {"DATABASE_URL": "secret-2", "HF_TOKEN": "secret-3", "CUDA_HOME": "/opt/secret-3/cuda"}
    options = ["--log", f"debug:{lab.folder}/theirs.log", "--on-fault-exec", "secret-4"]
    program = lab.start("calls", "--password=secret-5", options=options, **theirs).wait_for("ready")
    with (lab.folder / "theirs.log").open("a") as log:
        log.write("a line of another file: secret-6\n")
    ours = {"AWS_SECRET_ACCESS_KEY": "secret-7", "XDG_CONFIG_HOME": str(lab.folder), **standin(lab)}
    assert lab.json("doctor", program.pid, "--log", "trace", "--bundle", "bundle", **ours)["bundle"] == "bundle"
    bundle = (lab.folder / "bundle").read_text()
    version = lab.command("--version").stdout.strip()
    for part in (version, "glibc 2.", "13.0, revision 163", f"agent[{program.pid}] cuInit", "suspendDevice(0)"):
        assert part in bundle
    assert "CUDA_HOME=/opt/<HF_TOKEN>/cuda" in bundle
    assert "timeout = 20000ms" in bundle
    assert "secret-" not in bundle
    assert (lab.folder / "bundle").stat().st_mode & 0o077 == 0


def test_a_bundle_that_cannot_be_written(lab):
    result = lab.command("doctor", "--bundle", "/dev/null/x", status=1, **standin(lab))
    assert "cannot write the bundle /dev/null/x" in result.stderr
