"""Train an MLP in JAX with plain gradient descent."""

import os
import sys
import time

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import jax
import jax.numpy as jnp
import numpy as np

WIDTH = 512


def loss(weights, x, y):
    for w in weights:
        x = jnp.tanh(x @ w)  # gpuwhy: host-bound
    return jnp.mean((x - y) ** 2)  # gpuwhy: host-bound


def update(weights, x, y):
    grads = jax.grad(loss)(weights, x, y)  # gpuwhy: host-bound
    return [w - 0.01 * g for w, g in zip(weights, grads, strict=True)]  # gpuwhy: host-bound


def main(mode):
    random = np.random.default_rng(0)
    x, y, *weights = [
        jnp.asarray(random.normal(0, 0.05, (WIDTH, WIDTH)).astype(np.float32)) for _ in range(8)
    ]
    step = jax.jit(update) if mode == "fixed" else update  # gpuwhy: host-bound
    for _ in range(3):
        weights = step(weights, x, y)
    jax.block_until_ready(weights)
    start = time.perf_counter()
    for _ in range(150):
        weights = step(weights, x, y)
    jax.block_until_ready(weights)
    print(f"seconds={time.perf_counter() - start:.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
