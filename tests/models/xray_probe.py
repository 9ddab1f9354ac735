"""Train a linear probe for chest X-ray findings on top of DeiT-B."""

import sys
import time

import timm
import torch
import torch.nn as nn
import torch.nn.functional as F

BATCH, FINDINGS = 256, 16


def main(mode):
    with torch.device("cuda"):
        backbone = timm.create_model("deit_base_patch16_224", num_classes=0)
        head = nn.Linear(backbone.num_features, FINDINGS)
        scans = torch.randn(BATCH, 3, 224, 224, dtype=torch.bfloat16)
        findings = (torch.rand(BATCH, FINDINGS) < 0.1).float()
    backbone.bfloat16().eval()
    backbone.requires_grad_(mode != "fixed")  # gpuwhy: needless-gradients
    optimizer = torch.optim.AdamW(head.parameters(), lr=1e-3, fused=True)

    def step():
        features = backbone(scans)  # gpuwhy: needless-gradients
        with torch.autocast("cuda", torch.bfloat16):
            loss = F.binary_cross_entropy_with_logits(head(features), findings)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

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
