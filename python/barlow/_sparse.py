"""What is particular to ICA and sparse coding."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from barlow import _inputs
from barlow._base import SampledDensity, _like
from barlow._inputs import Floats

Self = TypeVar("Self", bound="Sources")


class Sources(SampledDensity):
    """A model in which independent sources add up to the data."""

    def remove(self, X: ArrayLike, components: ArrayLike) -> Any:
        """`X` less what some components add to it. All else stays, gaps included.

        `components` are their numbers, counting from 0, or a mask with an entry for each.
        """
        data, chosen = self._input(X), np.atleast_1d(components)
        if chosen.dtype == bool:
            if chosen.shape != (len(self.components_),):
                raise ValueError(f"a mask of components must have {len(self.components_)} entries")
            chosen = np.flatnonzero(chosen)
        units = [_inputs.whole("each of components", unit) for unit in chosen.tolist()]
        return self._in_form_of(X, data, self._model.remove(data, units, self._control()))


class ICABase(Sources):
    """
    Sources have unit variance. They come strongest first, with their largest effect positive.

    Attributes
    ----------
    components_, mixing_, mean_
        As in scikit-learn's FastICA: the sources are `(X - mean_) @ components_.T`, and the data is
        `sources @ mixing_.T + mean_`. If overcomplete, `components_` is only the best linear guess.
    n_components_ : int
        The number of sources.
    scales_ : ndarray
        A source divided by its scale has the prior's standard density.
    light_tailed_ : ndarray of bool
        The sources that have the light-tailed prior.
    stability_ : ndarray or None
        With `n_init` above 1, each source's mean correlation with its match from the other starts.
    """

    @classmethod
    def from_parameters(
        cls: type[Self], mixing: ArrayLike, mean: ArrayLike | None = None, **options: Any
    ) -> Self:
        """Fitted ICA from a mixing matrix with a column for each source, and at least one per row.

        The sources have the standard density of the `prior` among the options.
        """
        return cls._given(options, components=np.transpose(mixing), mean=mean)

    def _publish(self, parameters: Mapping[str, Floats]) -> None:
        self.stability_ = None
        super()._publish(parameters)
        self.light_tailed_ = parameters["light_tailed"] > 0
        self.n_components_ = len(self.components_)


class SparseCodingBase(Sources):
    """
    `transform` gives the `z` that minimises `|x - mean_ - z @ components_|^2 / 2 + alpha_ |z|_1`.
    `infer`, `impute`, `sample` and `score` use the model with `noise_variance_` and `scales_`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features_in_)
        The atoms, most used first. They have unit length, after any whitening.
    mean_ : ndarray
        What a code of zeros stands for.
    alpha_ : float
        The weight of the penalty.
    noise_variance_ : float
        The variance that the atoms leave in each column.
    scales_ : ndarray
        A code's value divided by its atom's scale has the prior's standard density.
    """

    @classmethod
    def from_parameters(
        cls: type[Self],
        components: ArrayLike,
        alpha: float | None = None,
        *,
        mean: ArrayLike | None = None,
        noise_variance: float = 1.0,
        **options: Any,
    ) -> Self:
        """A sparse code with these atoms, a row each and of any length.

        `alpha` is 1 unless it or `n_nonzero_coefs` is given. The scales are
        `noise_variance / alpha`, which makes the lasso the mode of the posterior.
        """
        return cls._given(
            {"alpha": alpha, **options},
            components=components,
            mean=mean,
            noise_variance=noise_variance,
        )

    def transform(self, X: ArrayLike) -> Floats:
        """The code of each row: its posterior's mode, or its mean if `inference` is variational."""
        codes: Floats = self.transform_sparse(X).toarray()
        return codes

    def transform_sparse(self, X: ArrayLike) -> Any:
        """The same codes as a `scipy.sparse.csr_array`, which takes far less memory."""
        data = self._input(X)
        values, units, starts = self._model.transform_sparse(data, self._control())
        index = np.int32 if len(units) < 2**31 else np.int64
        parts = _like(data, values), units.astype(index), starts.astype(index)
        return csr_array(parts, shape=(len(starts) - 1, len(self.components_)))
