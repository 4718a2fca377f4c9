"""The steerable pyramid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from barlow import _inputs, _native
from barlow.analysis._common import Array, Auto, control_of, numbers


@dataclass(frozen=True, eq=False)
class Pyramid:
    """An image, split by scale and orientation. For a film, every array has frames first.

    The arrays may be changed in place before `reconstruct`.

    Attributes
    ----------
    highpass : ndarray of shape (height, width)
        The detail that is finer than any band.
    bands : list of ndarray of shape (orientations, rows, columns)
        One for each scale, finest first. Each scale halves the sides, rounding up.
    lowpass : ndarray
        What is coarser than any band, the mean included.
    """

    highpass: Array
    bands: list[Array]
    lowpass: Array

    @property
    def orientations(self) -> Array:
        """The direction across the stripes that each band prefers. Upright stripes have 0."""
        return np.linspace(0, np.pi, self.bands[0].shape[-3], endpoint=False, dtype=np.float64)

    @property
    def frequencies(self) -> Array:
        """The frequency that each scale prefers, in cycles a pixel of the image."""
        return 0.25 / 2.0 ** np.arange(len(self.bands))

    def reconstruct(self, *, n_jobs: int | None = None) -> Array:
        """The image or film that has these responses."""
        control = control_of(0, n_jobs, False)
        high, low = numbers("highpass", self.highpass), numbers("lowpass", self.lowpass)
        bands = [numbers("bands", scale) for scale in self.bands]
        if high.ndim not in (2, 3) or any(
            part.ndim != high.ndim + extra or part.shape[: high.ndim - 2] != high.shape[:-2]
            for part, extra in [(low, 0), *((scale, 1) for scale in bands)]
        ):
            shapes = [part.shape for part in (high, *bands, low)]
            raise ValueError(f"arrays of the shapes {shapes} do not make a pyramid")
        if high.ndim == 2:
            return _native.reconstruct(high, bands, low, control)
        frames = zip(high, low, *bands, strict=True)
        return np.stack([_native.reconstruct(a, list(rest), b, control) for a, b, *rest in frames])

    def steer(self, scale: int, orientation: float) -> Array:
        """The response of `bands[scale]`'s filter, turned to any `orientation` in radians."""
        bands = numbers("bands", self.bands[scale])
        if bands.ndim == 3:
            return _native.steer(bands, orientation)
        return np.stack([_native.steer(frame, orientation) for frame in bands])

    def __repr__(self) -> str:
        return f"Pyramid(bands of the shapes {[np.shape(scale) for scale in self.bands]})"


def steerable_pyramid(
    image: ArrayLike,
    scales: int | Auto = "auto",
    orientations: int = 4,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Pyramid:
    """Split a grey image, or each frame of a film, by scale and orientation.

    The image is taken to wrap around at its edges. Any size from 8 x 8 up inverts exactly. For even
    sizes, this is pyrtools' `SteerablePyramidFreq(image, height=scales, order=orientations - 1)`.

    Parameters
    ----------
    image : array-like of shape (height, width) or (frames, height, width)
    scales : int
        Octaves of oriented bands. Auto means as many as leave the coarsest 8 pixels a side.
    orientations : int
        Bands at each scale, from 1 to 16.
    """
    values = numbers("image", image)
    if values.ndim not in (2, 3) or (values.ndim == 3 and values.shape[2] in (3, 4)):
        raise ValueError(
            "image must be grey, with the shape (height, width) or (frames, height, width), "
            f"not {values.shape}; average any colours, or filter each alone"
        )
    options = _inputs.encode({"scales": scales, "orientations": orientations})
    control = control_of(0, n_jobs, verbose)
    if values.ndim == 2:
        return Pyramid(*_native.pyramids(values[None], options, control)[0])
    high, bands, low = zip(*_native.pyramids(values, options, control), strict=True)
    by_scale = [np.stack(scale) for scale in zip(*bands, strict=True)]
    return Pyramid(np.stack(high), by_scale, np.stack(low))
