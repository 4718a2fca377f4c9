"""Patches, windows and whitening, and their inverses."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, linalg

import barlow

pytestmark = pytest.mark.filterwarnings("ignore:(The data|learning had not)")
RNG = np.random.default_rng(0)
MIXED = np.exp(RNG.normal(size=(500, 6)) @ RNG.normal(size=(6, 6)) / 5) * [1, 2, 3, 4, 5, 60]


def fitted(X, **options):
    return barlow.RectifiedGaussianNet(hidden=2, max_iter=1, random_state=0, **options).fit(X)


def test_patches_are_numpys_sliding_windows():
    video = RNG.integers(0, 255, (5, 9, 7, 3), "u1")
    windows = sliding_window_view(video, (3, 3, 3, 3))[::2, ::2, ::2].reshape(-1, 81)
    assert_array_equal(barlow.patches(video, 3, window=3, stride=2), windows)
    assert_array_equal(barlow.patches(np.arange(7), window=3), [[0, 1, 2], [3, 4, 5], [4, 5, 6]])


def test_random_patches_are_distinct_and_reach_every_position():
    images = [np.arange(30).reshape(5, 6), np.arange(30, 42).reshape(3, 4)]
    every = barlow.patches(images, 3, stride=1)
    drawn = barlow.patches(images, 3, n=len(every), random_state=0)
    assert_array_equal(np.unique(drawn, axis=0), every)
    assert not np.array_equal(drawn, every)


@pytest.mark.parametrize("stride", [None, 1, 3])
@pytest.mark.parametrize(
    ("shape", "size", "window"),
    [
        ((11, 16), 4, None),
        ((5, 9), 5, None),
        ((17, 19, 3), 4, None),
        ((7, 9, 10), 4, 3),
        ((23,), None, 5),
        ((23, 2), None, 5),
    ],
)
def test_reassembly_is_exact(shape, size, window, stride):
    X, cut = RNG.normal(size=shape), {"size": size, "window": window, "stride": stride}
    assert_array_equal(barlow.assemble(barlow.patches(X, **cut), X, **cut), X, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"log": True, "standardize": True, "remove_mean": True},
        {"whiten": True, "whiten_dims": 3},
        {"whitening": "zca", "remove_mean": True},
        {"whitening": "olshausen_field", "image_shape": (2, 3), "log": True},
    ],
)
def test_preprocessing_is_stored_and_inverted(tmp_path, options):
    fitted(MIXED, **options).save(tmp_path / "m.safetensors")
    net = barlow.load(tmp_path / "m.safetensors")
    assert_allclose(net.restore(net.preprocess(MIXED)), MIXED, rtol=1e-9)
    assert_array_equal(net.preprocess(MIXED), fitted(MIXED, **options).preprocess(MIXED))


def test_pixels_share_a_scale_unless_standardised():
    spread = fitted(MIXED, image_shape=(2, 3)).preprocess(MIXED).std(axis=0)
    assert_allclose(spread / MIXED.std(axis=0), spread[0] / MIXED[:, 0].std())
    assert_allclose(
        fitted(MIXED, image_shape=(2, 3), standardize=True).preprocess(MIXED).std(axis=0), 1
    )


def test_zca_is_the_inverse_root_of_the_covariance():
    centred = MIXED - MIXED.mean(axis=0)
    expected = centred @ linalg.inv(linalg.sqrtm(np.cov(centred.T, bias=True)))
    assert_allclose(
        fitted(MIXED, whitening="zca", image_shape=(2, 3)).preprocess(MIXED), expected, atol=1e-9
    )


@pytest.mark.parametrize("whitening", ["pca", "zca"])
def test_whitening_finds_the_rank(whitening):
    X = MIXED[:, :4] @ RNG.normal(size=(4, 7))
    net = fitted(X, whitening=whitening)
    white = net.preprocess(X)[:, : net.n_modelled_]
    assert_allclose(np.cov(white.T, bias=True), np.eye(4), atol=1e-9)
    assert_allclose(net.restore(white), X, atol=1e-9)


def test_olshausen_and_fields_filter_is_the_fourier_one_on_a_mirrored_patch():
    X = RNG.normal(size=(300, 6, 8))
    net = fitted(X, whitening="olshausen_field", whiten_dims=47)
    mirrored = np.pad(X - X.mean(axis=0), [(0, 0), (0, 6), (0, 8)], "symmetric")
    f = np.hypot(*np.meshgrid(fft.fftfreq(12), fft.fftfreq(16), indexing="ij"))
    filtered = fft.ifft2(fft.fft2(mirrored) * f * np.exp(-((f / 0.4) ** 4))).real[:, :6, :8]
    # Without their mean, the pixels are given in a basis of one fewer.
    ours, theirs = net.preprocess(X)[:, :47], filtered.reshape(300, 48)
    assert_allclose(
        ours @ ours.T / (ours**2).sum(), theirs @ theirs.T / (theirs**2).sum(), atol=1e-12
    )


def test_colour_is_kept_or_turned_grey():
    image = RNG.integers(0, 255, (16, 18, 3), "u1")
    with pytest.warns(UserWarning, match="turned grey"):
        grey = fitted(image, patch=4)
    assert_allclose(
        grey.components_, fitted([image @ [0.299, 0.587, 0.114]], patch=4).components_, atol=1e-4
    )
    with pytest.raises(ValueError, match="grey would lose"):
        grey.impute(image)
    colour = fitted(image, patch=4, colour=True)
    assert_array_equal(colour.transform(image), colour.transform(barlow.patches(image, 4)))
    with pytest.raises(ValueError, match="has 1 channels, but the model has 3"):
        colour.transform([image[..., 0]])


def test_images_of_any_size_are_filled_in_whole():
    images = [RNG.normal(size=(7, 10)), RNG.normal(size=(3, 4))]
    net = fitted(images, patch=3, stride=2)
    images[0][6, 9] = np.nan
    filled, sd = net.impute(images, return_std=True)
    assert_array_equal(filled[1], images[1])
    assert_array_equal(filled[0] != images[0], np.isnan(images[0]))
    assert_array_equal(sd[0] > 0, np.isnan(images[0]))


def test_a_list_of_recordings_is_cut_in_time():
    sounds = [MIXED[:9, :2], MIXED[9:14, :2]]
    rows = barlow.patches(sounds, window=4)
    assert_array_equal(rows[3], sounds[1][:4].ravel())
    assert_array_equal(fitted(sounds, window=4).impute(sounds)[1], sounds[1])


def test_numbered_columns_are_matched_too():
    frame = pd.DataFrame(MIXED[:50, :3], columns=[400, 500, 600])
    net = fitted(frame)
    assert_array_equal(net.transform(frame[[600, 400, 500]]), net.transform(frame))


@pytest.mark.parametrize("window", [None, 4])
def test_data_frames_are_matched_by_name(window):
    frame = pd.DataFrame(MIXED[:50, :3], columns=["a", "b", "c"])
    net, other = fitted(frame, window=window), frame[["c", "a", "b"]].assign(note="text")
    assert_array_equal(net.transform(other), net.transform(frame))
    assert_array_equal(net.impute(other), frame[["c", "a", "b"]])
    with pytest.raises(ValueError, match=r'"b"|- b'):
        net.transform(frame[["a", "c"]])
