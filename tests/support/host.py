"""Helps tests of host stacks and the recorder."""

import json
import sys
from pathlib import Path

from tests.support.lab import CUDA_ERROR
from tests.support.scenarios import ROOT, SCENARIOS, line_of

JOB = "tests/support/standin/job.py"
SIZES = {"int": 4, "unsigned int": 4, "float": 4}


def lines_in(frames, source):
    """The lines of one source file in a host stack, innermost first."""
    return [frame["line"] for frame in frames if Path(frame["file"] or "").name == Path(source).name]


def own_line(frames):
    return next(frame["line"] for frame in frames if not frame["library"])


def marks(source, *names):
    return [line_of(source, f"@{name}") for name in names]


def start_job(lab, mode, scenario="stuck", python=sys.executable, options=(), launch=None, script="", **variables):
    """Runs the stand-in's Python program, which launches the kernel of that scenario's dump.

    With `options` of None, it runs without warpsight.
    """
    dump = SCENARIOS[scenario].dump
    kernel = lab.json("report", dump)["kernels"][-1]
    shown = {"name": kernel["mangled"], "grid": kernel["grid_dim"], "block": kernel["block_dim"]} | (launch or {})
    script += " fault" if SCENARIOS[scenario].faults else ""
    settings = {"STANDIN_DUMP": str(dump), "STANDIN_SCRIPT": script} | variables
    if options is None:
        return lab.launch(python, ROOT / JOB, mode, json.dumps(shown), **settings)
    return lab.run(python, ROOT / JOB, mode, json.dumps(shown), options=options, **settings)


def catch(lab, mode, **launch):
    """Runs into the fault of the "misaligned" dump, whose address is known, with the arguments that the dump has."""
    (dumped,) = lab.json("report", SCENARIOS["misaligned"].dump)["faults"]
    launch["arguments"] = [int(argument["value"], 0) for argument in dumped["arguments"]]
    launch["sizes"] = [SIZES.get(argument["type"], 8) for argument in dumped["arguments"]]
    if "offset" in launch:
        launch["block_at"] = (int(dumped["address"], 16) - launch["offset"], 4096)
    program = start_job(lab, mode, "misaligned", launch=launch, options=["--on-fault-exec", "cat >report.json"])
    assert program.status() == CUDA_ERROR, program.errors
    report = json.loads((lab.folder / "report.json").read_text())
    assert lab.json("report", report["snapshot"])["faults"] == report["faults"]
    return report["faults"][0], program.errors
