"""The sampler against closed forms and numerical integration."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from barlow import RectifiedGaussianNet

OUTPUTS = {
    "rectified": lambda y: np.maximum(y, 0),
    "saturating": lambda y: np.clip(y, 0, 1),
    "probit": lambda y: (y > 0).astype(float),
    "linear": lambda y: y,
    "piecewise": lambda y: np.select([y < -0.5, y < 1], [-0.3, 1.5 * y], 2 - 0.2 * y),
}
REGIMES = {"knots": [-0.5, 1], "slopes": [0, 1.5, -0.2], "intercepts": [-0.3, 0, 2]}
MOVES = ["gibbs", "collapse", "pairs", "tempering"]
DRAWS = 40_000


def conditioned(mean, covariance, values):
    """The mean and covariance of a Gaussian's NaN entries, given its others."""
    seen = ~np.isnan(values)
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[np.ix_(seen, ~seen)]).T
    rest = covariance[np.ix_(~seen, ~seen)] - gain @ covariance[np.ix_(seen, ~seen)]
    return mean[~seen] + gain @ (values - mean)[seen], rest


@pytest.mark.parametrize("top", OUTPUTS)
@pytest.mark.parametrize("lower", OUTPUTS)
def test_two_layer_posteriors_match_numerical_integration(lower, top):
    g1, g2 = np.array([[1.0, 0.5, -0.3], [0.7, 1.1, 0.4]]), np.array([[0.9, -0.8]])
    b0, b1, b2 = np.array([0.1, -0.2, 0.0]), np.array([-0.4, 0.3]), np.array([0.2])
    v0, v1, v2 = np.array([0.3, 0.5, 0.4]), np.array([1.0, 0.7]), np.array([1.2])
    regimes = REGIMES if "piecewise" in (lower, top) else {}
    net = RectifiedGaussianNet.from_parameters(
        [g1, g2], [b0, b1, b2], [v0, v1, v2], (lower, top), **regimes
    )
    X = np.array([[1.2, 0.9, 0.1], [-0.5, 0.0, 0.3], [np.nan, 1.5, np.nan], [np.nan] * 3])
    posteriors = [net.infer(X, DRAWS, moves=move) for move in MOVES]
    likelihoods = [net.likelihood(X, way, n_samples=4000) for way in ("annealing", "reverse")]

    grid = np.arange(-8, 8, 0.1) + 0.05
    y = np.meshgrid(grid, grid, grid, indexing="ij", sparse=True)
    f = [OUTPUTS[kind](state) for kind, state in zip((lower, lower, top), y, strict=True)]
    prior = (y[2] - b2[0]) ** 2 / v2[0] + sum(
        (y[j] - b1[j] - f[2] * g2[0, j]) ** 2 / v1[j] for j in (0, 1)
    )
    for row, x in enumerate(X):
        errors = (
            (x[i] - b0[i] - f[0] * g1[0, i] - f[1] * g1[1, i]) ** 2 / v0[i]
            for i in np.flatnonzero(~np.isnan(x))
        )
        p = np.exp(-0.5 * (prior + sum(errors)))
        scales = np.sqrt(2 * np.pi * np.r_[v0[~np.isnan(x)], v1, v2]).prod()
        for found in likelihoods:
            exact = np.log(p.sum() * 0.1**3 / scales)
            assert found.values[row] == pytest.approx(exact, abs=4 * found.errors[row] + 0.003)
            assert found.errors[row] < 0.01
        p /= p.sum()
        units = zip(f, [(0, 0), (0, 1), (1, 0)], strict=True)
        for (output, (layer, unit)), posterior in itertools.product(units, posteriors):
            mean = (p * output).sum()
            sd = np.sqrt((p * (output - mean) ** 2).sum())
            error = 5 / np.sqrt(posterior.ess[layer][row, unit])
            assert error < 0.06
            assert posterior.mean[layer][row, unit] == pytest.approx(mean, abs=error * sd + 1e-3)
            assert posterior.sd[layer][row, unit] == pytest.approx(sd, abs=error * sd + 5e-3)
            assert posterior.active[layer][row, unit] == pytest.approx(
                (p * (output > 0)).sum(), abs=error / 2
            )
            assert posterior.r_hat[layer][row, unit] < 1.01


@pytest.mark.parametrize("kind", ["gated", "soft_rectified", "experts"])
def test_gates_match_the_sum_over_their_settings(kind):
    """With its gates set, a layer is factor analysis."""
    g, noise = np.array([[1.0, 0.5, -0.3], [0.7, 1.1, 0.4], [-0.2, 0.3, 1.0]]), [0.3, 0.5, 0.4]
    bias, variance = np.array([0.8, -0.4, 0.3]), np.array([1.0, 0.7, 0.4])
    if kind == "experts":
        gates, settings = ([0.3], [0.6]), np.eye(3)
        chances = np.diff(stats.norm(0.3, 0.6**0.5).cdf(stats.norm.ppf(np.arange(4) / 3)))
    else:
        gates = ([-0.5, 0.2, 1], [1, 2, 0.5]) if kind == "gated" else ([], [])
        means, variances = gates if kind == "gated" else (bias, variance)
        on = stats.norm.sf(0, means, np.sqrt(variances))
        settings = np.array([*itertools.product([0, 1], repeat=3)])
        chances = np.where(settings, on, 1 - on).prod(axis=1)
    layers = [np.zeros(3), np.r_[bias, gates[0]]], [noise, np.r_[variance, gates[1]]]
    net = RectifiedGaussianNet.from_parameters([g], *layers, kind, n_experts=3)

    for x in np.array([[1.2, 0.9, 0.1], [-0.5, 0, 2], [np.nan, 1.5, np.nan]]):
        joint, means, seen = [], [], np.r_[[False] * 3, ~np.isnan(x)]
        for setting, chance in zip(settings, chances, strict=True):
            loadings = np.hstack([np.eye(3), g]) * setting[:, None]
            mean, covariance = (
                bias @ loadings,
                loadings.T * variance @ loadings + np.diag([0, 0, 0, *noise]),
            )
            density = stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)])
            joint.append(chance * density.pdf(x[seen[3:]]))
            means.append(conditioned(mean, covariance, np.r_[[np.nan] * 3, x])[0][:3])
        posterior, shares = net.infer([x], DRAWS), np.array(joint) / sum(joint)
        assert_allclose(posterior.mean[0][0], shares @ means, atol=0.015)
        assert_allclose(posterior.active[0][0], shares @ settings, atol=0.015)
        assert net.likelihood([x], n_samples=4000).mean == pytest.approx(
            np.log(sum(joint)), abs=0.02
        )
    assert_allclose((net.sample(DRAWS)[1][0] != 0).mean(axis=0), chances @ settings, atol=0.012)


def test_linear_units_give_factor_analysis_with_explaining_away():
    g = np.array([[1.0, 1.0, 0.2, 0.0], [1.0, 0.6, 0.0, 0.5]])
    bias, noise = np.array([1e6, -1.0, 0.0, 3.0]), np.array([0.2, 0.3, 0.5, 0.4])
    net = RectifiedGaussianNet.from_parameters(
        [g], [bias, np.zeros(2)], [noise, np.ones(2)], "linear"
    )
    loadings = np.hstack([np.eye(2), g])
    joint = loadings.T @ loadings + np.diag([0, 0, *noise])
    for x in bias + np.array([[1.0, 1.0, 0.5, -0.5], [2.0, np.nan, 0.5, np.nan]]):
        mean, covariance = conditioned(np.r_[0, 0, bias], joint, np.r_[np.nan, np.nan, x])
        draws = net.infer([x], DRAWS, keep_draws=True).draws[0][:, 0]
        assert_allclose(draws.mean(axis=0), mean[:2], atol=0.02)
        assert_allclose(np.cov(draws.T), covariance[:2, :2], atol=0.015)
        assert np.corrcoef(draws.T)[0, 1] < -0.5
        filled, sd = net.impute([x], return_std=True, n_draws=DRAWS)
        assert_allclose(filled[0, np.isnan(x)], mean[2:], atol=0.02)
        assert_allclose(sd[0, np.isnan(x)], np.sqrt(np.diag(covariance)[2:]), atol=0.01)
        assert_array_equal(filled[0, ~np.isnan(x)], x[~np.isnan(x)])


def correlated(rows, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 2)) @ rng.normal(size=(2, 6)) + 0.7 * rng.normal(size=(rows, 6))


@pytest.mark.parametrize(
    "options",
    [{"whiten": True}, {"remove_mean": True}, {"whiten": True, "whiten_dims": 3, "log": True}],
)
def test_imputation_through_preprocessing_matches_the_models_own_gaussian(options):
    X = np.exp(0.2 * correlated(2000, 0)) if "log" in options else correlated(2000, 0) + 5
    net = RectifiedGaussianNet(hidden=2, units="linear", random_state=0, **options).fit(X)
    offset = X.mean() / 100
    forward = (lambda x: np.log(x + offset)) if "log" in options else (lambda x: x)
    samples = forward(net.sample(400_000)[0])
    assert samples.var(axis=0).sum() == pytest.approx(forward(X).var(axis=0).sum(), rel=0.05)

    x = np.where([0, 1, 0, 0, 1, 1], np.nan, X[0])
    mean, covariance = conditioned(samples.mean(axis=0), np.cov(samples.T), forward(x))
    sd = np.sqrt(np.diag(covariance))
    if "log" in options:
        exact = stats.lognorm(sd, loc=-offset, scale=np.exp(mean))
        mean, sd = exact.mean(), exact.std()
    filled, spread = net.impute([x], return_std=True, n_draws=DRAWS)
    for row in (x, X[1]):
        seen = ~np.isnan(row)
        density = stats.multivariate_normal(samples.mean(axis=0)[seen], np.cov(samples[:, seen].T))
        exact = density.logpdf(forward(row[seen])) - ("log" in options) * forward(row[seen]).sum()
        assert net.likelihood([row], n_samples=4000).mean == pytest.approx(exact, abs=0.04)
    assert_allclose((filled[0, np.isnan(x)] - mean) / sd, 0, atol=0.03)
    assert_allclose(spread[0, np.isnan(x)], sd, rtol=0.02)


@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_the_objective_is_the_likelihood_where_the_bound_is_tight(missing):
    X = 30 * correlated(2000, 1)
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    net = RectifiedGaussianNet(hidden=1, units="linear", random_state=0).fit(X)
    g = net.components_
    mean, covariance = net.biases_[0] + net.biases_[1] @ g, g.T @ g + np.diag(net.variances_[0])
    exact = [
        stats.multivariate_normal.logpdf(x[seen], mean[seen], covariance[np.ix_(seen, seen)])
        for x in X
        if (seen := ~np.isnan(x)).any()
    ]
    found = net.likelihood(X[~np.isnan(X).all(axis=1)], n_samples=64)
    assert found.kind == "estimate"
    assert found.mean == pytest.approx(np.mean(exact), abs=0.005)
    assert 0.85 < ((found.values - exact) / found.errors).std() < 1.2
    assert net.history_[-5:].mean() == pytest.approx(np.sum(exact) / len(X), abs=0.06)


def test_a_row_gets_the_same_answer_in_any_company(net, bars):
    X = bars[:50].copy()
    X[::3, :7] = np.nan
    whole = net.transform(X)
    assert_array_equal(net.transform(X[::-1]), whole[::-1])
    assert_array_equal(np.vstack([net.transform(part) for part in np.split(X, [1, 2, 19])]), whole)
    assert_array_equal(net.infer(X).mean[0], whole)
    assert_array_equal(net.score_samples(X[::-1]), net.score_samples(X)[::-1])
    for options in ({"moves": MOVES}, {"start": "learned"}):
        assert_array_equal(
            net.infer(X[7:9], **options).mean[0], net.infer(X, **options).mean[0][7:9]
        )


def test_the_effective_sample_size_predicts_the_error_of_the_mean(net, bars):
    X = bars[:200]
    reference, short = net.infer(X, 20_000), net.infer(X + 1e-9, 400, thin=1)
    busy = reference.active[0] > 0.9
    z = (
        (short.mean[0] - reference.mean[0])[busy]
        * np.sqrt(short.ess[0][busy])
        / reference.sd[0][busy]
    )
    assert 0.8 < z.std() < 1.3
