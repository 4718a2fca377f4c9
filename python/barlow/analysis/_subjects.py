"""Models that are shown stimuli: Barlow's, others' and plain functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from barlow import _native
from barlow.analysis._common import Array, Shape, flat, numbers, pair, picture_shape, response_table

_BATCH_ROWS = 4096


def native_model(model: Any, X: Any = None, mean: Any = None) -> _native.Model | None:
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


def generative_rows(model: Any) -> Array | None:
    for name in ("mixing_", "components_", "dictionary"):
        if hasattr(model, name):
            rows = numbers(name, getattr(model, name))
            return flat(rows.T if name == "mixing_" else rows)
    return None


def responder(model: Any) -> Callable[[Array], Array]:
    transform = getattr(model, "transform", model)
    if not callable(transform):
        raise TypeError(f"{type(model).__name__} has no transform, and is not a function")

    def of_batch(rows: Array) -> Array:
        # A copy, since a model may work in place.
        responses = response_table(transform(rows.copy()))
        if len(responses) != len(rows):
            raise ValueError(f"the model gave {len(responses)} responses to {len(rows)} stimuli")
        return responses

    return lambda rows: np.concatenate(
        [of_batch(rows[start : start + _BATCH_ROWS]) for start in range(0, len(rows), _BATCH_ROWS)]
    )


def display_of(
    image_shape: Shape | None, X: Any, mean: Any, model: Any = None
) -> tuple[tuple[int, int], Array | None, list[float] | None]:
    """The shape, typical rows and mean for the stimuli of a model that is not Barlow's."""
    rows, columns = None, getattr(model, "n_features_in_", None)
    if X is not None:
        data = numbers("X", X)
        if data.ndim not in (2, 3) or data.size == 0:
            raise ValueError(f"X must be a table or a stack of images, not of shape {data.shape}")
        rows = flat(data)
        columns = rows.shape[1]
        image_shape = data.shape[1:] if image_shape is None and data.ndim == 3 else image_shape
    elif mean is None:
        mean = getattr(model, "mean_", None)
    if columns is None and (generative := generative_rows(model)) is not None:
        columns = generative.shape[1]
    shape = pair(image_shape) if columns is None else picture_shape(columns, image_shape)
    if shape is None:
        raise ValueError(
            "image_shape is needed, as the model does not say how many values it takes"
        )
    return shape, rows, None if mean is None else numbers("mean", mean).ravel().tolist()
