"""Python's values, in the forms that the native module takes."""

import importlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Path: TypeAlias = str | os.PathLike[str]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None

# Infinities are left for the native module, which says where they are.
ARRAY_RULES: dict[str, Any] = {
    "dtype": [np.float64, np.float32, np.uint8, np.uint16, np.int16],
    "ensure_all_finite": False,
}


@dataclass(frozen=True)
class Input:
    """Tables, or images."""

    arrays: list[NDArray[Any]]
    are_images: bool
    names: list[str] | None = None
    weights: list[float] | None = None


def _sklearn() -> Any:
    """Its utilities. They take a second to import, which reading a file need not wait for."""
    return importlib.import_module("sklearn.utils")


def are_images(X: Any) -> bool:
    """Whether `X` is a stack or a list of images."""
    if isinstance(X, list | tuple):
        return len(X) > 0 and np.ndim(X[0]) >= 2
    return getattr(X, "ndim", 0) >= 3


def is_plain(X: Any) -> bool:
    """Whether `X` is a table that scikit-learn's checks would pass as it is."""
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size > 0
        and X.dtype in (np.float64, np.float32)
        and X.flags.aligned
    )


def _is_several(X: Any) -> bool:
    """Whether `X` is a list of whole images or recordings, rather than of rows."""
    return isinstance(X, list | tuple) and (
        are_images(X) or (len(X) > 0 and isinstance(X[0], np.ndarray))
    )


def column_names(X: Any) -> list[str] | None:
    """The labels of a DataFrame's columns as text, unless they are only their places."""
    labels = list(getattr(X, "columns", []))
    return None if labels == list(range(len(labels))) else [str(label) for label in labels]


def signals(X: Any, in_time_alone: bool = False) -> Input:
    """Images, video or recordings. With `in_time_alone`, a list of tables holds recordings."""
    parts = X if _is_several(X) else [X]
    arrays = [
        borrowable(
            _sklearn().check_array(unmasked(part), ensure_2d=False, allow_nd=True, **ARRAY_RULES)
        )
        for part in parts
    ]
    if not are_images(X) or (in_time_alone and parts is X and arrays[0].ndim == 2):
        return Input(
            [array.reshape(len(array), -1) for array in arrays], False, column_names(parts[0])
        )
    if parts is X:
        # In a list, three channels are colours however small the image is.
        arrays = [array[None] if array.shape[2:] == (3,) else array for array in arrays]
    return Input(arrays, True)


def in_form_of(X: Any, wholes: list[NDArray[np.float64]]) -> Any:
    """Arrays of frame, height, width and channel, with the axes and listing of `X`."""

    def shaped(whole: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
        if whole.size == math.prod(shape):
            return whole.reshape(shape)
        # Columns have been left out.
        return whole[0, :, :, 0]

    if len(wholes) == 1 and not (_is_several(X) and len(X) == 1 and wholes[0].shape[1] > 1):
        return shaped(wholes[0], np.shape(X))
    return [shaped(whole, np.shape(part)) for whole, part in zip(wholes, X, strict=True)]


def unmasked(X: Any) -> Any:
    """`X`, with the masked values of a masked array as NaN."""
    return np.where(X.mask, np.nan, X.data) if isinstance(X, np.ma.MaskedArray) else X


def borrowable(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself, unless it is misaligned in memory, as a field of a record can be."""
    return np.require(array, requirements="A")


def matrix(X: Any) -> NDArray[Any]:
    """A 2-D array of numbers."""
    return borrowable(_sklearn().check_array(unmasked(X), **ARRAY_RULES))


def weights(sample_weight: Any) -> list[float] | None:
    """One weight for each row."""
    if sample_weight is None:
        return None
    array = np.asarray(sample_weight, dtype=np.float64)
    if array.ndim != 1:
        raise ValueError(f"sample_weight must have one axis, not shape {array.shape}")
    return list(array.tolist())


def encode(options: Mapping[str, Any]) -> str:
    """Options as JSON. What JSON cannot hold goes as text, to be refused by name."""

    def plain(value: Any) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, Sequence) and not isinstance(value, str):
            return [plain(item) for item in value]
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps({name: plain(value) for name, value in options.items()}, default=repr)


def whole(name: str, value: Any) -> int:
    """A count or a seed."""
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**64:
        raise ValueError(f"{name} must be a whole number from 0 to 2**64 - 1, not {value!r}")
    return int(value)


def seed(random_state: RandomState) -> int:
    """An integer is the seed itself, as on the command line; anything else supplies one."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(_sklearn().check_random_state(random_state).randint(2**32, dtype=np.int64))
    return whole("random_state", random_state)


def threads(n_jobs: int | None) -> int | None:
    """Negative numbers count back from all cores, as in joblib."""
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + int(n_jobs))
