"""Fine-tune BART-base to summarise news articles."""

import sys
import time

import torch
from transformers import BartConfig, BartForConditionalGeneration

BATCH, ARTICLE, SUMMARY = 64, 512, 64


def main(mode):
    config = BartConfig(
        vocab_size=50304,
        d_model=768,
        encoder_layers=6,
        decoder_layers=6,
        encoder_attention_heads=12,
        decoder_attention_heads=12,
        encoder_ffn_dim=3072,
        decoder_ffn_dim=3072,
        use_cache=False,
    )
    with torch.device("cuda"):
        model = BartForConditionalGeneration(config).train()
        articles = torch.randint(4, config.vocab_size, (BATCH, ARTICLE))
        summaries = torch.randint(4, config.vocab_size, (BATCH, SUMMARY))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-5, fused=True)

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(input_ids=articles, labels=summaries).loss  # gpuwhy: allocation-in-loop
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if mode == "slow":
            torch.cuda.empty_cache()  # gpuwhy: allocation-in-loop

    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(15):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
