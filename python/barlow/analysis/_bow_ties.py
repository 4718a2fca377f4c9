"""How one filter's response depends on another's, beyond their linear correlation."""

import dataclasses
from dataclasses import dataclass

from numpy.typing import ArrayLike

from barlow import _inputs, _native
from barlow._inputs import Path
from barlow.analysis._common import Array, framed, numbers


@dataclass(frozen=True, eq=False)
class BowTie:
    """The histogram of a response for each value of a given one, both from their medians.

    Attributes
    ----------
    dependence : float
        In bits, as `barlow.analysis.dependence` gives it.
    rank_correlation : float
        Spearman's correlation of the same two sizes. It is positive for a bow-tie.
    slope : float
        That of the response on the given one: the median of their ratio.
    given, response : ndarray of shape (bins,)
        The bins' centres.
    counts : ndarray of shape (bins,)
        How many pairs fell in each bin of the given response.
    density : ndarray of shape (bins, bins)
        `density[:, i]` is the vertical slice at `given[i]`, or NaN if no pair fell there.
    slices : ndarray of shape (2, bins)
        The slice through the middle, and one pooled over the outer half of the columns.
    """

    dependence: float
    rank_correlation: float
    slope: float
    given: Array = dataclasses.field(repr=False)
    response: Array = dataclasses.field(repr=False)
    counts: Array = dataclasses.field(repr=False)
    density: Array = dataclasses.field(repr=False)
    slices: Array = dataclasses.field(repr=False)

    def report(self, path: Path, title: str = "Conditional histogram") -> None:
        """Write a self-contained HTML report: the histogram and its slices."""
        _native.bow_tie_report(path, title, self)

    def _repr_html_(self) -> str:
        return framed(_native.bow_tie_report(None, "Conditional histogram", self))


def bow_tie(
    given: ArrayLike,
    response: ArrayLike,
    *,
    bins: int = 41,
    coverage: float = 0.99,
    tilted: bool = False,
) -> BowTie:
    """The histogram of `response` for each value of `given`. Pairs with a NaN are left out.

    Parameters
    ----------
    given, response : array-like, of one shape
    bins : int
        Along each axis. No option changes the `dependence`.
    coverage : float
        The share of the values that each axis spans.
    tilted : bool
        Leave in the part of the response that is linear in the given one.
    """
    x, y = numbers("given", given), numbers("response", response)
    if x.shape != y.shape:
        raise ValueError(f"given has the shape {x.shape} and response has {y.shape}")
    options = _inputs.encode({"bins": bins, "coverage": coverage, "tilted": tilted})
    return BowTie(**_native.bow_tie(x.ravel(), y.ravel(), options))


def dependence(given: ArrayLike, response: ArrayLike) -> float:
    """The bits that the size of `given` tells about the size of `response`, beyond their slope.

    It is near 0 for independent values, however heavy their tails, and for correlated Gaussians.
    Chance can take it just below. It is at most 4. Pairs with a NaN are left out.
    """
    return bow_tie(given, response).dependence
