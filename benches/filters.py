"""Time the steerable pyramid beside pyrtools, and the gammatone bank beside SciPy, on one thread.

python benches/filters.py

Errors are the greatest, over the greatest value. pyrtools centres an odd side's frequencies half a
step off, so there its bands differ from Barlow's and do not add up to the image.
"""

import warnings
from functools import partial

import numpy as np
from pyrtools.pyramids import SteerablePyramidFreq
from run import best_of
from scipy import signal

from barlow.analysis import gammatone_bank, steerable_pyramid

SHAPES = [(32, 32), (63, 65), (256, 256), (321, 481), (509, 509), (512, 512), (1024, 1536)]


def error(actual, expected):
    return np.abs(actual - expected).max() / np.abs(expected).max()


def race(case, peer, ours, theirs, rounds):
    """Starts a line with the times, and returns both results."""
    times, results = best_of({"barlow": ours, peer: theirs}, rounds)
    spent = "  ".join(f"{name} {1e3 * time:8.2f} ms" for name, time in times.items())
    print(f"{case:28}{spent}  {times[peer] / times['barlow']:5.1f} times", end="  ")
    return results["barlow"], results[peer]


def pyramids(rng):
    for height, width in SHAPES:
        image, rounds = rng.normal(size=(height, width)), 3 if height > 1000 else 9
        build = partial(steerable_pyramid, image, n_jobs=1), partial(SteerablePyramidFreq, image)
        ours, theirs = race(f"pyramid {height} x {width}", "pyrtools", *build, rounds)
        bands = [(key, band) for key, band in theirs.pyr_coeffs.items() if isinstance(key, tuple)]
        apart = max(error(ours.bands[scale][index], band) for (scale, index), band in bands)
        print(f"bands differ by {apart:.0e}")
        invert = partial(ours.reconstruct, n_jobs=1), theirs.recon_pyr
        images = race("  and back", "pyrtools", *invert, rounds)
        print("errors {:.0e} and {:.0e}".format(*(error(each, image) for each in images)))


def scipy_bank(sound, rate, frequencies):
    return [signal.lfilter(*signal.gammatone(f, "iir", fs=rate), sound) for f in frequencies]


def gammatones(rng):
    for samples, rate in [(1601, 16_000), (240_000, 16_000)]:
        sound = rng.normal(size=samples)
        bank = partial(gammatone_bank, sound, rate, n_jobs=1)
        peer = partial(scipy_bank, sound, rate, bank().frequencies)
        ours, theirs = race(f"32 gammatones, {samples}", "   scipy", bank, peer, 5)
        errors = [error(*pair) for pair in zip(ours.responses.T, theirs, strict=True)]
        print(f"differ by {errors[0]:.0e} at 100 Hz, and {np.median(errors):.0e} in the median")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Reconstruction will not be perfect")
    pyramids(np.random.default_rng(0))
    gammatones(np.random.default_rng(0))
