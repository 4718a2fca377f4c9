"""What the learners find, on ordinary data and on awkward data."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import barlow
from barlow import RectifiedGaussianNet


def bars_found(components, size=6):
    bars = np.vstack([np.tile(np.eye(size), size), np.repeat(np.eye(size), size, axis=1)])
    lengths = np.linalg.norm(components, axis=1) + 1e-300
    return int(((bars @ components.T / lengths / np.sqrt(size)).max(axis=1) > 0.9).sum())


def accuracy(guesses, classes):
    return max(np.mean(guesses == classes), np.mean(guesses != classes))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("size", "noise", "scale"), [(6, 0.1, 1), (6, 0.02, 1e-6), (8, 0.15, 1e5)])
def test_the_defaults_find_the_bars_the_noise_and_the_orientation(size, noise, scale, seed):
    X, vertical = barlow.datasets.bars(2000, size=size, noise=noise, random_state=seed)
    X = (X + 1e6) * scale
    net = RectifiedGaussianNet(
        hidden=(4 * size, 1), units=("rectified", "probit"), random_state=seed
    ).fit(X[:1000])
    assert net.converged_
    assert bars_found(net.components_, size) == 2 * size
    assert np.sqrt(net.variances_[0].mean()) == pytest.approx(noise * scale, rel=0.1)
    posterior = net.infer(X[1000:])
    assert accuracy(posterior.active[1][:, 0] > 0.5, vertical[1000:]) > 0.88
    assert (posterior.active[0].mean(axis=0) < 1e-3).sum() >= 1.5 * size


def test_a_rectified_top_unit_finds_disparity():
    X, leftward = barlow.datasets.stereo(3000, random_state=0)
    top = RectifiedGaussianNet(random_state=0).fit(X[:1000]).infer(X).mean[1][:, 0]
    assert accuracy(top[1000:] > np.median(top[:1000]), leftward[1000:]) > 0.92


@pytest.mark.parametrize("learning", ["em", "delta"])
def test_both_learners_can_keep_weights_nonnegative(bars, learning):
    net = RectifiedGaussianNet(learning=learning, nonnegative=True, random_state=0).fit(bars)
    assert net.components_.min() == 0
    assert bars_found(net.components_) == 12


def test_weight_decay_shrinks_the_delta_rules_weights(bars):
    sizes = [
        np.linalg.norm(
            RectifiedGaussianNet(learning="delta", weight_decay=decay, max_iter=1, random_state=0)
            .fit(bars)
            .components_
        )
        for decay in (0.0, 0.3)
    ]
    assert sizes[1] < 0.5 * sizes[0]


def test_a_given_noise_level_is_kept(bars):
    assert_allclose(
        RectifiedGaussianNet(noise=0.12, random_state=0).fit(bars).variances_[0], 0.12**2
    )


def test_a_planted_net_is_recovered_from_its_own_samples():
    rng = np.random.default_rng(0)
    g, noise = rng.normal(size=(4, 20)), rng.uniform(0.1, 0.4, 20)
    planted = RectifiedGaussianNet.from_parameters(
        [g], [np.zeros(20), np.full(4, -0.5)], [noise, np.ones(4)]
    )
    X, causes = planted.set_params(random_state=0).sample(2000)
    assert np.mean(causes[0] > 0) == pytest.approx(0.3085, abs=0.02)
    net = RectifiedGaussianNet(hidden=8, n_init=2, random_state=0).fit(X)
    distances = np.linalg.norm(g[:, None] - net.components_, axis=2).min(axis=1)
    assert (distances / np.linalg.norm(g, axis=1)).max() < 0.15
    assert_allclose(net.variances_[0], noise, rtol=0.2)


def test_each_columns_units_do_not_matter(net, bars):
    scale = 2.0 ** np.arange(-180, 180, 10)
    assert_allclose(
        RectifiedGaussianNet(random_state=0).fit(bars * scale).components_ / scale,
        net.components_,
        atol=1e-12,
    )


@pytest.mark.parametrize("options", [{}, {"remove_mean": True}])
def test_learning_and_imputing_with_a_fifth_missing(bars, options):
    hidden = np.random.default_rng(0).random(bars.shape) < 0.2
    X = np.where(hidden, np.nan, bars)
    filled, sd = RectifiedGaussianNet(random_state=0, **options).fit(X).impute(X, return_std=True)
    errors = (filled - bars)[hidden]
    assert errors.std() < 0.13
    assert (errors / sd[hidden]).std() == pytest.approx(1, abs=0.15)


def test_a_stream_of_batches_finds_the_bars():
    net = RectifiedGaussianNet(random_state=0, n_jobs=1)
    for batch in np.split(barlow.datasets.bars(100_000, random_state=0)[0], 500):
        net.partial_fit(batch)
    assert bars_found(net.components_) == 12
    assert np.sqrt(net.variances_[0].mean()) == pytest.approx(0.1, rel=0.1)


def test_weight_zero_is_no_row_and_weight_three_is_three(net, bars):
    junk = np.vstack([bars, np.full((5, 36), 1e9)])
    dropped = RectifiedGaussianNet(random_state=0).fit(junk, sample_weight=[1] * 1000 + [0] * 5)
    assert_allclose(dropped.components_, net.components_, rtol=1e-12)

    X, vertical = barlow.datasets.bars(2000, random_state=1)
    counts = np.where(vertical, 3, 1)

    def vertical_share(X, weights=None):
        net = RectifiedGaussianNet(units=("rectified", "probit"), random_state=0)
        images = net.fit(X, sample_weight=weights).sample(50_000)[0]
        down, across = (images.reshape(-1, 6, 6).mean(axis).var(axis=0).sum() for axis in (1, 2))
        return down / (down + across)

    weighted = vertical_share(X, counts)
    assert weighted == pytest.approx(vertical_share(X.repeat(counts, axis=0)), abs=0.03)
    assert weighted > vertical_share(X) + 0.1


def test_a_constant_column_is_named_and_changes_nothing(net, bars):
    table = pd.DataFrame(bars).rename(columns=str).assign(ones=1.0)
    with pytest.warns(UserWarning, match='"ones" is constant'):
        wider = RectifiedGaussianNet(random_state=0).fit(table)
    assert_allclose(wider.components_[:, :36], net.components_, rtol=1e-12)
    assert wider.impute(table[:1].assign(ones=np.nan))[0, 36] == 1


def test_deficient_rank_is_noticed(bars):
    X = bars - bars.mean(axis=1, keepdims=True)
    with pytest.warns(UserWarning, match="does not vary in 1 of its directions"):
        net = RectifiedGaussianNet(whiten=True, random_state=0).fit(X)
    assert np.abs(net.components_).max() < 2
    assert np.abs(net.sample(100)[0].mean(axis=1)).max() < 1e-4


@pytest.mark.filterwarnings("ignore:The data")
@pytest.mark.parametrize("case", ["wide", "outlier", "duplicates", "one column"])
def test_awkward_tables_give_finite_answers(bars, case):
    X = {
        "wide": np.random.default_rng(0).normal(size=(4, 1000)),
        "outlier": np.vstack([bars, np.full(36, 1e5)]),
        "duplicates": np.tile(bars[:3], (40, 2)),
        "one column": bars[:, :1],
    }[case]
    net = RectifiedGaussianNet(hidden=(6, 1), random_state=0).fit(X)
    errors = net.inverse_transform(net.transform(X)) - X
    assert errors.std() < X.std()
    assert np.isfinite(net.history_).all()


def test_stopping_early_is_reported(bars):
    with pytest.warns(ConvergenceWarning):
        net = RectifiedGaussianNet(max_iter=7).fit(bars)
    assert (net.converged_, net.n_iter_) == (False, 7)


def test_one_row_batches_do_not_wear_a_fitted_net_down(net, bars):
    continued = copy.deepcopy(net)
    for row in bars[:100]:
        continued.partial_fit([row])
    for before, after in zip(net.weights_, continued.weights_, strict=True):
        assert np.linalg.norm(after) == pytest.approx(np.linalg.norm(before), rel=0.1)


def test_large_data_is_not_cut_down_to_its_first_pool():
    X = barlow.datasets.bars(200_000, random_state=0)[0]
    noise = np.sqrt(RectifiedGaussianNet(random_state=0).fit(X).variances_[0])
    # 2000 rows would leave the columns' estimates about 2% apart.
    assert noise.std() < 0.01 * noise.mean()


@pytest.mark.parametrize("learning", ["em", "delta"])
def test_one_very_heavy_row_does_not_break_learning(bars, learning):
    net = RectifiedGaussianNet(learning=learning, random_state=0)
    assert bars_found(net.fit(bars, sample_weight=[100] + [1] * 999).components_) >= 11


def test_whitening_is_not_fooled_by_missing_values():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1)) + 0.1 * rng.normal(size=(3000, 6))
    X[rng.random(X.shape) < 0.3] = np.nan
    net = RectifiedGaussianNet(
        hidden=1, units="linear", whiten=True, whiten_dims=1, random_state=0
    ).fit(X)
    assert np.diff(net.sample(20_000)[0]).std() == pytest.approx(0.1 * np.sqrt(2), rel=0.1)


def test_noise_too_small_to_sample_with_is_not_passed_over(bars):
    with pytest.warns(UserWarning, match="too wide for the given noise"):
        RectifiedGaussianNet(noise=1e-6, hidden=2, random_state=0).fit(bars)
    exact = RectifiedGaussianNet.from_parameters([[[1, 1]]], [[0, 0], [0]], [[1e-9, 1e-9], [1]])
    assert exact.transform([[2, np.nan]]) == pytest.approx(2, abs=1e-3)
    with pytest.raises(RuntimeError, match="noise is too small"):
        exact.transform([[np.nan, np.nan]])
