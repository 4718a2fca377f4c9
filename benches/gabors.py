"""Time 400 Gabor fits on one thread, beside SciPy's least squares.

python benches/gabors.py [fields that SciPy fits, 40 by default]

The fields are FastICA's, learned from the built-in photographs. SciPy gets the same function and
bounds, an exact Jacobian, and more starts until its mean r2 is within 0.001 of Barlow's.
"""

import sys
import warnings

import numpy as np
from run import best_of
from scipy.optimize import least_squares
from sklearn.decomposition import FastICA
from threadpoolctl import threadpool_limits

import barlow
from barlow.analysis import fit_gabors


def learned_fields(side, count=400):
    """Projective fields and filters, from as many fits as it takes."""
    fields = []
    while len(fields) < count:
        X = barlow.patches(barlow.datasets.photographs(), side, n=20_000, random_state=len(fields))
        X = np.float32(X - X.mean(axis=1, keepdims=True))
        ica = FastICA(100, max_iter=60, whiten_solver="eigh", random_state=len(fields))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ica.fit(X)
        fields += [*ica.mixing_.T, *ica.components_]
    return np.reshape(fields[:count], (count, side, side)).astype(float)


def gabor(parameters, columns, rows):
    """Its values and their Jacobian. The wave is given by its frequency along each axis."""
    x, y, fx, fy, log_across, log_along, even, odd, offset = parameters
    frequency = np.hypot(fx, fy) + 1e-12
    cos, sin, right, down = fx / frequency, fy / frequency, columns - x, rows - y
    u, v = right * cos + down * sin, down * cos - right * sin
    per_u, per_v = np.exp(-2 * log_across) * u, np.exp(-2 * log_along) * v
    envelope, angle = np.exp(-0.5 * (per_u * u + per_v * v)), 2 * np.pi * frequency * u
    cosine, sine = envelope * np.cos(angle), envelope * np.sin(angle)
    value, by_wave = even * cosine + odd * sine, 2 * np.pi * (odd * cosine - even * sine)
    by_turn = (per_v * u - per_u * v) * value / frequency
    jacobian = [
        (per_u * cos - per_v * sin) * value - fx * by_wave,
        (per_u * sin + per_v * cos) * value - fy * by_wave,
        right * by_wave - sin * by_turn,
        down * by_wave + cos * by_turn,
        per_u * u * value,
        per_v * v * value,
        cosine,
        sine,
        np.ones_like(u),
    ]
    return value + offset, np.transpose(jacobian)


def scipy_r2(field, starts):
    """The best of one start from the spectrum's peak and the energy's centre, and random others."""
    side, rng = len(field), np.random.default_rng(0)
    rows, columns = np.indices(field.shape).reshape(2, -1)
    target = (field - field.mean()).ravel() / np.linalg.norm(field - field.mean())
    power = np.abs(np.fft.fft2(target.reshape(side, side), (2 * side, 2 * side))).ravel() ** 2
    widths = np.log([0.3, 2 * side])
    centres = [-0.5 - side / 6, side * 7 / 6 - 0.5]
    bounds = np.transpose(
        [centres] * 2 + [[-0.5, 0.5]] * 2 + [widths] * 2 + [[-np.inf, np.inf]] * 3
    )
    latest = {}

    def residual(parameters):
        values, latest["jacobian"] = gabor(parameters, columns, rows)
        return values - target

    best = 0.0
    for index in range(starts):
        peak, pixel = (
            rng.choice(len(power), p=power / power.sum()),
            rng.choice(side**2, p=target**2),
        )
        centre, sizes = [columns[pixel], rows[pixel]], rng.uniform(0.7, side / 3, 2)
        if index == 0:
            peak, centre, sizes = power.argmax(), [columns @ target**2, rows @ target**2], [2, 2]
        fy, fx = 0.98 * np.fft.fftfreq(2 * side)[list(divmod(peak, 2 * side))] + 0.005
        start = np.array([*centre, fx, fy, *np.log(sizes), 0, 0, 0])
        start[6:] = np.linalg.lstsq(gabor(start, columns, rows)[1][:, 6:], target, rcond=1e-3)[0]
        fit = least_squares(
            residual, start, lambda _: latest["jacobian"], bounds, ftol=1e-5, max_nfev=200
        )
        best = max(best, 1 - 2 * fit.cost)
    return best


def race(side, shared):
    fields = learned_fields(side)
    some = slice(None, None, len(fields) // shared)
    for starts in (1, 2, 4, 8, 16, 32, 64):
        jobs = {
            "barlow": lambda: fit_gabors(fields, n_jobs=1).r2,
            "scipy": lambda starts=starts: np.array([scipy_r2(f, starts) for f in fields[some]]),
        }
        times, r2 = best_of(jobs, rounds=2)
        ours, theirs = r2["barlow"][some], r2["scipy"]
        seconds = times["scipy"] * len(fields) / len(theirs)
        print(
            f"{len(fields)} fields of {side} x {side}: Barlow {times['barlow']:.2f} s; SciPy, "
            f"{starts} starts, {seconds:.1f} s at its rate on {len(theirs)}; "
            f"ratio {seconds / times['barlow']:.0f}; mean r2 on those "
            f"{ours.mean():.4f} and {theirs.mean():.4f}"
        )
        if theirs.mean() > ours.mean() - 0.001:
            break


if __name__ == "__main__":
    with threadpool_limits(1):
        for side in (12, 16):
            race(side, int(sys.argv[1]) if sys.argv[1:] else 40)
