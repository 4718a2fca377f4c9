"""The gammatone bank."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from barlow import _inputs, _native
from barlow.analysis._common import Array, Auto, control_of, numbers


@dataclass(frozen=True, eq=False)
class Cochleagram:
    """What a gammatone bank makes of a sound.

    Attributes
    ----------
    frequencies : ndarray of shape (channels,)
        Each filter's centre, in hertz.
    responses : ndarray of shape (samples, channels)
        In the sound's own units: a tone at a filter's centre keeps its amplitude.
    """

    frequencies: Array
    responses: Array


def gammatone_bank(
    sound: ArrayLike,
    sample_rate: float,
    channels: int | Auto = "auto",
    *,
    lowest: float | Auto = "auto",
    highest: float | Auto = "auto",
    frequencies: float | Sequence[float] | Array | Auto = "auto",
    envelope: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Cochleagram:
    """Pass a sound through fourth-order gammatone filters, the usual model of the cochlea.

    Each is the filter of `scipy.signal.gammatone(frequency, "iir", fs=sample_rate)`, in a form that
    stays accurate at low frequencies.

    Parameters
    ----------
    sound : array-like of shape (samples,) or (samples, 1)
    channels : int
        How many filters, evenly spread on the scale of the ear's bandwidths. Auto means 32.
    lowest, highest : float
        The first and last centre, in hertz. Auto means 100, and 0.4 of the rate up to 16,000.
    frequencies : sequence of float
        The centres themselves, in place of `channels`, `lowest` and `highest`.
    envelope : bool
        Give each response's envelope, rather than its wave.
    """
    samples = numbers("sound", sound)
    if samples.ndim == 0 or samples.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"sound must have the shape (samples,), not {samples.shape}; "
            "average any channels, or filter each alone"
        )
    spread = {"channels": channels, "lowest": lowest, "highest": highest}
    options = _inputs.encode({**spread, "frequencies": frequencies, "envelope": envelope})
    control = control_of(0, n_jobs, verbose)
    return Cochleagram(*_native.gammatones(samples.ravel(), sample_rate, options, control))
