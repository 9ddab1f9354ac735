"""Time the catalogue's fused attention beside PyTorch's FlashAttention, in one process.

It needs an H100, nvcc and PyTorch, and not gpuwhy. It prints both times in seconds, as JSON.
"""

import ctypes
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

ROOT = Path(__file__).resolve().parent.parent
BATCH, HEADS, LENGTH, HEAD_SIZE = 4, 16, 4096, 128
ENTRY = """
#include "attention/fused.cuh"
extern "C" void attend(bf16* q, bf16* k, bf16* v, bf16* out, int length, unsigned heads) {
  attention::fused::attend(q, k, v, out, length, heads);
}
"""


def built(folder: Path) -> ctypes.CDLL:
    (folder / "entry.cu").write_text(ENTRY)
    flags = ["-std=c++20", "-O3", "-gencode=arch=compute_90a,code=sm_90a", "-Xcompiler=-fPIC"]
    includes = [f"-I{ROOT / 'kernels'}", f"-I{ROOT / 'harness/include'}"]
    command = ["nvcc", *flags, *includes, "-shared", "entry.cu", "-o", "entry.so"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "entry.so"))


def seconds(run: Callable[[], object]) -> float:
    """Of a launch that is queued behind another, so that the host's time is not in it."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    run()
    start.record()
    run()
    end.record()
    end.synchronize()
    return 1e-3 * start.elapsed_time(end)


def main(library: ctypes.CDLL) -> None:
    shape = (4, BATCH, HEADS, LENGTH, HEAD_SIZE)
    q, k, v, out = torch.randn(shape, device="cuda", dtype=torch.bfloat16)
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (q, k, v, out)]

    def ours() -> None:
        library.attend(*pointers, LENGTH, BATCH * HEADS)

    def theirs() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            return scaled_dot_product_attention(q, k, v, is_causal=True)

    ours()
    torch.testing.assert_close(out, theirs(), rtol=0.02, atol=0.01)
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(30)]
    medians = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(json.dumps(dict(zip(("ours", "flash_attention"), medians, strict=True))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(built(Path(name)))
