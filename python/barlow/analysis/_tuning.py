"""Tuning to gratings."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barlow import _inputs, _native
from barlow._inputs import RandomState
from barlow.analysis._common import (
    Array,
    Auto,
    Shape,
    Summary,
    control_of,
    numbers,
    pair,
    response_table,
)
from barlow.analysis._subjects import display_of, native_model, responder


@dataclass(frozen=True, eq=False)
class Tuning(Summary):
    """How units respond to gratings. Whatever the responses do not determine is NaN.

    A unit's drive is its response less the baseline, or 0 if that is negative.

    Attributes
    ----------
    unit : ndarray
        Each unit's number, counting from 1.
    peak : ndarray
        Its greatest drive, as a mean over phases.
    orientation, frequency, phase : ndarray
        What it prefers, interpolated between the gratings that were shown.
    orientation_bandwidth, frequency_bandwidth : ndarray
        Full widths at half height, in radians and in octaves.
    circular_variance : ndarray
        From 0, for a response to one orientation alone, to 1 for the same response to all.
    f1_f0 : ndarray
        The modulation by phase over the mean: pi / 2 for a linear unit, and 0 if phase is ignored.
    orientations, frequencies, phases : ndarray
        Those that were shown, in order.
    responses : ndarray of shape (units, orientations, frequencies, phases)
        The mean responses less the baseline, with their signs.
    orientation_curves, frequency_curves, phase_curves : ndarray
        A row of drives for each unit, through its best grating. The first two average over phases.
    """

    unit: Array
    peak: Array
    orientation: Array
    frequency: Array
    phase: Array
    orientation_bandwidth: Array
    frequency_bandwidth: Array
    circular_variance: Array
    f1_f0: Array
    orientations: Array = dataclasses.field(repr=False)
    frequencies: Array = dataclasses.field(repr=False)
    phases: Array = dataclasses.field(repr=False)
    responses: Array = dataclasses.field(repr=False)
    orientation_curves: Array = dataclasses.field(repr=False)
    frequency_curves: Array = dataclasses.field(repr=False)
    phase_curves: Array = dataclasses.field(repr=False)


@dataclass(frozen=True, eq=False)
class Gratings:
    """Gratings to show.

    Attributes
    ----------
    images : ndarray of shape (n, height, width)
    orientation, frequency, phase : ndarray
        Those of each image. Phase 0 puts a light stripe through its middle.
    blank : ndarray of shape (height, width)
        The image of no contrast.
    """

    images: Array
    orientation: Array
    frequency: Array
    phase: Array
    blank: Array


def tuning(
    model: Any,
    *,
    orientations: int = 24,
    frequencies: float | Sequence[float] | Auto = "auto",
    phases: int = 16,
    contrast: float | Auto = "auto",
    image_shape: Shape | None = None,
    X: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Tuning:
    """Each unit's tuning to gratings, relative to its response to the mean picture.

    `orientations` and `phases` count evenly spread angles. Automatic `frequencies` go in quarter
    octaves from half a cycle in the picture up to 0.45 cycles a pixel. The other options are those
    of `receptive_fields`.
    """
    options = _grating_options(orientations, frequencies, phases, contrast)
    control = control_of(random_state, n_jobs, verbose)
    if native := native_model(model, X, mean):
        return Tuning(**_native.model_tuning(native, pair(image_shape), options, control))
    respond = responder(model)
    shown, conditions, blank = _native.gratings(display_of(image_shape, X, mean, model), options)
    at_rest = respond(np.array([blank]))[0]
    return Tuning(**_native.recorded_tuning(conditions, respond(shown), at_rest))


def gratings(
    image_shape: Shape,
    *,
    orientations: int = 24,
    frequencies: float | Sequence[float] | Auto = "auto",
    phases: int = 16,
    contrast: float = 1.0,
    mean: ArrayLike = 0.0,
) -> Gratings:
    """The set that `tuning` shows."""
    display = display_of(image_shape, None, mean)
    options = _grating_options(orientations, frequencies, phases, contrast)
    rows, conditions, blank = _native.gratings(display, options)
    orientation, frequency, phase = np.array(conditions)
    images = rows.reshape(-1, *display[0])
    return Gratings(images, orientation, frequency, phase, np.reshape(blank, display[0]))


def recorded_tuning(
    responses: ArrayLike,
    orientation: ArrayLike = 0.0,
    frequency: ArrayLike = 1.0,
    phase: ArrayLike = 0.0,
    *,
    baseline: ArrayLike = 0.0,
) -> Tuning:
    """Tuning from recorded `responses`, of the shape `(trials, units)` or `(trials,)`.

    `orientation`, `frequency` and `phase` give each trial's grating, and may be left out if they
    did not vary. Trials may come in any order, repeats are averaged, NaN is left out, and opposite
    directions are one orientation. Frequencies may be in any unit. `baseline` is the response to
    a blank: one number, or one for each unit.
    """
    table = response_table(responses)

    def each_trial(name: str, given: ArrayLike) -> list[float]:
        values = numbers(name, given)
        return list((values.ravel() if values.ndim else np.full(len(table), values)).tolist())

    named = {"orientation": orientation, "frequency": frequency, "phase": phase}
    conditions = [each_trial(*item) for item in named.items()]
    at_rest = numbers("baseline", baseline).ravel()
    return Tuning(**_native.recorded_tuning(conditions, table, at_rest))


def _grating_options(orientations: Any, frequencies: Any, phases: Any, contrast: Any) -> str:
    grid = {"orientations": orientations, "frequencies": frequencies, "phases": phases}
    return _inputs.encode({**grid, "contrast": contrast})
