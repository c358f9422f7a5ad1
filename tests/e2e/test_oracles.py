"""Our readers against NVIDIA's own tools."""

import gzip
import os
import re
import subprocess
from collections import Counter

import pytest

from tests.support.lab import SUPPORT
from tests.support.scenarios import SCENARIOS

FLOWS = {"CALL": "call", "RET": "return", "EXIT": "exit", "BPT": "trap", "ACQBULK": "wait", "UCGABAR_WAIT": "wait"}
FLOWS |= dict.fromkeys(("BSYNC", "WARPSYNC", "YIELD", "NANOSLEEP"), "warp")
FLOWS |= dict.fromkeys(("BRX", "BRXU", "JMP", "JMX", "JMXU"), "indirect")
FLOWS |= dict.fromkeys(("WARPGROUP", "USETMAXREG"), "wait")

pytestmark = pytest.mark.unsanitized


def flow_of(guard, name, operands):
    if name.startswith("BRA"):
        return "branch" if guard or "," in operands or name != "BRA" else "jump"
    return "barrier" if name.startswith("BAR") and ".ARV" not in name else FLOWS.get(name.split(".")[0], "plain")


def nvdisasm_view(cubin):
    """For each (symbol, offset): what it does to the flow of control, where it branches to, and its inline chain.

    nvdisasm prints a chain only where the innermost line changes, so elsewhere only that line is known.
    """
    instructions, labels, pending = {}, {}, []
    chain, is_chain_new = [], True
    for line in subprocess.check_output(["nvdisasm", "-c", "-gi", cubin], text=True).splitlines():
        if match := re.match(r"\.text\.(\S+):", line):
            symbol, chain = match[1], []
        if match := re.match(r"(\S+):$", line):
            pending.append(match[1])
        elif match := re.search(r'//## File "(.*?)", line (\d+)', line):
            chain = [*([] if is_chain_new else chain), f"{os.path.normpath(match[1])}:{match[2]}"]
            is_chain_new = False
        elif match := re.match(r"\s+/\*([0-9a-f]+)\*/\s+(@\S+ )?(\S+)(.*);", line):
            offset, known, is_chain_new = int(match[1], 16), chain[:1] if is_chain_new else chain, True
            labels |= dict.fromkeys(pending, offset)
            pending = []
            instructions[symbol, offset] = (*match.groups()[1:], known)
    return {
        place: (
            flow_of(guard, name, operands),
            labels[re.search(r"`\((\S+)\)", operands)[1]] if name.split(".")[0] == "BRA" else None,
            chain,
        )
        for place, (guard, name, operands, chain) in instructions.items()
    }


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"])
def test_every_instruction_of_cub_and_thrust_code(architecture):
    cubin = SUPPORT / f"corpus.{architecture}.cubin"
    ours = {}
    for line in subprocess.check_output([SUPPORT / "print_frames", cubin, architecture], text=True).splitlines():
        symbol, offset, flow, target, *chain = line.split()
        ours[symbol, int(offset)] = (flow, None if target == "-" else int(target), chain)
    theirs = nvdisasm_view(cubin)
    assert len(theirs) > 3000
    assert max(len(chain) for _, _, chain in theirs.values()) >= 8
    for place, (flow, target, chain) in theirs.items():
        assert ours[place][:2] == (flow, target), place
        assert ours[place][2][: 1 if len(chain) == 1 else None] == chain, place


def cuda_gdb(lab, dump, *commands):
    arguments = [word for command in [f"target cudacore {dump}", *commands] for word in ("-ex", command)]
    return subprocess.check_output(["cuda-gdb", "-nx", "-batch", *arguments], cwd=lab.folder, text=True, timeout=120)


@pytest.fixture(params=["the driver's dump", "our snapshot"])
def dump_of(request, lab):
    def make(name):
        if request.param == "our snapshot":
            lab.command("snapshot", SCENARIOS[name].dump, "-o", "given.core")
        else:
            (lab.folder / "given.core").write_bytes(gzip.decompress(SCENARIOS[name].dump.read_bytes()))
        return "given.core"

    return make


@pytest.mark.parametrize("name", ["calls", "calls-debug", "two", "loop"])
def test_threads_at_each_line_match_cuda_gdb(lab, dump_of, name):
    dump = dump_of(name)
    theirs, ours = Counter(), Counter()
    for count, file, line in re.findall(
        r"(\d+) 0x[0-9a-f]+ +(\S+) +(\d+) *$", cuda_gdb(lab, dump, "info cuda threads kernel all"), re.M
    ):
        theirs[file, int(line)] += int(count)
    for kernel in lab.json("report", dump)["kernels"]:
        for group in kernel["groups"]:
            ours[group["frames"][0]["file"], group["frames"][0]["line"]] += group["threads"]
    assert ours == theirs


def test_each_groups_stack_matches_cuda_gdb(lab, dump_of):
    dump = dump_of("calls-debug")
    for group in lab.json("report", dump)["kernels"][0]["groups"]:
        focus = "cuda block {},{},{} thread {},{},{}".format(*group["block_idx"], *group["thread_idx"])
        stack = cuda_gdb(lab, dump, "set print frame-arguments none", focus, "echo STACK\\n", "bt").split("STACK")[1]
        assert [int(line) for line in re.findall(r"^#.*:(\d+)$", stack, re.M)] == [f["line"] for f in group["frames"]]


@pytest.mark.parametrize(
    ("name", "their_words"),
    [
        ("store", "Illegal Address"),
        ("bad_index", "Illegal Address"),
        ("misaligned", "Misaligned Address"),
        ("shared", "Out of range Address"),
        ("illegal-instruction", "Illegal Instruction"),
        ("twelve-deep-debug", "Illegal Address"),
    ],
)
def test_a_faults_place_matches_cuda_gdb(lab, dump_of, name, their_words):
    dump = dump_of(name)
    (fault,) = lab.json("report", dump)["faults"]
    said = cuda_gdb(lab, dump)
    assert f"CUDA Exception: Warp {their_words}" in said
    assert "block ({},{},{})".format(*fault["block_idx"]) in said
    assert re.search(rf"triggered at PC .* {fault['kernel']}\(.*:{fault['frames'][0]['line']}\b", said)
