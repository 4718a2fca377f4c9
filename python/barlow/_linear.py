"""What is particular to principal components and factor analysis."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from barlow._base import Density
from barlow._inputs import Floats, Input

Self = TypeVar("Self", bound="Linear")


class Linear(Density):
    """A linear Gaussian model."""

    def fit_covariance(self: Self, covariance: ArrayLike, n_samples: int) -> Self:
        """Learn from a covariance or correlation matrix of `n_samples` rows. The mean is zero."""
        before: int | None = self.covariance_rows
        self.covariance_rows: int | None = n_samples
        try:
            return self.fit(covariance)
        finally:
            self.covariance_rows = before

    def get_covariance(self) -> Floats:
        """The covariance of the data under the model."""
        check_is_fitted(self)
        return self._model.covariance()

    def get_precision(self) -> Floats:
        """Its inverse, with zeros for a constant column."""
        covariance = self.get_covariance()
        varies = np.diag(covariance) > 0
        precision: Floats = np.linalg.inv(covariance + np.diag(~varies)) * varies
        return precision


class PCABase(Linear):
    """
    `transform` projects onto the components; `infer` gives the posterior of probabilistic PCA.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, singular_values_, mean_
        As in scikit-learn.
    n_components_, n_samples_ : int
        The components kept, and the rows seen.
    noise_variance_ : float
        The mean variance of all the directions left out.
    recognition_, posterior_covariance_ : ndarray
        The weights from the data less its mean to the posterior mean, and the posterior covariance.
    """

    n_components: Any

    @classmethod
    def from_parameters(
        cls: type[Self],
        components: ArrayLike,
        explained_variance: ArrayLike,
        noise_variance: float = 0.0,
        mean: ArrayLike | None = None,
    ) -> Self:
        """Fitted PCA from orthonormal components, a row each."""
        return cls._given(
            {},
            components=components,
            explained_variance=explained_variance,
            noise_variance=noise_variance,
            mean=mean,
        )

    def _settings(self) -> dict[str, Any]:
        settings, count = super()._settings(), self.n_components
        if isinstance(count, float | np.floating) and 0 < count < 1:
            return settings | {"n_components": None, "keep_variance": count}
        return settings | {"n_components": None, "mle": True} if count == "mle" else settings

    def _publish(self, parameters: Mapping[str, Floats]) -> None:
        super()._publish(parameters)
        self.n_components_, self.n_samples_ = (
            int(parameters[name]) for name in ("n_components", "n_samples")
        )


class FactorAnalysisBase(Linear):
    """
    Attributes
    ----------
    components_, noise_variance_, mean_, loglike_
        As in scikit-learn. After an oblique rotation, `components_` is the pattern.
    loadings_ : ndarray of shape (n_components, n_features_in_)
        The components for standardised columns.
    communalities_, uniquenesses_ : ndarray
        The shares of each column's variance that the factors and its noise explain.
    heywood_ : ndarray of bool
        The columns whose uniqueness is under 0.005.
    factor_correlation_ : ndarray
        The identity, unless the rotation is oblique.
    recognition_, posterior_covariance_ : ndarray
        The weights from the data less its mean to the posterior mean, and the posterior covariance.
    chi_square_, degrees_of_freedom_, p_value_ : float
        The test that these factors are enough. It is NaN where there is nothing to test.
    """

    @classmethod
    def from_parameters(
        cls: type[Self],
        components: ArrayLike,
        noise_variance: ArrayLike,
        mean: ArrayLike | None = None,
    ) -> Self:
        """A fitted factor analysis from its loadings, with a row for each factor."""
        return cls._given({}, components=components, noise_variance=noise_variance, mean=mean)

    def _start(self, data: Input) -> dict[str, Any]:
        return {"noise_variance": self.noise_variance_init}

    def _publish(self, parameters: Mapping[str, Floats]) -> None:
        super()._publish(parameters)
        self.heywood_ = parameters["heywood"] > 0
        self.loglike_ = (self.history_ * parameters["n_samples"]).tolist()
