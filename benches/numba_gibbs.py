"""A scalar Gibbs sampler for a net with two rectified layers, in Numba.

It follows the appendix of Hinton and Ghahramani (1997), with fast maths, single-precision vectors
and ziggurat normals, and it does no work for a unit that stays silent. `residual` keeps the
prediction error of the layer below; `lateral` keeps each unit's input instead, as Barlow does.
"""

import math

import numpy as np
from numba import njit

compiled = njit(fastmath=True, error_model="numpy", inline="always")


@compiled
def above_zero(rng, z):
    """A draw from N(z, 1), given that it is positive."""
    while z > -0.5:
        y = z + rng.standard_normal()
        if y > 0:
            return y
    rate = 0.5 * (math.sqrt(z * z + 4) - z)
    while True:
        y = rng.standard_exponential() / rate
        if 2 * rng.standard_exponential() > (y - z - rate) ** 2:
            return y


@compiled
def scaled_mass(z):
    """Phi(z) / phi(z), up to a constant factor."""
    if z < -25:
        return -math.sqrt(2 / math.pi) / z
    z = min(z, 35.0)
    return math.erfc(-z * 0.7071067811865476) * math.exp(0.5 * z * z)


@compiled
def draw(rng, m, b, t):
    """One state, with top-down mean m, unit variance, drive b and t = (1 + a)^-1/2."""
    z = (m + b) * t
    if m < 0 < z:
        share = 1 / (1 + t * math.exp(min(0.5 * (z * z - m * m), 80.0)))
        while True:
            if rng.random() < share:
                y = m + rng.standard_normal()
                if y < 0:
                    return y
            else:
                y = t * (z + rng.standard_normal())
                if y > 0:
                    return y
    silent, active = scaled_mass(-m), t * scaled_mass(z)
    if rng.random() * (silent + active) < silent:
        return -above_zero(rng, -m)
    return t * above_zero(rng, z)


@compiled
def subtract(target, amount, matrix, row):
    """target -= amount * matrix[row], without a temporary."""
    for i in range(target.size):
        target[i] -= amount * matrix[row, i]


def build(keep_lateral):
    """One of the two samplers. Each returns the mean output of every lower unit."""

    @njit(fastmath=True, error_model="numpy")
    def sample(rng, x, lower, upper, lower_bias, upper_bias, sweeps):
        lateral = lower @ lower.T
        curvature = np.diag(lateral).copy()
        upper_curvature = (upper * upper).sum(axis=1)
        width, upper_width = 1 / np.sqrt(1 + curvature), 1 / np.sqrt(1 + upper_curvature)
        means = np.zeros((len(x), len(lower)), np.float32)
        for row in range(len(x)):
            kept = lower @ x[row] if keep_lateral else x[row].copy()
            output, state = np.zeros(len(lower), np.float32), np.zeros(len(lower), np.float32)
            upper_output, expected = np.zeros(len(upper), np.float32), lower_bias.copy()
            for _ in range(sweeps):
                for j in range(len(lower)):
                    b = curvature[j] * output[j]
                    if keep_lateral:
                        b += kept[j]
                    else:
                        for i in range(kept.size):
                            b += lower[j, i] * kept[i]
                    state[j] = draw(rng, expected[j], b, width[j])
                    change = max(state[j], np.float32(0)) - output[j]
                    if change != 0:
                        output[j] = max(state[j], np.float32(0))
                        subtract(kept, change, lateral if keep_lateral else lower, j)
                    means[row, j] += output[j]
                for k in range(len(upper)):
                    b = upper_curvature[k] * upper_output[k]
                    for j in range(len(lower)):
                        b += upper[k, j] * (state[j] - expected[j])
                    new = np.float32(max(draw(rng, upper_bias[k], b, upper_width[k]), 0))
                    if new != upper_output[k]:
                        subtract(expected, upper_output[k] - new, upper, k)
                        upper_output[k] = new
        return means / sweeps

    return sample


SAMPLERS = {"residual": build(keep_lateral=False), "lateral": build(keep_lateral=True)}
