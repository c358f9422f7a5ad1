"""The same expectations hold for a dump, and for a live program on the stand-in or, with --gpu, on a real GPU."""

import pytest

from tests.support.lab import CUDA_ERROR, wait_until
from tests.support.scenarios import SCENARIOS


def _is_dump(lab, way):
    if way == "dump" and lab.is_gpu:
        pytest.skip("dumps need no GPU, and ./dev test covers them")
    return way == "dump"


@pytest.fixture(params=["dump", "live", "snapshot"])
def hang_report(request, lab):
    def make(name, is_settled=lambda report: report["kernels"]):
        if _is_dump(lab, request.param):
            return lab.json("report", SCENARIOS[name].dump)
        program = lab.start(name).wait_for("ready")

        def look():
            if request.param == "snapshot":
                lab.command("snapshot", program.pid, "-o", "taken.core.zst")
            report = lab.json("report", program.pid if request.param == "live" else "taken.core.zst")
            return is_settled(report) and report

        report = wait_until(look, "the kernels to start")
        assert report["process"]["pid"] == program.pid
        if name != "stuck" or not lab.is_gpu:  # The example only ends by itself.
            program.assert_unharmed()
        assert program.status() == 0
        assert program.errors == ""
        return report

    return make


@pytest.fixture(params=["dump", "report", "hold"])
def fault_of(request, lab):
    """The one fault of a scenario. A live program must also end as its mode promises, and leave an equal snapshot."""

    def make(name):
        if _is_dump(lab, request.param):
            report = lab.json("report", SCENARIOS[name].dump)
        else:
            program, report = lab.catch(name, request.param)
            kind = report["faults"][0]["kind"]
            if request.param == "hold":
                assert kind in lab.wait_for_state(program.pid, "held")["hold"]["reason"]
                lab.command("release", program.pid)
            resumes = request.param == "hold" and kind == "breakpoint"
            assert program.status() == (0 if resumes else CUDA_ERROR), program.errors
            assert ("cudaSuccess" in program.output) == resumes
            assert f"GPU fault: {kind}" in program.errors
            assert lab.json("report", report["snapshot"])["faults"] == report["faults"]
        (fault,) = report["faults"]
        assert fault["device"] == 0
        assert int(fault["context"], 16) != 0
        # The kernel driver's list of faulting pages exists only for a live process on a real GPU.
        fault["has_pages"] = lab.is_gpu
        fault["data"] = fault["arguments"] and int(fault["arguments"][0]["value"], 16)
        return fault

    return make
