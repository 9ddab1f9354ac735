"""Train ResNet-50 under bf16 autocast."""

import sys
import time

import torch
import torch.nn.functional as F
import torchvision


def main(mode):
    layout = torch.contiguous_format  # gpuwhy: needless-copy
    if mode == "fixed":
        layout = torch.channels_last
    with torch.device("cuda"):
        model = torchvision.models.resnet50().to(memory_format=layout)
        images = torch.randn(192, 3, 224, 224).to(memory_format=layout)
        labels = torch.randint(1000, (192,))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = F.cross_entropy(model(images), labels)  # gpuwhy: needless-copy
        loss.backward()  # gpuwhy: needless-copy
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(2):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(12):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
