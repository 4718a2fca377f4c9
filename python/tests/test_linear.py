"""PCA and factor analysis, beside R, scikit-learn and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn import decomposition

from barlow import PCA, FactorAnalysis


def planted(rows=1000, columns=12):
    rng = np.random.default_rng(0)
    loadings = np.eye(3)[:, np.arange(columns) % 3] * rng.uniform(1, 2, columns)
    causes = rng.normal(size=(rows, 3)) @ (np.eye(3) + 0.2)
    return 5 + causes @ loadings + rng.normal(size=(rows, columns)) * rng.uniform(0.5, 1, columns)


@pytest.mark.parametrize("shape", [(1000, 12), (40, 300), (3000, 300)])
@pytest.mark.parametrize("n_components", [3, 10, 0.8])
def test_pca_is_scikit_learns(shape, n_components):
    X = planted(*shape)
    ours, theirs = (
        PCA(n_components).fit(X),
        decomposition.PCA(n_components, svd_solver="full").fit(X),
    )
    for name in ("components_", "explained_variance_", "explained_variance_ratio_", "mean_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-5)


def test_the_evidence_finds_the_number_of_components():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 20)) + rng.normal(size=(500, 20))
    assert PCA("mle").fit(X).n_components_ == 4


def test_single_precision_keeps_its_variances():
    X = np.tile([[1, 0], [-1, 0], [0, 0.5], [0, -0.5]], (5, 1)).astype(np.float32) + 1e4
    assert_allclose(PCA().fit(X).explained_variance_, [10 / 19, 2.5 / 19], rtol=1e-6)


@pytest.mark.parametrize(
    "model", [PCA(3), FactorAnalysis(3), FactorAnalysis(3, rotation="oblimin")], ids=repr
)
def test_likelihood_and_posterior_follow_the_closed_form(model):
    X = planted()
    covariance = model.fit(X).get_covariance()
    assert_allclose(model.score_samples(X), multivariate_normal(model.mean_, covariance).logpdf(X))
    posterior = model.infer(X)
    assert_allclose(posterior.mean[0], (X - model.mean_) @ model.recognition_.T, atol=1e-8)
    assert_allclose(posterior.sd[0][0] ** 2, np.diag(model.posterior_covariance_))
    holed = X[:20].copy()
    holed[:, :5] = np.nan
    marginal = multivariate_normal(model.mean_[5:], covariance[5:, 5:])
    assert_allclose(model.score_samples(holed), marginal.logpdf(X[:20, 5:]))
    gain = np.linalg.solve(covariance[5:, 5:], covariance[5:, :5])
    expected = model.mean_[:5] + (X[:20, 5:] - model.mean_[5:]) @ gain
    assert_allclose(model.impute(holed)[:, :5], expected)


def test_factors_are_at_least_as_likely_as_scikit_learns():
    X = planted()
    ours = FactorAnalysis(3).fit(X)
    theirs = decomposition.FactorAnalysis(3, tol=1e-9, svd_method="lapack").fit(X)
    assert ours.score(X) > theirs.score(X) - 1e-9
    assert_allclose(ours.noise_variance_, theirs.noise_variance_, rtol=1e-3)


@pytest.mark.parametrize("rotation", ["varimax", "quartimax", "promax", "oblimin"])
def test_a_rotation_finds_simple_structure_and_keeps_the_model(rotation):
    X = planted()
    model = FactorAnalysis(3, rotation=rotation).fit(X)
    assert_allclose(model.get_covariance(), FactorAnalysis(3).fit(X).get_covariance(), atol=1e-8)
    owners = np.abs(model.loadings_).argmax(axis=0)
    assert_array_equal(owners, np.tile(owners[:3], 4))
    assert set(owners) == {0, 1, 2}
    is_oblique = rotation in ("promax", "oblimin")
    assert (model.factor_correlation_[0, 1] > 0.25) == is_oblique


def test_a_covariance_matrix_gives_the_same_factors():
    X = planted()
    expected, model = (
        FactorAnalysis(3).fit(X),
        FactorAnalysis(3).fit_covariance(np.cov(X.T), len(X)),
    )
    assert_allclose(model.loadings_, expected.loadings_, atol=1e-5)
    assert model.chi_square_ == pytest.approx(expected.chi_square_)


def test_a_heywood_case_is_flagged():
    correlations = [[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]
    with pytest.warns(UserWarning, match="Heywood"):
        model = FactorAnalysis(1).fit_covariance(correlations, 200)
    assert_array_equal(model.heywood_, [True, False, False])


@pytest.mark.parametrize(
    ("name", "table", "factors", "rows"),
    [
        ("bfi", "bfi", 5, None),
        ("holzinger_swineford", "holzinger_swineford", 3, None),
        ("harman74", "harman74_cor", 4, 145),
        ("harman74", "harman74_cor", 5, 145),
        ("ability", "ability_cov", 2, 112),
    ],
)
def test_agreement_with_factanal(real_data, name, table, factors, rows):
    expected = pd.read_csv(real_data / f"tables/reference/factanal_{name}_{factors}.csv")
    X = pd.read_csv(real_data / f"tables/{table}.csv")
    model = FactorAnalysis(factors, rotation="varimax")
    model = model.fit_covariance(X, rows) if rows else model.fit(X[expected.variable].dropna())
    assert_allclose(model.uniquenesses_, expected.uniqueness, atol=1e-3)
    assert_allclose(model.loadings_.T, expected.filter(like="varimax"), atol=5e-3)


@pytest.mark.filterwarnings("ignore:The data")
def test_constant_columns_get_components_only_when_asked_for():
    X = np.c_[planted(), np.ones(1000)]
    assert PCA().fit(X).n_components_ == 12
    components = PCA(13).fit(X).components_
    assert_allclose(components @ components.T, np.eye(13), atol=1e-9)
