"""Find the nearest catalogue photo to each upload, by CLIP embeddings."""

import sys
import time

import torch
import torch.nn.functional as F
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

BATCH, CATALOGUE, DIM = 96, 6_000_000, 1024


@torch.inference_mode()
def main(mode):
    config = CLIPVisionConfig(patch_size=16, projection_dim=DIM, hidden_act="gelu")
    with torch.device("cuda"):
        model = CLIPVisionModelWithProjection(config).bfloat16().eval()
        uploads = torch.randn(BATCH, 3, 224, 224, dtype=torch.bfloat16)
        catalogue = torch.empty(CATALOGUE, DIM, dtype=torch.float16).normal_(std=DIM**-0.5)
    if mode == "fixed":
        catalogue = catalogue.to(model.dtype)
    matches = []

    def step():
        queries = F.normalize(model(pixel_values=uploads).image_embeds, dim=-1)
        keys = catalogue.to(queries.dtype)  # gpuwhy: needless-copy
        similarity, nearest = (queries @ keys.T).max(dim=1)
        matches.append(torch.where(similarity > 0.9, nearest, -1))

    for _ in range(3):
        step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(60):
        step()
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
