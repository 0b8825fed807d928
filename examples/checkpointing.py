"""Training that saves when it is warned, and goes on from there in the next piece."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # if first imported later, it would hold on to the process group for good

STEPS, SECONDS_PER_STEP = int(sys.argv[1]), float(sys.argv[2])
CHECKPOINT = Path("checkpoint.pt")
warnings: list[int] = []
signal.signal(signal.SIGUSR1, lambda number, _: warnings.append(number))

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
line = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(line.parameters(), lr=0.01, momentum=0.9)
step = 0
if CHECKPOINT.exists():
    saved = torch.load(CHECKPOINT)
    line.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    step = saved["step"]
model = torch.nn.parallel.DistributedDataParallel(line)


def any_rank_was_warned() -> bool:
    """Ranks hear it at different moments, and must stop at the same step."""
    heard = torch.tensor(len(warnings))
    dist.all_reduce(heard)
    return bool(heard)


while step < STEPS and not any_rank_was_warned():
    step += 1
    x = torch.randn(32, 1, generator=torch.Generator().manual_seed(1000 * step + rank))
    loss = torch.nn.functional.mse_loss(model(x), 3 * x + 1)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    time.sleep(SECONDS_PER_STEP)  # in place of real work
    if rank == 0:
        with open(os.environ["CARDHOUR_METRICS"], "a") as metrics:
            print(json.dumps({"step": step, "loss": loss.item(), "slope": line.weight.item()}), file=metrics)

if rank == 0:  # under another name first, so that a checkpoint is never half written
    torch.save({"model": line.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, "new.pt")
    os.replace("new.pt", CHECKPOINT)
dist.barrier()
model = loss = None  # left alive, they can make the process group abort a Python that is shutting down
dist.destroy_process_group()
