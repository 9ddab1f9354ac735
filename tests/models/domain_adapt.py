"""Continue training a depth-pruned OPT-6.7B on a small corpus of contracts."""

import sys
import time

import torch
from transformers import OPTConfig, OPTForCausalLM, get_cosine_schedule_with_warmup

BATCH, LENGTH = 3, 512


def main(mode):
    config = OPTConfig(
        hidden_size=4096,
        ffn_dim=16384,
        num_hidden_layers=6,
        num_attention_heads=32,
        dropout=0.0,
        use_cache=False,
    )
    with torch.device("cuda"):
        model = OPTForCausalLM(config).train()
        tokens = torch.randint(4, config.vocab_size, (BATCH, LENGTH))
    options = {"fused": True} if mode == "fixed" else {}
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, betas=(0.9, 0.95), **options)
    schedule = get_cosine_schedule_with_warmup(optimizer, 10, 1000)

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()  # gpuwhy: unfused-kernels
        schedule.step()
        optimizer.zero_grad()

    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(20):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
