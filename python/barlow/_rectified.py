"""What is particular to the rectified net."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from numpy.typing import ArrayLike

from barlow._base import Estimator
from barlow._inputs import Floats

Self = TypeVar("Self", bound="RectifiedGaussianNetBase")


class RectifiedGaussianNetBase(Estimator):
    """
    Attributes
    ----------
    components_ : ndarray of shape (hidden[0], n_features_in_)
        What each unit of the lowest hidden layer adds to the data, in the data's own units.
    weights_, biases_, variances_ : list of ndarray
        The parameters of each layer, as `from_parameters` takes them.
    history_ : ndarray
        A lower bound on the log-likelihood at each pass, in nats per row.
    converged_ : bool
        Whether learning stopped because that bound had stopped rising.
    """

    @classmethod
    def from_parameters(
        cls: type[Self],
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        variances: Sequence[ArrayLike],
        units: str | Sequence[str] = "auto",
    ) -> Self:
        """A fitted net from arrays.

        Layer 0 is the data. `weights[l]` has shape (units in layer l + 1, units in layer l), and
        `biases` and `variances` have an array for every layer.
        """
        groups = {"weights": weights, "biases": biases, "variances": variances}
        return cls._given_layers({"units": units}, groups)

    def _publish(self, parameters: Mapping[str, Floats]) -> None:
        super()._publish({**parameters, "components": parameters["weights.0"]})
