"""Learn the hidden causes of data with generative models."""

import importlib
from typing import TYPE_CHECKING, Any

from barlow._native import VERSION as __version__

__all__ = [
    "ICA",
    "PCA",
    "BoltzmannMachine",
    "ElasticMap",
    "FactorAnalysis",
    "GaussianMixture",
    "GenerativeTopographicMap",
    "HelmholtzMachine",
    "KMeans",
    "Likelihood",
    "LogisticBeliefNet",
    "Posterior",
    "RectifiedGaussianNet",
    "ScaleMixture",
    "SelfOrganizingMap",
    "SparseCoding",
    "VarianceHierarchy",
    "__version__",
    "analysis",
    "assemble",
    "datasets",
    "load",
    "patches",
    "read",
    "show",
    "write",
]

if TYPE_CHECKING:
    from barlow import analysis, datasets
    from barlow._base import Likelihood, Posterior
    from barlow._estimators import (
        ICA,
        PCA,
        BoltzmannMachine,
        ElasticMap,
        FactorAnalysis,
        GaussianMixture,
        GenerativeTopographicMap,
        HelmholtzMachine,
        KMeans,
        LogisticBeliefNet,
        RectifiedGaussianNet,
        ScaleMixture,
        SelfOrganizingMap,
        SparseCoding,
        VarianceHierarchy,
    )
    from barlow._files import read, show, write
    from barlow._loading import load
    from barlow._patches import assemble, patches
else:
    # Importing scikit-learn takes a second, which the `barlow` command need not wait for.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'barlow' has no attribute {name!r}")
        if name in ("analysis", "datasets"):
            return importlib.import_module(f"barlow.{name}")
        homes = {
            "Likelihood": "_base",
            "Posterior": "_base",
            "assemble": "_patches",
            "patches": "_patches",
            "load": "_loading",
        }
        home = homes.get(name, "_files" if name.islower() else "_estimators")
        return getattr(importlib.import_module(f"barlow.{home}"), name)

    def __dir__() -> list[str]:
        return __all__
