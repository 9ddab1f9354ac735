"""A Triton matrix product in bf16, whose second matrix is far larger than the L2."""

import sys
import time

import torch
import triton
import triton.language as tl

TOKENS, WORDS, WIDTH = 8192, 65536, 4096


@triton.jit
def scores(a, b, c, N: tl.constexpr, K: tl.constexpr, BAND: tl.constexpr):
    band, tile = tl.program_id(0) // (BAND * N // 256), tl.program_id(0) % (BAND * N // 256)
    rows = (band * BAND + tile % BAND) * 128 + tl.arange(0, 128)
    cols = tile // BAND * 256 + tl.arange(0, 256)
    inner = tl.arange(0, 64)
    total = tl.zeros((128, 256), dtype=tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + rows[:, None] * K + (k + inner)[None, :])  # gpuwhy: tile-order
        right = tl.load(b + (k + inner)[:, None] * N + cols[None, :])  # gpuwhy: tile-order
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * N + cols[None, :], total.to(tl.bfloat16))


def main(mode):
    shapes = (TOKENS, WIDTH), (WIDTH, WORDS), (TOKENS, WORDS)
    a, b, c = (torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in shapes)
    band = 16 if mode == "fixed" else 1

    def step():
        tiles = TOKENS // 128 * WORDS // 256
        scores[(tiles,)](a, b, c, WORDS, WIDTH, band, num_warps=8, num_stages=3)

    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(30):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")
    torch.testing.assert_close(c[-2:], a[-2:] @ b, rtol=0.02, atol=0.5)


if __name__ == "__main__":
    main(sys.argv[1])
