"""What every model owes its users, under default options. A model joins by being listed."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import barlow
from barlow._estimators import CLASSES

SIZES = {"hidden": (3,), "n_clusters": 3, "n_components": 3, "shape": (3, 3)}


# `test_binary_nets` puts binary data to the nets that are given Gaussian units here.
USUAL = {**SIZES, "visible": "gaussian"}


def small(kind, **options):
    known = CLASSES[kind]().get_params()
    sizes = {name: size for name, size in USUAL.items() if name in known}
    return CLASSES[kind](**{**sizes, "random_state": 0, **options})


def has_likelihood(model):
    return hasattr(model, "likelihood")


def is_exact(model):
    return not hasattr(model, "hidden")


def explained(model, X):
    """The last column as the others predict it, which no order or sign of the causes affects."""
    hidden = np.array(X, np.float64)
    hidden[:, -1] = np.nan
    return model.impute(hidden)[:, -1]


def assert_same_story(model, actual, expected, exact=1e-4):
    """A sampler's answers agree to within its noise, and binary units may carve data otherwise."""
    error = np.sqrt(np.mean((actual - expected) ** 2)) / expected.std()
    assert error < (exact if is_exact(model) else 0.3 if hasattr(model, "visible") else 0.15)


@pytest.fixture(params=CLASSES)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    causes = 6 * np.eye(3)[rng.integers(3, size=600)] + rng.normal(size=(600, 3))
    return causes @ rng.normal(size=(3, 8)) + rng.normal(size=(600, 8))


@pytest.fixture
def model(kind, X):
    return small(kind).fit(X)


def randomised(estimator):
    if isinstance(estimator, barlow.PCA | barlow.FactorAnalysis | barlow.GaussianMixture):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "the fit is randomised"}


def checked(cls):
    return cls(binarize=0.5) if "binarize" in cls().get_params() else cls()


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([*map(checked, CLASSES.values())], expected_failed_checks=randomised)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-6, 0), (1e12, 0)])
def test_units_and_offsets_do_not_matter(kind, model, X, scale, offset):
    moved = X * scale + offset
    actual = (explained(small(kind).fit(moved), moved) - offset) / scale
    assert_same_story(model, actual, explained(model, X))


def test_single_precision_far_from_zero(kind, X):
    single = (X + 1e4).astype(np.float32)
    expected = explained(small(kind).fit(single.astype(np.float64)), single)
    model = small(kind).fit(single)
    assert model.transform(single).dtype == np.float32
    assert_same_story(model, explained(model, single), expected, exact=0.01)


def test_mixed_units(kind, X):
    """Models that are defined by distance are asked to standardise. The others need no asking."""
    options = {
        "standardize": kind not in ("rectified-net", "factor-analysis", "gaussian-mixture", "ica")
    }
    mixed, model = X * [1000, 1, 1e-3, 1, 1, 1, 1, 1], small(kind, **options).fit(X)
    actual = explained(small(kind, **options).fit(mixed), mixed)
    assert_same_story(model, actual, explained(model, X))


def test_a_constant_column_is_named_and_changes_nothing(kind, model, X):
    wider = pd.DataFrame(np.c_[np.ones(len(X)), X], columns=["ones", *"abcdefgh"])
    with pytest.warns(UserWarning, match="ones"):
        other = small(kind).fit(wider)
    assert_allclose(other.transform(wider), model.transform(X), atol=1e-6)
    if has_likelihood(model):
        assert_allclose(other.score_samples(wider), model.score_samples(X))


DEGENERATE = {
    "deficient rank": lambda X: X - X.mean(axis=1, keepdims=True),
    "duplicate column": lambda X: np.c_[X, X[:, 0]],
    "more columns than rows": lambda _: np.random.default_rng(0).normal(size=(4, 1000)),
    "duplicate rows": lambda X: np.repeat(X[:3], 50, axis=0),
    "lone outlier": lambda X: np.r_[X, np.full((1, 8), 1e4)],
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_gives_a_finite_fit(kind, X, case):
    data = DEGENERATE[case](X)
    model = small(kind).fit(data)
    assert np.isfinite(model.transform(data)).all()
    assert np.abs(model.components_).max() < 100 * np.abs(data).max()
    assert np.abs(model.sample(20)[0]).max() < 100 * np.abs(data).max()
    if has_likelihood(model):
        assert np.isfinite(model.score_samples(data)).all()


def test_fit_transform_is_fit_then_transform(kind, model, X):
    assert_array_equal(small(kind).fit_transform(X), model.transform(X))


def test_a_rows_answer_does_not_depend_on_its_batch(model, X):
    whole = model.transform(X)
    assert_allclose(model.transform(X[::-1])[::-1], whole, atol=1e-9)
    parts = [model.transform(part) for part in np.split(X, [1, 38])]
    assert_allclose(np.concatenate(parts), whole, atol=1e-9)


def test_threads_give_the_same_bits(kind, X):
    many = np.tile(X, (30, 1)) + np.random.default_rng(1).normal(size=(30 * len(X), 8))
    one, eight = (small(kind, n_jobs=count).fit(many) for count in (1, 8))
    assert_array_equal(one.components_, eight.components_)
    assert_array_equal(one.transform(many[:3000]), eight.transform(many[:3000]))


def test_missing_values_are_marginalised(kind, X):
    gaps = np.random.default_rng(1).random(X.shape) < 0.15
    gaps[0] = True
    holed = np.where(gaps, np.nan, X)
    model = small(kind).fit(holed)
    filled, sd = model.impute(holed, return_std=True)
    assert_array_equal(filled[~gaps], X[~gaps])
    errors = (filled - X)[gaps]
    assert errors.std() < 0.7 * (X - X.mean(axis=0))[gaps].std()
    assert 0.7 < (errors / sd[gaps]).std() < 1.5
    assert np.abs((filled[0] - X.mean(axis=0)) / X.std(axis=0)).max() < 0.4
    if has_likelihood(model):
        assert model.score_samples(holed)[0] == pytest.approx(0, abs=1e-9)


def test_weights_are_copies(kind, X):
    weights = np.random.default_rng(1).choice([0, 1, 3], len(X))
    spoilt = np.where(weights[:, None] == 0, 50.0, X)
    model = small(kind).fit(spoilt, sample_weight=weights)
    copied = small(kind).fit(np.repeat(X, weights, axis=0))
    if kind == "boltzmann-machine":
        # Its seeds end at optima that are 0.7 nats apart. `test_binary_nets` has a finer test.
        assert model.score(X) == pytest.approx(copied.score(X), abs=1)
        return
    expected = explained(copied, X)
    # A map that starts elsewhere folds differently, and atoms end a little apart.
    tolerance = 0.2 if "shape" in model.get_params() else 0.03 if kind == "sparse-coding" else 1e-3
    assert_same_story(model, explained(model, X), expected, exact=tolerance)


def test_a_wrong_range_is_explained(kind, X):
    with pytest.raises(ValueError, match="log"):
        small(kind, log=True).fit(X)


def test_impossible_options_are_named(kind, X):
    (name,) = set(SIZES) & set(small(kind).get_params())
    with pytest.raises(ValueError, match=name):
        small(kind, **{name: 0}).fit(X)


def test_any_array_is_accepted(kind, X):
    counts = np.round(X * 10)
    frozen = counts.copy()
    frozen.flags.writeable = False
    expected = small(kind).fit_transform(counts)
    for array in (
        np.repeat(counts, 2, axis=1)[:, ::2],
        np.asfortranarray(counts),
        frozen,
        counts.astype(np.int64),
        counts.astype(">f8"),
        pd.DataFrame(counts),
        counts.tolist(),
    ):
        assert_allclose(small(kind).fit_transform(array), expected, atol=1e-6)


def test_bad_data_is_located(kind, model, X):
    spoilt = X.copy()
    spoilt[7, 2] = np.inf
    for use in (small(kind).fit, model.transform):
        with pytest.raises(ValueError, match=r"row \d"):
            use(spoilt)
        with pytest.raises(ValueError, match=r"0 sample|no rows"):
            use(X[:0])
    with pytest.raises(ValueError, match=r"5 features.*8"):
        model.transform(X[:, :5])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("shape", [(23, 17), (90, 3)])
def test_images_of_any_shape_come_back_whole(kind, shape):
    image = barlow.datasets.photographs()[0][: shape[0], : shape[1]].astype(np.float64)
    model = small(kind, patch=3).fit([image])
    holed = image.copy()
    holed[-1, -1] = np.nan
    (filled,) = model.impute([holed])
    assert np.isfinite(filled[-1, -1])
    assert_array_equal(filled.ravel()[:-1], image.ravel()[:-1])


PEAK_OF_A_LARGE_IMAGE = """
import pickle, sys, numpy
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
model = pickle.load(sys.stdin.buffer)
image = numpy.random.default_rng(0).random((2000, 2000), numpy.float32)
before = peak()
model.fit([image]).transform([image[:400]])
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_the_patches_of_a_large_image_are_never_all_in_memory(kind):
    model = small(kind, patch=8, n_jobs=2, **({} if kind == "pca" else {"max_iter": 2}))
    line = [sys.executable, "-W", "ignore", "-c", PEAK_OF_A_LARGE_IMAGE]
    kilobytes = int(subprocess.check_output(line, input=pickle.dumps(model)))
    assert kilobytes * 1000 < 0.3 * 2000**2 * 64 * 4


def test_a_saved_model_gives_the_same_answers(model, X, tmp_path):
    model.save(tmp_path / "m.safetensors")
    loaded = barlow.load(tmp_path / "m.safetensors")
    assert type(loaded) is type(model)
    assert_array_equal(loaded.components_, model.components_)
    assert_array_equal(loaded.transform(X), model.transform(X))
    assert_array_equal(loaded.sample(5)[0], model.sample(5)[0])


def test_refitting_its_samples_finds_the_model_again(kind, model):
    dreams = model.sample(4000)[0]
    again = small(kind).fit(dreams)
    errors = [np.std(explained(one, dreams) - dreams[:, -1]) for one in (again, model)]
    assert errors[0] == pytest.approx(errors[1], rel=0.15)
    expected = np.cov(dreams.T)
    assert np.linalg.norm(np.cov(again.sample(4000)[0].T) - expected) < 0.2 * np.linalg.norm(
        expected
    )


def test_batches_teach_as_the_whole_does(kind, model, X):
    streamed = small(kind)
    for batch in np.split(X, 4) * (10 if is_exact(model) else 170):
        streamed.partial_fit(batch)
    errors = [np.std(explained(one, X) - X[:, -1]) for one in (streamed, model)]
    assert errors[0] < 1.2 * errors[1]


def test_the_command_line_agrees_with_python(kind, X, command, tmp_path):
    model = small(kind).fit(X)
    np.save(tmp_path / "x.npy", X)
    (name,) = set(SIZES) & set(model.get_params())
    size = ",".join(map(str, np.atleast_1d(SIZES[name])))
    size += " --visible gaussian" if hasattr(model, "visible") else ""
    command(f"fit {kind} x.npy --{name.replace('_', '-')} {size} -o m.safetensors --report r.html")
    assert "<img" in (page := (tmp_path / "r.html").read_text()) or "<svg" in page
    assert_array_equal(barlow.load(tmp_path / "m.safetensors").components_, model.components_)
    command("infer m.safetensors x.npy -o codes.npy")
    codes = model.predict(X)[:, None] + 1 if kind == "k-means" else model.transform(X)
    assert_allclose(np.load(tmp_path / "codes.npy"), codes, atol=1e-6)
    if has_likelihood(model):
        command("score m.safetensors x.npy -o scores.npy")
        assert_allclose(np.load(tmp_path / "scores.npy").ravel(), model.score_samples(X))
    else:
        assert "likelihood" in command("score m.safetensors x.npy", status=1)
