"""A Triton matrix product in bf16."""

import sys
import time

import torch
import triton
import triton.language as tl

SIDE = 4096


@triton.jit
def matmul(a, b, c, N: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    inner = tl.arange(0, BK)
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for k in range(0, N, BK):
        left = tl.load(a + rows[:, None] * N + (k + inner)[None, :])  # gpuwhy: repeated-loads
        right = tl.load(b + (k + inner)[:, None] * N + cols[None, :])  # gpuwhy: repeated-loads
        total = tl.dot(left, right, total)  # gpuwhy: repeated-loads
    tl.store(c + rows[:, None] * N + cols[None, :], total.to(tl.bfloat16))


def main(mode):
    a, b, c = torch.randn(3, SIDE, SIDE, device="cuda", dtype=torch.bfloat16)
    bm, bn, bk, warps = 32, 32, 32, 4  # gpuwhy: repeated-loads
    if mode == "fixed":
        bm, bn, bk, warps = 128, 256, 64, 8

    def step():
        matmul[(SIDE // bm, SIDE // bn)](a, b, c, SIDE, bm, bn, bk, num_warps=warps, num_stages=3)

    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(500):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
