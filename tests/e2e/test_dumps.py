import gzip
import os
import pty
import struct
import subprocess

import pytest

from tests.support.scenarios import FIXTURES, ROOT, SCENARIOS, SOURCE_MAP, line_of, stack_of

SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
METADATA, WARP_TABLE = 0x80000016, 0x8000000E


@pytest.fixture
def plain():
    return bytearray(gzip.decompress(SCENARIOS["load"].dump.read_bytes()))


def save(lab, content):
    (lab.folder / "given.core").write_bytes(content)
    return "given.core"


def find_section(dump, wanted):
    (table,) = struct.unpack_from("<Q", dump, 0x28)
    places = range(table, len(dump), SECTION_HEADER.size)
    return next((at, list(h)) for at in places if (h := SECTION_HEADER.unpack_from(dump, at))[1] == wanted)


def zstd(content):
    return subprocess.run(["zstd", "-c"], input=bytes(content), capture_output=True, check=True).stdout


def test_plain_gzip_and_zstd_give_the_same_report(lab, plain):
    expected = lab.json("report", save(lab, plain))
    assert expected["process"] == {"pid": None, "host": None, "command": None}
    for pack in (gzip.compress, zstd):
        assert lab.json("report", save(lab, pack(plain))) == expected
        assert lab.json("report", save(lab, pack(plain[:1000]) + pack(plain[1000:]))) == expected


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda dump: b"", "is empty"),
        (lambda dump: gzip.compress(b""), "is empty"),
        (lambda dump: b"Segmentation fault\n" * 9, "not an ELF file"),
        (lambda dump: zstd(bytes(1 << 24)), "not an ELF file"),
        (lambda dump: b"\xfd7zXZ\0" + bytes(99), "xz -d"),
        (lambda dump: dump[:16] + b"\2" + dump[17:], "a program, library or cubin"),
        (lambda dump: dump[:18] + b"\x3e" + dump[19:], "core file of the host"),
        (lambda dump: dump[:68672], "cut short"),
        (lambda dump: dump[:-1], "cut short"),
        (lambda dump: zstd(dump)[:-9], "cut short"),
        (lambda dump: gzip.compress(dump)[:-8] + bytes(8), "gzip data is invalid"),
        (lambda dump: gzip.compress(dump + bytes(1 << 23)), "far past its section table"),
        (lambda dump: dump[:8] + b"\x08" + dump[9:], "newer driver"),
        (lambda dump: gzip.compress(dump[:0x28] + struct.pack("<Q", 1 << 40) + dump[0x30:]), "limit is 512.0 GiB"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(lab, plain, make, cause):
    assert cause in lab.refusal("report", save(lab, make(plain)))


def test_what_is_not_a_file(lab):
    os.mkfifo(lab.folder / "pipe")
    assert "No such file" in lab.refusal("report", "absent.core")
    assert "not a regular file" in lab.refusal("report", "pipe")
    assert "not a regular file" in lab.refusal("report", ".")


def test_too_many_sections(lab, plain):
    struct.pack_into("<H", plain, 0x3C, 0)
    struct.pack_into("<Q", plain, find_section(plain, 0)[0] + 32, 1 << 25)
    assert "limit is 16,777,216" in lab.refusal("report", save(lab, plain))


def test_a_newer_major_version_is_refused(lab, plain):
    struct.pack_into("<I", plain, find_section(plain, METADATA)[1][4] + 16, 14)
    assert "newer driver, for CUDA 14.0" in lab.refusal("report", save(lab, plain))


def test_entries_that_a_newer_driver_has_made_longer_are_read(lab, plain):
    expected = lab.json("report", save(lab, plain))
    at, header = find_section(plain, WARP_TABLE)
    offset, size, entry = header[4], header[5], header[9]
    longer = b"".join(plain[row : row + entry] + b"\xee" * 16 for row in range(offset, offset + size, entry))
    header[4], header[5], header[9] = len(plain), len(longer), entry + 16
    SECTION_HEADER.pack_into(plain, at, *header)
    assert lab.json("report", save(lab, plain + longer)) == expected


def test_a_dump_without_memory_says_what_it_cannot_tell(lab):
    (fault,) = lab.json("report", FIXTURES / "no-memory.core.gz")["faults"]
    assert (fault["kind"], fault["address"], fault["thread_is_exact"]) == ("shared-out-of-range", None, False)
    assert "Nothing here says which address" in fault["notes"][0]


def test_without_line_information(lab):
    text = lab.command("report", SCENARIOS["load-plain"].dump).stdout
    assert "bad_load+0x" in text
    assert "LDG" in next(line for line in text.splitlines() if "=>" in line)
    assert "-lineinfo" in text


def test_without_nvdisasm_the_report_goes_on(lab):
    (fault,) = lab.json("report", SCENARIOS["load"].dump, WARPSIGHT_NVDISASM="/absent")["faults"]
    assert (fault["kernel"], fault["instruction"]) == ("bad_load", None)
    assert "/absent" in fault["notes"][-1]


@pytest.mark.parametrize("name", ["load", "store", "assert", "assert-debug", "twelve-deep"])
def test_an_ordinary_fault_is_explained_in_full_without_nvdisasm(lab, name):
    def fault(**variables):
        return lab.json("report", SCENARIOS[name].dump, **variables)["faults"][0]

    code = {"instruction": None, "disassembly": [], "notes": None}
    assert fault(WARPSIGHT_NVDISASM="/absent") | {"notes": None} == fault() | code
    text = lab.command("report", SCENARIOS[name].dump, WARPSIGHT_NVDISASM="/absent").stdout
    assert "nvdisasm" not in text
    assert "missing" not in text


def test_debug_builds_have_the_same_stacks_and_assertion(lab):
    def fault(name):
        return lab.json("report", SCENARIOS[name].dump)["faults"][0]

    assert stack_of(fault("twelve-deep-debug")) == stack_of(fault("twelve-deep"))
    assert fault("assert-debug")["assertion"] == fault("assert")["assertion"]


def test_source_is_quoted_only_if_it_is_what_was_compiled(lab):
    dump = SCENARIOS["stuck"].dump
    assert (
        f"{line_of('examples/stuck.cu', '__syncthreads')} | __syncthreads();"
        in lab.command("report", dump, *SOURCE_MAP).stdout
    )
    assert "--source-map" in lab.command("report", dump, "--source-map", "/tmp/warpsight=/absent").stdout
    (lab.folder / "stuck.cu").write_text("\n" + (ROOT / "examples/stuck.cu").read_text())
    text = lab.command("report", dump, "--source-map", "/tmp/warpsight/examples=.").stdout
    assert "has changed since it was compiled" in text
    assert " | " not in text


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_fixture_matches_its_source_and_fits_a_screen(lab, name):
    text = lab.command("report", SCENARIOS[name].dump, *SOURCE_MAP).stdout
    assert "has changed" not in text, "record the fixtures again: see tests/fixtures/record.py"
    assert len(text.splitlines()) <= 40


@pytest.mark.parametrize(("variables", "has_colour"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(lab, variables, has_colour):
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in lab.environment.items() if k != "NO_COLOR"} | {"TERM": "xterm"} | variables
    subprocess.run([lab.warpsight, "report", SCENARIOS["stuck"].dump], stdout=theirs, env=environment, check=True)
    assert (b"\x1b[" in os.read(ours, 4096)) == has_colour
    os.close(ours)
    os.close(theirs)


def test_one_misaligned_lane_that_rests_before_its_return_is_named_and_shown_at_its_line(lab):
    snapshot = FIXTURES / "host-1/one-lane.core.zst"
    (fault,) = lab.json("report", snapshot)["faults"]
    assert (fault["thread_idx"], fault["thread_is_exact"]) == ([21, 0, 0], True)
    stack = lab.command("attach", snapshot, "--batch", "--ex", "backtrace").stdout
    assert "offset=2, value=21) at one_lane_misaligned.cu:3\n#1  scatter" in stack
