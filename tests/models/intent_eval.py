"""Evaluate a RoBERTa intent classifier and build its confusion matrix."""

import sys
import time

import numpy as np
import torch
from transformers import RobertaConfig, RobertaForSequenceClassification

BATCH, LENGTH, INTENTS = 1024, 48, 152


@torch.inference_mode()
def main(mode):
    config = RobertaConfig(num_labels=INTENTS)
    with torch.device("cuda"):
        model = RobertaForSequenceClassification(config).bfloat16().eval()
        utterances = torch.randint(3, config.vocab_size, (BATCH, LENGTH))
        intents = torch.randint(INTENTS, (BATCH,))
    if mode == "fixed":
        confusion = intents.new_zeros(INTENTS, INTENTS)
    else:
        confusion = np.zeros((INTENTS, INTENTS), dtype=np.int64)

    def step():
        guesses = model(input_ids=utterances).logits.argmax(dim=-1)
        if mode == "fixed":
            cells = intents * INTENTS + guesses
            confusion.view(-1).index_add_(0, cells, torch.ones_like(cells))
        else:
            for intent, guess in zip(intents, guesses, strict=True):  # gpuwhy: excess-sync
                confusion[intent.item(), guess.item()] += 1  # gpuwhy: excess-sync

    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(30):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
