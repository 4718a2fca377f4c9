"""Gabor functions, fitted to fields."""

import dataclasses
from dataclasses import dataclass

from numpy.typing import ArrayLike

from barlow import _native
from barlow._inputs import Path
from barlow.analysis._common import (
    Array,
    Shape,
    Summary,
    control_of,
    framed,
    numbers,
    pair,
    picture_shape,
)


@dataclass(frozen=True, eq=False)
class Gabors(Summary):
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
        return framed(_native.gabor_report(None, "Fields", self.fields, self._values()))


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
    stack = numbers("fields", fields)
    if stack.ndim == 2 and image_shape is None and stack.shape[1] >= 36:
        height, width = picture_shape(stack.shape[1], None)
        if height > 1:
            raise ValueError(
                f"an array of shape {stack.shape} could be one field, or have one of "
                f"{height} x {width} in each row; say which with image_shape"
            )
    if stack.ndim == 2 and (image_shape is None or stack.shape == pair(image_shape)):
        stack = stack[None]
    elif stack.ndim == 2:
        stack = stack.reshape(len(stack), *picture_shape(stack.shape[1], image_shape))
    elif stack.ndim == 3 and pair(image_shape) not in (None, stack.shape[1:]):
        raise ValueError(f"image_shape differs from the fields' {stack.shape[1:]}")
    if stack.ndim != 3 or len(stack) == 0:
        raise ValueError(f"fields must have the shape (n, height, width), not {stack.shape}")
    columns, fitted = _native.fit_gabors(stack, control_of(0, n_jobs, verbose))
    return Gabors(**columns, fields=stack.copy(), fitted=fitted)
