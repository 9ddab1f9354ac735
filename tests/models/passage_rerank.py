"""Rerank search results with a BERT-large cross-encoder whose feed-forward layers were pruned."""

import sys
import time

import torch
from transformers import BertConfig, BertForSequenceClassification

QUERIES, CANDIDATES, LENGTH = 2, 64, 256
KEEP = 0.7


@torch.inference_mode()
def main(mode):
    multiple = 64 if mode == "fixed" else 1
    config = BertConfig(
        hidden_size=1024,
        num_hidden_layers=24,
        num_attention_heads=16,
        intermediate_size=round(4096 * KEEP / multiple) * multiple,  # gpuwhy: unaligned-shape
        num_labels=1,
    )
    with torch.device("cuda"):
        model = BertForSequenceClassification(config).bfloat16().eval()
        pairs = torch.randint(1, config.vocab_size, (QUERIES * CANDIDATES, LENGTH))
        segments = (torch.arange(LENGTH) >= 16).long().repeat(len(pairs), 1)
    rankings = []

    def step():
        scores = model(input_ids=pairs, token_type_ids=segments).logits  # gpuwhy: unaligned-shape
        rankings.append(scores.view(QUERIES, CANDIDATES).argsort(dim=1, descending=True))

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
