"""Measure the rectified net's moves, starts and likelihoods on real data.

python benches/rectified.py DATA [moves] [starts] [likelihoods] [digits]

DATA holds images/vanhateren/*.iml, mnist/*.gz and video/cockatoo_grey.npy.
"""

import sys
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image
from run import best_of
from sklearn.neural_network import MLPClassifier

import barlow
from barlow import RectifiedGaussianNet

DATA = Path(sys.argv[1])
PATCHES = {"patch": 12, "log": True, "whiten": True, "random_state": 11}


@cache
def scenes():
    """Four scenes to learn from, and patches of the others."""
    images = [barlow.read(path) for path in sorted(DATA.glob("images/vanhateren/*.iml"))]
    return images[:4], barlow.patches(images[4:], 12, n=1000, random_state=11)


@cache
def patch_net(hidden=(144, 16)):
    return RectifiedGaussianNet(hidden, **PATCHES).fit(scenes()[0])


def moves():
    """Effective draws a second on one thread, as medians over the patches."""
    net, X = patch_net().set_params(n_jobs=1), scenes()[1][:128]
    kinds = ("gibbs", "pairs", "collapse", "tempering")
    # The same sweeps, with next to no summaries to work out.
    jobs = {move: partial(net.infer, X, 4, thin=1000, warmup=100, moves=move) for move in kinds}
    for move, seconds in best_of(jobs, rounds=3)[0].items():
        posterior = net.infer(X, 4000, thin=1, warmup=100, moves=move)
        rates = [ess * len(X) / seconds for ess in posterior.ess]
        lowest, upper = (np.median(rate.min(axis=1)) for rate in rates)
        worst = np.median(np.hstack(rates).min(axis=1))
        print(f"{move}: worst unit {worst:.0f}; lowest layer {lowest:.0f}; top {upper:.0f}")
    net.set_params(n_jobs=None)


def starts():
    """The sweeps until one draw from each chain is within 20% of its settled squared error."""
    bars, video = (
        barlow.datasets.bars(1500, random_state=11)[0],
        barlow.read(DATA / "video/cockatoo_grey.npy"),
    )
    slow = RectifiedGaussianNet((64, 4), patch=8, whiten=True, temporal=True, random_state=11)
    cases = {
        "bars": (RectifiedGaussianNet(random_state=11).fit(bars[:1000]), bars[1000:]),
        "patches": (patch_net(), scenes()[1][:500]),
        "video": (slow.fit(video[:200]), video[200:, :32, :32]),
    }
    for name, (net, X) in cases.items():
        right = net.infer(X, 2000).mean[0]

        def error(sweeps, start, net=net, X=X, right=right):
            means = net.infer(X, 4, thin=1, warmup=sweeps - 1, start=start).mean[0]
            return np.mean((means - right) ** 2)

        limit = 1.2 * error(400, "prior")
        for start in ["prior", "learned"] + ["previous"] * net.temporal:
            print(f"{name}, {start}:", next(n for n in range(1, 401) if error(n, start) <= limit))
        jobs = {
            way: lambda way=way, net=net, X=X: net.set_params(inference=way).transform(X)
            for way in ("one_pass", "gibbs")
        }
        times, codes = best_of(jobs, rounds=2)
        share = 1 - np.mean((codes["one_pass"] - right) ** 2) / right.var()
        print(f"{name}, one pass: r2 {share:.3f}, speed x{times['gibbs'] / times['one_pass']:.0f}")


def likelihoods():
    """Nats for each held-out patch, on every core."""
    images, X, top = scenes()[0], scenes()[1][:300], None
    some = barlow.patches(images, 12, n=20_000, random_state=11)
    factors = (barlow.FactorAnalysis(count, **PATCHES).fit(some) for count in (1, 8, 32))
    fits = {
        "two layers": patch_net,
        "one layer": lambda: patch_net((144,)),
        "factor analysis": lambda: max(factors, key=lambda model: model.score(X)),
        "sparse coding": lambda: barlow.SparseCoding(144, **PATCHES).fit(some),
        "variance hierarchy": lambda: barlow.VarianceHierarchy(**PATCHES).fit(some),
    }
    for name, fit in fits.items():
        model = fit()
        start, found = time.perf_counter(), model.likelihood(X)
        cost, top = (time.perf_counter() - start) / len(X), top or found
        gaps = found.values - top.values
        line = f"{name}: {found.mean:.2f} ({gaps.mean():+.2f} ± {gaps.std() / len(X) ** 0.5:.2f})"
        line += f", {1e3 * cost:.2f} ms"
        if found.kind == "estimate":
            line += f"; in reverse {model.likelihood(X, 'reverse').mean:.2f}"
            line += f"; in 3000 steps {model.likelihood(X, n_steps=3000).mean:.2f}"
            if isinstance(model, RectifiedGaussianNet):
                low, high = model.bracket(200)
                line += f"; bracket on its own samples {high.mean - low.mean:.2f}"
            else:
                line += f"; bound {model.likelihood(X, 'bound').mean:.2f}"
        print(line, flush=True)


def digits():
    """A 784-500-100 net, judged beside the real digits."""
    X, y, new, labels = (
        barlow.read(DATA / f"mnist/{part}-{kind}-ubyte.gz")
        for part in ("train", "t10k")
        for kind in ("images-idx3", "labels-idx1")
    )
    start = time.perf_counter()
    net = RectifiedGaussianNet((500, 100), noise=80, random_state=11).fit(X)
    print(f"learned in {time.perf_counter() - start:.0f} s")
    X, new, labels = X.reshape(-1, 784), new.reshape(-1, 784)[:500], labels.ravel()[:500]

    def alike(images):
        """At one contrast."""
        images = np.clip(images, 0, 255).astype(np.float32)
        return 10 * images / np.linalg.norm(images, axis=1, keepdims=True)

    judge = MLPClassifier(256, max_iter=10, random_state=0).fit(alike(X), y.ravel())
    drawn = net.inverse_transform(net.sample(1000)[1][0])
    gaussian = np.random.default_rng(0).multivariate_normal(X.mean(axis=0), np.cov(X.T), 1000)
    for name, images in {"real": new, "net": drawn, "one Gaussian": gaussian}.items():
        cosines = alike(images) @ alike(X).T / 100
        kinds = y.ravel()[np.argpartition(-cosines, 10)[:, :10]]
        agreed = np.mean([np.bincount(ten).max() >= 9 for ten in kinds])
        print(
            f"{name}: cosine {cosines.max(axis=1).mean():.2f} with the nearest training digit; "
            f"nine of the ten nearest are of one kind for {agreed:.0%}"
        )
    halves, start = np.where(np.arange(784) < 392, new, np.nan), time.perf_counter()
    filled = net.impute(halves)
    print(f"completed in {1e3 * (time.perf_counter() - start) / len(new):.0f} ms a digit")
    for name, images in {
        "net": filled,
        "mean digit": np.where(np.isnan(halves), X.mean(axis=0), new),
    }.items():
        error = np.sqrt(np.mean((images - new)[:, 392:] ** 2))
        print(f"{name}: error {error:.1f}, {judge.score(alike(images), labels):.0%} read rightly")
    lines = [*np.split(drawn[:72], 3), np.nan_to_num(halves[:24], nan=90), filled[:24], new[:24]]
    picture = np.vstack([np.hstack(line.reshape(-1, 28, 28)) for line in lines])
    Image.fromarray(picture.clip(0, 255).astype(np.uint8)).save("digits.png")


if __name__ == "__main__":
    BENCHMARKS = {
        benchmark.__name__: benchmark for benchmark in (moves, starts, likelihoods, digits)
    }
    for chosen in sys.argv[2:] or BENCHMARKS:
        BENCHMARKS[chosen]()
