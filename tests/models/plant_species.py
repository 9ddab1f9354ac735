"""Train ResNet-50 to tell plant species apart, in mixed precision."""

import sys
import time

import torch
import torch.nn.functional as F
import torchvision

BATCH, SIZE, SPECIES = 256, 224, 1000


def main(mode):
    torch.backends.cudnn.benchmark = True
    with torch.device("cuda"):
        model = torchvision.models.resnet50(num_classes=SPECIES, zero_init_residual=True)
        photos = torch.randn(BATCH, 3, SIZE, SIZE, dtype=torch.float16)
        species = torch.randint(SPECIES, (BATCH,))
    layout = torch.channels_last if mode == "fixed" else torch.contiguous_format
    model = model.to(memory_format=layout)  # gpuwhy: needless-copy
    photos = photos.to(memory_format=layout)
    optimizer = torch.optim.SGD(
        model.parameters(), lr=0.01, momentum=0.9, weight_decay=1e-4, fused=True
    )
    scaler = torch.amp.GradScaler("cuda")

    def step():
        with torch.autocast("cuda", torch.float16):
            logits = model(photos)  # gpuwhy: needless-copy
            loss = F.cross_entropy(logits, species, label_smoothing=0.1)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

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
