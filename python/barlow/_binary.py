"""What is particular to Boltzmann machines, logistic nets and Helmholtz machines."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

from numpy.typing import ArrayLike

from barlow._base import SampledDensity
from barlow._inputs import Floats

Self = TypeVar("Self", bound="StackBase")
Layered = Sequence[ArrayLike]


class StackBase(SampledDensity):
    """Layers of binary units. Layer 0 is the data.

    The parameters are in the data's units, but leave out thresholds, logarithms, whitening, mean
    removal and constant Gaussian columns. Only a model file keeps a model that has those.
    """

    def _publish(self, parameters: Mapping[str, Floats]) -> None:
        for name in ("variances_", "lateral_", "recognition_variances_"):
            if hasattr(self, name):
                delattr(self, name)
        super()._publish(parameters)


class BoltzmannMachineBase(StackBase):
    """
    Attributes
    ----------
    components_ : ndarray of shape (hidden[0], n_features_in_)
        What each unit of the lowest hidden layer adds to the data's log-odds, or to Gaussian data.
    weights_, biases_, lateral_ : list of ndarray
        The parameters, laid out as for `from_parameters`. Only a full machine has `lateral_`.
    variances_ : ndarray
        Of the noise on Gaussian visible units.
    history_ : ndarray
        How well rows are redrawn from their causes at each pass. That is not the likelihood.
    """

    @classmethod
    def from_parameters(
        cls: type[Self],
        weights: Layered,
        biases: Layered,
        variances: ArrayLike | None = None,
        lateral: Sequence[ArrayLike | None] | None = None,
    ) -> Self:
        """A fitted machine from arrays.

        `weights[l]` has shape (units in layer l + 1, units in layer l), and `biases` has an array
        for every layer. `variances` make the visible units Gaussian. `lateral` has a symmetric
        matrix with a zero diagonal for each binary layer, and None for a Gaussian one.
        """
        layered = {"weights": weights, "biases": biases, "lateral": lateral}
        return cls._given_layers({}, layered, variances=variances)


class LogisticBeliefNetBase(StackBase):
    """
    Attributes
    ----------
    components_ : ndarray of shape (hidden[0], n_features_in_)
        What each unit of the lowest hidden layer adds to the data's log-odds, or to Gaussian data.
    weights_, biases_ : list of ndarray
        The parameters, laid out as for `from_parameters`.
    variances_ : ndarray
        Of the noise on Gaussian visible units.
    history_ : ndarray
        How well rows are redrawn from their causes at each pass. That is not the likelihood.
    """

    @classmethod
    def from_parameters(
        cls: type[Self], weights: Layered, biases: Layered, variances: ArrayLike | None = None
    ) -> Self:
        """A fitted net from arrays.

        `weights[l]` has shape (units in layer l + 1, units in layer l), and `biases` has an array
        for every layer. `variances` make the visible units Gaussian.
        """
        return cls._given_layers({}, {"weights": weights, "biases": biases}, variances=variances)


class HelmholtzMachineBase(StackBase):
    """`transform` gives the recognition weights' one-pass guess, and `infer` the true posterior.

    Attributes
    ----------
    components_ : ndarray of shape (hidden[0], n_features_in_)
        What each unit of the lowest hidden layer adds to the data's log-odds, or to Gaussian data.
    weights_, biases_, recognition_weights_, recognition_biases_ : list of ndarray
        The parameters, laid out as for `from_parameters`.
    variances_ : ndarray
        Of the noise on Gaussian visible units.
    recognition_variances_ : ndarray
        Of the rate model's guesses.
    history_ : ndarray
        A lower bound on the log-likelihood at each pass, in nats per row. For the rate model, how
        well rows are redrawn from their causes.
    """

    @classmethod
    def from_parameters(
        cls: type[Self],
        weights: Layered,
        biases: Layered,
        recognition_weights: Layered,
        recognition_biases: Layered,
        variances: ArrayLike | None = None,
        *,
        prior: Literal["uniform", "mixture"] | None = None,
        recognition_variances: ArrayLike | None = None,
    ) -> Self:
        """A fitted machine from arrays.

        `weights[l]` and `recognition_weights[l]` have shape (units in layer l + 1, units in layer
        l). `biases` has an array for every layer, and `recognition_biases` for every hidden one.
        `variances` make the visible units Gaussian. A `prior` makes it the rate model, whose
        `biases[1]` is the middle of that prior.
        """
        layered = {
            "weights": weights,
            "biases": biases,
            "recognition_weights": recognition_weights,
            "recognition_biases": recognition_biases,
        }
        return cls._given_layers(
            {"prior": prior},
            layered,
            variances=variances,
            recognition_variances=recognition_variances,
        )
