"""Divisive normalisation."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from barlow import _inputs, _native
from barlow._inputs import Path, RandomState
from barlow.analysis._common import Array, Auto, control_of, framed, numbers
from barlow.analysis._gammatones import Cochleagram
from barlow.analysis._pyramid import Pyramid

Responses: TypeAlias = Pyramid | Cochleagram | Array
Form = TypeVar("Form", Pyramid, Cochleagram, Array)


@dataclass(frozen=True, eq=False)
class Pool:
    """What multiplies each square in one scale's variances. The first axis is the channel divided.

    Attributes
    ----------
    neighbours : ndarray of shape (channels, channels, 2 reach + 1, 2 reach + 1)
        The response's own place is in the middle.
    parents : ndarray of shape (channels, channels of the next scale)
    memory : ndarray of shape (channels, time constants, channels)
    constant : ndarray of shape (channels,)
        The variance where all else is silent.
    """

    neighbours: Array
    parents: Array
    memory: Array
    constant: Array


@dataclass(frozen=True, eq=False)
class Normalised(Generic[Form]):
    """Responses, divided. They have the form in which they were given.

    Attributes
    ----------
    responses : Pyramid, Cochleagram or ndarray
        Each over its predicted deviation. A pyramid's highpass and lowpass are left as they were.
    deviations : Pyramid, Cochleagram or ndarray
        Those deviations. They are 1 for a highpass and a lowpass.
    log_likelihood : float
        The mean log density of a response given its pool, in nats.
    adapted : Normalisation
        The weights as they were at the end.
    """

    responses: Form = dataclasses.field(repr=False)
    deviations: Form = dataclasses.field(repr=False)
    log_likelihood: float
    adapted: "Normalisation" = dataclasses.field(repr=False)

    def report(self, path: Path, title: str = "Divisive normalisation") -> None:
        """Write a self-contained HTML report of bow-ties before and after."""
        self._page(path, title)

    def _repr_html_(self) -> str:
        return framed(self._page(None, "Divisive normalisation"))

    def _page(self, path: Path | None, title: str) -> str:
        after = _levels(self.responses)
        before = [a * b for a, b in zip(after, _levels(self.deviations), strict=True)]
        return _native.filter_report(path, title, before, after)


class Normalisation:
    """Learned pools, as `fit_normalisation` makes them. They can be pickled.

    Attributes
    ----------
    pools : list of Pool
        One for each scale of a pyramid, and otherwise just one.
    """

    def __init__(
        self, options: str, weights: list[tuple[Array, Array, Array]], pools: list[dict[str, Array]]
    ) -> None:
        self._learned = options, weights
        self.pools = [Pool(**pool) for pool in pools]

    def apply(
        self,
        responses: Form,
        *,
        half_life: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Normalised[Form]:
        """Divide each response by the deviation that its pool predicts.

        With a `half_life`, in samples or frames, the weights adapt as they go: they keep learning
        from the past, and forget half of it in that time. This object does not change.
        """
        divided, deviations, log_likelihood, adapted = _native.apply_normalisation(
            self._learned, _levels(responses), half_life, control_of(0, n_jobs, verbose)
        )
        return Normalised(
            _in_form_of(responses, divided, np.copy),
            _in_form_of(responses, deviations, np.ones_like),
            log_likelihood,
            Normalisation(*adapted),
        )

    def __repr__(self) -> str:
        return f"Normalisation({self._learned[0]})"


def fit_normalisation(
    responses: Responses | Sequence[Responses],
    *,
    reach: int | Auto = "auto",
    spacing: int = 2,
    overlap: float = 0.4,
    memory: float | Sequence[float] | None = None,
    samples: int = 20_000,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Normalisation:
    """Learn by maximum likelihood how each response's variance follows its neighbours' squares::

        response ~ Normal(0, constant + sum of weight * neighbour^2)

    A pool holds every channel nearby and, in a pyramid, the next scale's at the same place.

    Parameters
    ----------
    responses : Pyramid, Cochleagram or ndarray, or a list of them
        An array has the shape `(steps, channels)`, `(channels, height, width)` or
        `(steps, channels, height, width)`. Its values should be signed, and centred on 0.
    reach : int
        How many neighbours on each side of a place join its pool. Auto means 2 in an image.
    spacing : int
        The places from one neighbour to the next.
    overlap : float
        Leave out any filter whose linear correlation with the response is stronger than this.
        It is nearly a copy, so dividing by it would leave little but a sign.
    memory : float or sequence of float
        Also pool each channel's past, fading with these time constants, in samples or frames.
    samples : int
        How many places and times to learn from, drawn at random.
    """
    several: Any = responses if isinstance(responses, list | tuple) else [responses]
    nearby = {"reach": reach, "spacing": spacing, "overlap": overlap}
    options = _inputs.encode({**nearby, "memory": memory, "samples": samples})
    control = control_of(random_state, n_jobs, verbose)
    return Normalisation(*_native.fit_normalisation(list(map(_levels, several)), options, control))


def _arrays(responses: Any) -> list[Any]:
    if isinstance(responses, Pyramid):
        return responses.bands
    return [responses.responses if isinstance(responses, Cochleagram) else responses]


def _levels(responses: Responses) -> list[Array]:
    """With axes of channel, step, row and column."""

    def level(values: Any) -> Array:
        array = numbers("responses", values)
        if array.ndim not in (2, 3, 4):
            raise ValueError(
                "responses must have the shape (steps, channels), (channels, height, width) or "
                f"(steps, channels, height, width), not {array.shape}"
            )
        return np.expand_dims(array, {2: (2, 3), 3: (0,), 4: ()}[array.ndim]).swapaxes(0, 1)

    return list(map(level, _arrays(responses)))


def _in_form_of(like: Any, levels: list[Array], of_residual: Any) -> Any:
    pairs = zip(levels, _arrays(like), strict=True)
    arrays = [level.swapaxes(0, 1).reshape(np.shape(given)) for level, given in pairs]
    if isinstance(like, Pyramid):
        return Pyramid(of_residual(like.highpass), arrays, of_residual(like.lowpass))
    return Cochleagram(like.frequencies, arrays[0]) if isinstance(like, Cochleagram) else arrays[0]
