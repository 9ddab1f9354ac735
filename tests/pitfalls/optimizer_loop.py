"""Fine-tune a wide MLP on small batches with AdamW."""

import sys
import time

import torch
import torch.nn as nn
import torch.nn.functional as F

WIDTH = 2048


def main(mode):
    with torch.device("cuda"):
        model = nn.Sequential(
            *[
                m
                for _ in range(24)
                for m in (nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU())
            ]
        )
        x, y = torch.randn(2, 1024, WIDTH)
    options = {"fused": True} if mode == "fixed" else {"foreach": False}
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, **options)

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()  # gpuwhy: launch-overhead
        optimizer.zero_grad()

    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(60):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
