"""Fits a line with PyTorch: alone, or as one rank of many. It uses a GPU if there is one."""

import argparse
import os

import torch
import torch.distributed as dist
import torch.distributed.nn  # if first imported later, it would hold on to the process group for good

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--epochs", type=int, default=20)
options = parser.parse_args()

rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
model: torch.nn.Module = torch.nn.Linear(1, 1).to(device)
if world > 1:
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)

torch.manual_seed(rank)
x = torch.randn(256, 1).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=options.lr)
for epoch in range(1, options.epochs + 1):
    loss = torch.nn.functional.mse_loss(model(x), 3 * x + 1)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if rank == 0:
        print(f"Epoch [{epoch}/{options.epochs}], Loss: {loss.item():.4f}\n", end="", flush=True)

ranks = torch.tensor([rank], device=device)
if world > 1:
    dist.all_reduce(ranks)
slope = next(model.parameters()).item()
print(
    f"rank {rank} of {world} on {os.uname().nodename}: sum of ranks {ranks.item()}, slope {slope:.6f}\n",
    end="",
)
if world > 1:
    # Left alive by these, the process group's threads can abort a Python that is shutting down.
    del model, loss
    dist.destroy_process_group()
