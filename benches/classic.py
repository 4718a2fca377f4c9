"""Time mixtures, maps, PCA and factor analysis beside their peers, on one thread.

python benches/classic.py [words that a case's name must hold]

Each line gives both times, the ratio and the quality that each reached; higher quality is better.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ.get("THREADS", "1")

import sys
import warnings
from functools import cache, partial

import faiss
import numpy as np
from minisom import MiniSom
from run import best_of
from scipy.spatial.distance import cdist
from sklearn import cluster, decomposition, mixture

import barlow

SEED = int(os.environ.get("SEED", 77))


@cache
def patches(rows, side):
    """Patches of the built-in photographs, each less its mean; or with side 1, pairs of pixels."""
    X = barlow.patches(barlow.datasets.photographs(), max(side, 2), n=rows, random_state=SEED)
    X = (X + np.random.default_rng(SEED).random(X.shape)) / 256
    return np.ascontiguousarray(X[:, :2]) if side == 1 else X - 0.99 * X.mean(axis=1, keepdims=True)


def k_means(X, count):
    """20 passes from the same centres."""
    start, options = X[:count], {"max_iter": 20, "tol": 0, "n_init": 1}

    def with_faiss():
        model = faiss.Kmeans(
            X.shape[1], count, niter=20, max_points_per_centroid=len(X), min_points_per_centroid=1
        )
        # It has only single precision.
        model.train(X.astype(np.float32, copy=False), init_centroids=start.astype(np.float32))
        return model.centroids

    def fit(kind, **more):
        return kind(count, init=start, **options, **more).fit(X).cluster_centers_

    jobs = {"Barlow": partial(fit, barlow.KMeans), "faiss": with_faiss}
    jobs |= {name: partial(fit, cluster.KMeans, algorithm=name) for name in ("lloyd", "elkan")}
    return jobs, lambda centres: -cdist(X[:20_000], centres, "sqeuclidean").min(axis=1).mean()


def k_means_by_default(X, count):
    """Each library's own start and stopping rule."""
    jobs = {
        name: partial(kind(count, random_state=0).fit, X)
        for name, kind in [("Barlow", barlow.KMeans), ("scikit-learn", cluster.KMeans)]
    }
    return jobs, lambda model: -model.inertia_ / len(X)


def gaussians(form, X, count):
    """10 passes from the same parameters."""
    shape = {"diag": np.ones(X.shape[1]), "full": np.eye(X.shape[1])}[form]
    options = {
        "covariance_type": form,
        "max_iter": 10,
        "tol": 0,
        "reg_covar": 1e-6,
        "init_params": "random_from_data",
        "means_init": X[:count],
        "weights_init": np.full(count, 1 / count),
        "precisions_init": np.stack([shape / X.var()] * count),
    }
    jobs = {
        name: partial(kind(count, **options).fit, X)
        for name, kind in [
            ("Barlow", barlow.GaussianMixture),
            ("scikit-learn", mixture.GaussianMixture),
        ]
    }
    return jobs, lambda model: model.score(X)


def factors(X, count):
    jobs = {
        name: partial(kind(count).fit, X)
        for name, kind in [
            ("Barlow", barlow.FactorAnalysis),
            ("scikit-learn", decomposition.FactorAnalysis),
        ]
    }
    return jobs, lambda model: model.score(X.astype(float))


def components(X, count):
    """The quality is the share of the variance that the components hold."""
    jobs = {
        "Barlow": partial(barlow.PCA(count).fit, X),
        "scikit-learn": partial(decomposition.PCA(count).fit, X),
    }
    centred = X - X.mean(axis=0, dtype=float)
    return jobs, lambda model: ((centred @ model.components_.T) ** 2).sum() / (centred**2).sum()


def som(X, side):
    """MiniSom shows each row once, or makes up to 500 steps a unit. The quality is the mean
    distance to the nearest unit, negated, and the share of rows whose two nearest are adjacent."""

    def with_minisom():
        model = MiniSom(side, side, X.shape[1], sigma=side / 4, random_seed=0)
        model.random_weights_init(X)
        model.train(X, max(len(X), min(500 * side * side, 50 * len(X))), random_order=True)
        return model.get_weights().reshape(side * side, -1)

    def quality(prototypes):
        distances = cdist(X[:10_000], prototypes)
        places = np.divmod(np.argsort(distances)[:, :2], side)
        return -distances.min(axis=1).mean(), (np.abs(np.diff(places)).max(axis=0) <= 1).mean()

    ours = barlow.SelfOrganizingMap((side, side), random_state=0)
    return {"Barlow": lambda: ours.fit(X).prototypes_, "MiniSom": with_minisom}, quality


SMALL, NARROW, WIDE = (200, 4), (100_000, 1), (5000, 28)
CASES = {
    "k-means": (k_means, [((100_000, 8), 256), (SMALL, 4), (NARROW, 8), (WIDE, 32)]),
    "k-means by default": (
        k_means_by_default,
        [((100_000, 8), 64), (SMALL, 4), (NARROW, 8), (WIDE, 32)],
    ),
    "diagonal mixture": (
        partial(gaussians, "diag"),
        [((100_000, 8), 64), (SMALL, 4), (NARROW, 8), (WIDE, 16)],
    ),
    "full mixture": (
        partial(gaussians, "full"),
        [((100_000, 8), 16), (SMALL, 2), (NARROW, 8), (WIDE, 2)],
    ),
    "factor analysis": (factors, [((50_000, 12), 24), (SMALL, 3), (NARROW, 1), (WIDE, 24)]),
    "PCA": (
        components,
        [((50_000, 12), 64), ((500, 100), 20), (SMALL, 3), (NARROW, 1), (WIDE, 24)],
    ),
    "self-organising map": (som, [((100_000, 8), 16), (SMALL, 5), (NARROW, 10), (WIDE, 10)]),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for title, (case, sizes) in CASES.items():
        for ((rows, side), count), dtype in (
            (size, dtype) for size in sizes for dtype in ("f4", "f8")
        ):
            name = f"{title}, {rows} x {max(side * side, 2)}, {count}, {np.dtype(dtype)}"
            if not all(word in name for word in sys.argv[1:]):
                continue
            jobs, quality = case(patches(rows, side).astype(dtype), count)
            times, results = best_of(
                jobs,
                rounds=9 if rows < 1000 or title == "PCA" else int(os.environ.get("ROUNDS", 2)),
            )
            ours, peer = times.pop("Barlow"), min(times, key=times.get)
            print(
                f"{name}: Barlow {1000 * ours:.2f} ms, {peer} {1000 * times[peer]:.2f} ms, "
                f"ratio {times[peer] / ours:.1f}; "
                f"quality {np.round(quality(results['Barlow']), 5)} "
                f"against {np.round(quality(results[peer]), 5)}",
                flush=True,
            )
