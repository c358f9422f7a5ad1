"""seeded_bugs.py NAME EXTENSION: as seeded_bugs.cu, for Triton, an extension, cuBLAS, PyTorch and CuPy."""

import ctypes
import re
import sys
from ctypes import byref, c_float, c_void_p
from pathlib import Path

import torch
import triton
import triton.language as tl


def zeros(*shape, dtype=torch.float32):
    """It has neighbours in the pool, as in a real program."""
    made = [torch.zeros(*shape, dtype=dtype, device="cuda") for _ in range(3)]
    kept.extend(made[::2])
    return made[1]


@triton.jit
def fill_inclusive(out, count, block: tl.constexpr):
    index = tl.arange(0, block)
    tl.store(out + index, 1.0, mask=index <= count)  # @bug triton_mask illegal-address


@triton.jit
def total(values, out, block: tl.constexpr):
    loaded = tl.load(values + tl.arange(0, block))  # @bug triton_no_mask illegal-address
    tl.store(out, tl.sum(loaded))


@triton.jit
def fill_rows(out, stride, block: tl.constexpr):
    tl.store(out + tl.program_id(0) * stride + tl.arange(0, block), 1.0)  # @bug triton_stride illegal-address


@triton.jit
def shift_left(data, block: tl.constexpr):
    tl.store(data + tl.arange(0, block) - 1, 1.0)


@triton.jit
def root(values, out, block: tl.constexpr):
    index = tl.arange(0, block)
    tl.store(out + index, tl.sqrt(tl.load(values + index) - 1))


def triton_mask():
    fill_inclusive[(1,)](zeros(1000), 1000, block=1024)


def triton_no_mask():
    total[(1,)](zeros(1000), zeros(1), block=1024)


def triton_stride():
    fill_rows[(12,)](zeros(12, 16), 17, block=16)


def triton_before():
    shift_left[(1,)](zeros(64), block=64)  # @bug triton_before overrun


def triton_nan():
    root[(1,)](zeros(64), zeros(64), block=64)  # @bug triton_nan nan nan


def extension(which, address, count):
    ctypes.CDLL(sys.argv[2]).launch(which, c_void_p(address), count)


def extension_past_end():
    extension(0, (data := zeros(100)).data_ptr(), data.numel())


def extension_wrong_type():
    extension(1, (data := zeros(64, dtype=torch.float16)).data_ptr(), data.numel())


def extension_expanded():
    extension(2, (data := zeros(1, 8).expand(8, 8)).data_ptr(), data.numel())


def extension_in_padding():
    extension(3, (data := zeros(33)).data_ptr(), data.numel())  # @bug extension_in_padding overrun


def extension_temporary():
    extension(3, zeros(8, 8).T.contiguous().data_ptr(), 0)  # @bug extension_temporary use-after-free


def cublas(name, *arguments):
    handle = c_void_p(torch.cuda.current_blas_handle())
    library = ctypes.CDLL(re.search(r"/\S*/libcublas\.so\S*", Path("/proc/self/maps").read_text())[0])
    words = [c_void_p(one.data_ptr()) if torch.is_tensor(one) else one for one in arguments]
    assert getattr(library, f"cublas{name}_v2")(handle, *words) == 0


def cublas_leading_size():
    a, b, c = (zeros(32, 32) for _ in range(3))
    cublas("Sgemm", 0, 0, 32, 32, 32, ONE, a, 32, b, 32, ONE, c, 33)  # @bug cublas_leading_size illegal-address


def cublas_step():
    x, y = zeros(64), zeros(64)
    cublas("Saxpy", 64, ONE, x, 2, y, 1)  # @bug cublas_step illegal-address


def cublas_transposed():
    a, x, y = zeros(16, 48), zeros(48), zeros(16)
    cublas("Sgemv", 0, 48, 16, ONE, a, 48, x, 1, ONE, y, 1)  # @bug cublas_transposed illegal-address


def forward_nan():
    logarithms = (zeros(64) - 1).log()  # @bug forward_nan nan nan
    logarithms.exp().sum()


def backward_nan():
    lengths = (zeros(4, 3).requires_grad_() ** 2).sum(1).sqrt()
    lengths.sum().backward()  # @bug backward_nan nan nan


def half_overflow():
    (zeros(64, dtype=torch.float16) + 12).exp()  # @bug half_overflow infinity inf


def cupy_put(array, index):
    import cupy

    source = 'extern "C" __global__ void put(float* data, int index) { data[index] = 1; }'
    cupy.RawKernel(source, "put")((1,), (1,), (array, cupy.int32(index)))
    cupy.cuda.runtime.deviceSynchronize()


def cupy_past_end():
    import cupy

    cupy_put(cupy.zeros(1024, "float32"), 1024)  # @bug cupy_past_end illegal-address


def cupy_neighbour():
    import cupy

    following = cupy.ElementwiseKernel("raw float32 x", "float32 y", "y = x[i + 1]", "following")
    following(cupy.zeros(1024, "float32"), cupy.zeros(1024, "float32"))  # @bug cupy_neighbour illegal-address


def cupy_split_block():
    import cupy

    cupy.zeros(4096, "float32")
    cupy_put(cupy.zeros(1024, "float32"), 1024)  # @bug cupy_split_block none


ONE, kept = byref(c_float(1)), []
globals()[sys.argv[1]]()
torch.cuda.synchronize()
