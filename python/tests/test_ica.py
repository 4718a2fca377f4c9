"""Independent component analysis."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import barlow
from barlow import ICA, analysis

DENSITIES = {
    "cosh": stats.hypsecant.logpdf,
    "laplace": stats.laplace.logpdf,
    "cauchy": stats.cauchy.logpdf,
    "student": stats.t(2.5).logpdf,
    "light": lambda s: np.logaddexp(stats.norm.logpdf(s, 1), stats.norm.logpdf(s, -1)) - np.log(2),
}


def confusion(model, mixing):
    """The most that any source leaks into another's component, as a share of that one's own."""
    gains = np.sort(np.abs(model.components_ @ mixing), axis=1)
    return (gains[:, -2] / gains[:, -1]).max()


def mixed(seed, rows=5000, count=4):
    rng = np.random.default_rng(seed)
    sources, mixing = rng.laplace(size=(rows, count)), rng.normal(size=(count, count))
    return sources @ mixing.T + 5, mixing, sources


@pytest.mark.parametrize("prior", ["auto", "cosh", "laplace", "cauchy", "student"])
def test_planted_sources_are_recovered(prior):
    for seed in range(10):
        X, mixing, _ = mixed(seed)
        assert confusion(ICA(prior=prior, random_state=seed).fit(X), mixing) < 0.07


@pytest.mark.parametrize("rows", [4000, 60_000])
def test_light_and_heavy_tails_are_told_apart(rows):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        light = [rng.uniform(-2, 2, rows), np.sin(np.arange(rows) / 7), rng.choice([-1, 1], rows)]
        sources, mixing = (
            np.c_[rng.laplace(size=(rows, 3)), np.transpose(light)],
            rng.normal(size=(6, 6)),
        )
        model = ICA(random_state=seed).fit(sources @ mixing.T)
        assert confusion(model, mixing) < 0.12
        assert_array_equal(model.light_tailed_, np.abs(model.components_ @ mixing).argmax(1) >= 3)


@pytest.mark.parametrize(("count", "chance"), [(2, 0.5), (3, 0.35)])
def test_two_valued_sources_do_not_stay_mixed(count, chance):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        mixing = rng.normal(size=(count, count))
        X = (rng.random((2000, count)) < chance) @ mixing.T
        assert confusion(ICA(random_state=seed).fit(X), mixing) < 0.2


@pytest.mark.parametrize("count", [2, 4])
def test_the_attributes_and_the_history_describe_one_model(count):
    X = mixed(0)[0]
    model = ICA(count, random_state=0).fit(X)
    sources = model.transform(X)
    assert_allclose(model.components_ @ model.mixing_, np.eye(count), atol=1e-9)
    assert_allclose(sources, (X - model.mean_) @ model.components_.T, atol=1e-9)
    assert_allclose(sources, model.infer(X).mean[0], atol=1e-9)
    assert_allclose(sources.std(axis=0), 1, rtol=1e-5)
    assert_allclose(model.inverse_transform(sources), sources @ model.mixing_.T + model.mean_)
    assert model.score(X) == pytest.approx(model.history_[-1], abs=1e-5)


def test_the_gradient_of_the_likelihood_vanishes():
    X = mixed(1)[0]
    model = ICA(prior="cosh", tol=1e-6, random_state=0).fit(X)
    y = model.transform(X) / model.scales_
    assert_allclose(np.tanh(y).T @ y / len(y), np.eye(4), atol=1e-5)


@pytest.mark.parametrize("prior", DENSITIES)
def test_likelihoods_and_samples_follow_each_prior(prior):
    X, mixing, sources = mixed(2, 50)
    model = ICA.from_parameters(
        mixing,
        np.full(4, 5),
        prior=prior,
    )
    expected = DENSITIES[prior](sources).sum(axis=1) - np.linalg.slogdet(mixing)[1]
    assert model.likelihood(X).kind == "exact"
    assert_allclose(model.score_samples(X), expected)
    drawn = model.set_params(random_state=0).sample(5000)[1][0]
    for limit in (0.5, 2):
        inside = integrate.quad(lambda s: np.exp(DENSITIES[prior](s)), -limit, limit)[0]
        assert (np.abs(drawn) < limit).mean() == pytest.approx(inside, abs=0.015)


def test_signs_and_order_do_not_depend_on_the_start():
    X = mixed(3)[0]
    first, *others = (ICA(random_state=seed).fit(X) for seed in range(5))
    for other in others:
        assert_allclose(other.mixing_, first.mixing_, atol=0.02)
    standard = first.mixing_ / X.std(axis=0)[:, None]
    assert (np.diff((standard**2).sum(axis=0)) < 0).all()
    assert (standard.max(axis=0) > -standard.min(axis=0)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_deficient_rank_is_found_and_named(dtype):
    X = mixed(4, count=3)[0] * 1e-6
    X = (X - X.mean(axis=1, keepdims=True)).astype(dtype)
    with pytest.warns(UserWarning, match="2 of its 3"):
        model = ICA(random_state=0).fit(X)
    assert model.n_components_ == 2
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-4 * X.std())


def test_a_faint_source_survives_single_precision():
    X, mixing, sources = mixed(5)
    X = ((sources * [1, 1, 1, 1e-3]) @ mixing.T).astype(np.float32)
    found = ICA(random_state=0).fit_transform(X)
    assert np.abs(np.corrcoef(found.T, sources[:, 3])[-1, :-1]).max() > 0.99


def test_stability_marks_the_components_that_are_real():
    rng = np.random.default_rng(0)
    X = np.c_[rng.laplace(size=(3000, 2)), rng.normal(size=(3000, 14))] @ rng.normal(size=(16, 16))
    model = ICA(n_init=5, random_state=0).fit(X)
    real = np.argsort(stats.kurtosis(model.transform(X)))[-2:]
    assert model.stability_[real].min() > 0.99
    assert np.median(model.stability_) < 0.95
    assert ICA(random_state=0).fit(X).stability_ is None


def test_removing_a_component_leaves_all_else(command, tmp_path):
    X, mixing, sources = mixed(6, 20_000)
    model = ICA(random_state=0).fit(X)
    unit = np.abs(model.components_ @ mixing[:, 0]).argmax()
    clean = model.remove(X, unit)
    assert np.std(clean - (X - np.outer(sources[:, 0], mixing[:, 0]))) < 0.05
    assert_array_equal(model.remove(X, np.arange(4) == unit), clean)
    assert_array_equal(ICA(2, random_state=0).fit(X).remove(X, []), X)
    X[0, 1] = np.nan
    assert_array_equal(np.isnan(model.remove(X, [0, 1])), np.isnan(X))
    with pytest.raises(ValueError, match="from 0 to 3"):
        model.remove(X, [4])
    model.save(tmp_path / "m.safetensors")
    np.save(tmp_path / "x.npy", X)
    command(f"remove m.safetensors x.npy --components {unit + 1} -o clean.npy")
    assert_allclose(np.load(tmp_path / "clean.npy")[1:], clean[1:], atol=1e-9)
    assert "1 to 4" in command("remove m.safetensors x.npy --components 0", status=2)


def test_sources_are_found_through_gaps_and_from_batches():
    X, mixing, _ = mixed(7, 10_000)
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    model, streamed = ICA(random_state=0).fit(holed), ICA(random_state=0)
    assert confusion(model, mixing) < 0.1
    assert model.likelihood(holed[:50]).kind == "estimate"
    for batch in np.split(X, 200):
        streamed.partial_fit(batch)
    assert confusion(streamed, mixing) < 0.1
    with pytest.raises(ValueError, match="first batch has 3 rows"):
        ICA().partial_fit(X[:3])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_whitening_copes_with_gaps_in_a_repeated_column():
    for seed in range(5):
        X = mixed(seed, 300)[0][:, [0, 1, 2, 3, 0]]
        X[np.random.default_rng(seed).random(X.shape) < 0.1] = np.nan
        assert np.isfinite(ICA(whiten=True, random_state=0).fit_transform(X)).all()


@pytest.mark.parametrize(
    ("columns", "count", "rows", "degrees"), [(2, 3, 2000, 4), (6, 10, 9000, 6)]
)
def test_more_sources_than_columns_are_recovered(columns, count, rows, degrees):
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        angles = np.pi * (np.arange(3) / 3 + rng.random())
        mixing = (
            rng.normal(size=(columns, count))
            if columns > 2
            else np.array([np.cos(angles), np.sin(angles)])
        )
        X = rng.standard_t(2.5, (rows, count)) @ mixing.T
        model = ICA(count, random_state=seed).fit(X)
        true, found = (one / np.linalg.norm(one, axis=0) for one in (mixing, model.mixing_))
        errors.append(np.degrees(np.arccos(np.abs(true.T @ found).max(axis=1))).mean())
        assert_allclose(model.inverse_transform(model.transform(X[:50])), X[:50], atol=1e-3)
    assert np.median(errors) < degrees
    assert max(errors) < 2 * degrees


def test_overcomplete_recognition_is_close_to_the_true_posterior():
    mixing = np.array([[1, 0, 0.7], [0, 1, 0.7]])
    model, third = ICA.from_parameters(mixing, prior="laplace"), np.linspace(-25, 25, 20_001)
    X = model.set_params(random_state=0).sample(40)[0]
    joint = stats.laplace.pdf(X[:, :, None] - 0.7 * third).prod(axis=1) * stats.laplace.pdf(third)
    evidence = integrate.trapezoid(joint, third)
    mean = integrate.trapezoid(joint * third, third) / evidence
    sd = np.sqrt(integrate.trapezoid(joint * third**2, third) / evidence - mean**2)
    posterior, gap = model.infer(X), np.log(evidence) - model.likelihood(X, "bound").values
    for method in ("annealing", "reverse"):
        annealed = model.likelihood(X, method, n_samples=2000)
        assert_allclose(annealed.values, np.log(evidence), atol=0.03)
    assert 0 < gap.min() < gap.max() < 0.3
    assert np.abs((posterior.mean[0][:, 2] - mean) / sd).max() < 0.3
    assert 0.75 < np.median(posterior.sd[0][:, 2] / sd) < 1
    assert np.abs(posterior.mean[0] - (X - model.mean_) @ model.components_.T).max() > 0.3


@pytest.mark.parametrize("stimulus", ["noise", "dots", "bars", "gratings"])
def test_reverse_correlation_returns_the_unmixing_filters(stimulus):
    model = ICA(patch=5, log=True, random_state=0).fit(barlow.datasets.photographs()[:1])
    fields = analysis.receptive_fields(model, stimulus=stimulus).reshape(25, 25)
    assert_allclose(fields, model.components_, atol=1e-5 * np.abs(fields).max())
    assert_allclose(analysis.projective_fields(model).reshape(25, 25), model.mixing_.T)


def assert_come_apart(voices, command, tmp_path, in_one_file):
    mix = voices @ np.array([[1, 0.6, 0.4], [0.5, 1, 0.7], [0.6, 0.4, 1]])
    mix = (mix / np.abs(mix).max() * 30_000).astype(np.int16)
    parts = {"mix.wav": mix} if in_one_file else {f"mic{i}.wav": mix[:, i] for i in range(3)}
    for name, samples in parts.items():
        barlow.write(tmp_path / name, samples, sample_rate=16_000)
    written = json.loads(command(f"separate {' '.join(parts)} -o voice.wav --json"))["outputs"]
    assert written == ["voice-1.wav", "voice-2.wav", "voice-3.wav"]
    found = np.array([barlow.read(tmp_path / name).ravel() for name in written])
    assert (found.dtype, barlow.show(tmp_path / written[0])["sample_rate"]) == (np.int16, 16_000)
    assert 29_000 < np.abs(found).max(axis=1).min() < 30_000
    assert np.abs(np.corrcoef(voices.T, found)[:3, 3:]).max(axis=1).min() > 0.999


@pytest.mark.parametrize("in_one_file", [True, False])
def test_mixed_sounds_come_apart_in_one_command(command, tmp_path, in_one_file):
    assert_come_apart(mixed(0, 30_000, 3)[2], command, tmp_path, in_one_file)
    assert "one channel" in command("separate voice-1.wav -o x.wav", status=1)
    assert "in use" in command("separate voice-1.wav voice-2.wav -o voice.wav", status=2)


def test_three_real_recordings_come_apart(real_data, command, tmp_path):
    names = ["speech_198-209-0000", "speech_3436-172162-0000", "nature_birds"]
    voices = [barlow.read(real_data / "audio" / f"{name}.wav").ravel()[:200_000] for name in names]
    assert_come_apart(np.transpose(voices).astype(float), command, tmp_path, True)


def test_the_fields_of_natural_scenes_are_gabors(real_data, command, tmp_path):
    summary = json.loads(command("reproduce ica sparse-coding --json --data", real_data))
    ica, sparse = summary["ica"]["table"][1:], summary["sparse-coding"]["table"][1:]
    assert min(float(table[0][1].rstrip("%")) for table in (ica, sparse)) >= 80
    assert [line[3] for line in ica[2:]] == ["1.000"] * 4
    assert max(float(line[3]) for line in sparse[2:]) < 0.9
    assert len(list(tmp_path.glob("reproductions/figure-*"))) == 6
