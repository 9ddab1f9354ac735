"""Fine-tune ViT-B on JPEG photos of dishes, with Lightning."""

import io
import sys
import time

import lightning
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms as T

BATCH, DISHES = 96, 104
WARMUP, STEPS = 4, 10


class Photos(Dataset):
    def __init__(self):
        buffer = io.BytesIO()
        T.ToPILImage()(torch.rand(3, 48, 64)).resize((512, 384)).save(buffer, "JPEG")
        self.jpeg = buffer.getvalue()
        self.augment = T.Compose(
            [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.PILToTensor()]
        )

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        image = Image.open(io.BytesIO(self.jpeg)).convert("RGB")  # gpuwhy: host-bound
        return self.augment(image), index % DISHES  # gpuwhy: host-bound


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = timm.create_model("vit_base_patch16_224", num_classes=DISHES)

    def training_step(self, batch, index):
        images, dishes = batch
        return F.cross_entropy(self.net(images / 127.5 - 1), dishes)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-4, fused=True)

    def on_train_batch_end(self, outputs, batch, index):
        if index + 1 == WARMUP:
            torch.cuda.synchronize()
            self.start = time.perf_counter()
        elif index + 1 == WARMUP + STEPS:
            torch.cuda.synchronize()
            print(f"seconds={time.perf_counter() - self.start:.5f}")


def main(mode):
    workers = 12 if mode == "fixed" else 0
    loader = DataLoader(Photos(), BATCH, num_workers=workers, pin_memory=True)  # gpuwhy: host-bound
    trainer = lightning.Trainer(
        accelerator="cuda",
        devices=1,
        precision="bf16-mixed",
        max_steps=WARMUP + STEPS,
        barebones=True,
    )
    trainer.fit(Classifier(), loader)  # gpuwhy: host-bound


if __name__ == "__main__":
    main(sys.argv[1])
