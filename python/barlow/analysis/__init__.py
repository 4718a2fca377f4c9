"""What units respond to: their fields, their tuning, and the Gabor functions that describe them.
And the statistics of fixed filters: pyramids, gammatones, bow-ties and divisive normalisation.

A `model` here is a fitted Barlow estimator, any object with a `transform`, or a function. It is
given a row for each flattened picture, and returns a row of responses for each.

In a picture, `x` counts columns and `y` counts rows, from 0 at the centre of the top left pixel.
Angles are in radians, from the `x` axis towards the `y` axis. Frequencies are in cycles a pixel.
"""

from barlow.analysis._bow_ties import BowTie, bow_tie, dependence
from barlow.analysis._fields import (
    Filters,
    projective_fields,
    receptive_fields,
    reverse_correlate,
    stimuli,
)
from barlow.analysis._gabors import Gabors, fit_gabors
from barlow.analysis._gammatones import Cochleagram, gammatone_bank
from barlow.analysis._normalisation import Normalisation, Normalised, Pool, fit_normalisation
from barlow.analysis._pyramid import Pyramid, steerable_pyramid
from barlow.analysis._tuning import Gratings, Tuning, gratings, recorded_tuning, tuning

__all__ = [
    "BowTie",
    "Cochleagram",
    "Filters",
    "Gabors",
    "Gratings",
    "Normalisation",
    "Normalised",
    "Pool",
    "Pyramid",
    "Tuning",
    "bow_tie",
    "dependence",
    "fit_gabors",
    "fit_normalisation",
    "gammatone_bank",
    "gratings",
    "projective_fields",
    "receptive_fields",
    "recorded_tuning",
    "reverse_correlate",
    "steerable_pyramid",
    "stimuli",
    "tuning",
]
