"""Data to try the models on."""

import numpy as np
from numpy.typing import NDArray

from barlow import _inputs, _native
from barlow._inputs import Floats, RandomState

__all__ = ["bars", "photographs", "stereo"]


def bars(
    n: int = 1000,
    *,
    size: int = 6,
    probability: float = 0.3,
    noise: float = 0.1,
    random_state: RandomState = None,
) -> tuple[Floats, NDArray[np.bool_]]:
    """The noisy bars of Hinton and Ghahramani (1997).

    Each image has only vertical or only horizontal bars, each present with `probability`.
    Returns `n` rows of `size * size` pixels, and whether each one's bars are vertical.
    """
    options = _inputs.encode({"size": size, "probability": probability, "noise": noise})
    return _native.bars(options, _inputs.whole("n", n), _inputs.seed(random_state))


def stereo(
    n: int = 1000,
    *,
    size: int = 18,
    probability: float = 0.15,
    noise: float = 0.1,
    random_state: RandomState = None,
) -> tuple[Floats, NDArray[np.bool_]]:
    """The stereo pairs of Hinton and Ghahramani (1997): blurred dots on a ring, seen by two eyes.

    Returns `n` rows of the left eye's `size` pixels and then the right eye's, and whether the right
    eye's image is shifted one pixel to the left rather than to the right.
    """
    options = _inputs.encode({"size": size, "probability": probability, "noise": noise})
    return _native.stereo(options, _inputs.whole("n", n), _inputs.seed(random_state))


def photographs() -> list[NDArray[np.float64]]:
    """Six CC0 photographs from scikit-image, in grey levels from 0 to 255.

    In order: brick (CC0Textures), camera (Lav Varshney), chelsea (Stefan van der Walt), coffee
    (Rachel Michetti), grass (linolafett) and gravel (CC0Textures).
    """
    return [image.astype(np.float64) for image in _native.photographs()]
