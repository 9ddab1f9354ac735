"""A program for the mock in mock_cuda.cpp. Usage: mock_program.py MODE. Tests also import it."""

import ctypes
import os
import sys
import time
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
WIDE = 5 << 32 | 7


def load(build, padding=0, name="scale"):
    """The kernel `scale` of one of the two builds."""
    image = Path(os.environ["MOCK_CUBINS"], f"{build}.cubin").read_bytes() + bytes(padding)
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuModuleLoadData(ctypes.byref(module), image, ctypes.c_size_t(len(image)))
    cuda.cuModuleGetFunction(ctypes.byref(function), module, name.encode())
    return function


def launch(function, blocks, microseconds):
    cuda.mockLaunch(function, blocks, microseconds, ctypes.c_longlong(WIDE))


def start():
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)


def work(launches=20):
    start()
    function = load("float")
    for _ in range(launches):
        launch(function, 4000, 300)
    cuda.cuCtxSynchronize()


def shapes():
    """The costliest shape comes late, from the earlier of two builds, after a short warm-up."""
    used, _ = load("float"), load("double", padding=16 << 20)
    for _ in range(50):
        launch(used, 1, 2)
    for microseconds in (10, 10, *[300] * 20):
        launch(used, 4000, microseconds)


def ranges():
    """The GPU's range ends with no sync."""
    function = load("float")
    for _ in range(3):
        cuda.mockRange(b"gpu")
        launch(function, 4000, 50_000)
        cuda.mockRange(None)
        cuda.cuCtxSynchronize()
    cuda.mockRange(b"cpu")
    time.sleep(0.005)
    cuda.mockRange(None)


if __name__ == "__main__":
    start()
    {"shapes": shapes, "ranges": ranges}[sys.argv[1]]()
    cuda.cuCtxSynchronize()
