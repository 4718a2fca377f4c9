"""Time Barlow beside its peers, taking turns on the same nets and data.

python benches/run.py [gibbs] [nuts] [threads] [interfaces]
"""

import itertools
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np

import barlow
from barlow import RectifiedGaussianNet
from barlow._estimators import CLASSES

ROOT = Path(__file__).resolve().parents[1]


def best_of(jobs, rounds=5):
    """Each job's shortest time and its result."""
    times, results = dict.fromkeys(jobs, np.inf), {}
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            results[name] = job()
            times[name] = min(times[name], time.perf_counter() - start)
    return times, results


@cache
def bars_case():
    """The trained 1-24-36 net, and new images."""
    X = barlow.datasets.bars(1256, random_state=77)[0]
    return RectifiedGaussianNet(random_state=77).fit(X[:1000]).set_params(n_jobs=1), X[1000:]


@cache
def patches_case():
    """A trained net of 256 and 16 units, and whitened patches."""
    tiles = [
        image[:300, :444].reshape(25, 12, 37, 12).swapaxes(1, 2)
        for image in barlow.datasets.photographs()
    ]
    X = np.random.default_rng(77).permutation(np.reshape(tiles, (-1, 144)))
    X -= X.mean(axis=0)
    X = np.linalg.svd(X, full_matrices=False)[0][:, :100] * np.sqrt(len(X))
    net = RectifiedGaussianNet(hidden=(256, 16), random_state=77).fit(X[128:])
    return net.set_params(n_jobs=1), X[:128]


def standardised(net, X):
    """The data and the parameters in units of the noise, as the peers take them."""
    sd = np.sqrt(net.variances_[0])
    arrays = (X - net.biases_[0]) / sd, net.weights_[0] / sd, net.weights_[1], *net.biases_[1:]
    return [np.ascontiguousarray(array, dtype=np.float32) for array in arrays]


def gibbs():
    """Unit updates a second on one thread. Barlow's time includes its posterior summaries."""
    from numba_gibbs import SAMPLERS

    sweeps, rng = 1000, np.random.default_rng(0)
    for net, X in (bars_case(), patches_case()):
        peer_input = standardised(net, X)
        jobs = {
            name: lambda sample=sample, given=peer_input: sample(rng, *given, sweeps)
            for name, sample in SAMPLERS.items()
        }
        # Four chains a row, each with as many sweeps as the peer's one.
        jobs["barlow"] = lambda net=net, X=X: net.infer(X, 80, thin=48, warmup=40).mean[0]
        times, means = best_of(jobs, rounds=4)
        cost = {
            name: 1e9 * seconds / (len(X) * sweeps * sum(net.hidden))
            for name, seconds in times.items()
        }
        ours = cost.pop("barlow") / 4
        for name, theirs in cost.items():
            agreement = np.corrcoef(means[name].ravel(), means["barlow"].ravel())[0, 1]
            print(
                f"gibbs {net.hidden}: Barlow {ours:.1f} ns an update, "
                f"Numba ({name}) {theirs:.0f} ns, "
                f"ratio {theirs / ours:.1f}; posterior means correlate {agreement:.3f}"
            )


def nuts():
    """Effective draws a second of each image's worst unit, by one estimator, warm-up included."""
    from numpyro_nuts import build, worst_ess

    net, X = bars_case()
    data, *parameters = standardised(net, X[:32])
    sample = build(*parameters)
    jobs = {
        "nuts": lambda: np.stack([sample(image) for image in data], axis=2),
        "barlow": lambda: net.infer(X[:32], 4000, thin=1, keep_draws=True).draws,
    }
    times, draws = best_of(jobs, rounds=2)
    draws["barlow"] = (
        np.concatenate(draws["barlow"], axis=2).reshape(1000, 4, 32, -1).swapaxes(0, 1)
    )
    rates = {name: worst_ess(draws[name]).sum() / times[name] for name in jobs}
    print(
        f"nuts: Barlow {rates['barlow']:.0f} effective draws a second, "
        f"NumPyro {rates['nuts']:.0f}, "
        f"ratio {rates['barlow'] / rates['nuts']:.0f}"
    )


def threads():
    """Two threads against one."""
    net, X = bars_case()[0], barlow.datasets.bars(4000, random_state=5)[0]
    photographs, wide = (
        barlow.datasets.photographs(),
        RectifiedGaussianNet(hidden=(144, 16), patch=12, whiten=True, random_state=0),
    )
    cases = {
        "infer bars": lambda n: net.set_params(n_jobs=n).infer(X).mean[0],
        "fit patches": lambda n: wide.set_params(n_jobs=n).fit(photographs).components_,
    }
    for name, case in cases.items():
        times, results = best_of({n: lambda n=n, case=case: case(n) for n in (2, 1)}, rounds=3)
        print(
            f"threads, {name}: {times[1]:.2f} s on one, {times[2]:.2f} s on two, "
            f"ratio {times[1] / times[2]:.2f}; "
            f"same bits: {np.array_equal(results[1], results[2])}"
        )


def interfaces():
    """The same jobs through Python and the command line. `cargo bench -p barlow` times Rust."""
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as folder:

        def command(line):
            subprocess.run(
                [ROOT / "target/release/barlow", *line.split()],
                cwd=folder,
                check=True,
                capture_output=True,
            )

        for rows in (1000, 30_000):
            X, net = (
                barlow.datasets.bars(rows, random_state=9)[0],
                RectifiedGaussianNet(random_state=0),
            )
            np.save(Path(folder, "x.npy"), X)
            jobs = {
                "fit, Python": lambda net=net, X=X: net.fit(X),
                "fit, command": lambda: command("fit rectified-net x.npy -o m.safetensors"),
                "infer, Python": lambda net=net, X=X: net.infer(X),
                "infer, command": lambda: command("infer m.safetensors x.npy -o z.npy"),
                "score, Python": lambda net=net, X=X: net.score(X),
                "score, command": lambda: command("score m.safetensors x.npy"),
                "sample, Python": lambda net=net, rows=rows: net.sample(rows),
                "sample, command": lambda rows=rows: command(
                    f"sample m.safetensors -n {rows} -o s.npy"
                ),
            }
            for name, seconds in best_of(jobs, rounds=2)[0].items():
                print(f"{rows} rows, {name}: {seconds:.3f} s")
        kinds = ("ica", "sparse-coding", "scale-mixture", "variance-hierarchy")
        binary = ("boltzmann-machine", "logistic-net", "helmholtz-machine")
        for rows, kind in [
            *itertools.product((2000, 100_000), kinds),
            *itertools.product((1000, 30_000), binary),
        ]:
            X, model = barlow.datasets.bars(rows, random_state=9)[0], CLASSES[kind](random_state=0)
            # Cubes have heavy tails.
            X = (X > 0.4) * 1.0 if kind in binary else X**3
            np.save(Path(folder, "x.npy"), X)
            jobs = {
                "fit, Python": partial(model.fit, X),
                "fit, command": partial(command, f"fit {kind} x.npy -o m.safetensors"),
                "transform, Python": partial(model.transform, X),
                "transform, command": partial(command, "infer m.safetensors x.npy -o z.npy"),
            }
            for name, seconds in best_of(jobs, rounds=1)[0].items():
                print(f"{rows} rows, {kind} {name}: {seconds:.3f} s")
        print(f"demo: {best_of({'demo': lambda: command('demo')}, rounds=1)[0]['demo']:.1f} s")


if __name__ == "__main__":
    BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (gibbs, nuts, threads, interfaces)}
    for chosen in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[chosen]()
