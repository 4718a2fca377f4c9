"""Projective and receptive fields."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barlow import _inputs, _native
from barlow._inputs import RandomState
from barlow.analysis._common import (
    Array,
    Auto,
    Shape,
    control_of,
    flat,
    numbers,
    pair,
    picture_shape,
    response_table,
)
from barlow.analysis._subjects import display_of, generative_rows, native_model, responder

Stimulus: TypeAlias = Literal["noise", "dots", "bars", "gratings"]


@dataclass(frozen=True, eq=False)
class Filters:
    """The linear function of the stimuli that best predicts each unit's responses.

    A unit with fewer than two responses has NaN throughout.

    Attributes
    ----------
    fields : ndarray
        For each unit, and each lag if `lags` was given, weights in the shape of one stimulus.
    intercept : ndarray
        The response to stimuli of zero.
    r2 : ndarray
        The share of the responses' variance that is explained, on the trials that were fitted.
    ridge : ndarray
        The ridge that was used.
    rank : ndarray
        The independent directions in which the stimuli varied. In the others, the weights are 0.
    """

    fields: Array
    intercept: Array
    r2: Array
    ridge: Array
    rank: NDArray[np.int64]


def projective_fields(model: Any, *, image_shape: Shape | None = None) -> Array:
    """What each unit adds to the data, with the shape `(units, height, width)`.

    They are in the data's units, or log units for a `log` model. A model of colour or video has a
    second axis, for its frames and, within each, its channels. A model that is not Barlow's must
    have `mixing_`, `components_` or `dictionary`. `image_shape` is for a model that does not know
    it; pictures are otherwise taken to be square if they can be, and else a single line.
    """
    if native := native_model(model):
        return _by_unit(*_native.model_fields(native, pair(image_shape), None, (0, None, False)))
    rows = generative_rows(model)
    if rows is None:
        raise TypeError(
            f"{type(model).__name__} has no mixing_, components_ or dictionary; is it fitted?"
        )
    return rows.reshape(len(rows), *picture_shape(rows.shape[1], image_shape)).copy()


def receptive_fields(
    model: Any,
    stimulus: Stimulus = "noise",
    *,
    contrast: float | Auto = "auto",
    count: int | Auto = "auto",
    image_shape: Shape | None = None,
    X: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Array:
    """The change in each unit's response for a unit change in each pixel, by reverse correlation.

    They are laid out as `projective_fields` are. A linear model gives its filters exactly,
    whatever the stimulus; other models' fields depend on the stimulus and its contrast.

    Parameters
    ----------
    stimulus : {"noise", "dots", "bars", "gratings"}
        Gaussian white noise; light and dark pixels; light and dark lines; or the Fourier basis.
    contrast : float
        The noise's standard deviation, or the height of a dot, bar or wave, in the data's units
        (log units for a `log` model). Auto drives a Barlow model as strongly as its training data
        did. For others, it gives stimuli the variance of `X`, and is 1 without `X`.
    count : int
        How many pictures of noise. Auto means 200 for each pixel, and fewer for large pictures.
    image_shape : (int, int)
        As in `projective_fields`. A plain function needs it, or `X`.
    X : array-like
        For a model that is not Barlow's: typical data, which sets the mean and the contrast.
    mean : float or array-like
        For a model that is not Barlow's: what stimuli go around. By default it is the mean of `X`,
        or the model's `mean_`, or 0.
    """
    probe = _inputs.encode({"stimulus": stimulus, "contrast": contrast, "count": count})
    control = control_of(random_state, n_jobs, verbose)
    if native := native_model(model, X, mean):
        return _by_unit(*_native.model_fields(native, pair(image_shape), probe, control))
    respond, display = responder(model), display_of(image_shape, X, mean, model)
    shown = _native.stimuli(display, probe, control[0])
    filters = _native.reverse_correlate(
        shown, respond(shown), _inputs.encode({"ridge": 0.0}), control
    )
    return np.reshape(filters["fields"], (-1, *display[0]))


def stimuli(
    image_shape: Shape,
    stimulus: Stimulus = "noise",
    *,
    contrast: float = 1.0,
    count: int | Auto = "auto",
    mean: ArrayLike = 0.0,
    random_state: RandomState = 0,
) -> Array:
    """The set that `receptive_fields` shows, with the shape `(n, height, width)`.

    Each picture is followed by its negative, so shuffle them if responses depend on the past.
    """
    probe = _inputs.encode({"stimulus": stimulus, "contrast": contrast, "count": count})
    display = display_of(image_shape, None, mean)
    return _native.stimuli(display, probe, _inputs.seed(random_state)).reshape(-1, *display[0])


def reverse_correlate(
    stimuli: ArrayLike,
    responses: ArrayLike,
    *,
    lags: int | None = None,
    ridge: float | Auto = "auto",
    white: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Filters:
    """Regress recorded responses on their stimuli, which may be correlated.

    A response is left out if it is NaN, or if a stimulus that it depends on has a NaN or would
    come before the first. So a stimulus of NaN parts one recording from the next.

    Parameters
    ----------
    stimuli : array-like of shape (trials, ...)
    responses : array-like of shape (trials, units) or (trials,)
    lags : int
        How many stimuli a response depends on. Lag 0 is its own, and lag 1 the one before.
    ridge : float
        What is added to the stimuli's variance in every direction, as a share of their mean
        variance. Auto chooses for each unit by generalised cross-validation.
    white : bool
        Take the stimuli for white noise, and regress on each value alone. This is the
        spike-triggered average over the variance, and is not limited to 4,096 weights a unit.
    """
    shown = numbers("stimuli", stimuli)
    if shown.ndim == 0:
        raise ValueError("stimuli must have an axis for the trials")
    options = _inputs.encode({"lags": 1 if lags is None else lags, "ridge": ridge, "white": white})
    found = _native.reverse_correlate(
        flat(shown), response_table(responses), options, control_of(0, n_jobs, verbose)
    )
    weights = found.pop("fields")
    leading = weights.shape[: 1 if lags is None else 2]
    return Filters(weights.reshape(*leading, *shown.shape[1:]), **found)


def _by_unit(pictures: Array, planes: int) -> Array:
    return pictures if planes == 1 else pictures.reshape(-1, planes, *pictures.shape[1:])
