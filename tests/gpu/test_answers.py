"""With default options, a report names the user's own line, tensor and value, on one screen."""

import json
import re
import sys

import pytest

from tests.support.debugging import converse
from tests.support.host import marks, own_line
from tests.support.scenarios import ROOT

NATIVE = "tests/programs/mistakes.cu"
TORCH = "tests/programs/torch_mistakes.py"


def answer(lab, source, mode):
    """The fault, the lines of its report as the program printed them, and the snapshot."""
    command = (sys.executable, ROOT / TORCH) if source == TORCH else (lab.programs / "mistakes",)
    caches = {"TORCHINDUCTOR_CACHE_DIR": str(lab.folder / "inductor"), "CUPY_CACHE_DIR": str(lab.folder / "cupy")}
    program = lab.run(*command, mode, options=["--on-fault-exec", "cat >report.json"], **caches)
    assert program.status(120) != 0
    assert "GPU fault" in program.errors, program.errors[-3000:]
    text = program.errors[program.errors.index("GPU fault") : program.errors.index("warpsight: snapshot saved")]
    print(text)
    assert len(text.splitlines()) < 30
    report = json.loads((lab.folder / "report.json").read_text())
    assert lab.json("report", report["snapshot"])["faults"] == report["faults"]
    return report["faults"][0], text, report["snapshot"]


def place(source, mark):
    return f"{source.rpartition('/')[2]}:{marks(source, mark)[0]}"


def test_a_token_outside_the_vocabulary(lab):
    _, text, snapshot = answer(lab, TORCH, "token")
    assert text.startswith(f"GPU fault: assert in self.wte(input_ids), called from {place(TORCH, 'token')}\n")
    assert f"int64[4, 32], made at {place(TORCH, 'ids')}. From 5 to 1234; the largest is at [2, 7]." in text
    assert "float32[1000, 64]" in text
    assert not [word for word in ("_call_impl", "pool", "lineinfo", "context") if word in text]
    assert "1234" in lab.command("attach", snapshot, "--batch", "--ex", "print arg2[71]").stdout


def test_forty_nested_modules(lab):
    _, text, _ = answer(lab, TORCH, "nested")
    assert text.splitlines()[0].endswith(f"called from {place(TORCH, 'nested')}")
    assert f"int64[11], made at {place(TORCH, 'nested')}. From 0 to 10" in text


def test_a_wrapped_index_in_the_backward_pass(lab):
    fault, text, _ = answer(lab, TORCH, "backward")
    assert text.splitlines()[0].endswith(f"in NllLoss2DBackward0, called from {place(TORCH, 'backward')}")
    assert [own_line(fault["launch"]["sites"][0]["forward_frames"])] == marks(TORCH, "forward")
    assert "32-bit index" in text


def test_a_compiled_function(lab):
    _, text, _ = answer(lab, TORCH, "compiled")
    assert text.splitlines()[0].endswith(f"probably table.sin()[rows], called from {place(TORCH, 'compiled')}")
    assert f"look_up at {place(TORCH, 'picked')}" in text
    assert "<string>" not in text


@pytest.mark.alone  # A neighbour's fault resets the clock that torch.cuda._sleep waits on.
def test_a_tensor_that_was_freed_under_another_stream(lab):
    _, text, _ = answer(lab, TORCH, "recycled")
    assert f"It was freed at {place(TORCH, 'dropped')} while this kernel was queued" in text
    assert f"Its memory went to int64[2, 64], made at {place(TORCH, 'successor')}." in text


def test_a_graph_that_kept_the_address_of_a_freed_tensor(lab):
    _, text, _ = answer(lab, TORCH, "stale_graph")
    assert re.search(rf"float32\[8388608, 2\], made at \S+, freed at {place(TORCH, 'stale')}", text)


def test_a_nan_is_found_in_its_tensor(lab):
    assert "1 NaN and 0 infinite; the first is at [1, 4]." in answer(lab, TORCH, "nan")[1]


def test_a_kernel_from_a_string_is_quoted(lab):
    assert "3 | data[1L << 34] = threadIdx.x;" in answer(lab, TORCH, "from_string")[1]


def test_cublas_shows_its_public_call_and_the_matrix_that_was_overrun(lab):
    fault, text, _ = answer(lab, NATIVE, "cublas")
    assert text.splitlines()[0].endswith(f"in cublasSgemm, called from {place(NATIVE, 'sgemm')}")
    assert marks(NATIVE, "tall")[0] in [frame["line"] for frame in fault["computed_from"]["allocated_at"]]


def test_one_misaligned_lane_is_named_and_focused(lab):
    fault, _, snapshot = answer(lab, NATIVE, "lane")
    assert (fault["guessed_thread"] or fault["thread_idx"]) == [37, 0, 0]
    transcript = converse(lab, "attach", snapshot, commands=["backtrace", "print threadIdx.x"])
    assert [transcript["backtrace"]["frames"][0]["line"]] == marks(NATIVE, "odd-store")
    assert transcript["print threadIdx.x"]["value"] == "37"


@pytest.mark.parametrize("mode", ["child", "changed"])
def test_a_child_graph_and_a_changed_node(lab, mode):
    fault, _, _ = answer(lab, NATIVE, mode)
    assert [own_line(fault["launch"]["sites"][0]["frames"])] == marks(NATIVE, mode)
