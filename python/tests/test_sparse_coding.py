"""Sparse coding: its modes, its posteriors and its learning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import lars_path

import barlow
from barlow import SparseCoding


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def planted(seed, rows, columns=20, count=50, positive=False):
    rng = np.random.default_rng(seed)
    atoms = rng.normal(size=(count, columns))
    codes = rng.normal(size=(rows, count)) * (rng.random((rows, count)).argsort(axis=1) < 3)
    if positive:
        atoms, codes = np.maximum(atoms - 0.5, 0), np.abs(codes)
    return codes @ unit(atoms) + 0.02 * rng.normal(size=(rows, columns)), unit(atoms)


def recovered(model, atoms):
    return (np.abs(atoms @ model.components_.T).max(axis=1) > 0.99).mean()


def cost(X, atoms, alpha, codes):
    return ((X - codes @ atoms) ** 2).sum(axis=1) / 2 + alpha * np.abs(codes).sum(axis=1)


def hard_dictionaries():
    rng, waves = np.random.default_rng(0), np.cos(np.outer(range(16), range(8)) * np.pi / 16)
    atoms, X = unit(rng.normal(size=(100, 40))), rng.normal(size=(100, 40))
    patches = barlow.patches(barlow.datasets.photographs(), 8, n=100, random_state=0)
    return {
        "plain": (atoms, X),
        "few": (atoms[:7], X),
        "repeated and empty": (np.r_[atoms, atoms[:20], -atoms[:5], 0 * atoms[:2]], X),
        "unequal": (atoms * rng.lognormal(size=(100, 1)), X),
        "coherent": (unit(atoms + 10 * atoms[0]), X),
        "cosines": (unit(np.kron(waves, waves)), patches),
    }


HARD = hard_dictionaries()


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("alpha", [2, 0.3, 0.01])
@pytest.mark.parametrize("case", HARD)
def test_the_lasso_meets_the_conditions_of_an_optimum(case, alpha, positive):
    atoms, X = HARD[case]
    codes = SparseCoding.from_parameters(atoms, alpha, positive_code=positive).transform(X)
    pulls = (X - codes @ atoms) @ atoms.T
    assert (pulls if positive else np.abs(pulls)).max() < alpha * (1 + 1e-6)
    assert_allclose(pulls[codes != 0], alpha * np.sign(codes[codes != 0]), rtol=1e-6)
    assert codes.min() >= 0 or not positive


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("alpha", [0.3, 1e-3, 1e-5, 1e-8, 0])
@pytest.mark.parametrize("case", HARD)
def test_a_small_alpha_is_safe_in_either_precision(case, alpha, dtype):
    atoms, X = HARD[case]
    codes = SparseCoding.from_parameters(atoms, alpha).transform(X.astype(dtype))
    rivals = [X @ np.linalg.pinv(atoms), SparseCoding.from_parameters(atoms, 0.3).transform(X)]
    best = np.min([cost(X, atoms, alpha, rival) for rival in rivals], axis=0)
    assert (cost(X, atoms, alpha, codes) <= best + 1e-4 * (X**2).sum(axis=1)).all()


def test_the_lasso_agrees_with_lars_and_stops_at_a_given_gap():
    atoms, X = HARD["plain"]
    model = SparseCoding.from_parameters(atoms, 0.2)
    exact = model.transform(X)
    for row, code in zip(X[:10], exact, strict=False):
        path = lars_path(atoms.T, row, alpha_min=0.2 / 40, method="lasso")[2]
        assert_allclose(code, path[:, -1], atol=1e-8)
    assert_array_equal(model.transform_sparse(X).toarray(), exact)
    rough = SparseCoding.from_parameters(atoms, 0.2, transform_tol=0.05).transform(X)
    excess = (cost(X, atoms, 0.2, rough) - cost(X, atoms, 0.2, exact)) / (X**2).sum(axis=1) * 2
    assert 1e-6 < excess.max() < 0.05


def test_pursuit_takes_the_atom_that_leaves_least():
    atoms, X = HARD["unequal"]
    codes = SparseCoding.from_parameters(atoms, n_nonzero_coefs=5).transform(X[:5])
    for row, code in zip(X, codes, strict=False):
        chosen = []
        for _ in range(5):
            others = [atom for atom in range(100) if atom not in chosen]
            chosen.append(min(others, key=lambda j: np.linalg.lstsq(atoms[[*chosen, j]].T, row)[1]))
        assert set(np.flatnonzero(code)) == set(chosen)
        assert_allclose(code[chosen], np.linalg.lstsq(atoms[chosen].T, row)[0])


@pytest.mark.parametrize("case", ["plain", "repeated and empty", "coherent", "cosines"])
def test_pursuit_at_full_rank_leaves_nothing_in_single_precision(case):
    atoms, X = HARD[case]
    codes = SparseCoding.from_parameters(atoms, n_nonzero_coefs=X.shape[1]).transform(
        X.astype("f4")
    )
    assert (cost(X, atoms, 0, codes) < 1e-3 * (X**2).sum(axis=1)).all()


def test_a_long_atom_has_no_advantage_in_pursuit():
    model = SparseCoding.from_parameters([[1, 0], [10, 10]], n_nonzero_coefs=1)
    assert_allclose(model.transform([[1.0, 0]]), [[1, 0]])


@pytest.mark.parametrize("alpha", [1, 0.01])
@pytest.mark.parametrize(
    ("prior", "slope"),
    [("cosh", lambda u: np.tanh(4 * u)), ("cauchy", lambda u: 4 * u / (1 + 4 * u * u))],
)
def test_a_smooth_priors_mode_is_stationary(prior, slope, alpha):
    atoms, X = HARD["plain"]
    codes = SparseCoding.from_parameters(atoms[:50], alpha, prior=prior).transform(X)
    assert_allclose(
        (X - codes @ atoms[:50]) @ atoms[:50].T, alpha * slope(codes / alpha), atol=0.02 * alpha
    )


@pytest.mark.parametrize("options", [{"alpha": 0.3}, {"n_nonzero_coefs": 4}])
def test_a_missing_value_is_left_out_of_the_error(options):
    atoms, X = HARD["plain"]
    holed = X[:6].copy()
    holed[:3, :10], holed[4] = np.nan, np.nan
    codes = SparseCoding.from_parameters(atoms, **options).transform(holed)
    assert_allclose(
        codes[:3],
        SparseCoding.from_parameters(atoms[:, 10:], **options).transform(X[:3, 10:]),
        atol=1e-9,
    )
    assert_allclose(
        codes[5:], SparseCoding.from_parameters(atoms, **options).transform(X[5:6]), atol=1e-9
    )
    assert not codes[4].any()


@pytest.mark.parametrize("learning", ["batch", "online"])
@pytest.mark.parametrize(
    "options", [{}, {"n_nonzero_coefs": 3}, {"prior": "cauchy", "max_iter": 60}]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_planted_overcomplete_dictionaries_are_recovered(learning, options):
    shares = []
    for seed in range(2 if "prior" in options else 10):
        X, atoms = planted(seed, 3000)
        shares.append(
            recovered(
                SparseCoding(50, learning=learning, random_state=seed, **options).fit(X), atoms
            )
        )
    assert np.mean(shares) > 0.92
    assert min(shares) > 0.8


def test_parts_are_recovered_with_nothing_negative():
    for seed in range(5):
        X, atoms = planted(seed, 3000, 40, 15, positive=True)
        model = SparseCoding(15, positive_code=True, positive_dict=True, random_state=seed).fit(X)
        assert recovered(model, atoms) > 0.9
        assert (
            min(model.components_.min(), model.transform(X).min(), model.infer(X[:9]).mean[0].min())
            >= 0
        )
        assert_allclose(model.mean_, 0, atol=1e-12)
    with pytest.raises(ValueError, match="no likelihood"):
        model.score(X)


def test_atoms_are_learned_through_gaps_from_batches_and_under_huge_weights():
    X, atoms = planted(0, 4000, 20, 24)
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)
    assert recovered(SparseCoding(24, random_state=0).fit(holed), atoms) > 0.9
    assert (
        recovered(SparseCoding(24, random_state=0).fit(X, sample_weight=np.full(4000, 1e40)), atoms)
        > 0.9
    )
    streamed = SparseCoding(24, random_state=0)
    for batch in np.split(X, 16) * 10:
        streamed.partial_fit(batch)
    assert recovered(streamed, atoms) > 0.85


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_atom_stays_unused():
    X = planted(0, 2000)[0]
    X[:1800] = X[0]
    model = SparseCoding(30, random_state=0).fit(X)
    assert model.transform(X).any(axis=0).all()
    assert np.abs(np.triu(model.components_ @ model.components_.T, 1)).max() < 0.99


def test_variational_learning_finds_the_atoms_and_the_noise():
    rng = np.random.default_rng(0)
    atoms = unit(rng.normal(size=(4, 8)))
    X = rng.laplace(size=(3000, 4)) * [1, 1, 2, 3] @ atoms + 0.3 * rng.normal(size=(3000, 8))
    model = SparseCoding(4, inference="variational", random_state=0).fit(X)
    assert recovered(model, atoms) == 1
    assert model.noise_variance_ == pytest.approx(0.09, rel=0.1)
    assert_allclose(model.scales_, [3, 2, 1, 1], rtol=0.15)
    assert_allclose(model.transform(X[:9]), model.infer(X[:9]).mean[0])
    assert model.likelihood(X, "bound").mean == pytest.approx(model.history_[-1], abs=0.01)
    assert model.score(X) > SparseCoding(4, random_state=0).fit(X).score(X)


@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize(
    ("prior", "positive"), [("laplace", False), ("laplace", True), ("cosh", False)]
)
def test_the_posterior_and_the_bound_are_close_to_quadrature(prior, positive, gap):
    atoms = np.array([[1, 0.5, 0.2], [0.6, 1, -0.4]])
    model = SparseCoding.from_parameters(
        atoms, 0.25, noise_variance=0.25, prior=prior, positive_code=positive
    )
    axis = np.arange(0 if positive else -9, 9, 0.03) + 0.015
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    density = (stats.laplace if prior == "laplace" else stats.hypsecant).pdf(grid).prod(axis=1)
    for row in np.array([[0.0, 0.1, 0], [2, 1.4, 0.3], [1, 3, -1]]):
        row[1] = np.nan if gap else row[1]
        joint = density * np.exp(np.nansum(stats.norm.logpdf(row, grid @ atoms, 0.5), axis=1))
        mean = np.average(grid, axis=0, weights=joint)
        sd = np.sqrt(np.average((grid - mean) ** 2, axis=0, weights=joint))
        posterior = model.infer([row], 4000, keep_draws=True)
        assert np.abs((posterior.mean[0][0] - mean) / sd).max() < 0.15
        assert_allclose(posterior.sd[0][0], sd, rtol=0.15)
        assert_allclose(model.impute([row])[0, 1], (mean @ atoms)[1] if gap else row[1], atol=0.08)
        if not positive:
            assert_allclose(posterior.draws[0].std(axis=0), posterior.sd[0], rtol=0.06)
            exact, annealed = np.log(joint.sum() * 0.03**2), model.likelihood([row], n_samples=4000)
            assert 0 < exact - model.likelihood([row], "bound").mean < 0.15
            assert annealed.mean == pytest.approx(exact, abs=4 * annealed.errors[0] + 1e-3)
            assert annealed.errors[0] < 0.005


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 3, "n_nonzero_coefs": 4}, "n_nonzero_coefs is 4.*3 atoms"),
        ({"n_nonzero_coefs": 21}, "n_nonzero_coefs is 21.*20 atoms"),
        ({"n_nonzero_coefs": 2, "alpha": 1}, "give one"),
        ({"positive_dict": True, "whiten": True}, "positive_dict"),
        ({"positive_code": True, "inference": "variational"}, "inference"),
    ],
)
def test_options_that_clash_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        SparseCoding(**options).fit(planted(0, 100)[0])


def test_an_alpha_that_silences_every_atom_is_named():
    with pytest.warns(UserWarning, match="alpha is too large"):
        SparseCoding(5, alpha=1e3).fit(planted(0, 100)[0])
