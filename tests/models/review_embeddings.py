"""Embed product reviews with ALBERT-base, for clustering."""

import sys
import time

import torch
import torch.nn.functional as F
from transformers import AlbertConfig, AlbertModel

BATCH, LENGTH = 256, 256


@torch.inference_mode()
def main(mode):
    activation = "gelu_pytorch_tanh" if mode == "fixed" else "gelu_new"  # gpuwhy: unfused-kernels
    config = AlbertConfig(
        hidden_size=768,
        num_attention_heads=12,
        intermediate_size=3072,
        hidden_act=activation,
    )
    with torch.device("cuda"):
        model = AlbertModel(config, add_pooling_layer=False).bfloat16().eval()
        reviews = torch.randint(5, config.vocab_size, (BATCH, LENGTH))
    embeddings = []

    def step():
        hidden = model(input_ids=reviews).last_hidden_state  # gpuwhy: unfused-kernels
        embeddings.append(F.normalize(hidden.mean(dim=1), dim=-1))

    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(25):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
