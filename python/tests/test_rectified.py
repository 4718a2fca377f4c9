"""The rectified net's connections, maps, richer units, starts and likelihoods."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import barlow
from barlow import RectifiedGaussianNet

PATCHES = {"patch": 8, "whiten": True, "random_state": 0}


@pytest.fixture(scope="module")
def new():
    return barlow.datasets.bars(300, random_state=1)[0]


@pytest.fixture(scope="module")
def photographs():
    """Some to learn from, and patches of another."""
    *images, other = barlow.datasets.photographs()
    return images, barlow.patches([other], 8, n=300, random_state=0)


@pytest.fixture(scope="module")
def patch_net(photographs):
    return RectifiedGaussianNet((64, 8), **PATCHES).fit(photographs[0])


def shift(means, right):
    """How far these means lie from the lowest layer's, in its posterior standard deviations."""
    return np.sqrt(((means - right.mean[0]) ** 2).mean() / (right.sd[0] ** 2).mean())


def test_learned_connections_near_the_computed_ones_and_give_their_posterior(
    net, bars, new, tmp_path
):
    wired = RectifiedGaussianNet(connections="learned", random_state=0).fit(bars)
    for level, weights in enumerate(net.weights_):
        recognition = weights / net.variances_[level]
        for found, right in [
            (wired.recognition_weights_[level], recognition),
            (wired.lateral_[level], recognition @ weights.T),
        ]:
            assert 0 < np.linalg.norm(found - right) < 0.05 * np.linalg.norm(right)
    right = net.infer(new, 2000)
    assert shift(wired.infer(new, 2000).mean[0], right) < 0.15
    crude = wired.set_params(connection_steps=300).fit(bars)
    assert shift(crude.transform(new), right) > 1
    crude.save(tmp_path / "m.safetensors")
    assert_array_equal(barlow.load(tmp_path / "m.safetensors").transform(new), crude.transform(new))
    holed = np.where(np.arange(36) < 6, np.nan, new)
    assert_array_equal(crude.impute(holed), net.impute(holed))
    with pytest.raises(ValueError, match="bypass"):
        crude.infer(new, moves="collapse")


@pytest.mark.parametrize("learning", ["em", "delta"])
def test_local_fields_reach_only_the_pixels_near_their_places(learning):
    X = barlow.patches(barlow.datasets.photographs()[:1], 8, n=500, random_state=0)
    options = {"sheet": (4, 4), "field_radius": 2.5, "image_shape": (8, 8), "learning": learning}
    net = RectifiedGaussianNet(16, random_state=0, **options).fit(X)
    places, pixels = (np.indices((side, side)).reshape(2, -1).T for side in (4, 8))
    within = np.linalg.norm(2 * places[:, None] + 0.5 - pixels, axis=2) <= 2.5
    live = net.components_.any(axis=1)
    assert live.sum() > 12
    assert_array_equal(net.components_[live] != 0, within[live])


def test_reproduce_shows_short_laterals_failing_only_on_shuffled_fields(command):
    table = json.loads(command("reproduce lateral-learning --images 100 --json"))[
        "lateral-learning"
    ]["table"]
    shifts = {(row[0], row[1]): float(row[4]) for row in table[1:]}
    assert (
        shifts["ordered fields", "within 12 places"]
        < 1.2 * shifts["ordered fields", "within 32 places"]
    )
    assert shifts["shuffled fields", "within 12 places"] > 1


def test_a_radius_that_would_let_activity_run_away_is_refused():
    weights = np.array([[3.0, 0], [-3, 0], [3, 0], [0, 1]])
    layers = [weights], [np.zeros(2), np.zeros(4)], [np.ones(2), np.ones(4)]
    whole, cut = (
        RectifiedGaussianNet.from_parameters(*layers, sheet=(1, 4), lateral_radius=radius)
        for radius in (2, 1)
    )
    assert whole.transform([[1, 1]]).max() < 2
    with pytest.raises(ValueError, match="excite each other"):
        cut.transform([[1, 1]])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_gap_in_a_constant_column_is_no_gap(bars):
    X = np.c_[np.ones(len(bars)), bars]
    net, some = RectifiedGaussianNet(inference="one_pass", random_state=0).fit(X), X[:2].copy()
    some[0, 0] = some[1, 3] = np.nan
    assert_array_equal(net.transform(some)[0], net.transform(X[:1])[0])
    assert net.impute(some)[0, 0] == 1


def test_the_fading_field_orders_a_map():
    X = barlow.datasets.stereo(2000, size=32, random_state=0)[0]
    steps = []
    for topographic in (True, False):
        net = RectifiedGaussianNet(64, sheet=(1, 64), topographic=topographic, random_state=0).fit(
            X
        )
        places = net.components_[net.components_.any(axis=1), :32].argmax(axis=1)
        steps.append(np.abs((places - np.roll(places, 1) + 16) % 32 - 16).mean())
    assert steps[0] < 2.5
    assert steps[1] > 6


def test_a_gate_separates_presence_from_size(command):
    table = json.loads(command("reproduce gated-units --seeds 2 --images 300 --json"))[
        "gated-units"
    ]["table"]
    gated, rectified = table[2], table[4]
    assert gated[1] == "12"
    assert float(gated[3].rstrip("%")) == pytest.approx(20, abs=2)
    assert_allclose([*map(float, gated[4].split(" ± "))], [1, 0.2], atol=0.07)
    assert float(gated[5]) > float(rectified[5]) + 0.3


def test_joining_patches_lowers_the_error(command):
    table = json.loads(command("reproduce settling --images 100 --json"))["settling"]["table"]
    wrong = {(row[0], row[1]): float(row[2].rstrip("%")) for row in table[1:]}
    assert wrong["1", "3"] > 2 * wrong["16", "3"]


def test_experts_take_turns_at_rows_from_different_lines():
    rng = np.random.default_rng(0)
    lines, chosen = rng.normal(size=(3, 10)), rng.integers(3, size=2000)
    X = rng.normal(2, 0.5, (2000, 1)) * lines[chosen] + 0.3 * rng.normal(size=(2000, 10))
    net = RectifiedGaussianNet(3, units="experts", n_experts=3, n_init=3, random_state=0).fit(X)
    active = net.infer(X).active[0]
    assert_allclose(active.sum(axis=1), 1)
    assert np.corrcoef(active.T, np.eye(3)[chosen].T)[:3, 3:].max(axis=0).min() > 0.98


def test_piecewise_lines_join_up_through_the_origin(command, tmp_path, bars):
    layers = [[[1.0]]], [[0], [0.3]], [[1e-4], [1]]
    net = RectifiedGaussianNet.from_parameters(
        *layers, "piecewise", knots=[-1, 0.5], slopes=[0, 2, 1]
    )
    outputs = net.set_params(random_state=0).sample(200_000)[1][0]
    # States of -1.2, 0.3 and 1.3.
    assert_allclose(np.quantile(outputs, [0.0668, 0.5, 0.8413]), [-2, 0.6, 1.8], atol=0.02)
    np.save(tmp_path / "x.npy", bars)
    command(
        "fit rectified-net x.npy --units piecewise --knots -1,0 --slopes 0,0.1,1 -o m.safetensors"
    )
    assert barlow.load(tmp_path / "m.safetensors").knots == (-1, 0)


@pytest.mark.parametrize("units", ["gated", "soft_rectified", "experts"])
def test_nets_with_gates_survive_their_parameters_and_files(units, bars, new, tmp_path):
    net = RectifiedGaussianNet((12, 2), units=units, random_state=0).fit(bars)
    net.save(tmp_path / "m.safetensors")
    assert_array_equal(barlow.load(tmp_path / "m.safetensors").transform(new), net.transform(new))
    again = RectifiedGaussianNet.from_parameters(net.weights_, net.biases_, net.variances_, units)
    assert again.score(new) == pytest.approx(net.score(new), abs=0.2)
    net.report(tmp_path / "r.html", new)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": "piecewise"}, "knots must list"),
        ({"units": "piecewise", "knots": [1, 0], "slopes": [0, 1, 0]}, "above the last"),
        ({"units": "piecewise", "knots": [0], "slopes": [1]}, "slopes must list 2"),
        ({"knots": [0]}, "only to piecewise"),
        ({"units": "experts"}, "does not divide a layer of 1"),
        ({"topographic": True}, "needs a sheet"),
        ({"sheet": (5, 5)}, "24 units"),
        ({"sheet": (4, 6), "topographic": True, "whiten": True}, "whitening removes"),
        ({"sheet": (4, 6), "field_radius": 2, "remove_mean": True}, "mix the pixels"),
    ],
)
def test_options_that_cannot_hold_are_named(bars, options, message):
    with pytest.raises(ValueError, match=message):
        RectifiedGaussianNet(**options).fit(bars)


def error_after(net, X, right, sweeps, start):
    return shift(net.infer(X, 4, thin=1, warmup=sweeps - 1, start=start).mean[0], right)


def test_a_learned_start_needs_a_third_of_the_sweeps(net, new, patch_net, photographs):
    for model, X in [(net, new), (patch_net, photographs[1])]:
        right = model.infer(X, 1000)
        for sweeps in (1, 2):
            learned = error_after(model, X, right, sweeps, "learned")
            assert learned < error_after(model, X, right, 3 * sweeps, "prior")


def test_one_pass_codes_are_near_the_posterior_means(net, bars, new, command, tmp_path):
    quick = RectifiedGaussianNet(inference="one_pass", random_state=0).fit(bars)
    guessed, right = quick.transform(new), net.transform(new)
    assert 0 < (guessed - right).var() < 0.02 * right.var()
    assert_array_equal(quick.set_params(inference="gibbs").transform(new), right)
    layers = net.weights_, net.biases_, net.variances_
    dreamt = RectifiedGaussianNet.from_parameters(*layers, inference="one_pass").transform(new)
    assert (dreamt - right).var() < 0.04 * right.var()
    quick.save(tmp_path / "m.safetensors")
    np.save(tmp_path / "x.npy", new)
    command("infer m.safetensors x.npy -o z.npy")
    assert_array_equal(np.load(tmp_path / "z.npy"), guessed)


def test_the_last_frame_gives_a_better_start_where_causes_linger(net):
    rng, states = np.random.default_rng(0), np.zeros((3000, 12))
    for time in range(1, len(states)):
        states[time] = 0.99 * states[time - 1] + 0.14 * rng.normal(size=12)
    bars = np.r_[np.tile(np.eye(6), 6), np.repeat(np.eye(6), 6, axis=1)]
    X = np.maximum(states - 0.5, 0) @ bars + 0.1 * rng.normal(size=(3000, 36))
    slow, new = RectifiedGaussianNet(16, temporal=True, random_state=0).fit(X[:2500]), X[2500:]
    new[100, 3] = np.nan
    right = slow.infer(new, 1000)
    errors = [
        error_after(slow, np.nan_to_num(new), right, 1, start) for start in ("previous", "learned")
    ]
    assert errors[0] < 0.8 * errors[1]
    assert shift(slow.infer(new, 1000, start="previous").mean[0], right) < 0.15
    with pytest.raises(ValueError, match="fitted with temporal"):
        net.infer(new, start="previous")
    with pytest.raises(ValueError, match="only to a rectified net"):
        barlow.PCA(2).fit(X).infer(X, start="learned")


def test_annealing_both_ways_brackets_the_likelihood(net, patch_net):
    for model in (net, patch_net):
        gaps = [
            high.mean - low.mean
            for low, high in (model.bracket(200, n_steps=10), model.bracket(200))
        ]
        assert gaps[0] > 1
        assert -0.05 < gaps[1] < 0.5
    with pytest.raises(ValueError, match="annealing or reverse"):
        net.likelihood(np.zeros((1, 36)), "bound")


def test_two_layers_beat_one_and_factor_analysis_on_new_patches(patch_net, photographs):
    images, X = photographs
    rivals = RectifiedGaussianNet(64, **PATCHES), barlow.FactorAnalysis(14, **PATCHES)
    assert all(patch_net.score(X) > rival.fit(images).score(X) + 1 for rival in rivals)
