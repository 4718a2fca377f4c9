"""Learn the hidden causes of data with generative models."""

from barlow import datasets
from barlow._base import Posterior
from barlow._estimators import RectifiedGaussianNet
from barlow._files import load, read
from barlow._native import VERSION as __version__

__all__ = ["Posterior", "RectifiedGaussianNet", "__version__", "datasets", "load", "read"]
