"""ranks.py CASE RANK SIZE: one rank of a job, on the stand-ins for the driver and for NCCL."""

import ctypes
import os
import signal
import sys
import time
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

cuda, nccl = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnccl.so.2")
CASE, RANK, SIZE = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
IS_ODD = RANK == SIZE - 1
STREAM, SIDE_STREAM = c_void_p(0x5000), c_void_p(0x6000)
INT32, FLOAT32 = 2, 7
hang = nccl.standin_nccl_hang


class UniqueId(ctypes.Structure):
    _fields_ = (("text", ctypes.c_char * 128),)


def join(name, rank=RANK, size=SIZE):
    made = c_void_p()
    assert nccl.ncclCommInitRank(byref(made), size, UniqueId(name.ljust(128, "!").encode()), rank) == 0
    return made


def all_reduce(count=1024, element=FLOAT32, on=None, stream=STREAM):
    assert nccl.ncclAllReduce(None, None, c_size_t(count), element, 0, on or WORLD, stream) == 0


def transfer(function, peer):
    assert function(None, c_size_t(64), FLOAT32, peer, WORLD, STREAM) == 0


@contextmanager
def group():
    nccl.ncclGroupStart()
    yield
    nccl.ncclGroupEnd()


def settle():
    cuda.cuStreamQuery(STREAM)


def skip():
    """The odd rank leaves out one call of its tenth step, and the others hang 400 calls later."""
    for step in range(210):
        if not (IS_ODD and step == 9):
            all_reduce()  # @gradients
        if step == 209 and not IS_ODD:
            hang()
        all_reduce()  # @loss
    if IS_ODD:
        settle()


def counts():
    all_reduce()
    settle()
    cuda.standin_kernel.restype = c_void_p
    cuda.cuLaunchKernel(c_void_p(cuda.standin_kernel(b"fill", 0, None)), 1, 1, 1, 32, 1, 1, 0, STREAM, None, None)
    if IS_ODD:
        hang()
    all_reduce(12 << 20 if IS_ODD else 4 << 20)  # @counts
    settle()


def types():
    hang()
    all_reduce(element=INT32 if IS_ODD else FLOAT32)


def swapped():
    hang()
    calls = [all_reduce, lambda: nccl.ncclAllGather(None, None, c_size_t(8), FLOAT32, WORLD, STREAM)]
    for call in reversed(calls) if IS_ODD else calls:
        call()


def one_more():
    hang()
    if IS_ODD:
        nccl.ncclAllGather(None, None, c_size_t(8), FLOAT32, WORLD, STREAM)
    all_reduce()


def cycle(streams=(STREAM, STREAM)):
    calls = list(zip([WORLD, join("other")], streams, strict=True))
    for communicator, stream in reversed(calls) if IS_ODD else calls:
        hang()
        all_reduce(on=communicator, stream=stream)


def cycle_on_two_streams():
    cycle((STREAM, SIDE_STREAM))


def unmatched():
    if RANK < 2:
        transfer(nccl.ncclRecv if RANK else nccl.ncclSend, 1 - RANK)
    settle()
    if RANK == 0:
        hang()
        transfer(nccl.ncclSend, 1)  # @unmatched


def all_to_all():
    hang()
    if IS_ODD:
        return all_reduce()
    with group():
        for peer in range(SIZE):
            transfer(nccl.ncclSend, peer)
            transfer(nccl.ncclRecv, peer)


def through_a_pair():
    """The odd rank's partner waits for it, and the rest wait for the partner, and for it, on the world."""
    pair = c_void_p()
    nccl.ncclCommSplit(WORLD, RANK // 2, RANK, byref(pair), None)
    nccl.ncclCommGetAsyncError(WORLD, byref(c_int()))
    all_reduce(on=pair)
    settle()
    if not IS_ODD:
        hang()
        all_reduce(on=pair)
        all_reduce()


def replay():
    graph, executable = c_void_p(), c_void_p()
    cuda.cuStreamBeginCapture_v2(STREAM, 0)
    all_reduce()  # @captured
    cuda.cuStreamEndCapture(STREAM, byref(graph))
    cuda.cuGraphInstantiateWithFlags(byref(executable), graph, c_uint64(0))
    for _ in range(5):
        cuda.cuGraphLaunch(executable, STREAM)
    settle()
    if not IS_ODD:
        cuda.cuGraphLaunch(executable, STREAM)
        hang()
        all_reduce(on=join("alone", 0, 1))


def network():
    all_reduce()
    hang()
    nccl.ncclReduce(None, None, c_size_t(3), FLOAT32, 2, 1, WORLD, STREAM)


def straggler():
    """The files stand in for the wait at each step's end."""
    for step in range(12):
        time.sleep(0.15 if IS_ODD else 0)
        all_reduce()
        Path(f"{step}-{RANK}.step").touch()
        while len(list(Path().glob(f"{step}-*.step"))) < SIZE:
            time.sleep(0.005)
        settle()


def healthy():
    """A root calls from a line of its own, and a ring passes data on."""
    for _ in range(3):
        if RANK == 0:
            all_reduce()
        else:
            all_reduce()
        with group():
            transfer(nccl.ncclSend, (RANK + 1) % SIZE)
            transfer(nccl.ncclRecv, (RANK - 1) % SIZE)
    nccl.ncclCommDestroy(WORLD)
    settle()


def wiped():
    """As setproctitle does: the variables move, and the place that /proc shows is overwritten."""
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(") ")[2].split()[47:49])
    for name, value in os.environ.items():
        os.putenv(name, value)
    ctypes.memset(start, 0, end - start)


def own_rank():
    os.environ.update(RANK=str(RANK), WORLD_SIZE=str(SIZE))


def workers():
    for _ in range(3):
        if os.fork() == 0:
            time.sleep(60)
            os._exit(0)


def no_nccl():
    nccl.ncclCommDestroy(WORLD)


cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)
ctypes.CDLL(None).signal(signal.SIGUSR1, cuda.standin_signal)
signal.alarm(120)
WORLD = join("world", size=1 if CASE in ("wiped", "own_rank") else SIZE)
globals()[CASE]()
time.sleep(1.1)  # A rank that has queued work in the last second counts as making progress.
print("ready", flush=True)
time.sleep(100)  # @sleep
