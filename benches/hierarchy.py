"""Time the variance hierarchy beside a batched, compiled JAX version, on every core.

python benches/hierarchy.py [SIDE [FOLDER OF IMAGES]]

Both raise the same bound on the same whitened patches, and Barlow judges both on patches of an
image that neither has seen. JAX has the same closed forms for the posterior's variances and the
same scaled steps for its means, and learns by Adam from random features. It runs until it catches
up, or for three times as long as Barlow's whole fit.
"""

import os
import sys
import time
import warnings

import jax
import jax.numpy as jnp
import numpy as np

import barlow

SIDE, SEED = int(sys.argv[1]) if sys.argv[1:] else 20, int(os.environ.get("SEED", 77))
BATCH, ROUNDS, STEPS = (
    int(os.environ.get(name, usual))
    for name, usual in [("BATCH", 512), ("ROUNDS", 10), ("STEPS", 100)]
)
RATE, PATIENCE = float(os.environ.get("RATE", 0.06)), float(os.environ.get("PATIENCE", 3))


def unpacked(parameters):
    G, H, bias, log_noise = parameters
    return G / jnp.linalg.norm(G, axis=1, keepdims=True), H, bias, 1e-3 + jnp.exp(log_noise)


def bound(parameters, y, posterior):
    (G, H, bias, noise), (mu, c, m, s) = unpacked(parameters), posterior
    v = bias + m @ H
    error = ((y - mu @ G) ** 2).sum() + c.sum()
    codes = jnp.log(c) + 1 - v - (mu**2 + c) * jnp.exp(s @ H**2 / 2 - v)
    divergence = (m**2 + s - 1 - jnp.log(s)).sum()
    return (codes.sum() - divergence - error / noise - y.size * jnp.log(noise)) / (2 * len(y))


def infer(parameters, y):
    G, H, bias, noise = unpacked(parameters)
    products, drive = G @ G.T / noise, y @ G.T / noise
    mu = drive @ jnp.linalg.inv(products + jnp.diag(jnp.exp(-bias)))

    def improve(state, _):
        mu, pull, _, m, _, v, spread = state
        pi = jnp.exp(jnp.clip(spread / 2 - v, -30, 30))
        c, slope = 1 / (pi + 1 / noise), pull - pi * mu
        step = c * slope
        image = step @ products
        size = (step * slope).sum(1) / ((step * (image + pi * step)).sum(1) + 1e-20)
        mu, pull = mu + size[:, None] * step, pull - size[:, None] * image
        w = (mu**2 + c) * pi
        s, slope = 1 / (1 + w @ (H**2).T / 2), (w - 1) @ H.T / 2 - m
        step = s * slope
        image = step @ H
        size = (step * slope).sum(1) / ((step**2).sum(1) + (w * image**2).sum(1) / 2 + 1e-20)
        size = jnp.minimum(size, 1.5 / jnp.abs(image).max(1))[:, None]
        return (mu, pull, c, m + size * step, s, v + size * image, s @ H**2), None

    m, zeros = jnp.zeros((len(y), len(H))), jnp.zeros_like(mu)
    state = mu, drive - mu @ products, zeros, m, m, zeros + bias, zeros
    mu, _, c, m, s, _, _ = jax.lax.scan(improve, state, length=ROUNDS)[0]
    return mu, c, m, s


@jax.jit
def learn(state, batches, rate):
    def step(state, y):
        parameters, first, second, count = state
        slopes = jax.grad(bound)(parameters, y, jax.lax.stop_gradient(infer(parameters, y)))
        first = [0.9 * old + 0.1 * new for old, new in zip(first, slopes, strict=True)]
        second = [0.99 * old + 0.01 * new**2 for old, new in zip(second, slopes, strict=True)]
        size = rate * jnp.sqrt(1 - 0.99**count) / (1 - 0.9**count)
        # A feature's values are about 1 / SIDE.
        parts = zip(parameters, first, second, [2 / SIDE, 1, 1, 1], strict=True)
        parameters = [p + scale * size * a / (jnp.sqrt(b) + 1e-8) for p, a, b, scale in parts]
        return (parameters, first, second, count + 1), None

    return jax.lax.scan(step, state, batches)[0]


def main():
    images = barlow.read(sys.argv[2]) if sys.argv[2:] else barlow.datasets.photographs()
    size, rng = SIDE * SIDE, np.random.default_rng(SEED)
    X, new = (
        np.log(barlow.patches(list(part), SIDE, n=count, random_state=SEED) + 1.0)
        for part, count in [(images[:-1], 200_000), (images[-1:], 2000)]
    )
    variances, axes = np.linalg.eigh(np.cov(X.T))
    whitening = axes / np.sqrt(variances) @ axes.T
    X, new = (((rows - X.mean(axis=0)) @ whitening).astype("f4") for rows in (X, new))

    ours = []
    for passes in (1, 3, 8, 200):
        start = time.perf_counter()
        model = barlow.VarianceHierarchy(max_iter=passes, random_state=SEED).fit(X)
        ours.append((time.perf_counter() - start, model.score(new)))
        print(
            f"Barlow, {model.n_iter_} passes: {ours[-1][0]:.1f} s, bound {ours[-1][1]:.2f}",
            flush=True,
        )

    G, H = np.linalg.qr(rng.normal(size=(size, size)))[0], rng.normal(size=(size // 4, size)) / SIDE
    parameters = [jnp.asarray(part, "f4") for part in (G, H, np.zeros(size), np.log(0.1))]
    zeros = [jnp.zeros_like(part) for part in parameters]
    state, spent, rate, history = (
        (parameters, zeros, zeros, jnp.float32(1)),
        0.0,
        RATE,
        [-np.inf] * 2,
    )
    jax.block_until_ready(learn(state, X[: STEPS * BATCH].reshape(STEPS, BATCH, size), rate))
    while spent < PATIENCE * ours[-1][0] and history[-1] < ours[-1][1]:
        batches = X[rng.integers(len(X), size=(STEPS, BATCH))]
        start = time.perf_counter()
        state = jax.block_until_ready(learn(state, batches, rate))
        spent += time.perf_counter() - start
        G, H, bias, noise = map(np.asarray, unpacked(state[0]))
        history.append(
            barlow.VarianceHierarchy.from_parameters(G, H, noise, biases=bias).score(new)
        )
        if history[-1] < history[-3] + 1e-3 * size:
            rate = max(0.7 * rate, RATE / 16)
        print(f"JAX: {spent:.1f} s, bound {history[-1]:.2f}", flush=True)
    seconds = next((seconds for seconds, found in ours if found >= max(history)), ours[-1][0])
    print(f"JAX reached {max(history):.2f} in {spent:.1f} s, and Barlow in {seconds:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
