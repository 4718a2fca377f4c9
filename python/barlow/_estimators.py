"""The estimators. `scripts/generate.py` writes this file from the options in Rust."""

from collections.abc import Sequence
from typing import Literal

from barlow._base import Estimator
from barlow._inputs import RandomState
from barlow._rectified import RectifiedGaussianNetBase


class RectifiedGaussianNet(RectifiedGaussianNetBase):
    """A rectified Gaussian belief net: layers of sparse hidden causes.

    Parameters
    ----------
    hidden : default=(24, 1)
        Units in each hidden layer, from the data upwards.
    units : default='auto'
        The kind of unit in each hidden layer, or one kind for all. Auto means rectified.
    learning : default='em'
        How the parameters are learned.
    noise : default='auto'
        The standard deviation of the noise on the data, in the data's units (after log or
        whiten, in theirs). Auto learns it for each column.
    max_iter : default='auto'
        The most passes over the data. Auto means 1000 for em, and exactly 10 for delta.
    tol : default='auto'
        Em stops when a pass gains less than this many nats a row. Auto scales with the columns.
    n_init : default=1
        Fits from different random starts, of which the best is kept.
    sweeps : default='auto'
        Gibbs sweeps each time a row is visited. Auto means 2 for em and 16 for delta.
    learning_rate : default='auto'
        The delta rule's step. Auto means the paper's 0.1, and less for layers of over 24 units.
    weight_decay : default=0.01
        The delta rule's weight decay.
    nonnegative : default=False
        Keep the weights to the data from going negative.
    patch : default=None
        Learn from square patches of this many pixels a side, cut from images as they are
        needed.
    window : default=None
        Learn from runs of this many time steps: frames of a video, samples of a sound or rows
        of a table.
    stride : default='auto'
        The step from one patch or window to the next, up to its size. Auto learns from every
        position, and otherwise tiles.
    colour : default=False
        Keep the channels of colour images, rather than turn them grey.
    image_shape : default=None
        The height and width of the picture that each row holds, if it is one.
    log : default=False
        Take ln(x + c) of every value, where c is a hundredth of the training data's mean.
    standardize : default=False
        Scale each column to unit variance, even where columns share their units, as pixels do.
    remove_mean : default=False
        Subtract each row's own mean, and treat it as independent of the rest of the row.
    whiten : default=False
        Decorrelate the columns and give every direction the same variance.
    whitening : default='auto'
        How to whiten; giving it turns whitening on. Auto means pca.
    whiten_dims : default='auto'
        When whitening, model only this many directions. Auto means all, except that pca keeps
        4/9 for patches, whose finest detail is mostly noise, and olshausen_field keeps up to
        0.4 cycles a pixel.
    random_state : default=None
        The seed. The same seed gives the same bits on any number of threads.
    n_jobs : default=None
        Threads. None means OMP_NUM_THREADS if that is set, and otherwise every core.
    verbose : default=False
        Show a progress bar on a terminal.

    See Also
    --------
    RectifiedGaussianNetBase : The fitted attributes.
    """

    _kind = "rectified-net"

    def __init__(
        self,
        *,
        hidden: int | Sequence[int] = (24, 1),
        units: Literal["rectified", "saturating", "probit", "linear"]
        | Sequence[Literal["rectified", "saturating", "probit", "linear"]]
        | Literal["auto"] = "auto",
        learning: Literal["em", "delta"] = "em",
        noise: float | Literal["auto"] = "auto",
        max_iter: int | Literal["auto"] = "auto",
        tol: float | Literal["auto"] = "auto",
        n_init: int = 1,
        sweeps: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        weight_decay: float = 0.01,
        nonnegative: bool = False,
        patch: int | None = None,
        window: int | None = None,
        stride: int | Literal["auto"] = "auto",
        colour: bool = False,
        image_shape: int | Sequence[int] | None = None,
        log: bool = False,
        standardize: bool = False,
        remove_mean: bool = False,
        whiten: bool = False,
        whitening: Literal["pca", "zca", "olshausen_field"] | Literal["auto"] = "auto",
        whiten_dims: int | Literal["auto"] = "auto",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.hidden = hidden
        self.units = units
        self.learning = learning
        self.noise = noise
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.sweeps = sweeps
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.nonnegative = nonnegative
        self.patch = patch
        self.window = window
        self.stride = stride
        self.colour = colour
        self.image_shape = image_shape
        self.log = log
        self.standardize = standardize
        self.remove_mean = remove_mean
        self.whiten = whiten
        self.whitening = whitening
        self.whiten_dims = whiten_dims
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose


CLASSES: dict[str, type[Estimator]] = {"rectified-net": RectifiedGaussianNet}
