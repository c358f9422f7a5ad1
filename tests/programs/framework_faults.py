"""framework_faults.py CASE [FILE]: a GPU fault in one framework, which ends the program as it does there.

With FILE, it says "ready" after its first kernel and waits until that exists.
"""

import os
import sys
import time

FAR = 1 << 36


def ready():
    print("ready", flush=True)
    for _ in range(6000):
        if len(sys.argv) < 3 or os.path.exists(sys.argv[2]):
            return
        time.sleep(0.01)


def torch_assert():
    import torch

    table, rows = torch.ones(8, 64, device="cuda"), torch.tensor([0, 99], device="cuda")
    table[rows[:1]].sum().item()
    ready()
    table[rows].sum().item()


def triton_load():
    import torch
    from triton_fault import read_far

    table = torch.ones(8, device="cuda")
    ready()
    read_far[(1,)](table, FAR)
    torch.cuda.synchronize()


def cupy_kernel(body):
    import cupy

    kernel = cupy.RawKernel(f'extern "C" __global__ void bad(int* data, long long far) {{ {body}; }}', "bad")
    kernel.compile()
    data = cupy.asarray([1, 2], dtype=cupy.int32)
    ready()
    kernel((1,), (1,), (data, cupy.int64(FAR)))
    data.get()


def cupy_store():
    cupy_kernel("data[far] = 1")


def cupy_assert():
    cupy_kernel("assert(far == 0)")


def numba_load():
    import numpy as np

    np.row_stack = np.vstack  # numba-cuda still asks for it.
    from numba import cuda

    @cuda.jit
    def read_far(data, index):
        data[0] = data[index]

    data = cuda.to_device(np.ones(8, np.float32))
    read_far[1, 1](data, 1)
    ready()
    read_far[1, 1](data, FAR)
    data.copy_to_host()


def jax_load():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax.numpy as jnp
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    def read_far(table, index, out):
        out[0] = sum(table[index[at]] for at in range(8))

    table = jnp.ones(8).block_until_ready()
    ready()
    call = pallas.pallas_call(read_far, out_shape=table, compiler_params=triton.CompilerParams())
    call(table, jnp.arange(1, 9) * 2**25).block_until_ready()  # Any one of these places may be mapped.


globals()[sys.argv[1]]()
print("no fault")
