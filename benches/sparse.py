"""Time ICA, the lasso, matching pursuit and dictionary learning beside their peers.

python benches/sparse.py [words that a case's name must hold]

Each line gives both times, the ratio and the cost that each reached; a lower cost is better.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ.get("THREADS", "1")

import sys
import warnings
from functools import cache, partial

import numpy as np
import spams
from picard import picard
from run import best_of
from scipy.signal import lfilter
from sklearn.decomposition import FastICA

import barlow

SEED, THREADS = int(os.environ.get("SEED", 77)), int(os.environ["OMP_NUM_THREADS"])


@cache
def patches(rows, side):
    """Patches of the built-in photographs, each less its mean, at unit variance."""
    X = barlow.patches(barlow.datasets.photographs(), side, n=rows, random_state=SEED)
    X = X - X.mean(axis=1, keepdims=True)
    return (X - X.mean(axis=0)) / X.std()


@cache
def eeg(rows, channels):
    """Waxing and waning rhythms, blinks, muscle bursts, hum and sensor noise, at 250 Hz."""
    rng, time = np.random.default_rng(SEED), np.arange(rows) / 250

    def slow(seconds):
        keep = np.exp(-1 / (250 * seconds))
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=rows))

    def rhythm():
        poles = [1, -2 * 0.95 * np.cos(2 * np.pi * rng.uniform(2, 30) / 250), 0.95**2]
        envelope = np.exp(rng.uniform(0.2, 0.7) * slow(rng.uniform(0.3, 2)))
        return lfilter([1], poles, rng.normal(size=rows)) * envelope

    blinks = [np.convolve(rng.random(rows) < 1e-3, np.hanning(60), "same") for _ in range(2)]
    muscle = [rng.normal(size=rows) * (0.1 + (slow(1) > 1.2)) for _ in range(6)]
    hum = [np.sin(2 * np.pi * hertz * time) for hertz in (49.98, 99.96)]
    sources = np.array(blinks + muscle + hum + [rhythm() for _ in range(channels - 10)])
    sources *= rng.lognormal(0, 0.7, (channels, 1)) / sources.std(axis=1, keepdims=True)
    X = sources.T @ rng.normal(size=(channels, channels))
    return X / X.std() + 0.01 * rng.normal(size=X.shape)


def unmixing_cost(X, unmixing):
    """Nats a row, with each source at its best scale under the better of the two priors."""
    sources = (X - X.mean(axis=0, dtype=float)) @ unmixing.T.astype(float)
    costs = []
    for light in (0, 1):
        scale, sign = 1.5 / sources.std(axis=0), 1 - 2 * light
        for _ in range(6):
            y = sources * scale
            tanh = np.tanh(y)
            slope = (light * y * y + sign * y * tanh).mean(axis=0)
            bend = (y * y * (light + sign * (1 - tanh * tanh))).mean(axis=0)
            scale = scale * np.exp(np.clip((1 - slope) / (slope + bend), -1, 1))
        y = sources * scale
        constant = np.log(2 * np.sqrt(2 * np.pi * np.e) if light else np.pi / 2)
        each = light * y * y / 2 + sign * np.logaddexp(y, -y)
        costs.append(each.mean(axis=0) + constant - np.log(scale))
    singular = np.linalg.svd(unmixing.astype(float), compute_uv=False)
    return np.min(costs, axis=0).sum() - np.log(singular).sum()


def ica(X):
    """Picard stops at a gradient of 1e-3, far sooner than by default."""

    def with_picard(ortho):
        K, W, _ = picard(X.T, ortho=ortho, extended=True, tol=1e-3, random_state=0)
        return W @ K

    fast = FastICA(whiten_solver="eigh", random_state=0)
    jobs = {
        "Barlow": lambda: barlow.ICA(random_state=0).fit(X).components_,
        "FastICA": lambda: fast.fit(X).components_,
        "Picard-O": partial(with_picard, True),
        "Picard": partial(with_picard, False),
    }
    return jobs, partial(unmixing_cost, X)


def train(X, atoms, alpha, steps):
    options = {"K": atoms, "lambda1": alpha, "batchsize": 256, "iter": steps}
    return spams.trainDL(X.T, numThreads=THREADS, verbose=False, **options).T


@cache
def dictionary(side, atoms):
    return train(patches(25_600, side).astype("f4"), atoms, 1.0, 40)


def coding_cost(X, atoms, alpha, codes):
    codes = codes.astype(float)
    return (((X - codes @ atoms) ** 2).sum() / 2 + alpha * abs(codes).sum()) / len(X)


def coding(side, count, rows, dtype, alpha=None, nonzeros=None):
    """Both return sparse arrays."""
    X, atoms = patches(30_000, side)[-rows:].astype(dtype), dictionary(side, count).astype(dtype)
    model = barlow.SparseCoding.from_parameters(atoms, alpha, n_nonzero_coefs=nonzeros)
    peer = (
        partial(spams.lasso, lambda1=alpha)
        if alpha
        else partial(spams.omp, L=nonzeros, eps=0.0, lambda1=0.0)
    )
    jobs = {
        "Barlow": partial(model.transform_sparse, X),
        "SPAMS": lambda: peer(X.T, D=np.asfortranarray(atoms.T), numThreads=THREADS).T,
    }
    return jobs, lambda codes: (coding_cost(X, atoms, alpha or 0, codes), codes.nnz / rows)


def learning(side, count, alpha, dtype):
    """100 steps of 256 rows. The cost is on other rows, as SPAMS codes them."""
    X, new = np.split(patches(30_000, side).astype(dtype), [25_600])
    ours = barlow.SparseCoding(count, alpha=alpha, batch_size=256, max_iter=1, random_state=0)

    def cost(atoms):
        columns = np.asfortranarray(atoms.T, dtype)
        return coding_cost(new, atoms, alpha, spams.lasso(new.T, D=columns, lambda1=alpha).T)

    jobs = {"Barlow": lambda: ours.fit(X).components_}
    return jobs | {"SPAMS": partial(train, X, count, alpha, 100)}, cost


def cases(dtype):
    yield "ICA, 50000 x 63 patches", lambda: ica(patches(50_000, 8)[:, :63].astype(dtype))
    yield "ICA, 300000 x 64 EEG", lambda: ica(eeg(300_000, 64).astype(dtype))
    yield "ICA, 5000 x 16 EEG", lambda: ica(eeg(5000, 16).astype(dtype))
    for side, count, rows in [(8, 128, 20_000), (8, 256, 20_000), (16, 1024, 2000)]:
        size = f"{side * side} x {count}"
        for alpha in (3, 1, 0.3, 0.05):
            yield f"lasso, {size}, alpha {alpha}", partial(coding, side, count, rows, dtype, alpha)
        for nonzeros in (2, 8, side * side // 4, side * side // 2):
            job = partial(coding, side, count, rows, dtype, nonzeros=nonzeros)
            yield f"pursuit, {size}, {nonzeros} nonzeros", job
        for alpha in (3, 1, 0.3):
            yield f"dictionary, {size}, alpha {alpha}", partial(learning, side, count, alpha, dtype)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for dtype in ("float32", "float64"):
        for title, case in cases(dtype):
            if not all(word in f"{title}, {dtype}" for word in sys.argv[1:]):
                continue
            jobs, cost = case()
            # Picard takes so much longer that one run will do.
            once = {name: jobs.pop(name) for name in list(jobs) if name.startswith("Picard")}
            times, results = best_of(jobs, int(os.environ.get("ROUNDS", 3)))
            for found, more in zip((times, results), best_of(once, 1), strict=True):
                found |= more
            ours = times.pop("Barlow")
            print(f"{title}, {dtype}: Barlow {1000 * ours:.1f} ms", end="")
            print(f", cost {np.round(cost(results['Barlow']), 4)}", end="")
            for peer in sorted(times, key=times.get):
                print(f"; {peer} {1000 * times[peer]:.1f} ms", end="")
                print(f", cost {np.round(cost(results[peer]), 4)}", end="")
            print(f"; ratio {min(times.values()) / ours:.1f}", flush=True)
