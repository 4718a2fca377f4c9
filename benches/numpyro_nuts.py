"""NumPyro's NUTS on a net with two rectified layers, compiled once and run an image at a time."""

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.diagnostics import effective_sample_size
from numpyro.infer.hmc import hmc

WARMUP, DRAWS = 300, 1000


def build(lower, upper, lower_bias, upper_bias):
    """A function from an image to draws of all outputs, with shape (1, draws, units)."""
    size = len(lower)

    def sample(image):
        def energy(y):
            f = jnp.maximum(y, 0)
            errors = (
                image - f[:size] @ lower,
                y[:size] - lower_bias - f[size:] @ upper,
                y[size:] - upper_bias,
            )
            return 0.5 * sum(error @ error for error in errors)

        start, step = hmc(energy, algo="NUTS")
        state = start(jnp.concatenate([lower_bias, upper_bias]), WARMUP, rng_key=jax.random.key(0))
        _, states = jax.lax.scan(
            lambda state, _: (step(state), state.z), state, length=WARMUP + DRAWS
        )
        return jnp.maximum(states[None, WARMUP:], 0)

    compiled = jax.jit(sample)
    return lambda image: np.asarray(compiled(image))


def worst_ess(draws):
    """Each image's least ESS, from draws shaped (chains, draws, images, units)."""
    with np.errstate(invalid="ignore", divide="ignore"):
        ess = effective_sample_size(draws.astype(np.float64))
    # A unit that was never active has no estimate.
    return np.nanmin(np.where(ess > 0, ess, np.nan), axis=-1)
