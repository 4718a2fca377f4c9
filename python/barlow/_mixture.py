"""What is particular to k-means, Gaussian mixtures and the maps."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from barlow._base import Density
from barlow._inputs import Floats, Input

Self = TypeVar("Self", bound="Clustering")


class Clustering(Density):
    """A model whose hidden cause is one of several clusters."""

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Each row's cluster, counting from 0."""
        data = self._input(X)
        return self._model.predict(data, self._control())[0]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's posterior over the clusters."""
        return self.infer(X).mean[0]

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.int32]:
        """Learn from `X`, and return each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Any]:
        """New rows in random order, and the cluster of each."""
        rows, (causes,) = super().sample(n_samples)
        return rows, causes.argmax(axis=1)


class Labelling(Clustering):
    """One that keeps the clusters of its training rows."""

    def _label(self, data: Input) -> None:
        known = self._model.training_labels()
        self.labels_ = self._model.predict(data, self._control())[0] if known is None else known


class KMeansBase(Labelling):
    """
    `transform` gives the distance to each centre, over a row's observed values. For `sample`,
    `impute` and `score_samples`, the clusters are a mixture with one pooled variance.

    Attributes
    ----------
    cluster_centers_, components_ : ndarray of shape (n_clusters, n_features_in_)
        The centres.
    labels_ : ndarray
        The cluster of each training row.
    inertia_ : float
        The weighted sum of their squared distances from their centres.
    weights_, noise_variance_
        The clusters' shares of the rows, and their pooled variance.
    """

    init: Any

    @classmethod
    def from_parameters(
        cls: type[Self], cluster_centers: ArrayLike, noise_variance: float = 1.0
    ) -> Self:
        """Fitted k-means from its centres."""
        return cls._given({}, cluster_centers=cluster_centers, noise_variance=noise_variance)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The inertia of `X`, negated, as in scikit-learn."""
        data = self._input(X, sample_weight)
        distances = self._model.predict(data, self._control())[1]
        return -float(distances.sum() if data.weights is None else distances @ data.weights)

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | ({} if isinstance(self.init, str) else {"init": "k-means++"})

    def _start(self, data: Input) -> dict[str, Any]:
        if callable(self.init):
            state = check_random_state(self.random_state)
            return {
                "cluster_centers": self.init(data.arrays[0], self.n_clusters, random_state=state)
            }
        return {"cluster_centers": None if isinstance(self.init, str) else self.init}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags


class GaussianMixtureBase(Clustering):
    """
    `transform` gives the responsibilities.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : ndarray
        As in scikit-learn; `"shared_diag"` has one variance for each column. With `whiten` or
        `remove_mean`, each covariance is a full matrix. A constant column has zeros.
    components_ : ndarray
        The means.
    lower_bound_, lower_bounds_
        The log-likelihood per row before the last pass, and before each.
    """

    covariance_type: str
    covariances_: Floats

    @classmethod
    def from_parameters(
        cls: type[Self],
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str = "full",
    ) -> Self:
        """A fitted mixture from arrays in scikit-learn's shapes."""
        return cls._given(
            {"covariance_type": covariance_type},
            weights=weights,
            means=means,
            covariances=covariances,
        )

    def condition(self, row: ArrayLike) -> "GaussianMixtureBase":
        """The mixture that the NaNs in one row follow, given its other values."""
        check_is_fitted(self)
        given = self._model.condition(np.array(row, np.float64).ravel())
        mixture: GaussianMixtureBase = self._given({}, **given).set_params(
            random_state=self.random_state
        )
        return mixture

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's responsibilities."""
        data = self._input(X)
        return self._model.transform(data, self._control())

    @property
    def precisions_cholesky_(self) -> Floats:
        """Upper-triangular roots of the precisions."""
        if not self._has_matrices:
            return np.sqrt(self.precisions_)
        varies = np.diagonal(self.covariances_, 0, -2, -1)[..., None, :] > 0
        filled = self.covariances_ + np.eye(self.n_features_in_) * ~varies
        roots: Floats = np.triu(np.linalg.inv(np.linalg.cholesky(filled)).swapaxes(-1, -2)) * varies
        return roots

    @property
    def precisions_(self) -> Floats:
        """The inverses of the covariances."""
        if self._has_matrices:
            roots = self.precisions_cholesky_
            return roots @ roots.swapaxes(-1, -2)
        return 1 / np.where(self.covariances_ > 0, self.covariances_, np.inf)

    @property
    def _has_matrices(self) -> bool:
        return bool(
            self.covariances_.ndim == 3 or self._fitted_options["covariance_type"] == "tied"
        )

    def _publish(self, parameters: Mapping[str, Floats]) -> None:
        super()._publish(parameters)
        self.lower_bounds_ = self.history_.tolist()
        self.lower_bound_ = self.lower_bounds_[-1] if self.lower_bounds_ else np.nan

    def _start(self, data: Input) -> dict[str, Any]:
        if self.warm_start and self.__sklearn_is_fitted__():
            return {
                "weights": self.weights_,
                "means": self.means_,
                "covariances": self.covariances_,
            }
        start = {"weights": self.weights_init, "means": self.means_init}
        if self.precisions_init is not None:
            invert = np.linalg.inv if self.covariance_type in ("full", "tied") else np.reciprocal
            start["covariances"] = invert(np.asarray(self.precisions_init, np.float64))
        return start

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        return tags


class MapBase(Labelling):
    """
    `transform` gives each row's place on the sheet, as a row and a column counting from 0, and
    `predict` its nearest unit. Units are numbered row by row.

    Attributes
    ----------
    prototypes_, components_ : ndarray of shape (units, n_features_in_)
        Each unit's point in the data's space.
    places_ : ndarray of shape (units, len(shape))
        Each unit's place on the sheet.
    labels_ : ndarray
        The nearest unit to each training row.
    weights_, noise_variance_
        The mixture that `sample`, `impute` and `score_samples` use.
    """

    places_: Floats

    @classmethod
    def from_parameters(
        cls: type[Self],
        prototypes: ArrayLike,
        shape: int | Sequence[int],
        noise_variance: float = 1.0,
    ) -> Self:
        """A fitted map from its prototypes, a row each."""
        return cls._given({"shape": shape}, prototypes=prototypes, noise_variance=noise_variance)

    @property
    def _n_features_out(self) -> int:
        return int(self.places_.shape[1])
