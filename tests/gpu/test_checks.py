"""`--check` finds the seeded bugs at their lines, and leaves correct programs as they are."""

import json
import sys

import pytest

from bench.corpus import NOT_SEEN, seeded_bugs
from tests.support.scenarios import ROOT

MODELS = ROOT / "tests/programs/correct_models.py"
KEEP_FIRST = ["--on-fault-exec", "[ -e first ] || cat >first"]


@pytest.mark.parametrize("bug", [bug for bug in seeded_bugs() if bug.kind != NOT_SEEN], ids=lambda bug: bug.name)
def test_a_seeded_bug_is_found_at_its_line(lab, bug):
    program = lab.run(*bug.command, options=["--check", bug.checks, "--error-exitcode", "9", *KEEP_FIRST])
    assert program.status(120) != 0, program.errors
    fault = json.loads((lab.folder / "first").read_text())["faults"][0]
    assert (fault["kind"], bug.is_named_in(fault)) == (bug.kind, True), program.errors


# A neighbour's fault resets the clock that torch.cuda._sleep waits on.
SLEEPERS = [pytest.param(model, marks=pytest.mark.alone) for model in ("two_streams", "joined_later")]


@pytest.mark.parametrize("model", ["gpt2", "resnet", "compiled", "scaled", "ddp", "odd_sizes", "shared", *SLEEPERS])
def test_a_correct_program_has_no_finding_and_the_same_results(lab, model):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"] if model == "ddp" else []
    command = [sys.executable, *launcher, MODELS, model]
    checked, plain = lab.run(*command, options=["--check", "memory,nan"]), lab.launch(*command)
    assert (checked.status(240), plain.status(240)) == (0, 0), checked.errors + plain.errors
    assert "had 0 findings." in checked.errors and "Check failed" not in checked.errors, checked.errors
    ours, theirs = (json.loads(program.output.splitlines()[-1]) for program in (checked, plain))
    # The order of a backward pass's atomic sums differs from run to run.
    assert ours["results"] == pytest.approx(theirs["results"], rel=0.01)
    assert ours["peak"] == theirs["peak"] or model in ("two_streams", "ddp")  # Those depend on the GPU's pace.


def test_the_write_to_a_protected_tensor_is_reported(lab):
    script = """import torch, warpsight
weights = torch.ones(100, device="cuda")
with warpsight.protect(weights):
    print(weights.sum().item())
weights += 1
warpsight.protect(weights)
weights[3:].mul_(2).sum().item()"""
    program = lab.run(
        sys.executable, "-c", script, options=["--check", "memory", *KEEP_FIRST], PYTHONPATH=str(ROOT / "python")
    )
    assert (program.status(120), program.output) == (1, "100.0\n"), program.errors
    assert "called from <string>:7" in program.errors and "warpsight.protect has made read-only" in program.errors
