"""Reading data files and model files."""

import json
from collections.abc import Sequence

from barlow import _native
from barlow._base import Estimator
from barlow._estimators import CLASSES
from barlow._inputs import Floats, Path


def load(path: Path) -> Estimator:
    """The fitted model in a model file. Loading runs no code from the file."""
    model = _native.Model.load(path)
    return CLASSES[json.loads(model.header())["model"]]._around(model)


def read(
    path: Path, *, columns: Sequence[str | int] | None = None, header: bool | None = None
) -> Floats:
    """A .npy, CSV or image file as an array of its stored values. Colour becomes grey.

    For a CSV file, `columns` picks columns by name or counting from 1, and `header` says whether
    the first row holds names.
    """
    chosen = [columns] if isinstance(columns, str) else columns
    return _native.read(path, None if chosen is None else [str(name) for name in chosen], header)
