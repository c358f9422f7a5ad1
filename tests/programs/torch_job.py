"""torch_job.py hang SECONDS | fault: a small transformer that trains, then hangs or indexes outside a tensor."""

import sys
import time

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(8, 128, 256, device="cuda", dtype=torch.bfloat16)


def step():
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()


step()
if sys.argv[1] == "hang":
    torch.cuda._sleep(int(float(sys.argv[2]) * 1.9e9))
    print("ready", flush=True)
else:
    batch[torch.tensor([0, 1], device="cuda")]
    rows = torch.tensor([0, 99], device="cuda")
    print(f"launched: {time.time():.6f}\nready", flush=True)
    batch[rows]
torch.cuda.synchronize()
step()
print("result: cudaSuccess")
