"""Time binary nets beside scikit-learn's RBM and wake-sleep in JAX, on binarised MNIST.

BARLOW_DATA=... OMP_NUM_THREADS=1 taskset -c 0 python benches/binary.py [rbm] [wake-sleep]

Both sides make the same passes in the same batches, and Barlow judges both on the validation
images. Each peer has the best of several rates there. JAX's time leaves out compiling.
"""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from run import best_of

import barlow

SEED, PASSES = int(os.environ.get("SEED", 77)), 5
FOLDER = Path(os.environ["BARLOW_DATA"]) / "mnist_binarized"
X, NEW = (
    barlow.read(FOLDER / f"{part}-images-idx3-ubyte.gz").reshape(-1, 784)[-count:].astype("f4")
    for part, count in [("train", 10_000), ("valid", 1000)]
)


def race(name, batch, ours, theirs, rates, judge):
    rate = max(rates, key=lambda rate: judge(theirs(rate)))
    times, models = best_of({"barlow": ours, "peer": partial(theirs, rate)}, rounds=3)
    each = {side: 1e6 * time / PASSES / len(X) for side, time in times.items()}
    print(
        f"{name}, batch {batch}: {each['barlow']:.1f} against {each['peer']:.1f} us a row, "
        f"{each['peer'] / each['barlow']:.1f}x; "
        f"{judge(models['barlow']):.1f} against {judge(models['peer']):.1f} nats (rate {rate})",
        flush=True,
    )


def rbm(batch):
    """500 hidden units, and persistent chains of one sweep, which is all that the peer has."""
    from sklearn.neural_network import BernoulliRBM

    def theirs(rate):
        options = {"batch_size": batch, "n_iter": PASSES, "random_state": SEED}
        peer = BernoulliRBM(500, learning_rate=rate, **options).fit(X)
        return [peer.components_], [peer.intercept_visible_, peer.intercept_hidden_]

    def ours():
        options = {"batch_size": batch, "max_iter": PASSES, "random_state": SEED}
        model = barlow.BoltzmannMachine((500,), sweeps=1, **options).fit(X)
        return model.weights_, model.biases_

    def judge(arrays):
        model = barlow.BoltzmannMachine.from_parameters(*arrays)
        return model.likelihood(NEW, "reverse", n_samples=16, n_steps=3000).mean

    race("RBM", batch, ours, theirs, [0.01, 0.04], judge)


def wake_sleep(batch):
    """200 hidden units. The peer takes plain steps, the cheapest kind, in one compiled loop."""
    import jax
    import jax.numpy as jnp
    from jax.nn import sigmoid

    def step(parameters, given):
        (down, bias, prior, up, guess), (x, key, rate) = parameters, given
        noise = jnp.split(jax.random.uniform(key, (batch, 200 + 200 + 784)), [200, 400], axis=1)
        causes = (noise[0] < sigmoid(x @ up + guess)).astype("f4")
        errors = x - sigmoid(causes @ down + bias)
        fancies = (noise[1] < sigmoid(prior)).astype("f4")
        dreams = (noise[2] < sigmoid(fancies @ down + bias)).astype("f4")
        misses = fancies - sigmoid(dreams @ up + guess)
        slopes = (
            causes.T @ errors,
            errors.sum(axis=0),
            (causes - sigmoid(prior)).sum(axis=0),
            dreams.T @ misses,
            misses.sum(axis=0),
        )
        return tuple(p + rate / batch * s for p, s in zip(parameters, slopes, strict=True)), None

    @jax.jit
    def one_pass(parameters, rows, key, rates):
        batches = jax.random.permutation(key, rows).reshape(-1, batch, 784)
        return jax.lax.scan(step, parameters, (batches, jax.random.split(key, len(rates)), rates))[
            0
        ]

    def theirs(rate):
        rng, mean = np.random.default_rng(SEED), (X.sum(axis=0) + 0.5) / (len(X) + 1)
        down, rare = 0.01 * rng.normal(size=(200, 784)), np.full(200, -2.6)
        first = down, np.log(mean / (1 - mean)), rare, down.T, rare
        parameters, rows = tuple(jnp.asarray(array, "f4") for array in first), jnp.asarray(X)
        rates = np.linspace(rate, 0, PASSES * len(X) // batch, dtype="f4").reshape(PASSES, -1)
        for key, some in zip(jax.random.split(jax.random.key(SEED), PASSES), rates, strict=True):
            parameters = one_pass(parameters, rows, key, some)
        down, bias, prior, up, guess = map(np.asarray, parameters)
        return barlow.HelmholtzMachine.from_parameters([down], [bias, prior], [up.T], [guess])

    def ours():
        options = {"batch_size": batch, "max_iter": PASSES, "random_state": SEED}
        return barlow.HelmholtzMachine((200,), learning="wake_sleep", **options).fit(X)

    def judge(model):
        return model.likelihood(NEW, "bound", n_samples=20).mean

    race("Wake-sleep", batch, ours, theirs, [0.2, 0.6, 1.8], judge)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for name, case in {"rbm": rbm, "wake-sleep": wake_sleep}.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            case(20)
            case(100)
