"""Cutting images, video and sound into rows, and putting them back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barlow import _inputs, _native
from barlow._inputs import Floats, Input, RandomState


def _cutting(X: Any, size: int | None, window: int | None, stride: int | None) -> tuple[Input, str]:
    if size is None and window is None:
        raise ValueError("give a size for patches, a window for time steps, or both")
    data = _inputs.signals(X, in_time_alone=size is None)
    if size is not None:
        data = Input(data.arrays, are_images=True)
    options = {"patch": size, "window": window, "stride": stride, "colour": data.are_images}
    return data, _inputs.encode(options)


def patches(
    X: ArrayLike,
    size: int | None = None,
    *,
    window: int | None = None,
    stride: int | None = None,
    n: int | None = None,
    random_state: RandomState = None,
) -> Floats:
    """Square patches of images, runs of time steps, or both at once, with a row for each.

    Parameters
    ----------
    X : array, or list of arrays
        With `size`: an image, a stack or video with its frames first, or a list of images. Colours
        lie along the last axis, and are kept. With only `window`: a recording of time by channels,
        or a list of them.
    size : int
        Pixels on a side.
    window : int
        Time steps.
    stride : int
        The step between rows; by default they tile `X`. Along each axis the last one is moved back
        to end at the edge, so that `assemble` can remake all of `X`.
    n : int
        Draw this many at random from all positions instead.

    Returns
    -------
    ndarray
        Each row is a flattened array of shape (window, size, size, channels).
    """
    random = None if n is None else (_inputs.whole("n", n), _inputs.seed(random_state))
    return _native.patches(*_cutting(X, size, window, stride), random)


def assemble(
    rows: ArrayLike,
    like: ArrayLike,
    size: int | None = None,
    *,
    window: int | None = None,
    stride: int | None = None,
) -> Any:
    """The inverse of `patches`: the whole that has these `rows`, in the form of `like`.

    Where rows overlap it takes their mean, so unchanged rows give back `like` exactly.
    """
    table = _inputs.matrix(rows).astype(np.float64, copy=False)
    return _inputs.in_form_of(like, _native.assemble(table, *_cutting(like, size, window, stride)))
