"""Gabor fits, fields and tuning, against planted answers and other libraries' filters."""

import io
import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat
from scipy.optimize import least_squares
from sklearn.decomposition import FastICA, SparseCoder
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_limits

import barlow
from barlow import analysis
from barlow.analysis import fit_gabors, projective_fields, receptive_fields, reverse_correlate

STIMULI = ["noise", "dots", "bars", "gratings"]
FORM = ["x", "y", "sigma_x", "sigma_y", "orientation", "frequency", "phase"]


def gabor(shape, x, y, sigma_x, sigma_y, orientation, frequency, phase):
    rows, columns = np.indices(shape)
    turned = (columns - x + 1j * (rows - y)) * np.exp(-1j * orientation)
    envelope = np.exp(-0.5 * ((turned.real / sigma_x) ** 2 + (turned.imag / sigma_y) ** 2))
    return envelope * np.cos(2 * np.pi * frequency * turned.real + phase)


def stack(shape, forms):
    return np.array([gabor(shape, *form) for form in forms])


def random_forms(shape, count, rng):
    """Centres reach past the edges."""
    low, high = [-1, -1, 1, 1, 0, 0.05, -np.pi], [*shape[::-1], 3.5, 3.5, np.pi, 0.45, np.pi]
    return rng.uniform(low, high, (count, 7))


def forms_of(gabors):
    return np.column_stack([getattr(gabors, name) for name in FORM])


def apart(a, b, period):
    return np.abs((a - b + period / 2) % period - period / 2)


def correlations(a, b):
    return np.array([np.corrcoef(x.ravel(), y.ravel())[0, 1] for x, y in zip(a, b, strict=True)])


def linear(fields):
    return lambda rows: rows @ fields.reshape(len(fields), -1).T


@pytest.fixture(scope="module", autouse=True)
def one_thread_for_peers():
    """On such small matrices, BLAS threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def patches():
    return barlow.patches(barlow.datasets.photographs(), 8, n=4000, random_state=0).astype(float)


@pytest.fixture(scope="module")
def planted():
    return stack((10, 12), random_forms((10, 12), 6, np.random.default_rng(0)))


@pytest.mark.parametrize("shape", [(12, 12), (11, 18)])
def test_planted_gabors_are_recovered_at_every_orientation_and_phase(shape):
    grid = itertools.product(np.arange(12) * np.pi / 12, [0.08, 0.2, 0.42], np.arange(-3, 5) / 4)
    forms = np.array([[5.3, 4.6, 1.7, 2.6, turn, f, np.pi * shift] for turn, f, shift in grid])
    gabors = fit_gabors(3 * stack(shape, forms) + 7)
    np.testing.assert_allclose(forms_of(gabors), forms, atol=1e-3)
    np.testing.assert_allclose([gabors.nx, gabors.ny], forms[:, 5] * forms.T[2:4], atol=1e-3)
    np.testing.assert_allclose([gabors.amplitude / 3, gabors.offset / 7], 1, atol=1e-3)
    assert gabors.r2.min() > 1 - 1e-8


@pytest.mark.parametrize(("shape", "noise"), [((12, 12), 0), ((9, 20), 0.1), ((40, 40), 0.15)])
def test_no_fit_is_worse_than_the_truth_even_at_the_edge_or_in_noise(shape, noise):
    rng = np.random.default_rng(1)
    clean = stack(shape, random_forms(shape, 40_000 // np.prod(shape), rng))
    clean /= np.abs(clean).max(axis=(1, 2), keepdims=True)
    fields = clean + noise * rng.normal(size=clean.shape)
    gabors, variance = fit_gabors(fields), fields.var(axis=(1, 2))
    assert np.all(gabors.r2 > 1 - (fields - clean).var(axis=(1, 2)) / variance - 0.001)
    error = ((fields - gabors.fitted) ** 2).mean(axis=(1, 2))
    np.testing.assert_allclose(gabors.r2, 1 - error / variance, atol=1e-4)


def test_fits_to_learned_fields_are_as_good_as_many_starts_of_scipy(patches):
    ica = FastICA(24, random_state=0, max_iter=1000, tol=1e-3)
    fields = projective_fields(ica.fit(patches - patches.mean(axis=1, keepdims=True)))[:5]
    rng, bounds = (
        np.random.default_rng(0),
        ([-1, -1, 0.3, 0.3, -9, 0, -9], [8, 8, 16, 16, 9, 0.5, 9]),
    )

    def best_r2(field):
        target = (field - field.mean()).ravel() / np.linalg.norm(field - field.mean())

        def residual(form):
            wave = gabor((8, 8), *form).ravel()
            wave -= wave.mean()
            return target - wave * (wave @ target) / (wave @ wave + 1e-12)

        starts = random_forms((8, 8), 6, rng)
        return max(
            1 - 2 * least_squares(residual, s, bounds=bounds, max_nfev=40).cost for s in starts
        )

    theirs = np.array([best_r2(field) for field in fields])
    assert np.median(theirs) > 0.7
    assert np.all(fit_gabors(fields).r2 > theirs - 0.005)


def test_a_blob_has_no_frequency_and_lies_along_its_length():
    forms = np.array(
        [[6.2, 5.1, 1.2, 2.5, turn, 0, phase] for turn, phase in [(0.4, 0), (2, np.pi)]]
    )
    np.testing.assert_allclose(forms_of(fit_gabors(stack((12, 12), forms))), forms, atol=1e-4)


def test_an_edge_without_side_lobes_keeps_a_frequency_and_an_amplitude():
    u = np.arange(14) - 6.4
    edge = np.outer(np.exp(-(u**2) / 18), u * np.exp(-((np.abs(u) / 1.8) ** 1.7)))
    gabors = fit_gabors(edge + 0.02 * np.random.default_rng(0).normal(size=edge.shape))
    assert 0.08 < gabors.nx[0] < 0.2
    assert gabors.amplitude[0] < 5 * edge.max()


def test_frequencies_are_not_aliased_and_noise_is_not_flattered():
    noise = fit_gabors(np.random.default_rng(0).normal(size=(100, 12, 12)))
    along_axes = noise.frequency * [np.cos(noise.orientation), np.sin(noise.orientation)]
    assert np.abs(along_axes).max() < 0.5 + 1e-5
    assert 0 < noise.r2.min() < noise.r2.max() < 0.35
    fine = fit_gabors(stack((12, 12), [[5, 6, 2, 2, 0, 0.7, 0], [5, 6, 2, 2, np.pi / 4, 0.6, 0]]))
    np.testing.assert_allclose(fine.frequency, [0.3, 0.6], atol=1e-4)


def test_units_threads_and_memory_order_do_not_matter(planted):
    usual = fit_gabors(planted, n_jobs=1)
    for scale in (1e-300, 1e300):
        scaled = fit_gabors(planted * scale)
        np.testing.assert_allclose(forms_of(scaled), forms_of(usual), atol=1e-4)
        np.testing.assert_allclose(scaled.amplitude / scale, usual.amplitude, rtol=1e-4)
    again = fit_gabors(np.asfortranarray(planted), n_jobs=3)
    np.testing.assert_equal(pickle.loads(pickle.dumps(again)).table(), usual.table())
    rows = fit_gabors(planted.reshape(6, -1), image_shape=(10, 12))
    np.testing.assert_equal(rows.table(), usual.table())


def test_missing_pixels_are_left_out_and_empty_fields_explain_nothing(tmp_path):
    form = [5, 6, 2, 3, 1, 0.2, 1]
    holed = np.where(
        np.random.default_rng(0).random((12, 12)) < 0.3, np.nan, gabor((12, 12), *form)
    )
    gabors = fit_gabors([holed, *np.multiply.outer([0, 0.1, np.nan], np.ones((12, 12)))])
    np.testing.assert_allclose(forms_of(gabors)[0], form, atol=1e-4)
    assert np.isnan(forms_of(gabors)[1:]).all()
    np.testing.assert_array_equal(gabors.r2[1:], 0)
    np.testing.assert_allclose(gabors.fitted[1:, 0, 0], [0, 0.1, np.nan])
    gabors.report(tmp_path / "some.html")
    fit_gabors(np.zeros((1, 4, 4))).report(tmp_path / "none.html")
    assert "1 of these 4 fields" in (tmp_path / "some.html").read_text()
    assert "0 of these 1 fields" in (tmp_path / "none.html").read_text()


def test_the_summary_is_written_with_its_names(planted, tmp_path):
    gabors = fit_gabors(planted)
    gabors.to_csv(tmp_path / "fits.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "fits.csv"), pd.DataFrame(gabors.table()))
    assert list(gabors.table())[:4] == ["field", "r2", "x", "y"]


@pytest.mark.parametrize("stimulus", STIMULI)
def test_reverse_correlation_gives_the_unmixing_filters_of_complete_ica(stimulus):
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(3000, 30)) @ rng.normal(size=(30, 30)) + 5
    ica = FastICA(random_state=0).fit(X)
    found = receptive_fields(ica, stimulus, image_shape=(5, 6))
    np.testing.assert_allclose(found.reshape(30, 30), ica.components_, atol=1e-7)
    generative = projective_fields(ica, image_shape=(5, 6))
    np.testing.assert_array_equal(generative.reshape(30, 30), ica.mixing_.T)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (6, 1), (2, 2), (7, 4), (16, 16)])
@pytest.mark.parametrize("stimulus", STIMULI[1:])
def test_each_set_of_stimuli_spans_all_pictures(shape, stimulus):
    rows = analysis.stimuli(shape, stimulus, contrast=2, mean=5).reshape(-1, np.prod(shape)) - 5
    assert np.linalg.cond(rows) < 100
    assert len(rows) >= 2 * rows.shape[1]
    np.testing.assert_allclose(rows[::2], -rows[1::2], atol=1e-12)
    assert np.abs(rows).max() == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("stimulus", STIMULI)
@pytest.mark.parametrize("options", [{}, {"whitening": "zca", "remove_mean": True}, {"log": True}])
def test_a_linear_model_gives_its_filters_through_its_preprocessing(patches, stimulus, options):
    model = barlow.PCA(6, **options).fit(patches)
    seen = np.log(patches + patches.mean() / 100) if "log" in options else patches
    filters = np.linalg.lstsq(seen - seen.mean(axis=0), model.transform(patches), rcond=None)[0].T
    found = receptive_fields(model, stimulus)
    np.testing.assert_allclose(found.reshape(6, 64), filters, atol=1e-6 * np.abs(filters).max())
    np.testing.assert_array_equal(projective_fields(model).reshape(6, 64), model.components_)


@pytest.mark.parametrize("stimulus", STIMULI)
def test_colour_and_video_have_a_field_for_each_frame_and_channel(stimulus):
    video = np.random.default_rng(0).normal(size=(300, 4, 5, 3))
    model = barlow.PCA(2, window=2, colour=True).fit(video)
    expected = model.components_.reshape(2, 2, 4, 5, 3).transpose(0, 1, 4, 2, 3).reshape(2, 6, 4, 5)
    np.testing.assert_array_equal(projective_fields(model), expected)
    np.testing.assert_allclose(receptive_fields(model, stimulus), expected, atol=1e-8)


@pytest.mark.parametrize(
    "options", [{}, {"whitening": "zca"}, {"whitening": "pca", "whiten_dims": 20}]
)
def test_the_automatic_contrast_drives_a_model_as_its_data_did(patches, options):
    model = barlow.PCA(**options).fit(1000 * patches)
    responses = analysis.tuning(model, orientations=6, phases=4).responses
    assert np.mean(responses**2) == pytest.approx(model.transform(1000 * patches).var(), rel=0.01)


def test_a_thresholded_code_needs_the_contrast_that_its_data_sets():
    rng = np.random.default_rng(0)
    atoms = stack((6, 6), random_forms((6, 6), 8, rng)).reshape(8, -1)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    coder = SparseCoder(atoms, transform_algorithm="threshold", transform_alpha=20)
    assert not receptive_fields(coder, "dots").any()
    found = receptive_fields(coder, "noise", X=rng.laplace(0, 30, (500, 8)) @ atoms)
    assert correlations(found, projective_fields(coder)).min() > 0.97


def test_the_rectified_net_s_units_respond_to_their_own_bars(net):
    found = receptive_fields(net, count=2000, n_jobs=1)
    bars = projective_fields(net)
    used = bars.std(axis=(1, 2)) > 0.2 * bars.std(axis=(1, 2)).max()
    assert correlations(found[used], bars[used]).min() > 0.9
    np.testing.assert_array_equal(receptive_fields(net, count=2000, n_jobs=3), found)
    assert not np.array_equal(receptive_fields(net, count=2000, random_state=1), found)


def test_correlated_stimuli_lags_and_gaps_leave_the_filters_exact():
    rng = np.random.default_rng(0)
    shown = 1e6 + rng.normal(size=(900, 3, 4)).cumsum(axis=2).cumsum(axis=0)
    filters = rng.normal(size=(4, 3, 3, 4))
    responses = 2 + sum(
        linear(filters[:, k])(np.roll(shown, k, 0).reshape(-1, 12)) for k in range(3)
    )
    shown[400, 1, 1], responses[400:403] = np.nan, 0
    for unit, share in enumerate([0, 0.1, 0.8, 1]):
        responses[rng.random(900) < share, unit] = np.nan
    found = reverse_correlate(shown, responses, lags=3)
    np.testing.assert_allclose(found.fields[:3], filters[:3], atol=1e-7)
    np.testing.assert_allclose(found.intercept[:3], 2, atol=1e-2)
    np.testing.assert_allclose(found.r2, [1, 1, 1, np.nan])
    assert np.isnan(found.fields[3]).all()
    assert list(found.rank) == [36, 36, 36, 0]


@pytest.mark.parametrize("trials", [6, 200])
def test_unexplored_directions_get_no_weight(trials):
    rng = np.random.default_rng(0)
    shown, responses = (
        rng.normal(size=(trials, 8)) @ rng.normal(size=(8, 20)),
        rng.normal(size=trials),
    )
    found = reverse_correlate(shown * 1e-200, responses, ridge=0)
    shortest = np.linalg.pinv(shown - shown.mean(axis=0), 1e-10) @ responses
    np.testing.assert_allclose(found.fields[0] * 1e-200, shortest, atol=1e-9)
    assert found.rank[0] == min(trials - 1, 8)


def test_the_automatic_ridge_rescues_a_field_mapped_with_photographs(patches):
    field = stack((8, 8), [[3.5, 3.5, 1.5, 2, 1, 0.15, 1]])
    drive = linear(field)(patches[:400])
    responses = drive + drive.std() * np.random.default_rng(0).normal(size=drive.shape)
    auto, none = (reverse_correlate(patches[:400], responses, ridge=r) for r in ("auto", 0))
    assert correlations(auto.fields, field) > 0.7 > 0.5 > correlations(none.fields, field)
    np.testing.assert_allclose(
        reverse_correlate(patches[:400], responses, ridge=auto.ridge[0]).fields, auto.fields
    )


def test_white_noise_needs_no_square_matrix():
    rng = np.random.default_rng(0)
    shown = rng.choice([0.0, 255.0], size=(500, 70, 70))
    spikes = rng.poisson(0.1 + (shown[:, 30, 40] > 0) * 3)
    found = reverse_correlate(shown, spikes, white=True).fields[0]
    average = np.tensordot(spikes, shown - shown.mean(axis=0), 1) / 500
    np.testing.assert_allclose(found, average / shown.var(axis=0), atol=1e-12)


def test_tuning_of_simple_and_complex_cells_follows_their_gabors():
    turns, phases = np.array([0, 0.03, 1, 2, 3.11]), np.array([0.5, -2, 1.5, 3, -1])
    even, odd = (
        linear(
            stack((25, 25), [[12, 12, 3, 4, t, 0.2, p] for t, p in zip(turns, each, strict=True)])
        )
        for each in (phases, phases + np.pi / 2)
    )
    simple = analysis.tuning(lambda rows: 4 + even(rows), image_shape=(25, 25))
    preferred = np.exp(1j * simple.orientation) * np.sin(simple.phase) + 1j * np.cos(simple.phase)
    np.testing.assert_allclose(
        preferred, np.exp(1j * turns) * np.sin(phases) + 1j * np.cos(phases), atol=0.03
    )
    np.testing.assert_allclose(simple.frequency, 0.2, rtol=0.02)
    np.testing.assert_allclose(simple.f1_f0, np.pi / 2, rtol=0.02)
    # The spectrum of a Gabor is a Gaussian, which falls to half at these distances.
    across, along = np.sqrt(2 * np.log(2)) / (2 * np.pi * np.array([3, 4]))
    octaves = np.log2((0.2 + across) / (0.2 - across))
    np.testing.assert_allclose(simple.frequency_bandwidth, octaves, rtol=0.04)
    shown = simple.frequencies[simple.frequency_curves.argmax(axis=1)]
    np.testing.assert_allclose(simple.orientation_bandwidth, 2 * along / shown, rtol=0.04)
    energy = analysis.tuning(lambda rows: np.hypot(even(rows), odd(rows)), image_shape=(25, 25))
    assert energy.f1_f0.max() < 1e-6
    assert apart(energy.orientation, turns, np.pi).max() < 0.01


def test_recorded_tuning_takes_shuffled_repeated_and_missing_trials(tmp_path):
    rng = np.random.default_rng(0)
    direction = rng.permutation(np.tile(np.radians(np.arange(0, 360, 15)), 5))
    rates = 3 + np.column_stack([1 + np.cos(2 * (direction - 1)), np.ones(120), np.zeros(120)])
    rates[rng.random(rates.shape) < 0.1] = np.nan
    found = analysis.recorded_tuning(rates, direction, baseline=3)
    assert found.responses.shape == (3, 12, 1, 1)
    np.testing.assert_allclose(found.circular_variance, [0.5, 1, np.nan])
    np.testing.assert_allclose(found.orientation_bandwidth, [np.pi / 2, np.nan, np.nan], atol=0.01)
    assert found.orientation[0] == pytest.approx(1, abs=0.005)
    assert np.isnan([found.frequency, found.phase, found.f1_f0]).all()
    found.to_csv(tmp_path / "tuning.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "tuning.csv").peak, found.peak)


def test_gratings_can_be_shown_to_anything(planted):
    shown = analysis.gratings((10, 12), orientations=8, frequencies=[0.1, 0.2, 0.3], phases=4)
    responses = linear(planted)(shown.images.reshape(96, -1))
    recorded = analysis.recorded_tuning(responses, shown.orientation, shown.frequency, shown.phase)
    options = {"orientations": 8, "frequencies": [0.1, 0.2, 0.3], "phases": 4}
    probed = analysis.tuning(linear(planted), image_shape=(10, 12), **options)
    np.testing.assert_equal(recorded.table(), probed.table())


ROWS = np.random.default_rng(0).normal(size=(20, 4))


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: fit_gabors(np.ones((2, 3, 9))), "3 x 9, but a Gabor fit needs from 4 to 256"),
        (lambda: fit_gabors(np.ones((9, 144))), "12 x 12 in each row"),
        (lambda: fit_gabors(np.ones(9)), "must have the shape"),
        (lambda: fit_gabors(np.full((2, 5, 5), np.inf)), "field 1, row 1, column 1 is inf"),
        (lambda: fit_gabors(np.ones((2, 5, 5), complex)), "real numbers"),
        (lambda: fit_gabors(np.ones((2, 30)), image_shape=(5, 5)), "rows of 30 values"),
        (lambda: receptive_fields(np.abs), "image_shape is needed"),
        (lambda: receptive_fields(np.abs, "spots", image_shape=(4, 4)), "one of noise, dots"),
        (lambda: receptive_fields(np.abs, "dots", count=9, image_shape=(4, 4)), "only to noise"),
        (lambda: receptive_fields(np.abs, contrast=0, image_shape=(4, 4)), "contrast must be"),
        (lambda: receptive_fields(np.abs, image_shape=(99, 99)), "at most 4096"),
        (lambda: receptive_fields(lambda x: x[:3], image_shape=(4, 4)), "gave 3 responses"),
        (lambda: receptive_fields(barlow.PCA().fit(ROWS), mean=1), "leave out X and mean"),
        (lambda: receptive_fields(barlow.PCA().fit(ROWS), contrast=1e150), "of this contrast"),
        (lambda: analysis.stimuli((64, 64), count=10**8), "more than one set can hold"),
        (lambda: analysis.stimuli((0, 4)), "image_shape must have"),
        (lambda: analysis.stimuli((2, 2), mean=[1, 2]), "the mean has 2 values"),
        (lambda: analysis.gratings((8, 8), frequencies=[0.6]), "frequencies must be"),
        (lambda: reverse_correlate(ROWS, ROWS[:5]), "20 stimuli and 5 rows"),
        (lambda: reverse_correlate(ROWS, ROWS, lags=20), "at least 2 trials"),
        (lambda: reverse_correlate(ROWS, ROWS, lags=2000), "4096 weights"),
        (lambda: reverse_correlate(0 * ROWS + 0.1, ROWS), "two different stimuli"),
        (lambda: analysis.recorded_tuning(ROWS, np.arange(20) * 9), "must be in radians"),
        (lambda: analysis.recorded_tuning(ROWS, frequency=[1, 2]), "frequency has 2 values"),
        (lambda: analysis.recorded_tuning(ROWS, baseline=[1, 2]), "each of the 4 units"),
    ],
)
def test_bad_input_is_refused_by_name(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call()


def test_what_is_no_fitted_model_is_refused():
    with pytest.raises(NotFittedError):
        projective_fields(barlow.PCA())
    with pytest.raises(TypeError, match="no mixing_"):
        projective_fields(np.abs)
    with pytest.raises(TypeError, match="no transform"):
        analysis.tuning(ROWS)


def test_the_command_fits_a_stack_in_any_layout(command, planted, tmp_path):
    np.save(tmp_path / "stack.npy", planted)
    np.save(tmp_path / "one.npy", planted[0])
    savemat(tmp_path / "stack.mat", {"fields": planted.transpose(1, 2, 0)})
    barlow.write(tmp_path / "rows.csv", planted.reshape(6, -1))
    expected = pd.DataFrame(fit_gabors(planted).table())
    for line in ["stack.npy", "stack.mat", "rows.csv --image-shape 10,12", "one.npy"]:
        table = pd.read_csv(io.StringIO(command(f"fields {line}")))
        pd.testing.assert_frame_equal(table, expected[: 1 if line == "one.npy" else 6])
    assert json.loads(command("fields stack.npy --json"))["columns"] == list(expected)


def test_the_command_probes_a_model_as_python_does(command, patches, tmp_path):
    model = barlow.FactorAnalysis(5, image_shape=(8, 8), random_state=0).fit(patches)
    model.save(tmp_path / "m.safetensors")
    command("fields m.safetensors --save-fields p.mat")
    saved = loadmat(tmp_path / "p.mat")["data"]
    np.testing.assert_array_equal(saved.transpose(2, 0, 1), projective_fields(model))
    outputs = "-o g.csv --save-fields r.npy --tuning t.csv --report r.html"
    facts = json.loads(command(f"fields m.safetensors --stimulus bars {outputs} --json"))
    assert facts["shape"] == [5, 13]
    np.testing.assert_array_equal(np.load(tmp_path / "r.npy"), receptive_fields(model, "bars"))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "t.csv").f1_f0, analysis.tuning(model).f1_f0)
    assert "Receptive fields, mapped with bars" in (tmp_path / facts["report"]).read_text()


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("f.npy -o f.npy", 2, "already in use"),
        ("f.npy -o g.npy --save-fields g.npy", 2, "already in use"),
        ("f.npy -o g.png", 2, "must end in .csv"),
        ("f.npy --receptive", 2, "only a model file"),
        ("f.npy --image-shape 12,10", 2, "--image-shape differs"),
        ("f.npy m.safetensors", 2, "the only input"),
        ("m.safetensors --contrast 2", 2, "only with --receptive"),
        ("m.safetensors --stimulus spots", 2, "--stimulus must be"),
        ("m.safetensors", 1, "1 x 4, but a Gabor fit needs"),
        ("f.npy small.npy", 1, "of one size"),
    ],
)
def test_the_command_refuses_wrong_calls(command, planted, tmp_path, line, status, complaint):
    np.save(tmp_path / "f.npy", planted)
    np.save(tmp_path / "small.npy", planted[:, :8, :8])
    barlow.PCA().fit(ROWS).save(tmp_path / "m.safetensors")
    assert complaint in command(f"fields {line}", status=status)
