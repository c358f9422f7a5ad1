import triton
import triton.language as tl
from triton.language.extra.cuda import globaltimer


@triton.jit
def read_far(table, index):
    tl.store(table, tl.load(table + index))
    end = globaltimer() + 100000  # The warp must outlive its fault.
    while globaltimer() < end:
        pass
