"""triton_debuggee.py matmul | attention | softmax: the Triton kernels that the debugger's tests stop in."""

import sys

import triton
import triton.language as tl


@triton.jit
def leaky(x, slope):
    scaled = x * slope
    return tl.where(x >= 0, x, scaled)


@triton.jit
def matmul(a, b, c, rows, columns, depth, stride, alpha, tile: tl.constexpr):
    pid = tl.program_id(0)
    down = pid * tile + tl.arange(0, tile)
    across = tl.arange(0, tile)
    acc = tl.zeros((tile, tile), dtype=tl.float32)
    for k in range(0, depth, tile):
        x = tl.load(a + down[:, None] * depth + (k + across[None, :]) * stride)  # @left
        y = tl.load(b + (k + across[:, None]) * columns + across[None, :])
        acc += tl.dot(x, y)  # @product
    out = leaky(acc * alpha, 0.01)
    tl.store(c + down[:, None] * columns + across[None, :], out, mask=down[:, None] < rows)  # @store


@triton.jit
def attention(q, k, v, out, length, scale, tile: tl.constexpr):
    square = tl.arange(0, tile)[:, None] * tile + tl.arange(0, tile)[None, :]
    queries = tl.load(q + tl.program_id(0) * tile * tile + square)
    top = tl.full((tile,), float("-inf"), tl.float32)
    total = tl.zeros((tile,), tl.float32)
    acc = tl.zeros((tile, tile), tl.float32)
    for start in range(0, length, tile):
        scores = tl.dot(queries, tl.trans(tl.load(k + start * tile + square))) * scale
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp(scores - new_top[:, None])
        decay = tl.exp(top - new_top)  # @decay
        total = total * decay + tl.sum(weights, 1)
        acc = acc * decay[:, None] + tl.dot(weights.to(tl.float16), tl.load(v + start * tile + square))
        top = new_top
    tl.store(out + tl.program_id(0) * tile * tile + square, acc / total[:, None])  # @attend


@triton.jit
def softmax(rows, out, tile: tl.constexpr):
    places = tl.program_id(0) * tile + tl.arange(0, tile)
    scores = tl.load(rows + places) * 0.5
    weights = tl.exp(scores - tl.max(scores, 0))  # @weights
    tl.store(out + places, weights / tl.sum(weights, 0))  # @share


@triton.jit
def normalise(rows, out, tile: tl.constexpr):
    row = tl.load(rows + tl.arange(0, tile))
    factor = 1 / tl.sqrt(tl.sum(row * row) / tile)
    scaled = row * factor  # @factor
    tl.store(out + tl.arange(0, tile), scaled)


def main():
    import torch

    left, right = (torch.ones(shape, dtype=torch.float16, device="cuda") for shape in [(64, 96), (96, 32)])
    result = torch.zeros(64, 32, device="cuda")
    if sys.argv[1] == "matmul":
        matmul[(2,)](left, right, result, 64, 32, 96, 1, 0.5, tile=32)
    elif sys.argv[1] == "softmax":
        softmax[(2,)](result + 3, result, tile=128)
    elif sys.argv[1] == "normalise":
        normalise[(1,)](result + 4, result, tile=128)
    else:
        attention[(2,)](right, right, right, result, 96, 0.125, tile=32)
    print("total:", result.sum().item())


if __name__ == "__main__":
    main()
