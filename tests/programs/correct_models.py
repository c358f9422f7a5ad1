"""correct_models.py NAME: correct PyTorch programs. Each prints its results, and then PyTorch's count of its memory."""

import json
import os
import sys

# NCCL refuses two ranks on one GPU of one host.
os.environ.update(NCCL_HOSTID=f"rank-{os.getenv('RANK')}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch
from torch import nn


def train(model, loss_of, scaler=None, autotunes=False):
    optimizer, scaler = torch.optim.AdamW(model.parameters(), 1e-4), scaler or torch.GradScaler(enabled=False)
    losses = []
    for _ in range(4):
        optimizer.zero_grad()
        loss = loss_of(model)
        scaler.scale(loss).backward(), scaler.step(optimizer), scaler.update()
        losses.append(loss.item())
        # What autotuning allocates depends on the compiler's cache, which other runs fill.
        if autotunes and len(losses) == 1:
            torch.cuda.reset_peak_memory_stats()
    return losses


def layers():
    return nn.Sequential(nn.Linear(61, 127), nn.LayerNorm(127), nn.GELU(), nn.Linear(127, 3)).cuda()


def on_a_batch(model):
    return model(torch.linspace(-1, 1, 17 * 61, device="cuda").view(17, 61)).square().mean()


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    ids = torch.randint(50257, (4, 509), device="cuda")
    with torch.device("cuda"):
        return train(GPT2LMHeadModel(GPT2Config()).bfloat16(), lambda model: model(ids, labels=ids).loss)


def resnet():
    from torchvision.models import resnet50

    images = torch.randn(13, 3, 224, 224, device="cuda")
    return train(resnet50().cuda().to(memory_format=torch.channels_last), lambda model: model(images).square().mean())


def compiled():
    return train(torch.compile(layers(), mode="reduce-overhead"), on_a_batch, autotunes=True)


def scaled():
    """Its overflows pass through the workspaces of cuBLAS and cuDNN."""
    from torchvision.models.vision_transformer import VisionTransformer

    model, images = (
        VisionTransformer(64, 8, 2, 3, 192, 768, num_classes=10).cuda(),
        torch.rand(12, 3, 64, 64, device="cuda"),
    )
    nn.init.normal_(model.heads.head.weight)
    loss_of = torch.autocast("cuda", torch.float16)(lambda model: model(images).square().mean())
    return train(model, loss_of, torch.GradScaler(init_scale=2.0**20, backoff_factor=2.0**-6))


def ddp():
    torch.distributed.init_process_group("nccl")
    losses = train(nn.parallel.DistributedDataParallel(layers()), on_a_batch)
    torch.distributed.destroy_process_group()
    return losses


def odd_sizes():
    """A library's kernel that reads a little past an end would show here."""
    results = []
    for size in (1, 3, 17, 129, 1001):
        for element in (torch.float32, torch.bfloat16):
            rows = torch.rand(size, size + 2, device="cuda", dtype=element)
            heads = torch.rand(1, 3, size, 64, device="cuda", dtype=element)
            results += [
                (rows @ rows.T).softmax(-1).cumsum(0).sort().values.topk(1).values,
                nn.functional.conv1d(rows[None], torch.rand(5, size, 3, device="cuda", dtype=element)),
                torch.cat([rows, rows]).nonzero().unique(),
                nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True),
            ]
        square = torch.rand(size, size, device="cuda") + size * torch.eye(size, device="cuda")
        results += [torch.fft.rfft(square), torch.linalg.inv(square), square.to_sparse_csr() @ square]
    return [one.abs().float().sum().item() for one in results]


def two_streams():
    side, sums = torch.cuda.Stream(), []
    for step in range(200):
        values = torch.full((1 << 16,), float(step), device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(100_000)
            sums.append(values.sum())
        values.record_stream(side)
    torch.cuda.synchronize()
    return [one.item() for one in sums]


def joined_later():
    """No record_stream is needed, as the first stream makes no tensor until it has waited for the second."""
    side, sums = torch.cuda.Stream(), []
    for step in range(50):
        values = torch.full((1 << 16,), float(step), device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(10_000_000)
            doubled = values * 2
            del values
            sums.append(doubled.sum())
            del doubled
        torch.cuda.current_stream().wait_stream(side)
    return [one.item() for one in sums]


def double(values):
    values *= 2
    torch.cuda.synchronize()


def shared():
    values = torch.arange(33.0, device="cuda")
    child = torch.multiprocessing.get_context("spawn").Process(target=double, args=(values,))
    child.start(), child.join()
    return values.tolist()


if __name__ == "__main__":
    torch.manual_seed(0)
    results = globals()[sys.argv[1]]()
    if os.getenv("RANK", "0") == "0":
        print(json.dumps({"results": results, "peak": torch.cuda.memory_stats()["requested_bytes.all.peak"]}))
