"""What every estimator does. The classes in `_estimators` add only their options."""

import html
import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from barlow import _inputs, _native
from barlow._inputs import Floats, Input, Path, RandomState

Self = TypeVar("Self", bound="Estimator")


@dataclass(frozen=True)
class Posterior:
    """The posterior over the hidden units' outputs.

    Each list has one `(rows, units)` array for each hidden layer, from the data upwards.

    Attributes
    ----------
    mean, sd : list of ndarray
        The mean and standard deviation.
    active : list of ndarray
        The probability that the output is above zero or, for a unit with a gate, that it is passed.
    ess : list of ndarray
        The effective sample size: how many independent draws the mean is worth.
    r_hat : list of ndarray
        Split R-hat, which is near 1 where the chains agree.
    draws : list of ndarray, or None
        With `keep_draws`, arrays of shape `(n_draws, rows, units)`. Draw `i` is from chain `i % 4`.
    """

    mean: list[Floats]
    sd: list[Floats]
    active: list[Floats]
    ess: list[Floats]
    r_hat: list[Floats]
    draws: list[NDArray[np.float32]] | None


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A generative model. Rows are observations, and NaN means missing.

    `X` is a table, or images as a list or an array with the frames first and any colours last.
    A model with `patch` or `window` learns from every position in images, video or a recording of
    time by channels, and its other methods cut them into tiles, as `barlow.patches` does.
    """

    components_: Floats
    _kind: ClassVar[str]
    _native_options: ClassVar[tuple[str, ...]]
    random_state: RandomState
    n_jobs: int | None
    verbose: bool

    def fit(
        self: Self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from `X` until there is no more to gain. `y` is ignored."""
        header = self._begin(X, sample_weight, first_batch=False)
        if header["fit"]["stop"] == "pass_limit":
            message = "learning had not converged; a larger max_iter lets it go on"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(
        self: Self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one batch. The first batch fixes the options and the preprocessing."""
        if self.__sklearn_is_fitted__():
            data = self._input(X, sample_weight)
            self._adopt(self._model.continued(data, self._control()))
            self._label(data)
        else:
            self._begin(X, sample_weight, first_batch=True)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The code of each row: unless the model says otherwise, its causes' posterior means."""
        data = self._input(X)
        return _like(data, self._model.transform(data, self._control()))

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The data that the codes `X` stand for, in its own units."""
        check_is_fitted(self)
        return self._model.inverse_transform(_inputs.matrix(X).astype(np.float64, copy=False))

    def infer(
        self,
        X: ArrayLike,
        n_draws: int = 100,
        *,
        thin: int | None = None,
        warmup: int | None = None,
        moves: str | Sequence[str] | None = None,
        start: Literal["prior", "learned", "previous"] | None = None,
        keep_draws: bool = False,
    ) -> Posterior:
        """The posterior over every hidden unit, for each row.

        Where it is not sampled, `ess` is infinite, and `n_draws` matters only with `keep_draws`.
        Otherwise, four chains share the `n_draws`. Each makes `warmup` Gibbs sweeps (60 by
        default) before its first draw, and `thin` (4) from one draw to the next.

        A rectified net's sweeps can add any of the `moves` "collapse", "pairs" and "tempering" to
        "gibbs". Its chains `start` from the prior, from a learned guess, or from a guess that also
        draws on the previous frame.
        """
        data = self._input(X)
        effort = {"n_draws": n_draws, "thin": thin, "warmup": warmup}
        options = _set(**effort, moves=moves, start=start, keep_draws=keep_draws)
        layers = self._model.infer(data, options, self._control())
        summaries: dict[str, Any] = {name: [layer[name] for layer in layers] for name in layers[0]}
        return Posterior(**summaries if keep_draws else {**summaries, "draws": None})

    def impute(self, X: ArrayLike, return_std: bool = False, *, n_draws: int = 100) -> Any:
        """`X` with each NaN replaced by its posterior mean; optionally, standard deviations too.

        Images and recordings come back whole. A DataFrame's columns that the model does not know
        are left out, and the others keep their order.
        """
        data = self._input(X)
        filled = self._model.impute(data, _set(n_draws=n_draws), self._control())
        results = [self._in_form_of(X, data, wholes) for wholes in filled]
        return tuple(results) if return_std else results[0]

    def preprocess(self, X: ArrayLike) -> Floats:
        """The rows of `X` as the model sees them.

        The first `n_modelled_` columns are modelled, and the others are the directions set aside.
        """
        data = self._input(X)
        return self._model.preprocess(data)

    def restore(self, X: ArrayLike) -> Floats:
        """The inverse of `preprocess`. The directions that are set aside may be left off."""
        check_is_fitted(self)
        return self._model.restore(_inputs.matrix(X).astype(np.float64, copy=False))

    def sample(self, n: int = 1) -> tuple[Floats, Sequence[Floats]]:
        """`n` new rows, and the outputs of each hidden layer that caused them."""
        check_is_fitted(self)
        return self._model.sample(_inputs.whole("n", n), self._control(fresh=True))

    def save(self, path: Path) -> None:
        """Write the model file, which `barlow.load` and the command line read."""
        check_is_fitted(self)
        self._model.save(path)

    def report(self, path: Path, X: ArrayLike | None = None) -> None:
        """Write a self-contained HTML report. With `X`, it shows how those rows are explained."""
        check_is_fitted(self)
        self._model.report(path, None if X is None else self._input(X), self._control())

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**kwargs)
        if self.__sklearn_is_fitted__():
            page = html.escape(self._model.report(None, None, self._control()))
            style = "width:100%;height:640px;border:0"
            bundle["text/html"] = f'<iframe sandbox style="{style}" srcdoc="{page}"></iframe>'
        return bundle

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _control(self, fresh: bool = False) -> tuple[int, int | None, bool]:
        """Unless `fresh`, the seed is the fit's, so that a row always gets the same answer."""
        seed = _inputs.seed(self.random_state) if fresh else self._seed
        return seed, _inputs.threads(self.n_jobs), bool(self.verbose)

    def _settings(self) -> dict[str, Any]:
        """The options that the native module knows."""
        return {name: getattr(self, name) for name in self._native_options}

    def _start(self, data: Input) -> dict[str, Any]:
        """The parameters that a fit is to start from."""
        return {}

    def _cuts(self, X: Any) -> bool:
        """Whether rows are to be cut from `X`, rather than being its own."""
        return _inputs.are_images(X) or any(
            getattr(self, name, None) is not None for name in ("patch", "window")
        )

    def _in_form_of(self, X: Any, data: Input, wholes: Sequence[NDArray[np.float64]]) -> Any:
        """Reassembled results, with the shape and precision of `X`."""
        typed = [_like(data, whole) for whole in wholes]
        return _inputs.in_form_of(X, typed) if self._cuts(X) else typed[0][0, :, :, 0]

    def _input(self, X: Any, sample_weight: Any = None, reset: bool = False) -> Input:
        given = _inputs.column_names(X)
        if given and given != list(X.columns):
            X = X.set_axis(given, axis=1)
        if not reset:
            check_is_fitted(self)
            if self._names and given and given != self._names and set(self._names) <= set(given):
                known = list(filter(set(self._names).__contains__, given))
                return Input(
                    [_inputs.matrix(X[known])], False, known, _inputs.weights(sample_weight)
                )
        weights = _inputs.weights(sample_weight)
        if (
            _inputs.is_plain(X)
            and not self._cuts(X)
            and (reset or (not self._names and X.shape[1] == self.n_features_in_))
        ):
            return Input([X], False, None, weights)
        if self._cuts(X):
            in_time_alone = (
                getattr(self, "patch", None) is None and getattr(self, "window", None) is not None
            )
            return replace(_inputs.signals(X, in_time_alone), weights=weights)
        # A refit that fails must leave the fitted attributes as they were.
        judge = object.__new__(type(self)) if reset else self
        table = validate_data(judge, _inputs.unmasked(X), reset=reset, **_inputs.ARRAY_RULES)
        names = list(judge.feature_names_in_) if hasattr(judge, "feature_names_in_") else None
        return Input([_inputs.borrowable(table)], False, names, weights)

    def _begin(self, X: Any, sample_weight: Any, first_batch: bool) -> Mapping[str, Any]:
        data, control = self._input(X, sample_weight, reset=True), self._control(fresh=True)
        start = None if first_batch else _arrays(self._start(data))
        options = _inputs.encode(self._settings())
        header = self._adopt(_native.Model.fit(self._kind, options, data, control, start))
        self._label(data)
        for notice in header["fit"]["notices"]:
            warnings.warn(notice, stacklevel=3)
        return header

    def _adopt(self, model: _native.Model) -> Mapping[str, Any]:
        """Take on a fitted model, and return its header."""
        header: dict[str, Any] = json.loads(model.header())
        fit = header["fit"] or {"seed": 0, "history": [], "stop": None}
        self._model = model
        self._fitted_options: dict[str, Any] = header["options"]
        self._seed: int = fit["seed"]
        self.history_ = np.array(fit["history"])
        self.n_iter_ = len(fit["history"])
        self.converged_ = fit["stop"] == "converged"
        self.n_features_in_ = header["preprocessing"]["columns"]
        self.n_modelled_ = header["preprocessing"]["modelled"]
        self._names: list[str] | None = header["preprocessing"]["column_names"]
        if self._names and len(self._names) == self.n_features_in_:
            self.feature_names_in_ = np.array(self._names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._publish(model.parameters())
        return header

    def _publish(self, parameters: Mapping[str, Floats]) -> None:
        """Set the fitted attributes."""
        layered: dict[str, dict[int, Floats]] = {}
        for label, array in parameters.items():
            name, _, level = label.partition(".")
            if level:
                layered.setdefault(name, {})[int(level)] = array
            else:
                setattr(self, name + "_", array if array.ndim else float(array))
        for name, arrays in layered.items():
            setattr(self, name + "_", [arrays.get(level) for level in range(max(arrays) + 1)])

    def _label(self, data: Input) -> None:
        """Set the fitted attributes that describe the training rows."""

    @classmethod
    def _given(cls: type[Self], options: Mapping[str, Any], **parameters: Any) -> Self:
        """A fitted estimator with these parameters."""
        return cls._around(
            _native.Model.from_parameters(cls._kind, _inputs.encode(options), _arrays(parameters))
        )

    @classmethod
    def _given_layers(
        cls: type[Self], options: Mapping[str, Any], layered: Mapping[str, Any], **others: Any
    ) -> Self:
        """The same, where each of `layered` is a list with an entry for each layer, or None."""
        arrays = {
            f"{name}.{level}": array
            for name, group in layered.items()
            for level, array in enumerate(() if group is None else group)
        }
        return cls._given(options, **arrays, **others)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @classmethod
    def _around(cls: type[Self], model: _native.Model) -> Self:
        """An estimator with the options of a fitted model."""
        header = json.loads(model.header())
        options = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in header["options"].items()
            if value is not None
        }
        estimator = cls(**options, random_state=header["fit"]["seed"] if header["fit"] else None)
        estimator._adopt(model)
        return estimator


@dataclass(frozen=True)
class Likelihood:
    """The log-likelihood of some rows, in nats.

    Attributes
    ----------
    values : ndarray
        One for each row, as it was given.
    kind : str
        "exact"; "bound" if the true values are at least these; or "estimate" if they were sampled.
    mean, standard_error : float
        Their mean, and its error from the spread of the rows and from `shared_error`.
    aic, bic : float
        Akaike's and Schwarz's criteria. Lower is better.
    errors : ndarray
        The standard error that sampling leaves in each value.
    shared_error : float
        The part of that which all rows share: that of a partition function.
    """

    values: Floats
    kind: str
    mean: float
    standard_error: float
    aic: float
    bic: float
    errors: Floats
    shared_error: float


class Density(Estimator):
    """A model with a likelihood: exact, bounded or estimated. Missing values are integrated out."""

    def likelihood(self, X: ArrayLike) -> Likelihood:
        """Each row's log-likelihood, with its kind and summaries."""
        return self._likelihood(X)

    def _likelihood(self, X: ArrayLike, **options: object) -> Likelihood:
        data = self._input(X)
        return _likelihood(self._model.likelihood(data, _set(**options), self._control()))

    def score_samples(self, X: ArrayLike) -> Floats:
        """Each row's log-likelihood in nats."""
        return self.likelihood(X).values

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log-likelihood in nats per row. `y` is ignored."""
        return self.likelihood(X).mean

    def aic(self, X: ArrayLike) -> float:
        """Akaike's information criterion on `X`. Lower is better."""
        return self.likelihood(X).aic

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion on `X`. Lower is better."""
        return self.likelihood(X).bic


class SampledDensity(Density):
    """A model whose likelihood may have to be estimated."""

    def likelihood(
        self,
        X: ArrayLike,
        method: Literal["auto", "exact", "importance", "bound", "annealing", "reverse"] = "auto",
        *,
        n_samples: int | None = None,
        n_steps: int | None = None,
    ) -> Likelihood:
        """Each row's log-likelihood, with its kind and standard errors.

        It is exact where that is quick. Otherwise, `n_samples` chains are annealed in `n_steps`,
        or as many draws from recognition weights are weighed by their importance. Distrust an
        estimate if "annealing" and "reverse" disagree. For a Boltzmann machine, that checks the
        partition function alone. "bound" is the quick variational bound, for a model that has one.
        """
        return self._likelihood(X, method=method, n_samples=n_samples, n_steps=n_steps)


def _likelihood(found: tuple[Sequence[Floats], str, list[float]]) -> Likelihood:
    (values, errors), kind, (error, shared, aic, bic) = found
    return Likelihood(values, kind, float(values.mean()), error, aic, bic, errors, shared)


def _arrays(named: Mapping[str, Any]) -> dict[str, NDArray[np.float64]]:
    return {name: np.array(value, np.float64) for name, value in named.items() if value is not None}


def _set(**options: object) -> str:
    return _inputs.encode({name: value for name, value in options.items() if value is not None})


def _like(data: Input, result: NDArray[np.float64]) -> NDArray[Any]:
    """Single precision in, single precision out."""
    is_single = all(array.dtype == np.float32 for array in data.arrays)
    return result.astype(np.float32) if is_single else result
