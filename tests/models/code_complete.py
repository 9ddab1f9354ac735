"""Suggest the next few tokens for a batch of source files, with a StarCoder-style model."""

import sys
import time

import torch
from transformers import GenerationConfig, GPTBigCodeConfig, GPTBigCodeForCausalLM

BATCH, PROMPT, NEW_TOKENS = 16, 1024, 4


@torch.inference_mode()
def main(mode):
    config = GPTBigCodeConfig(
        vocab_size=49152,
        n_positions=2048,
        n_embd=3072,
        n_layer=8,
        n_head=24,
        bos_token_id=0,
        eos_token_id=0,
    )
    with torch.device("cuda"):
        model = GPTBigCodeForCausalLM(config).bfloat16().eval()
        prompts = torch.randint(1, config.vocab_size, (BATCH, PROMPT))
    settings = GenerationConfig(
        max_new_tokens=NEW_TOKENS,
        do_sample=False,
        pad_token_id=0,
        use_cache=mode == "fixed",  # gpuwhy: slow-algorithm
    )
    inputs = {"input_ids": prompts, "attention_mask": torch.ones_like(prompts)}
    suggestions = []

    def step():
        tokens = model.generate(**inputs, generation_config=settings)  # gpuwhy: slow-algorithm
        suggestions.append(tokens[:, PROMPT:])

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
