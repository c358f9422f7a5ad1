"""torch_mistakes.py MODE: common mistakes, whose report must name the user's own line, tensor and value."""

import os
import sys

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
import torch


def token():
    from transformers import GPT2Config, GPT2Model

    model = GPT2Model(GPT2Config(vocab_size=1000, n_layer=1, n_embd=64, n_head=2, use_cache=False)).cuda()
    ids = torch.full((4, 32), 5)
    ids[2, 7] = 1234
    ids = ids.cuda()  # @ids
    model(ids)  # @token


def nested():
    model = torch.nn.Embedding(10, 8)
    for _ in range(40):
        model = torch.nn.Sequential(model)
    model.cuda()(torch.arange(11, device="cuda"))  # @nested


def backward():
    scores = torch.empty(2049, 16384, 1, 64, dtype=torch.float16, device="cuda", requires_grad=True)
    labels = torch.full((2049, 1, 64), 3, device="cuda")
    loss = torch.nn.functional.nll_loss(scores, labels)  # @forward
    loss.backward()  # @backward


def compiled():
    @torch.compile
    def look_up(table, rows):
        picked = table.sin()[rows]  # @picked
        return picked + 1

    look_up(torch.ones(16, 16, device="cuda"), torch.arange(8, 24, device="cuda"))  # @compiled


def recycled():
    table, side = torch.zeros(512, device="cuda"), torch.cuda.Stream()
    for is_warm in (False, True):
        rows = torch.zeros(128, dtype=torch.int64, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(500_000_000 if is_warm else 1)
            table[rows]  # @recycled
        if not is_warm:
            torch.cuda.synchronize()
        del rows  # @dropped
        torch.full((2, 64), 10**9, device="cuda")  # @successor
        torch.cuda.synchronize()


def stale_graph():
    total, bias = torch.zeros(1 << 24, device="cuda"), torch.ones(1 << 23, 2, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        total += bias.view(-1)
    del bias  # @stale
    torch.cuda.empty_cache()
    graph.replay()
    total.sum().item()  # The driver gives the pool's next block the same address.


def nan():
    chances = torch.full((3, 5), 0.5, device="cuda")
    chances[1, 4] = float("nan")
    torch.nn.functional.binary_cross_entropy(chances, torch.ones_like(chances))


def from_string():
    import cupy

    source = f"""// {os.getpid()}, so that it is in no cache
    extern "C" __global__ void far_store(int* data) {{
      data[1L << 34] = threadIdx.x;
    }}"""
    cupy.RawKernel(source, "far_store", options=("-lineinfo",))((1,), (1,), (cupy.zeros(4, "int32"),))
    cupy.cuda.runtime.deviceSynchronize()


globals()[sys.argv[1]]()
torch.cuda.synchronize()
