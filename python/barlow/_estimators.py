"""The estimators. `scripts/generate.py` writes this file from the options in Rust."""

from collections.abc import Callable, Sequence
from typing import Literal

from numpy.typing import ArrayLike

from barlow._base import Estimator
from barlow._binary import BoltzmannMachineBase, HelmholtzMachineBase, LogisticBeliefNetBase
from barlow._inputs import RandomState
from barlow._linear import FactorAnalysisBase, PCABase
from barlow._mixture import GaussianMixtureBase, KMeansBase, MapBase
from barlow._rectified import RectifiedGaussianNetBase
from barlow._scales import ScaleMixtureBase, VarianceHierarchyBase
from barlow._sparse import ICABase, SparseCodingBase


class RectifiedGaussianNet(RectifiedGaussianNetBase):
    """A rectified Gaussian belief net: layers of sparse hidden causes.

    Parameters
    ----------
    hidden : default=(24, 1)
        Units in each hidden layer, from the data upwards.
    units : default='auto'
        The kind of unit in each hidden layer, or one kind for all. Auto means rectified.
    knots : default=None
        The states at which piecewise units change from one linear regime to the next.
    slopes : default=None
        The slope in each of their regimes, from the lowest up.
    intercepts : default='auto'
        Where each regime's line crosses a state of zero. Auto joins the lines up, through the
        origin.
    n_experts : default=2
        The units that share a gate, in a layer of experts.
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
    sheet : default=None
        Lay the lowest hidden layer on a sheet of this height and width, whose edges join.
    topographic : default=False
        Make neighbours on the sheet learn alike, by a Markov field that fades as learning goes
        on.
    field_radius : default=None
        Spread the sheet over the picture, and connect each unit only to the pixels within this
        many of its place.
    lateral_radius : default=None
        In infer and transform, cut the lateral weights between units that are farther apart
        than this on the sheet.
    connections : default='computed'
        The recognition and lateral weights that infer and transform use.
    connection_steps : default=1000000
        Draws of noise for each local rule, where connections are learned.
    inference : default='gibbs'
        How transform finds a code.
    temporal : default=False
        Rows follow each other in time: learn to start each one's chains from the state of the
        last.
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
    _native_options = (
        "hidden",
        "units",
        "knots",
        "slopes",
        "intercepts",
        "n_experts",
        "learning",
        "noise",
        "max_iter",
        "tol",
        "n_init",
        "sweeps",
        "learning_rate",
        "weight_decay",
        "nonnegative",
        "sheet",
        "topographic",
        "field_radius",
        "lateral_radius",
        "connections",
        "connection_steps",
        "inference",
        "temporal",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        hidden: int | Sequence[int] = (24, 1),
        *,
        units: Literal[
            "rectified",
            "saturating",
            "probit",
            "linear",
            "piecewise",
            "gated",
            "soft_rectified",
            "experts",
        ]
        | Sequence[
            Literal[
                "rectified",
                "saturating",
                "probit",
                "linear",
                "piecewise",
                "gated",
                "soft_rectified",
                "experts",
            ]
        ]
        | Literal["auto"] = "auto",
        knots: float | Sequence[float] | None = None,
        slopes: float | Sequence[float] | None = None,
        intercepts: float | Sequence[float] | Literal["auto"] = "auto",
        n_experts: int = 2,
        learning: Literal["em", "delta"] = "em",
        noise: float | Literal["auto"] = "auto",
        max_iter: int | Literal["auto"] = "auto",
        tol: float | Literal["auto"] = "auto",
        n_init: int = 1,
        sweeps: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        weight_decay: float = 0.01,
        nonnegative: bool = False,
        sheet: int | Sequence[int] | None = None,
        topographic: bool = False,
        field_radius: float | None = None,
        lateral_radius: float | None = None,
        connections: Literal["computed", "learned"] = "computed",
        connection_steps: int = 1000000,
        inference: Literal["gibbs", "one_pass"] = "gibbs",
        temporal: bool = False,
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
        self.knots = knots
        self.slopes = slopes
        self.intercepts = intercepts
        self.n_experts = n_experts
        self.learning = learning
        self.noise = noise
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.sweeps = sweeps
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.nonnegative = nonnegative
        self.sheet = sheet
        self.topographic = topographic
        self.field_radius = field_radius
        self.lateral_radius = lateral_radius
        self.connections = connections
        self.connection_steps = connection_steps
        self.inference = inference
        self.temporal = temporal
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


class KMeans(KMeansBase):
    """K-means: each row belongs to its nearest centre.

    Parameters
    ----------
    n_clusters : default=8
        The number of clusters.
    init : default='k-means++'
        'k-means++', 'random', the first centres, or a function that gives them.
    n_init : default='auto'
        Fits from different starts, of which the best is kept. Auto means 1, or 10 from random
        rows.
    max_iter : default='auto'
        The most passes over the data. Auto means 300, or exactly 10 online.
    tol : default='auto'
        Stop when the centres' squared moves sum to this share of a column's variance. Auto
        means 1e-4.
    learning : default='batch'
        Lloyd's algorithm, or competitive learning.
    learning_rate : default='auto'
        The online step. Auto makes each centre the running mean of its rows.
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
    copy_x : default=True
        Accepted for scikit-learn's sake, and ignored.
    algorithm : default='lloyd'
        Accepted for scikit-learn's sake, and ignored.
    random_state : default=None
        The seed. The same seed gives the same bits on any number of threads.
    n_jobs : default=None
        Threads. None means OMP_NUM_THREADS if that is set, and otherwise every core.
    verbose : default=False
        Show a progress bar on a terminal.

    See Also
    --------
    KMeansBase : The fitted attributes.
    """

    _kind = "k-means"
    _native_options = (
        "n_clusters",
        "init",
        "n_init",
        "max_iter",
        "tol",
        "learning",
        "learning_rate",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int | Literal["auto"] = "auto",
        tol: float | Literal["auto"] = "auto",
        learning: Literal["batch", "online"] = "batch",
        learning_rate: float | Literal["auto"] = "auto",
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
        copy_x: bool = True,
        algorithm: str = "lloyd",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.learning = learning
        self.learning_rate = learning_rate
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
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose


class GaussianMixture(GaussianMixtureBase):
    """A mixture of Gaussians: soft clusters with shapes of their own.

    Parameters
    ----------
    n_components : default=1
        The number of Gaussians.
    covariance_type : default='full'
        The form of their covariances.
    tol : default='auto'
        Plain EM stops when a pass gains less than this many nats a row. Auto speeds EM up, and
        runs it until what is left to gain is far below what chance gives.
    reg_covar : default='auto'
        Added to every variance, in the data's units. Auto adds a millionth of each column's
        variance within the clusters.
    max_iter : default='auto'
        The most passes over the data. Auto means 1000, or exactly 10 online.
    n_init : default='auto'
        Fits from different starts, of which the best is kept. Auto means 1, or up to 4 for
        small data.
    init_params : default='kmeans'
        Where each fit starts.
    learning : default='batch'
        EM, or the online rule for the means, with the rest re-estimated after each pass.
    learning_rate : default='auto'
        The online step. Auto makes each mean the running mean of its rows.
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
    weights_init : default=None
        The first weights.
    means_init : default=None
        The first means.
    precisions_init : default=None
        The first precisions.
    warm_start : default=False
        Start each fit from the last one.
    verbose_interval : default=10
        Accepted for scikit-learn's sake, and ignored.
    random_state : default=None
        The seed. The same seed gives the same bits on any number of threads.
    n_jobs : default=None
        Threads. None means OMP_NUM_THREADS if that is set, and otherwise every core.
    verbose : default=False
        Show a progress bar on a terminal.

    See Also
    --------
    GaussianMixtureBase : The fitted attributes.
    """

    _kind = "gaussian-mixture"
    _native_options = (
        "n_components",
        "covariance_type",
        "tol",
        "reg_covar",
        "max_iter",
        "n_init",
        "init_params",
        "learning",
        "learning_rate",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: Literal["full", "tied", "diag", "spherical", "shared_diag"] = "full",
        tol: float | Literal["auto"] = "auto",
        reg_covar: float | Literal["auto"] = "auto",
        max_iter: int | Literal["auto"] = "auto",
        n_init: int | Literal["auto"] = "auto",
        init_params: Literal["kmeans", "k-means++", "random", "random_from_data"] = "kmeans",
        learning: Literal["batch", "online"] = "batch",
        learning_rate: float | Literal["auto"] = "auto",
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
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        warm_start: bool = False,
        verbose_interval: int = 10,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.learning = learning
        self.learning_rate = learning_rate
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
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.warm_start = warm_start
        self.verbose_interval = verbose_interval
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose


class SelfOrganizingMap(MapBase):
    """A self-organising map: prototypes on a sheet, where neighbours are alike.

    Parameters
    ----------
    shape : default=(10, 10)
        Units along each side of the sheet: a length, or a height and a width.
    sigma : default='auto'
        The final width of the neighbourhood, in units. Wider is smoother, and narrower fits
        more closely. Auto means 1, or an eighth of the length of a smaller sheet.
    max_iter : default=30
        Passes in which the neighbourhood shrinks.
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
    MapBase : The fitted attributes.
    """

    _kind = "som"
    _native_options = (
        "shape",
        "sigma",
        "max_iter",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        shape: int | Sequence[int] = (10, 10),
        *,
        sigma: float | Literal["auto"] = "auto",
        max_iter: int = 30,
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
        self.shape = shape
        self.sigma = sigma
        self.max_iter = max_iter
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


class ElasticMap(MapBase):
    """An elastic net: a sheet of Gaussians joined by springs.

    Parameters
    ----------
    shape : default=(10, 10)
        Units along each side of the sheet: a length, or a height and a width.
    tension : default=1.0
        How hard neighbours pull on each other, beside the pull of their rows.
    closed : default=False
        Join the ends of a line into a ring, as for a travelling salesman's tour.
    tol : default='auto'
        Stop when a pass gains less than this many nats a row. Auto is far below what chance
        gives.
    max_iter : default=300
        The most passes over all the data.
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
    MapBase : The fitted attributes.
    """

    _kind = "elastic-map"
    _native_options = (
        "shape",
        "tension",
        "closed",
        "tol",
        "max_iter",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        shape: int | Sequence[int] = (10, 10),
        *,
        tension: float = 1.0,
        closed: bool = False,
        tol: float | Literal["auto"] = "auto",
        max_iter: int = 300,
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
        self.shape = shape
        self.tension = tension
        self.closed = closed
        self.tol = tol
        self.max_iter = max_iter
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


class GenerativeTopographicMap(MapBase):
    """A generative topographic map: a smooth sheet with noise around it.

    Parameters
    ----------
    shape : default=(10, 10)
        Units along each side of the sheet: a length, or a height and a width.
    n_bumps : default=4
        Gaussian bumps along each side. More let the sheet bend more.
    alpha : default=0.1
        The precision of the prior on the bumps' weights, for data of unit variance.
    tol : default='auto'
        Stop when a pass gains less than this many nats a row. Auto is far below what chance
        gives.
    max_iter : default=300
        The most passes over all the data.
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
    MapBase : The fitted attributes.
    """

    _kind = "gtm"
    _native_options = (
        "shape",
        "n_bumps",
        "alpha",
        "tol",
        "max_iter",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        shape: int | Sequence[int] = (10, 10),
        *,
        n_bumps: int = 4,
        alpha: float = 0.1,
        tol: float | Literal["auto"] = "auto",
        max_iter: int = 300,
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
        self.shape = shape
        self.n_bumps = n_bumps
        self.alpha = alpha
        self.tol = tol
        self.max_iter = max_iter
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


class PCA(PCABase):
    """Principal components: the directions of greatest variance.

    Parameters
    ----------
    n_components : default=None
        A number, a share of the variance to keep, 'mle', or None for all.
    keep_variance : default=None
        Keep the fewest components that hold more than this share of the variance.
    mle : default=False
        Choose the number of components by Minka's approximation to the evidence.
    covariance_rows : default=None
        Take the input as a covariance or correlation matrix, from this many rows.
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
    copy : default=True
        Accepted for scikit-learn's sake, and ignored.
    svd_solver : default='auto'
        Accepted for scikit-learn's sake, and ignored.
    tol : default=0.0
        Accepted for scikit-learn's sake, and ignored.
    iterated_power : default='auto'
        Accepted for scikit-learn's sake, and ignored.
    n_oversamples : default=10
        Accepted for scikit-learn's sake, and ignored.
    power_iteration_normalizer : default='auto'
        Accepted for scikit-learn's sake, and ignored.
    random_state : default=None
        The seed. The same seed gives the same bits on any number of threads.
    n_jobs : default=None
        Threads. None means OMP_NUM_THREADS if that is set, and otherwise every core.
    verbose : default=False
        Show a progress bar on a terminal.

    See Also
    --------
    PCABase : The fitted attributes.
    """

    _kind = "pca"
    _native_options = (
        "n_components",
        "keep_variance",
        "mle",
        "covariance_rows",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        n_components: int | float | Literal["mle"] | None = None,
        *,
        keep_variance: float | None = None,
        mle: bool = False,
        covariance_rows: int | None = None,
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
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.keep_variance = keep_variance
        self.mle = mle
        self.covariance_rows = covariance_rows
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
        self.copy = copy
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose


class FactorAnalysis(FactorAnalysisBase):
    """Factor analysis: a few Gaussian causes, and a noise for each column.

    Parameters
    ----------
    n_components : default=None
        The number of factors. None means one for each column.
    rotation : default=None
        How to turn the factors so that they are easier to read.
    tol : default='auto'
        Stop when a step gains less than this many nats over all rows. Auto goes on to the limit
        of rounding.
    max_iter : default=1000
        The most steps.
    covariance_rows : default=None
        Take the input as a covariance or correlation matrix, from this many rows.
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
    noise_variance_init : default=None
        The first noise of each column.
    copy : default=True
        Accepted for scikit-learn's sake, and ignored.
    svd_method : default='randomized'
        Accepted for scikit-learn's sake, and ignored.
    iterated_power : default=3
        Accepted for scikit-learn's sake, and ignored.
    random_state : default=None
        The seed. The same seed gives the same bits on any number of threads.
    n_jobs : default=None
        Threads. None means OMP_NUM_THREADS if that is set, and otherwise every core.
    verbose : default=False
        Show a progress bar on a terminal.

    See Also
    --------
    FactorAnalysisBase : The fitted attributes.
    """

    _kind = "factor-analysis"
    _native_options = (
        "n_components",
        "rotation",
        "tol",
        "max_iter",
        "covariance_rows",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        n_components: int | None = None,
        *,
        rotation: Literal["varimax", "quartimax", "promax", "oblimin"] | None = None,
        tol: float | Literal["auto"] = "auto",
        max_iter: int = 1000,
        covariance_rows: int | None = None,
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
        noise_variance_init: ArrayLike | None = None,
        copy: bool = True,
        svd_method: str = "randomized",
        iterated_power: int = 3,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.rotation = rotation
        self.tol = tol
        self.max_iter = max_iter
        self.covariance_rows = covariance_rows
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
        self.noise_variance_init = noise_variance_init
        self.copy = copy
        self.svd_method = svd_method
        self.iterated_power = iterated_power
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose


class ICA(ICABase):
    """Independent component analysis: unmixing non-Gaussian sources.

    Parameters
    ----------
    n_components : default='auto'
        The number of sources. Auto means the rank of the data. More than the modelled columns
        is overcomplete.
    prior : default='auto'
        The density of a source. Auto chooses cosh or light for each, or student for all if they
        are overcomplete.
    degrees_of_freedom : default=2.5
        Of Student's t.
    n_init : default=1
        Independent starts. The best is kept, and the others measure each component's stability.
    max_iter : default=1000
        The most passes over the data.
    tol : default='auto'
        Stop once no entry of the relative gradient is larger. Auto stops once what is left to
        gain is small beside what chance gives.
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
    ICABase : The fitted attributes.
    """

    _kind = "ica"
    _native_options = (
        "n_components",
        "prior",
        "degrees_of_freedom",
        "n_init",
        "max_iter",
        "tol",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        prior: Literal["cosh", "laplace", "cauchy", "student", "light"] | Literal["auto"] = "auto",
        degrees_of_freedom: float = 2.5,
        n_init: int = 1,
        max_iter: int = 1000,
        tol: float | Literal["auto"] = "auto",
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
        self.n_components = n_components
        self.prior = prior
        self.degrees_of_freedom = degrees_of_freedom
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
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


class SparseCoding(SparseCodingBase):
    """Sparse coding: each row as a few atoms of a learned dictionary.

    Parameters
    ----------
    n_components : default='auto'
        The number of atoms. Auto means as many as there are modelled columns.
    alpha : default='auto'
        The weight of the penalty, in the data's units: larger is sparser. Auto means the
        standard deviation of a typical column, or less where there are fewer atoms than
        columns.
    prior : default='laplace'
        The density of a code's values.
    degrees_of_freedom : default=2.5
        Of Student's t.
    n_nonzero_coefs : default=None
        Find codes by matching pursuit with this many nonzeros, instead of by the penalty.
    positive_code : default=False
        Keep codes from being negative.
    positive_dict : default=False
        Keep atoms from being negative.
    centre : default='auto'
        Subtract the mean row before coding. Auto does, unless codes or atoms cannot be
        negative.
    inference : default='mode'
        What stands for a row's posterior, in learning and in `transform`.
    learning : default='auto'
        How many rows make a step. Auto means batch for up to 16 batches' worth, and online for
        more.
    batch_size : default='auto'
        The rows in an online step. Auto means twice the atoms, and at least 256.
    max_iter : default=500
        The most passes. An online pass is 100 steps.
    tol : default='auto'
        Stop once a pass gains less than this share of the objective (batch), or moves the atoms
        by less than this in mean square (online).
    transform_tol : default='auto'
        The duality gap at which the lasso stops, as a share of half the row's squared length.
        Auto solves it to rounding.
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
    SparseCodingBase : The fitted attributes.
    """

    _kind = "sparse-coding"
    _native_options = (
        "n_components",
        "alpha",
        "prior",
        "degrees_of_freedom",
        "n_nonzero_coefs",
        "positive_code",
        "positive_dict",
        "centre",
        "inference",
        "learning",
        "batch_size",
        "max_iter",
        "tol",
        "transform_tol",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        alpha: float | Literal["auto"] = "auto",
        prior: Literal["laplace", "cosh", "cauchy", "student"] = "laplace",
        degrees_of_freedom: float = 2.5,
        n_nonzero_coefs: int | None = None,
        positive_code: bool = False,
        positive_dict: bool = False,
        centre: bool | Literal["auto"] = "auto",
        inference: Literal["mode", "variational"] = "mode",
        learning: Literal["batch", "online"] | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        max_iter: int = 500,
        tol: float | Literal["auto"] = "auto",
        transform_tol: float | Literal["auto"] = "auto",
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
        self.n_components = n_components
        self.alpha = alpha
        self.prior = prior
        self.degrees_of_freedom = degrees_of_freedom
        self.n_nonzero_coefs = n_nonzero_coefs
        self.positive_code = positive_code
        self.positive_dict = positive_dict
        self.centre = centre
        self.inference = inference
        self.learning = learning
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.transform_tol = transform_tol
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


class ScaleMixture(ScaleMixtureBase):
    """Gaussian scale mixtures: Gaussians whose size varies from row to row.

    Parameters
    ----------
    n_components : default=1
        The number of components, each with its own mean, matrix and scale prior.
    scale_prior : default='student'
        The distribution of the scale, whose shape is learned.
    degrees_of_freedom : default='auto'
        Of Student's t. Auto learns them, from 0.5 to 1000.
    n_scales : default=8
        The values of a discrete scale.
    max_iter : default=1000
        The most passes over the data.
    tol : default='auto'
        As for a Gaussian mixture: plain EM stops when a pass gains less than this many nats a
        row.
    n_init : default='auto'
        Starts, of which the best after a few passes is kept. Auto means 1, or up to 6 for small
        data.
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
    ScaleMixtureBase : The fitted attributes.
    """

    _kind = "scale-mixture"
    _native_options = (
        "n_components",
        "scale_prior",
        "degrees_of_freedom",
        "n_scales",
        "max_iter",
        "tol",
        "n_init",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        n_components: int = 1,
        *,
        scale_prior: Literal["student", "log_normal", "discrete"] = "student",
        degrees_of_freedom: float | Literal["auto"] = "auto",
        n_scales: int = 8,
        max_iter: int = 1000,
        tol: float | Literal["auto"] = "auto",
        n_init: int | Literal["auto"] = "auto",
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
        self.n_components = n_components
        self.scale_prior = scale_prior
        self.degrees_of_freedom = degrees_of_freedom
        self.n_scales = n_scales
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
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


class VarianceHierarchy(VarianceHierarchyBase):
    """Karklin and Lewicki's hierarchy: features, and multipliers that set their variances.

    Parameters
    ----------
    n_components : default='auto'
        The number of features. Auto means as many as the sheet has places, or else as there are
        modelled columns.
    n_multipliers : default='auto'
        The number of multipliers. Auto means a quarter of the features.
    prior : default='gaussian'
        The density of a multiplier.
    inference : default='variational'
        What stands for a row's posterior, in learning and in `transform`.
    fixed_basis : default=False
        Learn only the multipliers, over given features or those of a sparse code.
    temporal : default=False
        Let each multiplier persist from one row to the next in time, by a correlation that is
        learned.
    sheet : default=None
        Lay the features on a sheet of this height and width, whose edges join, and keep the
        multipliers' fields smooth over it.
    smoothness : default=1.0
        How strongly a weight on the sheet is drawn to its neighbours' mean, beside the pull of
        the data.
    noise_share : default='auto'
        The variance of the noise, as a share of a typical modelled column's. Auto learns it, or
        for the mode takes 0.1.
    max_iter : default=200
        The most passes, of 25 steps each.
    tol : default='auto'
        Steps are halved whenever two passes gain less than this many nats a row, and the fourth
        time ends the fit. Auto means a thousandth for each modelled column.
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
    components_init : default=None
        The first features, a row each, in the data's units.
    random_state : default=None
        The seed. The same seed gives the same bits on any number of threads.
    n_jobs : default=None
        Threads. None means OMP_NUM_THREADS if that is set, and otherwise every core.
    verbose : default=False
        Show a progress bar on a terminal.

    See Also
    --------
    VarianceHierarchyBase : The fitted attributes.
    """

    _kind = "variance-hierarchy"
    _native_options = (
        "n_components",
        "n_multipliers",
        "prior",
        "inference",
        "fixed_basis",
        "temporal",
        "sheet",
        "smoothness",
        "noise_share",
        "max_iter",
        "tol",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        n_components: int | Literal["auto"] = "auto",
        *,
        n_multipliers: int | Literal["auto"] = "auto",
        prior: Literal["gaussian", "laplace"] = "gaussian",
        inference: Literal["variational", "mode"] = "variational",
        fixed_basis: bool = False,
        temporal: bool = False,
        sheet: int | Sequence[int] | None = None,
        smoothness: float = 1.0,
        noise_share: float | Literal["auto"] = "auto",
        max_iter: int = 200,
        tol: float | Literal["auto"] = "auto",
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
        components_init: ArrayLike | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_multipliers = n_multipliers
        self.prior = prior
        self.inference = inference
        self.fixed_basis = fixed_basis
        self.temporal = temporal
        self.sheet = sheet
        self.smoothness = smoothness
        self.noise_share = noise_share
        self.max_iter = max_iter
        self.tol = tol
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
        self.components_init = components_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose


class BoltzmannMachine(BoltzmannMachineBase):
    """Binary units with symmetric connections: restricted, layered or fully connected.

    Parameters
    ----------
    hidden : default=(24,)
        Units in each hidden layer, from the data upwards.
    connections : default='layered'
        Which units are joined.
    learning : default='auto'
        Where the free-running states come from. Auto means exact for a tiny machine, and else
        persistent.
    sweeps : default='auto'
        Gibbs sweeps of the free-running chains at each step. Auto means 5, or 40 for two_phase.
    visible : default='auto'
        The kind of unit that holds the data. Auto means binary, or gaussian under linear units.
    binarize : default=None
        Count values above this as 1, and the others as 0.
    max_iter : default='auto'
        Passes over the data, during which the steps shrink to nothing. Auto means 20, or enough
        for 4000 steps.
    batch_size : default='auto'
        Rows in a step. Auto means a fiftieth of them, from 20 to 100.
    learning_rate : default='auto'
        The size of the first steps. Auto suits the learner.
    weight_decay : default='auto'
        Each row's penalty on half the squared weights. Auto means 4 over the rows: a normal
        prior with SD 0.5.
    weight_sparsity : default=0.0
        Each row's penalty on the weights' sizes, which makes them sparse.
    plain_steps : default=False
        Take the plain delta rule's steps, without centring the units or scaling each step by
        their spread.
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
    BoltzmannMachineBase : The fitted attributes.
    """

    _kind = "boltzmann-machine"
    _native_options = (
        "hidden",
        "connections",
        "learning",
        "sweeps",
        "visible",
        "binarize",
        "max_iter",
        "batch_size",
        "learning_rate",
        "weight_decay",
        "weight_sparsity",
        "plain_steps",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        hidden: int | Sequence[int] = (24,),
        *,
        connections: Literal["layered", "full"] = "layered",
        learning: Literal["persistent", "contrastive", "two_phase", "exact"]
        | Literal["auto"] = "auto",
        sweeps: int | Literal["auto"] = "auto",
        visible: Literal["binary", "gaussian"] | Literal["auto"] = "auto",
        binarize: float | None = None,
        max_iter: int | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        weight_sparsity: float = 0.0,
        plain_steps: bool = False,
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
        self.connections = connections
        self.learning = learning
        self.sweeps = sweeps
        self.visible = visible
        self.binarize = binarize
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.weight_sparsity = weight_sparsity
        self.plain_steps = plain_steps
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


class LogisticBeliefNet(LogisticBeliefNetBase):
    """Layers of binary causes, inferred by Gibbs sampling.

    Parameters
    ----------
    hidden : default=(24,)
        Units in each hidden layer, from the data upwards.
    learning : default='delta'
        How it learns.
    sweeps : default='auto'
        Gibbs sweeps each time a row is visited. Auto means 12 for a new chain, and 2 for one
        that goes on.
    visible : default='auto'
        The kind of unit that holds the data. Auto means binary, or gaussian under linear units.
    binarize : default=None
        Count values above this as 1, and the others as 0.
    max_iter : default='auto'
        Passes over the data, during which the steps shrink to nothing. Auto means 20, or enough
        for 4000 steps.
    batch_size : default='auto'
        Rows in a step. Auto means a fiftieth of them, from 20 to 100.
    learning_rate : default='auto'
        The size of the first steps. Auto suits the learner.
    weight_decay : default='auto'
        Each row's penalty on half the squared weights. Auto means 4 over the rows: a normal
        prior with SD 0.5.
    weight_sparsity : default=0.0
        Each row's penalty on the weights' sizes, which makes them sparse.
    plain_steps : default=False
        Take the plain delta rule's steps, without centring the units or scaling each step by
        their spread.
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
    LogisticBeliefNetBase : The fitted attributes.
    """

    _kind = "logistic-net"
    _native_options = (
        "hidden",
        "learning",
        "sweeps",
        "visible",
        "binarize",
        "max_iter",
        "batch_size",
        "learning_rate",
        "weight_decay",
        "weight_sparsity",
        "plain_steps",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        hidden: int | Sequence[int] = (24,),
        *,
        learning: Literal["delta", "persistent"] = "delta",
        sweeps: int | Literal["auto"] = "auto",
        visible: Literal["binary", "gaussian"] | Literal["auto"] = "auto",
        binarize: float | None = None,
        max_iter: int | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        weight_sparsity: float = 0.0,
        plain_steps: bool = False,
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
        self.learning = learning
        self.sweeps = sweeps
        self.visible = visible
        self.binarize = binarize
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.weight_sparsity = weight_sparsity
        self.plain_steps = plain_steps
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


class HelmholtzMachine(HelmholtzMachineBase):
    """Layers of binary causes, with recognition weights that guess them in one pass.

    Parameters
    ----------
    hidden : default=(24,)
        Units in each hidden layer, from the data upwards.
    learning : default='auto'
        How it learns. Auto means joint, or wake_sleep for the rate model.
    n_particles : default=10
        Guesses at each row's causes, for every learner but wake_sleep.
    prior : default=None
        Make it the rate model: one layer of linear units with this prior.
    through_origin : default=False
        Give the rate model no biases, as on the poster.
    visible : default='auto'
        The kind of unit that holds the data. Auto means binary, or gaussian under linear units.
    binarize : default=None
        Count values above this as 1, and the others as 0.
    max_iter : default='auto'
        Passes over the data, during which the steps shrink to nothing. Auto means 20, or enough
        for 4000 steps.
    batch_size : default='auto'
        Rows in a step. Auto means a fiftieth of them, from 20 to 100.
    learning_rate : default='auto'
        The size of the first steps. Auto suits the learner.
    weight_decay : default='auto'
        Each row's penalty on half the squared weights. Auto means 4 over the rows: a normal
        prior with SD 0.5.
    weight_sparsity : default=0.0
        Each row's penalty on the weights' sizes, which makes them sparse.
    plain_steps : default=False
        Take the plain delta rule's steps, without centring the units or scaling each step by
        their spread.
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
    HelmholtzMachineBase : The fitted attributes.
    """

    _kind = "helmholtz-machine"
    _native_options = (
        "hidden",
        "learning",
        "n_particles",
        "prior",
        "through_origin",
        "visible",
        "binarize",
        "max_iter",
        "batch_size",
        "learning_rate",
        "weight_decay",
        "weight_sparsity",
        "plain_steps",
        "patch",
        "window",
        "stride",
        "colour",
        "image_shape",
        "log",
        "standardize",
        "remove_mean",
        "whiten",
        "whitening",
        "whiten_dims",
    )

    def __init__(
        self,
        hidden: int | Sequence[int] = (24,),
        *,
        learning: Literal["wake_sleep", "reweighted", "vimco", "joint"] | Literal["auto"] = "auto",
        n_particles: int = 10,
        prior: Literal["uniform", "mixture"] | None = None,
        through_origin: bool = False,
        visible: Literal["binary", "gaussian"] | Literal["auto"] = "auto",
        binarize: float | None = None,
        max_iter: int | Literal["auto"] = "auto",
        batch_size: int | Literal["auto"] = "auto",
        learning_rate: float | Literal["auto"] = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        weight_sparsity: float = 0.0,
        plain_steps: bool = False,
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
        self.learning = learning
        self.n_particles = n_particles
        self.prior = prior
        self.through_origin = through_origin
        self.visible = visible
        self.binarize = binarize
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.weight_sparsity = weight_sparsity
        self.plain_steps = plain_steps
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


CLASSES: dict[str, type[Estimator]] = {
    "rectified-net": RectifiedGaussianNet,
    "k-means": KMeans,
    "gaussian-mixture": GaussianMixture,
    "som": SelfOrganizingMap,
    "elastic-map": ElasticMap,
    "gtm": GenerativeTopographicMap,
    "pca": PCA,
    "factor-analysis": FactorAnalysis,
    "ica": ICA,
    "sparse-coding": SparseCoding,
    "scale-mixture": ScaleMixture,
    "variance-hierarchy": VarianceHierarchy,
    "boltzmann-machine": BoltzmannMachine,
    "logistic-net": LogisticBeliefNet,
    "helmholtz-machine": HelmholtzMachine,
}
