"""Print the coefficients that `crates/kernels/src/special.rs` uses, with their worst errors."""

import numpy as np
from scipy import special


def fit(x, y, numerator, denominator=0):
    """Near-minimax rational fit in relative error, by reweighted least squares."""
    top = np.vander(x, numerator + 1, increasing=True)
    bottom = np.vander(x, denominator + 1, increasing=True)[:, 1:]
    emphasis, q = np.ones_like(x), np.ones_like(x)
    for _ in range(200):
        weight = np.sqrt(emphasis) / (y * q)
        design = np.hstack([top, -y[:, None] * bottom]) * weight[:, None]
        solution = np.linalg.lstsq(design, y * weight, rcond=None)[0]
        p, tail = solution[: numerator + 1], solution[numerator + 1 :]
        q = 1 + bottom @ tail
        error = np.abs(top @ p / q / y - 1)
        emphasis *= (error / error.max() + 1e-3) ** 0.5
        emphasis /= emphasis.max()
    return p, np.append(1, tail), error.max()


def nodes(low, high):
    """Chebyshev nodes."""
    return low + (high - low) * (1 - np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)) / 2


def show(name, fitted):
    """Print one fit, lowest power first."""
    p, q, error = fitted
    print(f"{name}: relative error {error:.1e}")
    for coefficients in (p, q)[: 1 + (len(q) > 1)]:
        print("   ", ", ".join(str(np.float32(c)) for c in coefficients))


if __name__ == "__main__":
    x = nodes(-0.5, 0.5)
    show("2^x", fit(x, 2**x, 4))

    s = nodes(1e-4, 3 - 8**0.5)
    show("2 atanh(s) / s, in s^2", fit(s * s, 2 * np.arctanh(s) / s, 2))

    t = nodes(0, 1)
    mills = np.sqrt(np.pi / 2) * special.erfcx((3.6 / t - 3.6) / 2**0.5)
    show("Mills(x) / t, with t = 3.6 / (3.6 + x)", fit(t, mills / t, 6))

    r = nodes(0.01, 6.3)
    p = np.exp(-r * r) / (2 * (1 + np.sqrt(-np.expm1(-r * r))))
    show("quantile / sqrt(w), in w = -ln 4p(1 - p)", fit(r * r, -special.ndtri(p) / r, 3, 3))
