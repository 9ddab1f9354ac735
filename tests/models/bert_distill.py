"""Distil BERT-base into six layers, lowering the temperature in stages."""

import sys
import time

import torch
import torch.nn.functional as F
from transformers import BertConfig, BertForMaskedLM

BATCH, LENGTH, VOCABULARY = 160, 128, 30528
TEMPERATURES, STAGE = [4.0, 3.0, 2.0], 5


@torch.compile(dynamic=False)
def soft_loss(student, teacher, temperature):
    guess = F.log_softmax(student.float() / temperature, dim=-1)
    target = F.log_softmax(teacher.float() / temperature, dim=-1)
    return (target.exp() * (target - guess)).sum(dim=-1).mean() * temperature**2


def main(mode):
    with torch.device("cuda"):
        teacher = BertForMaskedLM(BertConfig(vocab_size=VOCABULARY)).bfloat16().eval()
        student = BertForMaskedLM(BertConfig(vocab_size=VOCABULARY, num_hidden_layers=6))
        tokens = torch.randint(1, VOCABULARY, (BATCH, LENGTH))
        temperatures = [torch.tensor(t) for t in TEMPERATURES] if mode == "fixed" else TEMPERATURES
    optimizer = torch.optim.AdamW(student.parameters(), lr=1e-4, fused=True)

    def step(index):
        temperature = temperatures[index // STAGE]
        with torch.no_grad():
            targets = teacher(input_ids=tokens).logits
        with torch.autocast("cuda", torch.bfloat16):
            logits = student(input_ids=tokens).logits
        loss = soft_loss(logits, targets, temperature)  # gpuwhy: jit-compile
        loss.backward()  # gpuwhy: jit-compile
        optimizer.step()
        optimizer.zero_grad()

    for index in range(STAGE):
        step(index)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for index in range(STAGE, STAGE * len(TEMPERATURES)):
        step(index)
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
