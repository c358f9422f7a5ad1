"""job.py MODE LAUNCH: a Python program on the stand-in. LAUNCH is the JSON of the kernel that its dump shows."""

import ctypes
import functools
import json
import os
import runpy
import signal
import struct
import subprocess
import sys
import threading
import time
from ctypes import byref, c_char, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
cuda.standin_kernel.restype = c_void_p
MODE, LAUNCH = sys.argv[1], json.loads(sys.argv[2])
STREAM = c_void_p(0x5000)
HANGS, SLOW = 1, 2
INT32, FLOAT32 = 3, 6


def kernel(name, arguments=None):
    count = -1 if arguments is None else len(arguments)
    return c_void_p(cuda.standin_kernel(name.encode(), count, (c_size_t * 8)(*LAUNCH.get("sizes", ()))))


def launch(function, shared_bytes=0, arguments=None, stream=STREAM):
    values = [c_uint64(value) for value in arguments or ()]
    pointers = (c_void_p * 8)(*map(ctypes.addressof, values))
    cuda.cuLaunchKernel(function, *LAUNCH["grid"], *LAUNCH["block"], shared_bytes, stream, pointers, None)


def allocate(address, size):
    cuda.cuMemAlloc_v2(byref(c_uint64(address)), c_size_t(size))


def capture(*launches):
    graph, executable = c_void_p(), c_void_p()
    cuda.cuStreamBeginCapture_v2(STREAM, 0)
    for one in launches:
        one()
    cuda.cuStreamEndCapture(STREAM, byref(graph))
    cuda.cuGraphInstantiateWithFlags(byref(executable), graph, c_uint64(0))
    return executable


class Trainer:
    def 一步(self):
        launch(OTHER)  # @before
        launch(  # @hang
            SHOWN,
            HANGS,
        )


def wait_in_generator(event):
    yield event.wait()  # @wait


def hang():
    done = threading.Event()
    for _ in range(3):
        threading.Thread(target=lambda: list(wait_in_generator(done)), daemon=True).start()
    Trainer().一步()  # @step


def twins():
    launch(SHOWN, HANGS)  # @first-twin
    launch(SHOWN)  # @second-twin


def finished_twin():
    launch(SHOWN)
    cuda.cuStreamQuery(STREAM)
    launch(SHOWN, HANGS)  # @unfinished


def flood():
    launch(SHOWN, HANGS)  # @before-flood
    print("ready", flush=True)
    for _ in range(3000):
        launch(OTHER)  # @flood


def launch_while_read():
    journal = Path(os.environ["STANDIN_DIR"], f"{os.getpid()}.journal")
    launch(SHOWN, HANGS)
    print("ready", flush=True)
    while not journal.exists():
        time.sleep(0.001)
    for _ in range(500):
        launch(OTHER)
    print("launched after", journal.read_text().count("resume"), "looks", flush=True)


def gate():
    launch(SHOWN, HANGS)
    for _ in range(LAUNCH["count"]):
        launch(OTHER)
    cuda.standin_signal()


def capture_beside_flood():
    side = c_void_p(0x6000)
    launch(SHOWN, HANGS, stream=side)
    flooder = threading.Thread(target=lambda: [launch(OTHER, stream=side) for _ in range(2000)])
    capture(flooder.start, *[lambda: launch(OTHER)] * 2000, lambda: time.sleep(0.2), cuda.standin_signal, flooder.join)


def fault():
    allocate(*LAUNCH["block_at"])  # @allocate
    if LAUNCH.get("frees"):
        cuda.cuMemFree_v2(c_uint64(LAUNCH["block_at"][0]))  # @free
    launch(SHOWN, arguments=LAUNCH["arguments"])  # @fault
    if LAUNCH.get("frees"):
        allocate(*LAUNCH["block_at"])  # Too late to be the block that the kernel was given.


def graph():
    executable = capture(
        lambda: launch(SHOWN, arguments=[value + 8 for value in LAUNCH["arguments"]]),  # @good-capture
        lambda: launch(SHOWN, arguments=LAUNCH["arguments"]),  # @bad-capture
    )
    allocate(0x7000, 256)
    cuda.cuGraphLaunch(executable, STREAM)  # @replay


def child_graph():
    executable, parent = c_void_p(), c_void_p(900)
    capture(lambda: launch(SHOWN, arguments=LAUNCH["arguments"]))  # @child_graph
    cuda.cuGraphAddChildGraphNode(byref(c_void_p()), parent, None, 0, c_void_p(101))
    cuda.cuGraphInstantiateWithFlags(byref(executable), parent, c_uint64(0))
    cuda.cuGraphLaunch(executable, STREAM)


def changed_node():
    executable = capture(lambda: launch(SHOWN, arguments=[value + 8 for value in LAUNCH["arguments"]]))
    values = [c_uint64(value) for value in LAUNCH["arguments"]]
    pointers = (c_void_p * 8)(*map(ctypes.addressof, values))
    node = struct.pack("P7IP32x", SHOWN.value, *LAUNCH["grid"], *LAUNCH["block"], 0, ctypes.addressof(pointers))
    cuda.cuGraphExecKernelNodeSetParams_v2(executable, c_void_p(1), node)  # @changed_node
    cuda.cuGraphLaunch(executable, STREAM)


def load_torch():
    """After CUDA has started, so that the agent meets it when its pool first grows."""
    torch = ctypes.CDLL("libtorch_python.so")
    allocate(LAUNCH.get("arguments", [4096])[0], 2 << 20)
    return torch


def make(torch, address, how, element, *numbers):
    rank = len(numbers) // (2 if how == "strided" else 1)
    return (
        torch.standin_make(c_void_p(address), c_char(how[0].encode()), element, (c_int64 * 8)(*numbers), c_size_t(rank))
        & 1
    )


def tensor_fault():
    torch, address, home = load_torch(), LAUNCH["arguments"][0], c_void_p(LAUNCH.get("made_on", STREAM.value))
    torch.standin_use_stream(home)
    assert not make(torch, 0, "empty", FLOAT32, 3)
    make(torch, address, LAUNCH["how"], INT32, 4, 24, *([1, 4] if LAUNCH["how"] == "strided" else []))  # @make
    launch(OTHER)
    launch(SHOWN, arguments=LAUNCH["arguments"])
    torch.standin_free(c_void_p(address))  # @drop
    if LAUNCH.get("waits"):
        cuda.cuStreamWaitEvent(home, c_void_p(1), 0)
    make(torch, address, "empty", FLOAT32, 7)
    launch(kernel("_Z4fillPf", [0]), arguments=[address], stream=home)  # @fill


def backward():
    torch = load_torch()
    torch.standin_add_node()
    make(torch, 0x1000, "empty", FLOAT32, 1)
    torch.standin_add_node()
    make(torch, 0x2000, "empty", FLOAT32, 1)  # @second-forward
    make(torch, 0x3000, "empty", FLOAT32, 1)
    apply = ctypes.CFUNCTYPE(None)(lambda: launch(SHOWN, arguments=LAUNCH["arguments"]))
    torch.standin_backward(c_size_t(1), apply)  # @backward


LAYERS = """
def decorated(function):
    def wrapper(*arguments): return function(*arguments)
    return wrapper
class Block:
    @decorated
    def forward(self, depth, last): return self.forward(depth - 1, last) if depth else last()
"""


def deep():
    path = Path("site-packages/layers.py").resolve()
    path.parent.mkdir()
    path.write_text(LAYERS)
    os.utime(path, (0, 0))  # A file that is newer than the process is not quoted.
    values = [c_uint64(value) for value in LAUNCH["arguments"]]
    pointers = (c_void_p * 8)(*map(ctypes.addressof, values))
    last = functools.partial(cuda.cuLaunchKernel, SHOWN, *LAUNCH["grid"], *LAUNCH["block"], 0, STREAM, pointers, None)
    runpy.run_path(str(path))["Block"]().forward(300, last)  # @deep


def from_file():
    runpy.run_path(
        "step.py",
        {
            "go": functools.partial(
                cuda.cuLaunchKernel, SHOWN, *LAUNCH["grid"], *LAUNCH["block"], HANGS, STREAM, None, None
            )
        },
    )


def many_tensors():
    torch = load_torch()
    for index in range(110_500):
        make(torch, 512 * (index + 1), "empty", FLOAT32, 1)
    launch(SHOWN, HANGS)


def idle():
    launch(OTHER)
    print("ready", flush=True)
    time.sleep(60)  # @idle


def slow_input(waits=True):
    print("ready", flush=True)
    while True:
        time.sleep(0.03)  # @slow-input
        launch(OTHER)
        if waits:
            cuda.cuStreamQuery(STREAM)
        time.sleep(0.003)


def never_waits():
    slow_input(waits=False)


def sleep_behind_hang():
    launch(SHOWN, HANGS)
    print("ready", flush=True)
    time.sleep(60)


def hang_in_tally():
    """Another thread finds the stream idle, between two launches of one kernel."""
    launch(SHOWN)
    (waiter := threading.Thread(target=cuda.cuStreamQuery, args=[STREAM])).start()
    waiter.join()
    sleep_behind_hang()


def trickle_behind_hang():
    launch(SHOWN, HANGS)
    never_waits()


def destroy_hung_stream():
    launch(SHOWN, HANGS)
    cuda.cuStreamDestroy_v2(STREAM)
    print("ready", flush=True)
    time.sleep(60)


def hang_in_exit():
    libc = ctypes.CDLL(None)
    launch(SHOWN, HANGS)
    libc["__cxa_atexit"](cuda.cuCtxDestroy_v2, c_void_p(1), None)
    libc.exit(0)


def hang_while_another_launches():
    """The other thread is in its launch, on another stream, all through ours."""
    threading.Thread(target=launch, args=[OTHER, SLOW], kwargs={"stream": c_void_p(0x6000)}).start()
    time.sleep(0.01)
    sleep_behind_hang()


def hang_after_many_threads():
    own_stream = c_void_p(2)
    for _ in range(600):
        (thread := threading.Thread(target=launch, args=[OTHER], kwargs={"stream": own_stream})).start()
        thread.join()
    sleep_behind_hang()


def keep_loading():
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()  # For --inject to borrow.
    print("ready", flush=True)
    while True:
        cuda.cuFuncLoad(OTHER)


def keep_resetting():
    print("ready", flush=True)
    while True:
        cuda.cuDevicePrimaryCtxReset_v2(0)
        cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)
        time.sleep(0.02)


def take_steps():
    """Takes each of LAUNCH's steps, and prints its result."""
    events = ctypes.c_int()
    cuda.standin_has_trace_of_tool.restype = ctypes.c_bool
    report = [LAUNCH["warpsight"], "report", str(os.getpid()), "--gpu", "always", "--looks", "1"]

    def count_events():
        before = events.value
        cuda.cuDeviceGetCount(byref(ctypes.c_int()))
        return events.value - before if events.value < 1000 else "foreign"

    steps = {
        "attach": lambda: subprocess.run(report, stdout=subprocess.DEVNULL).returncode,
        "reset": lambda: cuda.cuDevicePrimaryCtxReset_v2(0),
        "profile": lambda: cuda.standin_start_profiler(byref(events)),
        "events": count_events,
        "total": lambda: events.value,
        "trace": cuda.standin_has_trace_of_tool,
    }
    print(*(f"{step}={steps[step]()}" for step in LAUNCH["steps"]))
    sys.exit()


def keep_forking():
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()  # For --inject to borrow.
    cuda.standin_is_loading.restype = ctypes.c_bool
    print("ready", flush=True)
    while True:
        if (child := os.fork()) == 0:
            os._exit(cuda.standin_is_loading())
        print("would hang" if os.waitpid(child, 0)[1] else "forked", flush=True)


def stay_in_capture():
    launch(OTHER)
    capture(lambda: print("ready", flush=True), lambda: time.sleep(60))


def brief_threads():
    libc, threads = ctypes.CDLL(None), [c_void_p() for _ in range(30)]
    launch(SHOWN, HANGS)
    print("ready", flush=True)
    while True:
        for thread in threads:
            assert libc.pthread_create(byref(thread), None, libc.usleep, c_void_p(1000)) == 0
        for thread in threads:
            libc.pthread_join(thread, None)


def churn():
    """Ever new code, kernels, streams, graphs and blocks, as no real program has."""
    for index in range(LAUNCH["count"]):
        name = f"{index}" + "x" * 200
        exec(compile("launch(OTHER, stream=c_void_p(16 + index % 600)); allocate(4096 * index, 64)", name, "exec"))
        capture(lambda: launch(OTHER))
    Trainer().一步()


if LAUNCH.get("is_profiled_from_the_start"):
    cuda.standin_start_profiler(byref(early_events := ctypes.c_int()))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)
ctypes.CDLL(None).signal(signal.SIGUSR1, cuda.standin_signal)
signal.alarm(120)
SHOWN, OTHER = kernel(LAUNCH["name"], LAUNCH.get("arguments")), kernel("_Z5otherv", [])
globals()[MODE]()
print("ready", flush=True)
# A PyDLL keeps the GIL for as long as the call takes.
result = ctypes.PyDLL("libcuda.so.1").cuCtxSynchronize()  # @synchronize
print("result:", "cudaSuccess" if result == 0 else "cudaErrorIllegalAddress")
sys.exit(3 if result else 0)
