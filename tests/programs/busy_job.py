"""A healthy job with a graph, streams, threads and forked workers. It runs until SIGUSR1, and checks every result."""

import faulthandler
import signal
import threading

import torch

is_ending = threading.Event()
wrong = []


def on_own_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        while not is_ending.is_set():
            if (total := torch.ones(4096, device="cuda").mul_(3).sum().item()) != 3 * 4096:
                wrong.append(total)


faulthandler.enable()
signal.alarm(900)
signal.signal(signal.SIGUSR1, lambda *_: is_ending.set())
given = torch.zeros(64, 64, device="cuda")
given @ given
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    product = given @ given
threads = [threading.Thread(target=on_own_stream) for _ in range(2)]
for thread in threads:
    thread.start()
print("ready", flush=True)
while not is_ending.is_set():
    for value in torch.utils.data.DataLoader(range(40), num_workers=2, pin_memory=True, multiprocessing_context="fork"):
        given.fill_(value.item())
        graph.replay()
        if product[5, 7].item() != 64 * value.item() ** 2:
            wrong.append(value)
    print("epoch", flush=True)
for thread in threads:
    thread.join()
print("wrong:", len(wrong))
print("result: cudaSuccess")
