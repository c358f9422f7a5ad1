"""The agent's table of driver calls, against the toolkit's header and stub library."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import BUILD
from tests.support.scenarios import ROOT

ROWS = re.findall(r"ROW\((cu\w+), k(\w+), (-?\d+)", (ROOT / "src/agent/intercept/wrapped_calls.h").read_text())
TABLE = {name: (role, int(stream)) for name, role, stream in ROWS}

# These take a stream, but put nothing in the launch queue, or are for arrays, graphics and interfaces of CUDA 3.
NOT_FOLLOWED = (
    r"cuStream|cuGraphics|.*(AtoH|HtoA|Array|Semaphores|Prefetch|Discard|Decompress|GridAsync|Upload)|cuGreen"
)


@pytest.fixture(scope="module")
def toolkit():
    prefix = Path(shutil.which("nvcc") or pytest.skip("there is no CUDA toolkit")).resolve().parents[1]
    return next(path for path in (prefix / "targets/x86_64-linux", prefix) if (path / "include/cuda.h").exists())


def exports(library):
    names = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split()
    return {name for name in names if name.startswith("cu")}


def prototypes(toolkit):
    """Each function's parameters. A name without a version stands for the one that the header defines it as."""
    header = (toolkit / "include/cuda.h").read_text()
    public, _, internal = header.partition("#if defined(__CUDA_API_VERSION_INTERNAL)\n    #undef")
    meant = dict(re.findall(r"#define (cu\w+) +(?:__CUDA_API_PT..\()?(cu\w+)", public))
    pattern = r"CUresult CUDAAPI (cu\w+) ?\(([^)]*)\)"
    found = {meant.get(name, name): text for name, text in re.findall(pattern, public)} | dict(
        re.findall(pattern, internal)
    )
    return {name: [parameter.strip() for parameter in text.split(",")] for name, text in found.items()}


def test_every_variant_of_a_wrapped_call_is_exported_and_no_other(toolkit):
    drivers = exports(next(toolkit.glob("lib*/stubs/libcuda.so")))
    assert len(TABLE) > 80
    assert exports(BUILD / "lib/warpsight/libwarpsight-agent.so") == {n for n in drivers if n.split("_")[0] in TABLE}


def test_a_wrapper_passes_on_all_arguments_and_knows_which_is_the_stream(toolkit):
    wrapped = {name: parameters for name, parameters in prototypes(toolkit).items() if name.split("_")[0] in TABLE}
    assert {name.split("_")[0] for name in wrapped} == set(TABLE)
    for name, parameters in wrapped.items():
        role, stream = TABLE[name.split("_")[0]]
        assert len(parameters) <= 11, name
        assert not [one for one in parameters if re.fullmatch(r"(float|double) \w+", one)], name
        if stream >= 0:
            assert parameters[stream - (role == "CopyBatch" and "_v2" in name)].startswith("CUstream "), name


def test_a_thunk_has_room_for_the_arguments_of_any_call(toolkit):
    assert 11 < max(map(len, prototypes(toolkit).values())) <= 16


def test_every_call_that_queues_work_is_wrapped(toolkit):
    with_stream = {
        n.split("_")[0] for n, all in prototypes(toolkit).items() if any(re.match(r"CUstream \w", p) for p in all)
    }
    assert {name for name in with_stream - set(TABLE) if not re.match(NOT_FOLLOWED, name)} == set()


def test_every_error_that_ends_a_context_is_known(toolkit):
    entries = re.findall(
        r"/\*\*((?:(?!\*/).)*)\*/\s*CUDA_ERROR_\w+\s*= (\d+)", (toolkit / "include/cuda.h").read_text(), re.S
    )
    lasting = {int(code) for text, code in entries if "inconsistent state" in re.sub(r"[\s*]+", " ", text)}
    described = {
        int(code) for code in re.findall(r'\{(\d{3}), "', (ROOT / "src/core/model/fault_kind.cpp").read_text())
    }
    assert {700, 702} <= lasting <= described
