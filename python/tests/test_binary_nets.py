"""Boltzmann machines, logistic nets and Helmholtz machines, against sums over every state."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.special import expit, log_expit, logsumexp

import barlow
from barlow import BoltzmannMachine, HelmholtzMachine, LogisticBeliefNet

BINARY = [BoltzmannMachine, LogisticBeliefNet, HelmholtzMachine]


def states(units):
    return np.array(list(itertools.product([0.0, 1.0], repeat=units)))


def log_chance(values, log_odds):
    return (values * log_expit(log_odds) + (1 - values) * log_expit(-log_odds)).sum(axis=-1)


def planted(form, sizes, gaussian=False, seed=0, spread=1.2):
    rng = np.random.default_rng(seed)
    weights = [spread * rng.normal(size=(b, a)) for a, b in itertools.pairwise(sizes)]
    biases = [rng.normal(size=size) * 0.7 for size in sizes]
    variances = rng.uniform(0.5, 2, sizes[0]) if gaussian else None
    if form == "logistic":
        return LogisticBeliefNet.from_parameters(weights, biases, variances)
    if form == "helmholtz":
        guesses = [0.3 * w for w in weights], [0.5 * b for b in biases[1:]]
        return HelmholtzMachine.from_parameters(weights, biases, *guesses, variances)
    lateral = None
    if form == "full":
        halves = [np.triu(rng.normal(size=(size, size)), 1) for size in sizes]
        lateral = [half + half.T for half in halves]
        lateral[0] = None if gaussian else lateral[0]
    if gaussian:
        weights[0] *= 0.5
    return BoltzmannMachine.from_parameters(weights, biases, variances, lateral)


def log_joint(model, X, **changed):
    """Of each row with each hidden state, by the models' definitions alone."""
    known = {name[:-1]: value for name, value in vars(model).items() if name.endswith("_")}
    p = known | changed
    weights, biases, variances = p["weights"], p["biases"], p.get("variances")
    H = states(sum(map(len, biases[1:])))
    layers = np.split(H, np.cumsum([len(b) for b in biases[1:]])[:-1], axis=1)
    drives = layers[0] @ weights[0] + biases[0]
    if not isinstance(model, BoltzmannMachine):
        above = [h @ w for h, w in zip(layers[1:], weights[1:], strict=True)] + [0]
        prior = sum(log_chance(h, a + b) for h, a, b in zip(layers, above, biases[1:], strict=True))
    else:
        lateral = p.get("lateral", [None] * len(biases))
        prior = sum(h @ b for h, b in zip(layers, biases[1:], strict=True))
        for lower, upper, w in zip(layers, layers[1:], weights[1:], strict=False):
            prior += (upper @ w * lower).sum(axis=1)
        for h, w in zip(layers, lateral[1:], strict=True):
            prior += 0 if w is None else (h @ w * h).sum(axis=1) / 2
        if variances is None:

            def mass(V):
                pairs = 0 if lateral[0] is None else (V @ lateral[0] * V).sum(axis=1)[:, None] / 2
                return V @ drives.T + prior + pairs

            return mass(X) - logsumexp(mass(states(X.shape[1]))), H
        prior += ((drives - biases[0]) ** 2 / variances).sum(axis=1) / 2
        prior -= logsumexp(prior)
    if variances is None:
        return log_chance(X[:, None], drives) + prior, H
    return stats.norm.logpdf(X[:, None], drives, np.sqrt(variances)).sum(axis=2) + prior, H


def log_likelihood(model, X, **changed):
    return logsumexp(log_joint(model, X, **changed)[0], axis=1)


NETS = [
    (form, sizes, gaussian)
    for form, sizes in [
        ("boltzmann", (5, 4)),
        ("boltzmann", (3, 6)),
        ("boltzmann", (5, 3, 2, 2)),
        ("full", (4, 3)),
        ("full", (4, 3, 2)),
        ("logistic", (5, 4)),
        ("logistic", (5, 3, 2, 2)),
        ("helmholtz", (5, 3, 2)),
    ]
    for gaussian in (False, True)
]


@pytest.fixture(params=NETS, ids=str)
def net(request):
    return planted(*request.param).set_params(random_state=0)


def is_gaussian(model):
    return hasattr(model, "variances_")


def test_exact_likelihoods_are_the_sums_over_states(net):
    X = net.sample(20)[0]
    found = net.likelihood(X)
    assert (found.kind, found.errors.max()) == ("exact", 0)
    assert_allclose(found.values, log_likelihood(net, X), rtol=1e-10)


def test_a_missing_value_is_summed_out_and_filled_in(net):
    row = net.sample(1)[0]
    grid = np.linspace(-15, 15, 601) if is_gaussian(net) else np.array([0.0, 1.0])
    filled = np.c_[grid, np.tile(row[:, 1:], (len(grid), 1))]
    masses = np.exp(log_likelihood(net, filled)) * (grid[1] - grid[0])
    row[0, 0] = np.nan
    assert net.score(row) == pytest.approx(np.log(masses.sum()), abs=1e-7)
    estimate = net.likelihood(row, "annealing", n_samples=500, n_steps=1000)
    assert estimate.mean == pytest.approx(np.log(masses.sum()), abs=4 * estimate.errors[0] + 1e-4)
    mean = grid @ masses / masses.sum()
    sd = np.sqrt((grid - mean) ** 2 @ masses / masses.sum())
    value, spread = net.impute(row, return_std=True, n_draws=20_000)
    assert_allclose([value[0, 0], spread[0, 0]], [mean, sd], atol=0.04 * sd)


def test_posteriors_match_enumeration(net):
    X = net.sample(6)[0]
    joint, H = log_joint(net, X)
    shares = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    posterior = net.infer(X, 20_000, keep_draws=True)
    mean, ess, expected = np.hstack(posterior.mean), np.hstack(posterior.ess), shares @ H
    assert (np.abs(mean - expected) < 4.5 * np.sqrt(expected * (1 - expected) / ess) + 1e-4).all()
    draws = np.concatenate(posterior.draws, axis=2)
    pairs = np.einsum("dri,drj->rij", draws, draws) / len(draws)
    assert_allclose(pairs, np.einsum("rs,si,sj->rij", shares, H, H), atol=0.03)


def test_samples_have_the_models_distribution(net):
    X, causes = net.sample(40_000)
    if is_gaussian(net):
        residuals = X - causes[0] @ net.weights_[0] - net.biases_[0]
        assert_allclose((residuals**2).mean(axis=0), net.variances_, rtol=0.04)
        joint, H = log_joint(net, X[:4000])
        expected = np.exp(joint - logsumexp(joint, axis=1, keepdims=True)).mean(axis=0) @ H
        assert_allclose(np.hstack(causes).mean(axis=0), expected, atol=0.03)
    else:
        every = states(X.shape[1])
        counts = np.bincount((X @ 2 ** np.arange(X.shape[1])[::-1]).astype(int), None, len(every))
        expected = len(X) * np.exp(log_likelihood(net, every))
        assert (np.abs(counts - expected) < 4.5 * np.sqrt(expected) + 2).all()


@pytest.mark.parametrize("method", ["annealing", "reverse"])
def test_annealing_matches_enumeration_within_its_errors(net, method):
    X = net.sample(30)[0]
    found = net.likelihood(X, method, n_samples=64, n_steps=250)
    errors = found.values - log_likelihood(net, X)
    assert found.kind == "estimate"
    assert 0 < found.errors.max() < 0.4
    assert abs(errors.mean()) < 4 * np.hypot(found.shared_error, errors.std() / np.sqrt(30)) + 0.02
    assert np.sqrt(np.mean((errors / found.errors) ** 2)) < 4


@pytest.mark.parametrize("gaussian", [False, True])
def test_importance_sampling_and_its_bound_match_enumeration(gaussian):
    net = planted("helmholtz", (5, 3, 2), gaussian).set_params(random_state=0)
    X = net.sample(40)[0]
    joint, H = log_joint(net, X)
    (lower, upper), (b1, b2) = net.recognition_weights_, net.recognition_biases_
    assert_allclose(net.transform(X), expit(X @ lower.T + b1), atol=1e-5)
    guessed = log_chance(H[:, :3], (X @ lower.T + b1)[:, None])
    guessed += log_chance(H[:, 3:], H[:, :3] @ upper.T + b2)
    expected = {
        "importance": logsumexp(joint, axis=1),
        "bound": (np.exp(guessed) * (joint - guessed)).sum(axis=1),
    }
    for method, values in expected.items():
        found = net.likelihood(X, method, n_samples=20_000)
        assert 0.6 < np.sqrt(np.mean(((found.values - values) / found.errors) ** 2)) < 1.5


def test_a_large_machine_is_annealed_both_ways_and_sampled():
    """Separate parts multiply their likelihoods, so the truth is known at any size."""
    part = planted("boltzmann", (5, 4))
    weights = np.kron(np.eye(12), part.weights_[0])
    whole = BoltzmannMachine.from_parameters([weights], [np.tile(b, 12) for b in part.biases_])
    X = whole.set_params(random_state=0).sample(600)[0]
    truth = log_likelihood(part, X.reshape(-1, 5)).reshape(-1, 12).sum(axis=1)
    for method in ("auto", "reverse"):
        found = whole.likelihood(X, method)
        assert_allclose(found.values, truth, atol=4 * found.shared_error + 1e-3)
        assert 0 < found.shared_error < 0.03
    logs = log_likelihood(part, states(5))
    assert truth.mean() == pytest.approx(12 * np.exp(logs) @ logs, abs=4 * truth.std() / 600**0.5)
    with pytest.raises(ValueError, match="too many states"):
        whole.likelihood(X, "exact")


def gradient(objective, arrays):
    """By central differences, over a list of arrays."""
    slopes = [np.zeros_like(array) for array in arrays]
    for slope, array in zip(slopes, arrays, strict=True):
        for place in np.ndindex(array.shape):
            for step in (1e-5, -1e-5):
                array[place] += step
                slope[place] += objective() / (2 * step)
                array[place] -= step
    return np.concatenate([slope.ravel() for slope in slopes])


def one_step(model, X, names, **options):
    """The first plain step on all of `X`, over its rate."""
    given = {name: getattr(model, name + "_") for name in ["weights", "biases", *names]}
    layered = type(model)._given_layers(
        {"plain_steps": True, "learning_rate": 0.01, "weight_decay": 0, "batch_size": len(X)}
        | options,
        given,
    )
    layered.set_params(random_state=0).partial_fit(X)
    return {
        name: np.concatenate(
            [(b - a).ravel() / 0.01 for a, b in zip(old, getattr(layered, name + "_"), strict=True)]
        )
        for name, old in given.items()
    }


@pytest.fixture(scope="module")
def pattern_counts():
    """Sixteen patterns, and 10,000 rows of them."""
    counts = np.random.default_rng(1).multinomial(10_000, np.arange(1, 17) ** 2 / 1496)
    return states(4), counts / 10_000, np.repeat(states(4), counts, axis=0)


@pytest.mark.parametrize(
    ("form", "sizes", "options"),
    [
        ("boltzmann", (4, 3), {"learning": "exact"}),
        ("boltzmann", (4, 3), {"learning": "persistent", "sweeps": 50}),
        ("boltzmann", (4, 3), {"learning": "contrastive", "sweeps": 50}),
        ("boltzmann", (4, 3, 2), {"learning": "two_phase"}),
        ("full", (4, 3), {"learning": "two_phase"}),
        ("logistic", (4, 3, 2), {"learning": "delta", "sweeps": 40}),
        ("helmholtz", (4, 3, 2), {"learning": "reweighted", "n_particles": 300}),
        ("helmholtz", (4, 3, 2), {"learning": "joint", "n_particles": 300}),
    ],
)
def test_a_step_follows_the_gradient_of_the_likelihood(form, sizes, options, pattern_counts):
    model, (V, shares, X) = planted(form, sizes), pattern_counts
    extras = {"full": ["lateral"], "helmholtz": ["recognition_weights", "recognition_biases"]}
    step = one_step(model, X, extras.get(form, []), **options)
    for name in ["weights", "biases", *(["lateral"] if form == "full" else [])]:
        expected = gradient(lambda: log_likelihood(model, V) @ shares, getattr(model, name + "_"))
        if name == "lateral":
            # A pair's weight stands twice in its matrix, and a unit has none to itself.
            expected *= 2 * (np.concatenate([w.ravel() for w in model.lateral_]) != 0)
        assert np.abs(expected).max() > 0.1
        assert_allclose(step[name], expected, atol=0.025)


@pytest.mark.parametrize("learning", ["wake_sleep", "reweighted", "vimco"])
def test_each_helmholtz_learner_follows_its_own_objective(learning, pattern_counts):
    model, (V, shares, X) = planted("helmholtz", (4, 2, 1)), pattern_counts

    def guessed():
        (lower, upper), (b1, b2) = model.recognition_weights_, model.recognition_biases_
        H = states(3)
        top = log_chance(H[:, 2:], H[:, :2] @ upper.T + b2)
        return log_chance(H[:, :2], (V @ lower.T + b1)[:, None]) + top

    def bound_of_two():
        ratios, chances = log_joint(model, V)[0] - guessed(), np.exp(guessed())
        pairs = np.logaddexp(ratios[:, :, None], ratios[:, None]) - np.log(2)
        return np.einsum("r,ri,rj,rij", shares, chances, chances, pairs)

    joint, first = np.exp(log_joint(model, V)[0]), np.exp(guessed())
    posterior = shares[:, None] * joint / joint.sum(axis=1, keepdims=True)
    generative, recognition, count = {
        "wake_sleep": (
            lambda: shares @ (first * log_joint(model, V)[0]).sum(axis=1),
            lambda: (joint * guessed()).sum(),
            2,
        ),
        "reweighted": (
            lambda: shares @ log_likelihood(model, V),
            lambda: (posterior * guessed()).sum(),
            300,
        ),
        "vimco": (bound_of_two, bound_of_two, 2),
    }[learning]
    names = ["recognition_weights", "recognition_biases"]
    for name, step in one_step(model, X, names, learning=learning, n_particles=count).items():
        objective = recognition if name in names else generative
        assert_allclose(step, gradient(objective, getattr(model, name + "_")), atol=0.025)


@pytest.mark.parametrize(
    ("form", "sizes", "gaussian", "options"),
    [
        ("boltzmann", (8, 3), False, {}),
        ("boltzmann", (8, 3), True, {}),
        ("boltzmann", (8, 3), False, {"learning": "persistent"}),
        ("boltzmann", (8, 3), False, {"learning": "contrastive"}),
        ("boltzmann", (8, 3, 2), False, {"learning": "two_phase"}),
        ("full", (6, 2), False, {"connections": "full"}),
        ("logistic", (8, 3, 1), False, {}),
        ("logistic", (8, 3), True, {}),
        ("logistic", (8, 3), False, {"learning": "persistent"}),
        ("helmholtz", (8, 3), True, {}),
        *[("helmholtz", (8, 3, 1), False, {"learning": name}) for name in ("vimco", "joint")],
        ("helmholtz", (8, 3, 1), False, {}),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_learning_comes_near_the_true_likelihood(form, sizes, gaussian, options, seed):
    truth = planted(form, sizes, gaussian, seed, spread=2).set_params(random_state=seed)
    X, new = np.split(truth.sample(10_000)[0], 2)
    hidden, visible = (sizes[1] + 2, *sizes[2:]), "gaussian" if gaussian else "binary"
    model = type(truth)(hidden, visible=visible, random_state=seed, **options).fit(X)
    assert truth.score(new) - model.score(new) < (0.15 if gaussian else 0.05)


@pytest.fixture(scope="module")
def bars():
    return (barlow.datasets.bars(1000, random_state=0)[0] > 0.4).astype(np.uint8)


@pytest.mark.parametrize("cls", BINARY)
def test_large_nets_give_the_same_bits_on_any_threads(cls):
    X = (np.random.default_rng(0).random((300, 150)) < 0.2).astype(np.float64)
    X[5, 3], X[7] = np.nan, 0.3
    for hidden in [(130,), (130, 130)]:
        one, three = (cls(hidden, max_iter=2, n_jobs=n, random_state=0).fit(X) for n in (1, 3))
        assert_array_equal(one.weights_[-1], three.weights_[-1])
        assert_array_equal(one.history_, three.history_)


@pytest.mark.parametrize("cls", BINARY)
def test_a_wrong_range_names_itself_and_the_remedy(cls, bars):
    with pytest.raises(ValueError, match=r"from 0 to 255.*binarize.*127\.5.*gaussian"):
        cls().fit(bars * 255)
    with pytest.warns(UserWarning, match=r"binarize at 1.*from 0 to 1"):
        cls(binarize=1, max_iter=1).fit(bars)
    model = cls(max_iter=1).fit(bars * 0.5)
    with pytest.raises(ValueError, match=r"row \d+, column \d+ is 255.*0 to 1"):
        model.transform(bars * 255)
    with pytest.raises(ValueError, match=r"0\.5.*only 0 and 1"):
        model.score(bars * 0.5)


@pytest.mark.parametrize("cls", BINARY)
def test_binarised_data_comes_back_in_its_own_units(cls, bars, tmp_path):
    plain = cls((6,), max_iter=3, random_state=0).fit(bars)
    cls((6,), max_iter=3, random_state=0, binarize=100).fit(bars * 200 + 20).save(
        tmp_path / "m.safetensors"
    )
    model = barlow.load(tmp_path / "m.safetensors")
    assert_array_equal(model.components_, plain.components_)
    assert_array_equal(model.sample(9)[0], plain.sample(9)[0] * 200 + 20)
    holed = np.where(np.eye(9, 36), np.nan, bars[:9])
    assert_allclose(model.impute(holed * 200 + 20), plain.impute(holed) * 200 + 20)
    assert_allclose(model.score_samples(holed * 200 + 20), plain.score_samples(holed))


@pytest.mark.parametrize("cls", BINARY)
def test_a_grey_value_is_a_chance_and_a_constant_column_stays_possible(cls):
    X = np.tile([0.2, 0.9, 0.0], (2000, 1))
    X[0, 0] = 1
    with pytest.warns(UserWarning, match="constant"):
        model = cls((2,), random_state=0).fit(X)
    assert_allclose(model.sample(20_000)[0].mean(axis=0), [0.2, 0.9, 0], atol=0.015)
    assert -20 < model.score(np.ones((1, 3))) < -5


@pytest.mark.parametrize("cls", BINARY)
def test_gaps_weights_and_batches_teach_binary_nets(cls):
    truth = planted("logistic", (8, 2), spread=3).set_params(random_state=0)
    X, new = np.split(truth.sample(8000)[0], 2)
    rng, fits = np.random.default_rng(0), [cls((4,), random_state=0) for _ in range(3)]
    fits[0].fit(np.where(rng.random(X.shape) < 0.2, np.nan, X))
    patterns, counts = np.unique(X, axis=0, return_counts=True)
    fits[1].fit(np.r_[patterns, np.ones((50, 8))], sample_weight=np.r_[counts, np.zeros(50)])
    for batch in np.split(X, 20) * 25:
        fits[2].partial_fit(batch)
    assert_allclose([fit.score(new) for fit in fits], truth.score(new), atol=0.08)


def test_impossible_nets_are_refused():
    W, b = [np.ones((2, 3))], [np.zeros(3), np.zeros(2)]
    with pytest.raises(ValueError, match=r"weights\.0 has shape"):
        BoltzmannMachine.from_parameters([W[0].T], b)
    with pytest.raises(ValueError, match="symmetric"):
        BoltzmannMachine.from_parameters(W, b, lateral=[np.tri(3), np.zeros((2, 2))])
    with pytest.raises(ValueError, match="limit is 1e12"):
        BoltzmannMachine.from_parameters([W[0] * 1e40], b)
    with pytest.raises(ValueError, match="-40 to 40"):
        LogisticBeliefNet.from_parameters([W[0] * 50], b)
    with pytest.raises(ValueError, match="no recognition weights"):
        LogisticBeliefNet.from_parameters(W, b).likelihood(np.eye(3), "importance")
    with pytest.raises(ValueError, match="whiten needs visible"):
        HelmholtzMachine(whiten=True).fit(np.eye(3))


def two_modes(count, seed):
    rng = np.random.default_rng(seed)
    return np.array([[15, 40], [40, 15]])[rng.integers(2, size=count)] + rng.normal(
        0, 5, (count, 2)
    )


def test_the_rate_model_matches_quadrature():
    w, b, v = np.array([0.6, 1.0]), np.array([1.0, -2.0]), np.array([16.0, 25.0])
    given = [w[None]], [b, [30.0]], [w[None] / 2], [[3.0]], v
    row = np.array([[27.0, 49.0]])
    priors = {
        "uniform": stats.uniform(10, 40).pdf,
        "mixture": lambda x: (stats.norm(10, 2).pdf(x) + stats.norm(50, 2).pdf(x)) / 2,
    }
    grid = np.linspace(-5, 65, 70_001)
    for prior, density in priors.items():
        model = HelmholtzMachine.from_parameters(*given, prior=prior, recognition_variances=[90.0])
        joint = density(grid) * stats.norm.pdf(row, np.outer(grid, w) + b, v**0.5).prod(axis=1)
        total = integrate.trapezoid(joint, grid)
        for method in ("auto", "annealing", "reverse"):
            found = model.likelihood(row, method, n_samples=300)
            assert found.mean == pytest.approx(np.log(total), abs=4 * found.errors[0] + 1e-3)
        mean = model.infer(row, 8000).mean[0]
        assert mean == pytest.approx(integrate.trapezoid(joint * grid, grid) / total, abs=0.12)
    product = density(grid) * stats.norm.pdf(grid, row[0] @ w / 2 + 3, 90**0.5)
    assert model.transform(row) == pytest.approx(product @ grid / product.sum(), abs=1e-3)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-5, 3)])
def test_the_improved_rate_model_finds_both_modes_in_any_units(scale, offset):
    X, new = (two_modes(3000, seed) * scale + offset for seed in (0, 1))
    improved, plain = (
        HelmholtzMachine((units,), prior=prior, random_state=0).fit(X).score(new[:300])
        for units, prior in [(2, "mixture"), (1, "uniform")]
    )
    best = barlow.GaussianMixture(2, random_state=0).fit(X).score(new[:300])
    assert plain + 0.15 < improved == pytest.approx(best, abs=0.05)


def test_reproduce_wake_sleep_and_bimodal(command, tmp_path):
    summary = json.loads(command("reproduce wake-sleep bimodal --seeds 2 --images 100 --json"))
    rows = [[float(x) for x in row[2:]] for row in summary["bimodal"]["table"][1:]]
    plain, biased, improved, _ = rows
    assert improved[1] < 0.03 < 0.1 < min(plain[0], biased[0])
    assert plain[2] < 8
    assert biased[2] < 1.5
    rows = summary["wake-sleep"]["table"]
    for wake_sleep, default in (rows[1:3], rows[5:7]):
        assert float(wake_sleep[5]) < float(default[5]) - 2
        assert float(default[7]) > 1.2
    assert len(list(tmp_path.glob("reproductions/figure-*"))) == 17


@pytest.mark.skipif("BARLOW_DATA" not in os.environ, reason="BARLOW_DATA is not set")
def test_reproduce_mnist_in_brief(command):
    folder = Path(os.environ["BARLOW_DATA"]).resolve()
    line = f"reproduce mnist --data {folder} --nets 200-200,wake-sleep,rbm --passes 1 --images 100"
    rows = json.loads(command(line + " --json"))["mnist"]["table"][1:]
    assert [row[0] for row in rows] == ["200-200", "wake-sleep", "rbm", "rbm"]
    assert all(85 < float(row[3]) < 145 for row in rows)


def test_chains_that_are_stuck_do_not_swamp_reverse_annealing():
    net = planted("logistic", (20, 14), gaussian=True, spread=3).set_params(random_state=0)
    X = net.sample(30)[0]
    forward, reverse, exact = (
        net.likelihood(X, way).mean for way in ("annealing", "reverse", "exact")
    )
    assert forward - 0.5 < reverse < exact + 1


@pytest.mark.parametrize(
    "model",
    [BoltzmannMachine((5,), learning="exact"), HelmholtzMachine((5,))],
)
def test_thousands_of_columns_that_move_together_are_learned(model):
    rng = np.random.default_rng(0)
    chances = np.repeat(rng.choice([0.2, 0.8], (2, 4000)), 200, axis=0)
    X = rng.random(chances.shape) < chances
    best = stats.bernoulli.logpmf(X, chances).sum(axis=1).mean()
    assert model.set_params(max_iter=40, random_state=0).fit(X).score(X[::20]) > best - 60
