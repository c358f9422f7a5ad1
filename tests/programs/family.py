"""A launcher whose renamed children start CUDA: one for each start method, and a late grandchild. Ends at SIGUSR1."""

import ctypes
import multiprocessing
import os
import signal
import time


def use_cuda(pids, forks_first):
    if forks_first and os.fork() != 0:
        os.wait()
        return
    ctypes.CDLL(None).prctl(15, b"renamed worker")
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
    pids.send(os.getpid())
    time.sleep(60)
    os._exit(0)


if __name__ == "__main__":
    children = []
    for method, forks_first in [("fork", False), ("spawn", False), ("forkserver", False), ("fork", True)]:
        context = multiprocessing.get_context(method)
        ours, theirs = context.Pipe()
        context.Process(target=use_cuda, args=(theirs, forks_first)).start()
        children.append(ours.recv())
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    print("children:", *children, "\nready", flush=True)
    signal.sigtimedwait([signal.SIGUSR1], 60)
    for pid in children:
        os.kill(pid, signal.SIGTERM)
