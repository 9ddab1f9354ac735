"""Fine-tune a Whisper-base encoder to name the language of 30-second recordings."""

import sys
import time

import torch
from transformers import AutoModelForAudioClassification, WhisperConfig

BATCH, FRAMES, LANGUAGES = 24, 3000, 96


def main(mode):
    config = WhisperConfig(
        d_model=512,
        encoder_layers=6,
        encoder_attention_heads=8,
        encoder_ffn_dim=2048,
        max_source_positions=FRAMES // 2,
        num_labels=LANGUAGES,
    )
    with torch.device("cuda"):
        model = AutoModelForAudioClassification.from_config(
            config,
            attn_implementation="sdpa" if mode == "fixed" else "eager",  # gpuwhy: unfused-attention
        )
        mels = torch.randn(BATCH, config.num_mel_bins, FRAMES)
        languages = torch.randint(LANGUAGES, (BATCH,))
    model.train()
    trainable = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(trainable, lr=3e-5, fused=True)

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(mels, labels=languages).loss  # gpuwhy: unfused-attention
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trainable, 1.0)
        optimizer.step()
        optimizer.zero_grad()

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
