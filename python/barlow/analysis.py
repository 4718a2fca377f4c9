"""What units respond to: their fields, their tuning, and the Gabor functions that describe them.

A `model` here is a fitted Barlow estimator, any object with a `transform`, or a function. It is
given a row for each flattened picture, and returns a row of responses for each.

In a picture, `x` counts columns and `y` counts rows, from 0 at the centre of the top left pixel.
Angles are in radians, from the `x` axis towards the `y` axis. Frequencies are in cycles a pixel.
"""

import dataclasses
import html
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barlow import _files, _inputs, _native
from barlow._inputs import Path, RandomState

__all__ = [
    "Filters",
    "Gabors",
    "Gratings",
    "Tuning",
    "fit_gabors",
    "gratings",
    "projective_fields",
    "receptive_fields",
    "recorded_tuning",
    "reverse_correlate",
    "stimuli",
    "tuning",
]

Array: TypeAlias = NDArray[np.float64]
Auto: TypeAlias = Literal["auto"]
Shape: TypeAlias = Sequence[int]
Stimulus: TypeAlias = Literal["noise", "dots", "bars", "gratings"]

_BATCH_ROWS = 4096


@dataclass(frozen=True, eq=False)
class _Summary:
    """Its columns are the attributes that its `repr` shows."""

    def table(self) -> dict[str, Array]:
        """The summary's columns by name, as `pandas.DataFrame` takes them.

        The first counts the rows from 1.
        """
        names = [each.name for each in dataclasses.fields(self) if each.repr]
        return {name: getattr(self, name) for name in names}

    def to_csv(self, path: Path) -> None:
        """Write the summary. Another extension picks another format, as in `barlow.write`."""
        _files.write(path, self._values(), names=list(self.table()))

    def __len__(self) -> int:
        return len(next(iter(self.table().values())))

    def _values(self) -> Array:
        return np.column_stack(list(self.table().values()))


@dataclass(frozen=True, eq=False)
class Gabors(_Summary):
    """The Gabor function that best fits each of some fields::

        offset + amplitude exp(-u^2 / 2 sigma_x^2 - v^2 / 2 sigma_y^2) cos(2 pi frequency u + phase)

    `u` is the distance from the centre across the stripes, and `v` along them. Where a field is
    constant or has under 10 pixels that are not NaN, `r2` and `amplitude` are 0 and the form NaN.

    Attributes
    ----------
    field : ndarray
        Each field's number, counting from 1.
    r2 : ndarray
        The share of the field's variance that the fit explains.
    x, y : ndarray
        The column and row of the envelope's centre.
    sigma_x, sigma_y : ndarray
        The envelope's standard deviations across the stripes and along them, in pixels.
    orientation : ndarray
        The direction across the stripes, from 0 up to pi. Upright stripes have 0.
    frequency : ndarray
        Cycles a pixel: at most 0.5 along each of the picture's axes, and 0 for a plain blob.
    phase : ndarray
        From -pi to pi. A light stripe in the centre has 0, and an edge pi / 2 or -pi / 2.
    nx, ny : ndarray
        Ringach's measures of shape: `sigma_x` and `sigma_y` times `frequency`.
    amplitude, offset : ndarray
        In the fields' own units.
    fields, fitted : ndarray of shape (n, height, width)
        The fields, and their fits.
    """

    field: Array
    r2: Array
    x: Array
    y: Array
    sigma_x: Array
    sigma_y: Array
    orientation: Array
    frequency: Array
    phase: Array
    nx: Array
    ny: Array
    amplitude: Array
    offset: Array
    fields: Array = dataclasses.field(repr=False)
    fitted: Array = dataclasses.field(repr=False)

    def report(self, path: Path, title: str = "Fields") -> None:
        """Write a self-contained HTML report: the fields beside their fits, and the population."""
        _native.gabor_report(path, title, self.fields, self._values())

    def _repr_html_(self) -> str:
        page = html.escape(_native.gabor_report(None, "Fields", self.fields, self._values()))
        return f'<iframe sandbox style="width:100%;height:640px;border:0" srcdoc="{page}"></iframe>'


@dataclass(frozen=True, eq=False)
class Tuning(_Summary):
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


def fit_gabors(
    fields: ArrayLike,
    *,
    image_shape: Shape | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Gabors:
    """Fit a Gabor function to each field by least squares. Pixels that are NaN are left out.

    `fields` has the shape `(n, height, width)`, or is one field. With `image_shape`, it may
    instead have a flattened field in each row.
    """
    stack = _numbers("fields", fields)
    if stack.ndim == 2 and image_shape is None and stack.shape[1] >= 36:
        height, width = _shape(stack.shape[1], None)
        if height > 1:
            raise ValueError(
                f"an array of shape {stack.shape} could be one field, or have one of "
                f"{height} x {width} in each row; say which with image_shape"
            )
    if stack.ndim == 2 and (image_shape is None or stack.shape == _pair(image_shape)):
        stack = stack[None]
    elif stack.ndim == 2:
        stack = stack.reshape(len(stack), *_shape(stack.shape[1], image_shape))
    elif stack.ndim == 3 and _pair(image_shape) not in (None, stack.shape[1:]):
        raise ValueError(f"image_shape differs from the fields' {stack.shape[1:]}")
    if stack.ndim != 3 or len(stack) == 0:
        raise ValueError(f"fields must have the shape (n, height, width), not {stack.shape}")
    columns, fitted = _native.fit_gabors(stack, _control(0, n_jobs, verbose))
    return Gabors(**columns, fields=stack.copy(), fitted=fitted)


def projective_fields(model: Any, *, image_shape: Shape | None = None) -> Array:
    """What each unit adds to the data, with the shape `(units, height, width)`.

    They are in the data's units, or log units for a `log` model. A model of colour or video has a
    second axis, for its frames and, within each, its channels. A model that is not Barlow's must
    have `mixing_`, `components_` or `dictionary`. `image_shape` is for a model that does not know
    it; pictures are otherwise taken to be square if they can be, and else a single line.
    """
    if native := _native_model(model):
        return _by_unit(*_native.model_fields(native, _pair(image_shape), None, (0, None, False)))
    rows = _generative_rows(model)
    if rows is None:
        raise TypeError(
            f"{type(model).__name__} has no mixing_, components_ or dictionary; is it fitted?"
        )
    return rows.reshape(len(rows), *_shape(rows.shape[1], image_shape)).copy()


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
    control = _control(random_state, n_jobs, verbose)
    if native := _native_model(model, X, mean):
        return _by_unit(*_native.model_fields(native, _pair(image_shape), probe, control))
    respond, display = _responder(model), _display(image_shape, X, mean, model)
    shown = _native.stimuli(display, probe, control[0])
    filters = _native.reverse_correlate(
        shown, respond(shown), _inputs.encode({"ridge": 0.0}), control
    )
    return np.reshape(filters["fields"], (-1, *display[0]))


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
    control = _control(random_state, n_jobs, verbose)
    if native := _native_model(model, X, mean):
        return Tuning(**_native.model_tuning(native, _pair(image_shape), options, control))
    respond = _responder(model)
    shown, conditions, blank = _native.gratings(_display(image_shape, X, mean, model), options)
    at_rest = respond(np.array([blank]))[0]
    return Tuning(**_native.recorded_tuning(conditions, respond(shown), at_rest))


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
    display = _display(image_shape, None, mean)
    return _native.stimuli(display, probe, _inputs.seed(random_state)).reshape(-1, *display[0])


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
    display = _display(image_shape, None, mean)
    options = _grating_options(orientations, frequencies, phases, contrast)
    rows, conditions, blank = _native.gratings(display, options)
    orientation, frequency, phase = np.array(conditions)
    images = rows.reshape(-1, *display[0])
    return Gratings(images, orientation, frequency, phase, np.reshape(blank, display[0]))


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
    shown = _numbers("stimuli", stimuli)
    if shown.ndim == 0:
        raise ValueError("stimuli must have an axis for the trials")
    options = _inputs.encode({"lags": 1 if lags is None else lags, "ridge": ridge, "white": white})
    found = _native.reverse_correlate(
        _flat(shown), _responses(responses), options, _control(0, n_jobs, verbose)
    )
    weights = found.pop("fields")
    leading = weights.shape[: 1 if lags is None else 2]
    return Filters(weights.reshape(*leading, *shown.shape[1:]), **found)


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
    table = _responses(responses)

    def each_trial(name: str, given: ArrayLike) -> list[float]:
        values = _numbers(name, given)
        return list((values.ravel() if values.ndim else np.full(len(table), values)).tolist())

    named = {"orientation": orientation, "frequency": frequency, "phase": phase}
    conditions = [each_trial(*item) for item in named.items()]
    at_rest = _numbers("baseline", baseline).ravel()
    return Tuning(**_native.recorded_tuning(conditions, table, at_rest))


def _numbers(name: str, values: Any) -> Array:
    if hasattr(values, "toarray"):
        values = values.toarray()
    array = np.asarray(_inputs.unmasked(values))
    if array.dtype.kind == "O" and hasattr(values, "to_numpy"):
        array = values.to_numpy(np.float64, na_value=np.nan)
    if array.dtype.kind not in "biuf":
        kind = type(values).__name__ if array.dtype.kind == "O" else array.dtype
        raise ValueError(f"{name} must be an array of real numbers, not {kind}")
    return _inputs.borrowable(array.astype(np.float64, copy=False))


def _flat(array: Array) -> Array:
    return array.reshape(len(array), math.prod(array.shape[1:]))


def _responses(values: Any) -> Array:
    array = _numbers("responses", values)
    if array.ndim not in (1, 2):
        raise ValueError(f"responses must have the shape (trials, units), not {array.shape}")
    return _flat(array)


def _pair(image_shape: Any) -> tuple[int, int] | None:
    if image_shape is None:
        return None
    if np.shape(image_shape) != (2,):
        raise ValueError(f"image_shape must be a height and a width, not {image_shape!r}")
    return _inputs.whole("a height", image_shape[0]), _inputs.whole("a width", image_shape[1])


def _shape(columns: int, image_shape: Shape | None) -> tuple[int, int]:
    height, width = _native.picture_shape(columns, _pair(image_shape))
    return height, width


def _control(
    random_state: RandomState, n_jobs: int | None, verbose: bool
) -> tuple[int, int | None, bool]:
    return _inputs.seed(random_state), _inputs.threads(n_jobs), bool(verbose)


def _grating_options(orientations: Any, frequencies: Any, phases: Any, contrast: Any) -> str:
    grid = {"orientations": orientations, "frequencies": frequencies, "phases": phases}
    return _inputs.encode({**grid, "contrast": contrast})


def _by_unit(pictures: Array, planes: int) -> Array:
    return pictures if planes == 1 else pictures.reshape(-1, planes, *pictures.shape[1:])


def _native_model(model: Any, X: Any = None, mean: Any = None) -> _native.Model | None:
    """What is under a Barlow estimator."""
    # These imports take a second, which fitting Gabors need not wait for.
    from sklearn.utils.validation import check_is_fitted

    from barlow._base import Estimator

    if not isinstance(model, Estimator):
        return None
    check_is_fitted(model)
    if X is not None or mean is not None:
        raise ValueError("a Barlow model knows its data's mean and spread; leave out X and mean")
    return model._model


def _generative_rows(model: Any) -> Array | None:
    for name in ("mixing_", "components_", "dictionary"):
        if hasattr(model, name):
            rows = _numbers(name, getattr(model, name))
            return _flat(rows.T if name == "mixing_" else rows)
    return None


def _responder(model: Any) -> Callable[[Array], Array]:
    transform = getattr(model, "transform", model)
    if not callable(transform):
        raise TypeError(f"{type(model).__name__} has no transform, and is not a function")

    def of_batch(rows: Array) -> Array:
        # A copy, since a model may work in place.
        responses = _responses(transform(rows.copy()))
        if len(responses) != len(rows):
            raise ValueError(f"the model gave {len(responses)} responses to {len(rows)} stimuli")
        return responses

    return lambda rows: np.concatenate(
        [of_batch(rows[start : start + _BATCH_ROWS]) for start in range(0, len(rows), _BATCH_ROWS)]
    )


def _display(
    image_shape: Shape | None, X: Any, mean: Any, model: Any = None
) -> tuple[tuple[int, int], Array | None, list[float] | None]:
    """The shape, typical rows and mean for the stimuli of a model that is not Barlow's."""
    rows, columns = None, getattr(model, "n_features_in_", None)
    if X is not None:
        data = _numbers("X", X)
        if data.ndim not in (2, 3) or data.size == 0:
            raise ValueError(f"X must be a table or a stack of images, not of shape {data.shape}")
        rows = _flat(data)
        columns = rows.shape[1]
        image_shape = data.shape[1:] if image_shape is None and data.ndim == 3 else image_shape
    elif mean is None:
        mean = getattr(model, "mean_", None)
    if columns is None and (generative := _generative_rows(model)) is not None:
        columns = generative.shape[1]
    shape = _pair(image_shape) if columns is None else _shape(columns, image_shape)
    if shape is None:
        raise ValueError(
            "image_shape is needed, as the model does not say how many values it takes"
        )
    return shape, rows, None if mean is None else _numbers("mean", mean).ravel().tolist()
