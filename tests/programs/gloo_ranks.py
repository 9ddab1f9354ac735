"""Two ranks of one job train a small model on one card, over Gloo.

With `host`, rank 1 takes longer over its input. With `even`, the ranks do the same.
"""

import sys
import time

import torch
import torch.distributed as dist

STEPS, WIDTH = 20, 1024

dist.init_process_group("gloo")
is_late = sys.argv[1] == "host" and dist.get_rank() == 1
layers = [torch.nn.Linear(WIDTH, WIDTH, dtype=torch.bfloat16) for _ in range(4)]
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
for step in range(3 + STEPS):
    if step == 3:
        torch.cuda.synchronize()
        start = time.perf_counter()
    if is_late:
        time.sleep(0.03)
    loss = model(torch.randn(4096, WIDTH, device="cuda", dtype=torch.bfloat16)).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.synchronize()
print(f"seconds={time.perf_counter() - start:.6f}")
dist.destroy_process_group()
