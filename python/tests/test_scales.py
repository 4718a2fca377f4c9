"""Scale mixtures and the variance hierarchy."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from scipy.linalg import subspace_angles

import barlow
from barlow import ScaleMixture, VarianceHierarchy

SHAPE = np.array([[2, 0.8, 0], [0.8, 1, -0.3], [0, -0.3, 0.5]])
PRIORS = {
    "student": {"degrees_of_freedom": 3.0},
    "log_normal": {"log_scale_sd": 0.6},
    "discrete": {"scale_values": [0.5, 2.0], "scale_weights": [0.5, 0.5]},
}


def seeded(model, seed=0):
    return model.set_params(random_state=seed)


@pytest.mark.parametrize("freedom", [0.7, 4, 300])
def test_student_matches_scipy_with_and_without_gaps(freedom):
    model = seeded(ScaleMixture.from_parameters([1, 2, 3], SHAPE, degrees_of_freedom=freedom))
    X = model.sample(200)[0]
    assert_allclose(
        model.score_samples(X), stats.multivariate_t([1, 2, 3], SHAPE, freedom).logpdf(X)
    )
    X[:, 1], rest = np.nan, SHAPE[::2, ::2]
    expected = stats.multivariate_t([1, 3], rest, freedom).logpdf(X[:, ::2])
    assert_allclose(model.score_samples(X), expected, atol=1e-6)
    assert_allclose(
        model.impute(X)[:, 1], 2 + (X[:, ::2] - [1, 3]) @ np.linalg.solve(rest, SHAPE[1, ::2])
    )


@pytest.mark.parametrize("prior", PRIORS)
def test_densities_integrate_to_one(prior):
    model = ScaleMixture.from_parameters([[0], [3]], [[[1]], [[0.3]]], [0.7, 0.3], **PRIORS[prior])
    angles = np.linspace(-np.pi / 2, np.pi / 2, 4001)[1:-1]
    density = np.exp(model.score_samples(np.tan(angles)[:, None]))
    assert integrate.trapezoid(density / np.cos(angles) ** 2, angles) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("prior", PRIORS)
def test_gaps_integrate_out_where_directions_are_set_aside(prior):
    X = seeded(ScaleMixture.from_parameters([1, 2, 3], SHAPE, **PRIORS[prior])).sample(500)[0]
    model = ScaleMixture(2, scale_prior=prior, remove_mean=True, random_state=0).fit(X)
    line = np.tile(X[0], (4001, 1))
    line[:, 1] = values = np.linspace(-30, 30, 4001)
    density, holed = np.exp(model.score_samples(line)), [[X[0, 0], np.nan, X[0, 2]]]
    assert model.score_samples(holed)[0] == pytest.approx(
        np.log(integrate.trapezoid(density, values)), abs=1e-5
    )
    mean = np.average(values, weights=density)
    filled, sd = model.impute(holed, return_std=True)
    assert_allclose(
        [filled[0, 1], sd[0, 1] ** 2],
        [mean, np.average((values - mean) ** 2, weights=density)],
        rtol=1e-4,
    )


def test_the_posterior_of_the_scale_is_the_closed_form():
    model = seeded(ScaleMixture.from_parameters(np.zeros(3), SHAPE, degrees_of_freedom=5))
    X = model.sample(20)[0]
    rate = (5 + (X @ np.linalg.inv(SHAPE) * X).sum(axis=1, keepdims=True)) / 2
    mean, posterior = (
        np.sqrt(rate) * special.gamma(3.5) / special.gamma(4),
        model.infer(X, 4000, keep_draws=True),
    )
    assert_allclose(model.transform(X), mean, rtol=1e-6)
    assert_allclose(posterior.sd[0], np.sqrt(rate / 3 - mean**2), rtol=1e-5)
    assert_allclose(posterior.draws[0].mean(axis=0), mean, rtol=0.03)


@pytest.mark.parametrize("prior", PRIORS)
def test_planted_scale_mixtures_are_recovered(prior):
    for seed in range(5):
        true = ScaleMixture.from_parameters(
            [[0, 0, 0], [8, 0, 4]], [SHAPE, np.eye(3)], [0.3, 0.7], **PRIORS[prior]
        )
        X, (causes,) = seeded(true, seed).sample(3000)
        model = ScaleMixture(2, scale_prior=prior, n_scales=2, random_state=seed).fit(X)
        order = np.argsort(model.weights_)
        assert 0 < model.score(X) - true.score(X) < 0.01
        assert np.diff(model.history_).min() > -1e-5
        assert_allclose(model.means_[order], true.means_, atol=0.2)
        assert (order.argsort()[model.predict(X)] == causes.argmax(axis=1)).mean() > 0.97
        name, value = next(iter(PRIORS[prior].items()))
        assert_allclose(np.sort(getattr(model, name + "_")[order[1]], axis=None), value, rtol=0.2)


def planted(seed, size=32, units=3, **options):
    """Each multiplier scales a block of features of its own."""
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(size, size)))[0]
    fields = 1.2 * (rng.permutation(size) % (units + 1) == np.arange(units)[:, None])
    return seeded(VarianceHierarchy.from_parameters(basis, fields, 0.01, **options), seed)


def test_the_bound_is_the_best_of_its_family_and_below_the_likelihood():
    G, H, bias, y = (
        np.array([[1, 0.3], [-0.2, 1]]),
        np.array([[0.9, 0.5]]),
        np.array([0.2, -0.3]),
        np.array([2, -0.7]),
    )
    model = VarianceHierarchy.from_parameters(G, H, 0.1, biases=bias)

    def bound(q):
        mu, m, c, s = q[:2], q[2:3], np.exp(q[3:5]), np.exp(q[5:])
        v, error = bias + m @ H, ((y - mu @ G) ** 2).sum() + c @ (G**2).sum(axis=1)
        codes = np.log(c) + 1 - v - (mu**2 + c) * np.exp(s @ H**2 / 2 - v)
        return (codes.sum() - error / 0.1 - (m**2 + s - 1 - np.log(s)).sum()) / 2 - np.log(
            0.2 * np.pi
        )

    def joint(z):
        covariance = G.T * np.exp(bias + z * H[0]) @ G + 0.1 * np.eye(2)
        return stats.norm.pdf(z) * stats.multivariate_normal.pdf(y, cov=covariance)

    best, posterior = optimize.minimize(lambda q: -bound(q), np.zeros(6)), model.infer([y])
    assert model.likelihood([y], "bound").mean == pytest.approx(-best.fun, abs=1e-4)
    assert_allclose(np.hstack(posterior.mean)[0], best.x[:3], atol=1e-3)
    assert_allclose(np.hstack(posterior.sd)[0], np.exp(best.x[3:] / 2), atol=1e-3)
    assert 0 < np.log(integrate.quad(joint, -8, 8)[0]) + best.fun < 0.1


@pytest.mark.parametrize("prior", [stats.norm, stats.laplace(scale=0.5**0.5)])
def test_the_annealed_likelihood_matches_quadrature(prior):
    G, H = np.array([[1, 0.3], [-0.2, 1], [0.6, 0.7]]), np.array([[0.9, 0.5, -0.7]])
    name, bias = "gaussian" if prior is stats.norm else "laplace", np.array([0.2, -0.3, 1])
    model = VarianceHierarchy.from_parameters(G, H, 0.1, biases=bias, prior=name)
    for y in np.array([[2, -0.7], [0, 0.1], [np.nan, 4]]):
        seen = G[:, ~np.isnan(y)]

        def joint(z, y=y, seen=seen):
            y = y[~np.isnan(y)]
            covariance = seen.T * np.exp(bias + z * H[0]) @ seen + 0.1 * np.eye(len(y))
            return prior.pdf(z) * stats.multivariate_normal.pdf(y, cov=covariance)

        exact = np.log(integrate.quad(joint, -10, 10, points=[0])[0])
        found = model.likelihood([y], n_samples=1000, n_steps=3000)
        assert found.mean == pytest.approx(exact, abs=4 * found.errors[0] + 1e-3)
        assert found.errors[0] < 0.025


def test_the_mode_is_stationary():
    model = planted(0, inference="mode")
    X, G, H = model.sample(20)[0], model.components_, model.multipliers_
    for y, x in zip(X, model.transform(X), strict=True):
        z = optimize.minimize(
            lambda z, x=x: (z @ H + x**2 * np.exp(-z @ H)).sum() + z @ z, np.zeros(3)
        ).x
        assert_allclose((y - x @ G) @ G.T / 0.01, x * np.exp(-z @ H), atol=0.02)


def test_a_column_that_is_missing_is_as_one_that_was_never_there():
    model = planted(1)
    X, G = model.sample(30)[0], model.components_
    narrow = VarianceHierarchy.from_parameters(G[:, 2:], model.multipliers_, 0.01)
    X[:, :2] = np.nan
    bounds = model.likelihood(X, "bound"), narrow.likelihood(X[:, 2:], "bound")
    assert_allclose(bounds[0].values, bounds[1].values, atol=0.05)


def test_the_temporal_bound_is_exact_where_the_multipliers_do_nothing():
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = VarianceHierarchy.from_parameters(np.eye(2), np.zeros((1, 2)), 0.5, persistence=[0.9])
    assert model.score(X) == pytest.approx(stats.norm(0, 1.5**0.5).logpdf(X).sum() / 50, abs=1e-4)
    assert_allclose(model.infer(X).sd[1], 1, atol=1e-4)


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
@pytest.mark.parametrize("fixed", [True, False])
def test_planted_multipliers_are_recovered_up_to_their_symmetries(prior, fixed):
    """Gaussian multipliers can be rotated, and sparse ones only reordered and negated."""
    for seed in range(6):
        true = planted(seed, prior=prior)
        given = {"components_init": true.components_, "fixed_basis": True} if fixed else {}
        model = VarianceHierarchy(n_multipliers=3, prior=prior, random_state=seed, **given).fit(
            true.sample(10_000)[0]
        )
        # Features with the same multipliers can be rotated among themselves.
        overlap = (model.components_ @ true.components_.T) ** 2
        found, fields = model.multipliers_ @ overlap, true.multipliers_
        assert np.degrees(subspace_angles(found.T, fields.T)).max() < 8
        assert_allclose(np.linalg.svd(found)[1], np.linalg.svd(fields)[1], rtol=0.2)
        if prior == "laplace":
            assert np.abs(np.corrcoef(found, fields)[:3, 3:]).max(axis=0).min() > 0.97


def test_learning_ends_where_finite_differences_of_the_bound_vanish():
    X = planted(0, 8, 1).sample(700)[0]
    model = VarianceHierarchy(6, n_multipliers=2, random_state=0, tol=1e-5).fit(X)
    found = {
        name: np.array(getattr(model, name + "_"))
        for name in ("components", "multipliers", "biases", "noise_variance")
    }
    for name, values in found.items():
        step = 0.01 * np.random.default_rng(0).choice([-1, 1], values.shape)
        up, down = (
            VarianceHierarchy.from_parameters(
                **found | {name: values + sign * step}, mean=model.mean_
            )
            .likelihood(X, "bound")
            .mean
            for sign in (1, -1)
        )
        assert abs(up - down) / 0.02 < 0.02
        assert max(up, down) < model.likelihood(X, "bound").mean + 1e-4


def test_persistence_is_learned_and_helps_along_each_place_of_a_video():
    rng, true = np.random.default_rng(0), planted(0, 16, 2)
    z = rng.normal(size=(1200, 3, 2))
    for t in range(1, len(z)):
        z[t] = 0.9 * z[t - 1] + np.sqrt(1 - 0.81) * z[t]
    rows = np.exp(z @ true.multipliers_ / 2) * rng.normal(size=(1200, 3, 16)) @ true.components_
    video = rows.reshape(-1, 3, 4, 4).swapaxes(1, 2).reshape(-1, 4, 12)
    slow, plain = (
        VarianceHierarchy(n_multipliers=2, patch=4, stride=4, temporal=on, random_state=0).fit(
            video[:1000]
        )
        for on in (True, False)
    )
    assert_allclose(slow.persistence_, 0.9, atol=0.05)
    assert slow.score(video[1000:]) > plain.likelihood(video[1000:], "bound").mean + 0.3
    with pytest.raises(ValueError, match="must be bound"):
        slow.likelihood(video[1000:], "annealing")
    alone = slow.transform(video[1000:1100, :, 4:8])
    assert_allclose(slow.transform(video[1000:1100])[1::3], alone, atol=1e-4)
    with pytest.raises(ValueError, match="temporal needs rows that follow"):
        slow.fit([video[0]])


def test_the_hierarchy_beats_sparse_coding_on_held_out_patches():
    *images, other = barlow.datasets.photographs()
    options, new = (
        {"patch": 6, "whitening": "zca", "random_state": 0},
        barlow.patches([other], 6, n=300, random_state=0),
    )
    scores = [
        kind(**options).fit(images).score(new) for kind in (VarianceHierarchy, barlow.SparseCoding)
    ]
    assert scores[0] > scores[1] + 1


def test_the_hierarchys_figures_are_drawn(command, tmp_path):
    table = json.loads(command("reproduce variance-hierarchy --patch 6 --json"))[
        "variance-hierarchy"
    ]["table"]
    assert [line[2] for line in table[1:]] == ["bound", "bound", "exact"]
    assert len(list(tmp_path.glob("reproductions/figure-*"))) == 5


def test_time_helps_and_a_sheet_orders_the_orientations(real_data, command):
    summary = json.loads(command("reproduce slow-multipliers pinwheels --json --data", real_data))
    gains = [line[3].split(" ± ") for line in summary["slow-multipliers"]["table"][1:]]
    assert [float(gain) > 3 * float(error) for gain, error in gains] == [True, True]
    ordered, plain = (float(line[3]) for line in summary["pinwheels"]["table"][1:])
    assert ordered < 0.002 < plain
