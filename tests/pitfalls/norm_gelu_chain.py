"""Inference through MLP blocks with RMSNorm and tanh GELU, in bf16."""

import sys
import time

import torch
import torch.nn as nn
import torch.nn.functional as F

WIDTH, TOKENS = 1024, 32768


def rms_norm(x, weight):
    h = x.float()  # gpuwhy: unfused-kernels
    variance = h.pow(2).mean(-1, keepdim=True)  # gpuwhy: unfused-kernels
    h = h * torch.rsqrt(variance + 1e-6)  # gpuwhy: unfused-kernels
    return weight * h.to(x.dtype)  # gpuwhy: unfused-kernels


def gelu(x):
    inner = 0.7978845608 * (x + 0.044715 * torch.pow(x, 3.0))  # gpuwhy: unfused-kernels
    return 0.5 * x * (1.0 + torch.tanh(inner))  # gpuwhy: unfused-kernels


class Block(nn.Module):
    def __init__(self, fused):
        super().__init__()
        self.fused = fused
        self.weight = nn.Parameter(torch.ones(WIDTH))
        self.up, self.down = (
            nn.Linear(WIDTH, 4 * WIDTH, bias=False),
            nn.Linear(4 * WIDTH, WIDTH, bias=False),
        )

    def forward(self, x):
        h = F.rms_norm(x, (WIDTH,), self.weight, 1e-6) if self.fused else rms_norm(x, self.weight)
        h = self.up(h)
        h = F.gelu(h, approximate="tanh") if self.fused else gelu(h)
        return x + self.down(h)


def main(mode):
    with torch.device("cuda"):
        model = nn.Sequential(*[Block(mode == "fixed") for _ in range(6)]).bfloat16()
        x = torch.randn(TOKENS, WIDTH, dtype=torch.bfloat16)

    @torch.no_grad()
    def step():
        model(x)

    for _ in range(2):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(40):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
