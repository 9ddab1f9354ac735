"""Tag preprocessed video frames with ViT-B/32, uploading each batch on a side stream."""

import sys
import time

import timm
import torch

BATCH, TAGS = 1024, 512


@torch.inference_mode()
def main(mode):
    with torch.device("cuda"):
        model = timm.create_model("vit_base_patch32_224", num_classes=TAGS).bfloat16().eval()
    clips = [torch.rand(BATCH, 3, 224, 224, pin_memory=mode == "fixed") for _ in range(2)]
    compute, upload = torch.cuda.current_stream(), torch.cuda.Stream()
    buffers = [torch.empty_like(clip, device="cuda") for clip in clips]
    consumed = [torch.cuda.Event() for _ in buffers]
    upload.wait_stream(compute)
    tags = []

    def step(index):
        slot = index % 2
        with torch.cuda.stream(upload):
            upload.wait_event(consumed[slot])
            buffers[slot].copy_(clips[slot], non_blocking=True)  # gpuwhy: pageable-transfer
        compute.wait_stream(upload)
        frames = buffers[slot].bfloat16()
        consumed[slot].record(compute)
        tags.append(model(frames).sigmoid() > 0.5)

    for index in range(4):
        step(index)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for index in range(30):
        step(index)
    torch.cuda.synchronize()
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
