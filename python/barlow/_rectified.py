"""What is particular to the rectified net."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from barlow import _inputs
from barlow._base import Likelihood, SampledDensity, _like, _likelihood, _set
from barlow._inputs import Floats

Self = TypeVar("Self", bound="RectifiedGaussianNetBase")


class RectifiedGaussianNetBase(SampledDensity):
    """
    Attributes
    ----------
    components_ : ndarray of shape (hidden[0], n_features_in_)
        What each unit of the lowest hidden layer adds to the data, in the data's own units.
    weights_, biases_, variances_ : list of ndarray
        The parameters of each layer, as `from_parameters` takes them.
    recognition_weights_, lateral_ : list of ndarray
        Where connections are learned, those into each hidden layer. A positive lateral weight
        inhibits.
    history_ : ndarray
        A lower bound on the log-likelihood at each pass, in nats per row.
    converged_ : bool
        Whether learning stopped because that bound had stopped rising.
    """

    inference: str

    @classmethod
    def from_parameters(
        cls: type[Self],
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike],
        variances: Sequence[ArrayLike],
        units: str | Sequence[str] = "auto",
        **options: Any,
    ) -> Self:
        """A fitted net from arrays.

        Layer 0 is the data. `weights[l]` has shape (units in layer l + 1, units in layer l), and
        `biases` and `variances` have an array for every layer. A layer of gated units or experts
        has a column for each unit's own state, and then one for each gate. `options` are any
        others that describe the net, such as `knots` or `lateral_radius`.
        """
        groups = {"weights": weights, "biases": biases, "variances": variances}
        hidden = [len(np.atleast_2d(matrix)) for matrix in weights] or [1]
        return cls._given_layers({"hidden": hidden, "units": units, **options}, groups)

    def transform(self, X: ArrayLike) -> Floats:
        """The lowest layer's posterior means, or with `inference="one_pass"` a quick guess at them.

        That option can be changed after fitting.
        """
        data, model = self._input(X), self._model
        if self.inference != self._fitted_options["inference"]:
            model = model.with_options(_set(inference=self.inference))
        return _like(data, model.transform(data, self._control()))

    def bracket(
        self, n: int = 100, *, n_samples: int | None = None, n_steps: int | None = None
    ) -> tuple[Likelihood, Likelihood]:
        """The likelihoods of `n` rows drawn from the net, by annealing forwards and in reverse.

        The way back starts from the causes that made each row. On average the first likelihood is
        too low and the second too high, so their gap bounds the error of scoring at this effort.
        """
        check_is_fitted(self)
        options = _set(n_samples=n_samples, n_steps=n_steps)
        low, high = self._model.bracket(_inputs.whole("n", n), options, self._control())
        return _likelihood(low), _likelihood(high)

    def _publish(self, parameters: Mapping[str, Floats]) -> None:
        for name in ("recognition_weights_", "lateral_"):
            if hasattr(self, name):
                delattr(self, name)
        super()._publish({**parameters, "components": parameters["weights.0"]})
