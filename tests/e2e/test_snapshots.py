import gzip
import signal
import stat
import struct

import pytest

from tests.support.scenarios import FIXTURES, SCENARIOS, stack_of


def findings(lab, path):
    report = lab.json("report", path)
    return report["devices"], report["faults"], report["kernels"]


@pytest.mark.parametrize("name", ["calls", "loop", "stack-overflow", "assert-debug", "exited", "thrust"])
def test_a_snapshot_of_a_dump_is_smaller_and_says_the_same(lab, name):
    dump = SCENARIOS[name].dump
    size = lab.json("snapshot", dump, "-o", "small.core")["bytes"]
    assert size == (lab.folder / "small.core").stat().st_size < len(gzip.decompress(dump.read_bytes()))
    assert stat.S_IMODE((lab.folder / "small.core").stat().st_mode) == 0o600
    assert findings(lab, "small.core") == findings(lab, dump)


def test_full_keeps_every_byte_and_zst_compresses(lab):
    dump = SCENARIOS["store"].dump
    original = gzip.decompress(dump.read_bytes())
    lab.command("snapshot", dump, "--full", "-o", "all.core")
    assert original[64 : struct.unpack_from("<Q", original, 0x28)[0]] in (lab.folder / "all.core").read_bytes()
    lab.command("snapshot", "all.core", "--full", "-o", "all.core.zst")
    assert (lab.folder / "all.core.zst").read_bytes().startswith(b"\x28\xb5\x2f\xfd")
    assert findings(lab, "all.core.zst") == findings(lab, dump)


def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(lab):
    (lab.folder / "old.core").write_text("precious")
    lab.command("snapshot", SCENARIOS["load"].dump, "-o", "given.core")
    lab.prefix = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh"]
    assert "cannot write old.core: File too large" in lab.refusal("snapshot", "given.core", "-o", "old.core")
    assert {path.name for path in lab.folder.iterdir()} == {"old.core", "given.core"}
    assert (lab.folder / "old.core").read_text() == "precious"


def test_a_bad_path_is_refused_before_the_program_is_touched(lab):
    program = lab.start("calls").wait_for("ready")
    assert "No such file" in lab.refusal("snapshot", program.pid, "-o", "absent/x.core")
    assert "not a regular file" in lab.refusal("snapshot", program.pid, "-o", ".")
    assert lab.journal(program) == []


def test_an_interrupted_snapshot_leaves_no_file(lab):
    program = lab.start("calls", script="slow-callers").wait_for("ready")
    command = lab.launch(lab.warpsight, "snapshot", program.pid, "-o", "cut.core")
    lab.wait_for_state(program.pid, "attached")
    command.signal(signal.SIGTERM)
    assert command.status() == -signal.SIGTERM
    assert list(lab.folder.glob("cut.core*")) == []
    program.assert_unharmed()


def test_format_1_opens_whole(lab):
    """These files stand for what users have stored. They are never recorded again."""
    hang = lab.json("report", FIXTURES / "format-1/triton-hang.core.zst")
    assert "triton_kernels.py hang" in hang["process"]["command"]
    assert hang["kernels"][0]["groups"][0]["frames"][0]["file"].endswith("triton_kernels.py")
    assert stack_of(hang["kernels"][0]["groups"][0]) == [("consume", 13)]
    (fault,) = lab.json("report", FIXTURES / "format-1/torch-assert.core.zst")["faults"]
    assert (fault["kernel"], fault["threads"]) == ("at::native::vectorized_gather_kernel", 512)
    assert fault["assertion"]["line"] == 16
    assert fault["assertion"]["text"].endswith('"vectorized gather kernel index out of bounds"')
    assert fault["arguments"][-1] == {"type": "bool", "value": "true", "memory": []}
