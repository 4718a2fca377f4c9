"""What is particular to scale mixtures and the variance hierarchy."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barlow._base import Density
from barlow._inputs import Floats, Input
from barlow._sparse import Sources

Self = TypeVar("Self", bound=Density)


class ScaleMixtureBase(Density):
    """
    A component's hidden unit is the scale `lambda` if it made the row, and otherwise zero. So with
    one component, `transform` and `infer` give the posterior of the scale.

    Attributes
    ----------
    weights_, means_, covariances_ : ndarray
        For each component. The covariance is that at a scale of one: SciPy's `shape`.
    degrees_of_freedom_ : ndarray
        For the student prior.
    log_scale_sd_ : ndarray
        For the log-normal prior: the standard deviation of `ln(lambda)`, whose mean is zero.
    scale_values_, scale_weights_ : ndarray of shape (n_components, n_scales)
        For the discrete prior.
    """

    @classmethod
    def from_parameters(
        cls: type[Self],
        means: ArrayLike,
        covariances: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        degrees_of_freedom: ArrayLike | None = None,
        log_scale_sd: ArrayLike | None = None,
        scale_values: ArrayLike | None = None,
        scale_weights: ArrayLike | None = None,
    ) -> Self:
        """A fitted scale mixture. Give the parameters of one scale prior, for each or for all."""
        count = len(np.atleast_2d(means))
        priors = {
            "student": degrees_of_freedom,
            "log_normal": log_scale_sd,
            "discrete": scale_values,
        }
        given = [name for name, value in priors.items() if value is not None]
        if len(given) != 1:
            raise ValueError("give one of degrees_of_freedom, log_scale_sd and scale_values")

        def for_each(value: Any, axes: int) -> Any:
            return (
                np.repeat([value], count, axis=0)
                if value is not None and np.ndim(value) < axes
                else value
            )

        return cls._given(
            {"scale_prior": given[0]},
            means=np.atleast_2d(means),
            covariances=for_each(covariances, 3),
            weights=np.full(count, 1 / count) if weights is None else weights,
            degrees_of_freedom=for_each(degrees_of_freedom, 1),
            log_scale_sd=for_each(log_scale_sd, 1),
            scale_values=for_each(scale_values, 2),
            scale_weights=for_each(scale_weights, 2),
        )

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability that each component made each row."""
        return self.infer(X).active[0]

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """Each row's most probable component."""
        labels: NDArray[np.intp] = self.predict_proba(X).argmax(axis=1)
        return labels


class VarianceHierarchyBase(Sources):
    """
    `transform` gives the features' coefficients. `infer` gives those and then the multipliers.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features_in_)
        The features. They have unit length, after any whitening.
    multipliers_ : ndarray of shape (n_multipliers, n_components)
        What each multiplier adds to the coefficients' log variances, strongest first.
    biases_ : ndarray
        The log variances where every multiplier is zero.
    persistence_ : ndarray
        Each multiplier's correlation from one row to the next. Zero unless `temporal`.
    mean_, noise_variance_
        The mean row, and the variance that the features leave in each column.
    """

    components_init: ArrayLike | None

    @classmethod
    def from_parameters(
        cls: type[Self],
        components: ArrayLike,
        multipliers: ArrayLike,
        noise_variance: float,
        *,
        biases: ArrayLike | None = None,
        mean: ArrayLike | None = None,
        persistence: ArrayLike | None = None,
        **options: Any,
    ) -> Self:
        """A fitted hierarchy. With `persistence`, rows follow each other in time."""
        return cls._given(
            options,
            components=components,
            multipliers=multipliers,
            noise_variance=noise_variance,
            biases=biases,
            mean=mean,
            persistence=persistence,
        )

    def _start(self, data: Input) -> dict[str, Any]:
        return {"components": self.components_init}
