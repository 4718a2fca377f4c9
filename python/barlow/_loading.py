"""Opening model files."""

import json

from barlow import _native
from barlow._base import Estimator
from barlow._estimators import CLASSES
from barlow._inputs import Path


def load(path: Path) -> Estimator:
    """The fitted model in a model file. Loading runs no code from the file."""
    model = _native.Model.load(path)
    return CLASSES[json.loads(model.header())["model"]]._around(model)
