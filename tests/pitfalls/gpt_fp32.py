"""Train a small GPT. Modes: slow, fixed, tf32."""

import sys
import time

import torch
import torch.nn as nn
import torch.nn.functional as F

WIDTH, HEADS, LAYERS, VOCAB, BATCH, LENGTH = 1024, 16, 6, 8192, 16, 512


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.proj = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        b, t, _ = x.shape
        qkv = self.qkv(self.norm1(x))  # gpuwhy: tensor-cores-unused
        q, k, v = (p.view(b, t, HEADS, -1).transpose(1, 2) for p in qkv.split(WIDTH, dim=2))
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        y = y.transpose(1, 2).reshape(b, t, WIDTH)
        x = x + self.proj(y)  # gpuwhy: tensor-cores-unused
        h = F.gelu(self.up(self.norm2(x)))  # gpuwhy: tensor-cores-unused
        return x + self.down(h)  # gpuwhy: tensor-cores-unused


def main(mode):
    torch.backends.cuda.matmul.allow_tf32 = mode == "tf32"
    with torch.device("cuda"):
        blocks = [Block() for _ in range(LAYERS)]
        model = nn.Sequential(
            nn.Embedding(VOCAB, WIDTH), *blocks, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCAB)
        )
        tokens, targets = torch.randint(VOCAB, (2, BATCH, LENGTH))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    mixed = mode == "fixed"

    def step():
        with torch.autocast("cuda", torch.bfloat16, enabled=mixed):  # gpuwhy: tensor-cores-unused
            logits = model(tokens)  # gpuwhy: tensor-cores-unused
            loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten())
        loss.backward()  # gpuwhy: tensor-cores-unused
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(2):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(10):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
