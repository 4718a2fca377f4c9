"""Arguments and results, as every analysis takes and gives them."""

import dataclasses
import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from barlow import _files, _inputs, _native
from barlow._inputs import Path, RandomState

Array: TypeAlias = NDArray[np.float64]
Auto: TypeAlias = Literal["auto"]
Shape: TypeAlias = Sequence[int]


@dataclass(frozen=True, eq=False)
class Summary:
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


def numbers(name: str, values: Any) -> Array:
    if hasattr(values, "toarray"):
        values = values.toarray()
    array = np.asarray(_inputs.unmasked(values))
    if array.dtype.kind == "O" and hasattr(values, "to_numpy"):
        array = values.to_numpy(np.float64, na_value=np.nan)
    if array.dtype.kind not in "biuf":
        kind = type(values).__name__ if array.dtype.kind == "O" else array.dtype
        raise ValueError(f"{name} must be an array of real numbers, not {kind}")
    return _inputs.borrowable(array.astype(np.float64, copy=False))


def flat(array: Array) -> Array:
    return array.reshape(len(array), math.prod(array.shape[1:]))


def response_table(values: Any) -> Array:
    array = numbers("responses", values)
    if array.ndim not in (1, 2):
        raise ValueError(f"responses must have the shape (trials, units), not {array.shape}")
    return flat(array)


def pair(image_shape: Any) -> tuple[int, int] | None:
    if image_shape is None:
        return None
    if np.shape(image_shape) != (2,):
        raise ValueError(f"image_shape must be a height and a width, not {image_shape!r}")
    return _inputs.whole("a height", image_shape[0]), _inputs.whole("a width", image_shape[1])


def picture_shape(columns: int, image_shape: Shape | None) -> tuple[int, int]:
    height, width = _native.picture_shape(columns, pair(image_shape))
    return height, width


def control_of(
    random_state: RandomState, n_jobs: int | None, verbose: bool
) -> tuple[int, int | None, bool]:
    return _inputs.seed(random_state), _inputs.threads(n_jobs), bool(verbose)


def framed(page: str) -> str:
    """A report, as a notebook shows it."""
    escaped = html.escape(page)
    return f'<iframe sandbox style="width:100%;height:640px;border:0" srcdoc="{escaped}"></iframe>'
