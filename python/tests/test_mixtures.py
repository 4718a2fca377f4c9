"""K-means, Gaussian mixtures and maps, beside R, scikit-learn and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn import cluster, mixture

import barlow
from barlow import GaussianMixture, KMeans

TYPES = ["full", "tied", "diag", "spherical"]
MAPS = [barlow.SelfOrganizingMap, barlow.ElasticMap, barlow.GenerativeTopographicMap]
CENTRES = np.array([[0.0, 0, 0, 0], [6, 6, 0, 0], [0, 6, 6, -6]])


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(900, 4)) @ (np.eye(4) + 0.3)
    return CENTRES[np.arange(900) % 3] + noise


def matrices(model):
    covariances, count = model.covariances_, len(model.means_)
    return {
        "full": lambda: covariances,
        "tied": lambda: [covariances] * count,
        "diag": lambda: [np.diag(row) for row in covariances],
        "spherical": lambda: [np.eye(4) * variance for variance in covariances],
        "shared_diag": lambda: [np.diag(covariances)] * count,
    }[model.covariance_type]()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("columns", "count"), [(2, 70), (20, 40), (130, 5)])
def test_k_means_is_lloyds_algorithm(dtype, columns, count):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(2000, columns)) @ rng.normal(size=(columns, columns))).astype(dtype)
    ours = KMeans(count, init=X[:count], tol=0).fit(X)
    theirs = cluster.KMeans(count, init=X[:count], tol=0).fit(X.astype(np.float64))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(X), ours.labels_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-5)
    assert_allclose(ours.transform(X), cdist(X, theirs.cluster_centers_), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("covariance_type", TYPES)
def test_em_takes_scikit_learns_steps(X, covariance_type):
    start = mixture.GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X[:30])
    options = {
        "covariance_type": covariance_type,
        "weights_init": start.weights_,
        "means_init": start.means_,
        "precisions_init": start.precisions_,
        "tol": 1e-10,
        "reg_covar": 1e-6,
    }
    ours, theirs = (cls(3, **options).fit(X) for cls in (GaussianMixture, mixture.GaussianMixture))
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    for name in ("predict_proba", "score_samples", "aic", "bic"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-3)


def test_likelihoods_are_at_least_mclusts(real_data):
    types = {"VVV": "full", "EEE": "tied", "VVI": "diag", "VII": "spherical"}
    references = pd.read_csv(real_data / "tables/reference/mclust_summary.csv")
    for row in references.itertuples():
        X = pd.read_csv(real_data / f"tables/{row.data}.csv").select_dtypes("number")
        model = GaussianMixture(row.components, covariance_type=types[row.model], random_state=0)
        assert model.fit(X).score(X) * len(X) > row.loglik - 0.01, row


@pytest.mark.parametrize("covariance_type", [*TYPES, "shared_diag"])
def test_missing_values_follow_the_closed_form(X, covariance_type):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    row, seen, hidden = np.array([3.0, np.nan, 1.0, np.nan]), [0, 2], [1, 3]
    logs, means, variances = [], [], []
    for weight, mean, matrix in zip(model.weights_, model.means_, matrices(model), strict=True):
        observed, across = matrix[np.ix_(seen, seen)], matrix[np.ix_(hidden, seen)]
        gain = across @ np.linalg.inv(observed)
        logs.append(np.log(weight) + multivariate_normal(mean[seen], observed).logpdf(row[seen]))
        means.append(mean[hidden] + gain @ (row[seen] - mean[seen]))
        variances.append(np.diag(matrix)[hidden] - np.diag(gain @ across.T))
    shares = np.exp(logs - logsumexp(logs))
    filled, sd = model.impute([row], return_std=True)
    assert model.score([row]) == pytest.approx(logsumexp(logs))
    assert_allclose(filled[0, hidden], shares @ means)
    assert_allclose(sd[0, hidden] ** 2, shares @ (variances + (means - shares @ means) ** 2))
    given = model.condition(row)
    assert_allclose(given.weights_, shares, atol=1e-9)
    assert_allclose(given.means_, means)


def test_learning_reaches_the_closed_form_when_high_values_go_missing():
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 5000)
    x, y = X[X[:, 0] <= 0].T
    X[X[:, 0] > 0, 1] = np.nan
    slope, intercept = np.polyfit(x, y, 1)
    mean, variance = X[:, 0].mean(), X[:, 0].var()
    expected = np.outer([1, slope], [1, slope]) * variance + np.diag([0, np.var(y - slope * x)])
    for model in (GaussianMixture(), barlow.FactorAnalysis(1), barlow.PCA(1)):
        model.fit(X)
        is_mixture = isinstance(model, GaussianMixture)
        covariance = model.covariances_[0] if is_mixture else model.get_covariance()
        assert_allclose(covariance, expected, atol=0.01)
        assert model.impute([[mean, np.nan]])[0, 1] == pytest.approx(
            intercept + slope * mean, abs=0.01
        )


def test_a_large_offset_leaves_the_variance():
    X = 1e9 + np.tile([[1.0], [-1.0]], (50, 1))
    assert GaussianMixture(covariance_type="diag").fit(X).covariances_ == pytest.approx(1, rel=1e-5)


def test_overlapping_clusters_are_followed_to_the_maximum():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 1, 3000), rng.normal(2.5, 1, 1000)][:, None]
    model = GaussianMixture(2, random_state=0).fit(X)
    patient = mixture.GaussianMixture(2, tol=1e-11, max_iter=10_000, random_state=0).fit(X)
    assert_allclose(np.sort(model.weights_), np.sort(patient.weights_), atol=0.01)
    assert_allclose(np.sort(model.weights_), [0.25, 0.75], atol=0.05)


def test_a_floored_component_is_named(X):
    with pytest.warns(UserWarning, match=r"omponents? \d"):
        GaussianMixture(4, random_state=0).fit(np.r_[X, [[500.0] * 4]])


@pytest.mark.parametrize("cls", [KMeans, GaussianMixture])
def test_the_online_rules_find_the_centres(X, cls):
    model = cls(3, learning="online", random_state=0).fit(X)
    assert cdist(CENTRES, model.components_).min(axis=1).max() < 0.4


def test_bic_picks_the_number_of_clusters(X):
    bics = [GaussianMixture(count, random_state=0).fit(X).bic(X) for count in (1, 2, 3, 4)]
    assert np.argmin(bics) == 2


@pytest.mark.parametrize("cls", MAPS)
def test_a_map_unrolls_a_curved_sheet(cls):
    rng = np.random.default_rng(0)
    along, across = rng.uniform(-1.3, 1.3, 2000), rng.uniform(-0.6, 0.6, 2000)
    X = np.c_[np.sin(along), across, np.cos(along)] + rng.normal(0, 0.02, (2000, 3))
    places = cls(shape=(5, 11), random_state=0).fit_transform(X)
    assert abs(np.corrcoef(places[:, 0], across)[0, 1]) > 0.9
    assert abs(np.corrcoef(places[:, 1], along)[0, 1]) > 0.97


def test_a_closed_elastic_map_tours_a_circle():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
    ring = barlow.ElasticMap(30, closed=True, random_state=0)
    points = ring.fit(np.c_[np.cos(angles), np.sin(angles)]).prototypes_
    length = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1).sum()
    assert length == pytest.approx(2 * np.pi, rel=0.05)


def test_a_column_that_wakes_after_the_first_batch_counts(X):
    model = KMeans(3, random_state=0).partial_fit(np.c_[X, np.zeros(len(X))])
    assert_allclose(
        model.partial_fit(np.c_[X, np.ones(len(X))]).cluster_centers_[:, -1], 0.5, atol=0.01
    )
