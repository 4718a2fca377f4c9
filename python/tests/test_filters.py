"""Pyramids, gammatones, bow-ties and divisive normalisation."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, signal, stats
from scipy.io import wavfile

import barlow
from barlow.analysis import (
    bow_tie,
    dependence,
    fit_normalisation,
    gammatone_bank,
    steerable_pyramid,
)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def shared_scale(rows, columns, seed=0):
    """Uncorrelated columns that grow and shrink together."""
    return noise(rows, columns, seed=seed) * np.exp(noise(rows, 1, seed=seed + 100))


def parts(pyramid):
    return [pyramid.highpass, *pyramid.bands, pyramid.lowpass]


@pytest.fixture(scope="module")
def photographs():
    greys = (np.atleast_3d(image).mean(axis=2) for image in barlow.datasets.photographs())
    return [image[:256, :256] for image in greys]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("shape", "orientations"), [((64, 64), 4), ((50, 74), 1), ((36, 90), 3), ((32, 48), 6)]
)
def test_pyramid_agrees_with_pyrtools(shape, orientations):
    pyramids = pytest.importorskip("pyrtools").pyramids
    image = noise(*shape)
    ours = steerable_pyramid(image, orientations=orientations)
    theirs = pyramids.SteerablePyramidFreq(image, order=orientations - 1)
    assert len(ours.bands) == theirs.num_scales
    named = {"residual_highpass": ours.highpass, "residual_lowpass": ours.lowpass}
    for key, expected in theirs.pyr_coeffs.items():
        actual = named[key] if key in named else ours.bands[key[0]][key[1]]
        # pyrtools reads its gains from tables.
        assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("shape", [(8, 8), (9, 8), (31, 64), (64, 31), (67, 101), (3, 17, 18)])
@pytest.mark.parametrize("orientations", [1, 2, 5, 16])
def test_pyramid_inverts_exactly(shape, orientations):
    image = noise(*shape) + 3
    pyramid = steerable_pyramid(image, orientations=orientations)
    assert_allclose(pyramid.reconstruct(), image, rtol=0, atol=1e-12)


def test_an_odd_pyramid_has_the_stated_gains():
    y, x = np.mgrid[:45, :63]
    fy, fx = 7 / 45, 11 / 63
    pyramid = steerable_pyramid(np.cos(2 * np.pi * (fx * x + fy * y)))
    radial = np.cos(np.pi / 2 * np.log2(np.hypot(fx, fy) / pyramid.frequencies[0]))
    for band, orientation in zip(pyramid.bands[0], pyramid.orientations, strict=True):
        gain = radial * np.sqrt(0.8) * np.cos(np.arctan2(fy, fx) - orientation) ** 3
        assert_allclose(band, -gain * np.sin(2 * np.pi * (fx * x + fy * y)), atol=1e-12)


def test_steering_gives_the_filter_of_a_turned_image():
    image = noise(33, 33)
    pyramid, turned = (steerable_pyramid(each, orientations=3) for each in (image, image.T))
    for band, orientation in zip(turned.bands[1], turned.orientations, strict=True):
        assert_allclose(pyramid.steer(1, np.pi / 2 - orientation), band.T, atol=1e-12)


def test_gammatones_agree_with_scipy():
    sound, rate = noise(3000), 16_000
    heard = gammatone_bank(sound, rate, 11, lowest=800, highest=7000)
    assert_allclose(heard.frequencies[[0, -1]], [800, 7000])
    assert np.ptp(np.diff(np.log(24.7 + heard.frequencies / 9.26449))) < 1e-12
    for frequency, response in zip(heard.frequencies, heard.responses.T, strict=True):
        expected = signal.lfilter(*signal.gammatone(frequency, "iir", fs=rate), sound)
        assert_allclose(response, expected, atol=1e-5 * np.abs(expected).max())


def test_a_low_gammatone_passes_its_tone_and_has_the_right_shape():
    rate, tone = 48_000, np.sin(2 * np.pi * 60 * np.arange(48_000) / 48_000)
    assert gammatone_bank(tone, rate, frequencies=60).responses[24_000:].max() == pytest.approx(
        1, abs=1e-4
    )
    taps = signal.gammatone(200, "fir", numtaps=4000, fs=rate)[0]
    # The recursive filter's envelope starts two samples sooner, which barely shows at this rate.
    impulse, options = signal.unit_impulse(4000), {"frequencies": [200]}
    wave = gammatone_bank(impulse, rate, **options).responses[:, 0]
    assert_allclose(wave, taps, atol=0.01 * taps.max())
    envelope = gammatone_bank(impulse, rate, **options, envelope=True).responses[:, 0]
    assert_allclose(envelope * np.cos(2 * np.pi * 200 * np.arange(4000) / rate), wave, atol=1e-12)


@pytest.mark.parametrize("slope", [0, 0.9])
@pytest.mark.parametrize("degrees", [1, 3, 1000])
def test_neither_heavy_tails_nor_a_linear_relation_count_as_dependence(degrees, slope):
    x, y = np.random.default_rng(1).standard_t(degrees, size=(2, 40_000))
    found = bow_tie(x + 5, y + slope * x - 2)
    assert abs(found.dependence) < 0.002
    assert abs(found.rank_correlation) < 0.02
    assert found.slope == pytest.approx(slope, abs=0.03)


def test_chance_is_allowed_for_in_small_samples():
    assert abs(np.mean([dependence(*noise(2, 500, seed=seed)) for seed in range(100)])) < 0.01


def test_dependence_is_the_information_between_sizes():
    x, y = shared_scale(20_001, 2).T
    found = bow_tie(x, y)
    x, y = x - np.median(x), y - np.median(y)
    sizes = np.abs([x, y - found.slope * x])
    joint = np.histogram2d(*stats.rankdata(sizes, axis=1), bins=16)[0]
    bits = 8 - stats.entropy(joint.ravel(), base=2) - 225 / (2 * len(x) * np.log(2))
    assert found.dependence == pytest.approx(bits, abs=1e-3)
    assert found.dependence > 0.1
    assert found.rank_correlation == pytest.approx(stats.spearmanr(*sizes)[0], abs=1e-4)
    assert dependence(1e-80 * x, 1e90 * y) == pytest.approx(found.dependence, abs=1e-4)


def test_constants_copies_and_gaps():
    x = noise(1000)
    assert dependence(x, np.ones(1000)) == dependence(np.zeros(1000), x) == 0
    assert dependence(x, 0.3 * x) == 0
    x, y = shared_scale(1000, 2).T
    assert dependence(np.r_[x, np.nan, 1], np.r_[y, 1, np.nan]) == dependence(x, y)


def test_slices_are_the_conditional_densities(tmp_path):
    x, z = noise(2, 300_000)
    found = bow_tie(x, z * np.sqrt(1 + x**2) + x, bins=21)
    for column in (4, 10, 16):
        expected = stats.norm.pdf(found.response, scale=np.hypot(1, found.given[column]))
        assert_allclose(found.density[:, column], expected, atol=0.02)
    assert_allclose(found.slices[0], found.density[:, 10])
    assert found.slices[1].max() < 0.6 * found.slices[0].max()
    assert found.counts.sum() == pytest.approx(0.99 * len(x), abs=2)
    tilted = bow_tie(x, 0.1 * z + x, bins=21, tilted=True)
    assert_array_equal(tilted.density.argmax(axis=0), np.arange(21))
    found.report(tmp_path / "b.html")
    assert f"{found.dependence:.4f} bits" in (tmp_path / "b.html").read_text()


def planted(rows, weights, constant, seed):
    """The first column's variance follows the squares of the others."""
    table = noise(rows, 1 + len(weights), seed=seed)
    table[:, 0] *= np.sqrt(constant + table[:, 1:] ** 2 @ weights)
    return table


def test_weights_maximise_the_likelihood():
    table = planted(10_000, [2.0, 0.5, 0.0], 0.3, seed=0)
    learned = fit_normalisation(table)
    ours = np.r_[learned.pools[0].neighbours[0, 1:, 0, 0], learned.pools[0].constant[0]]
    assert_allclose(ours, [2, 0.5, 0, 0.3], rtol=0.1, atol=0.02)
    terms = np.c_[table[:, 1:] ** 2, np.ones(len(table))]

    def loss(weights):
        return -stats.norm.logpdf(table[:, 0], scale=np.sqrt(terms @ weights)).mean()

    assert loss(ours) < optimize.minimize(loss, np.ones(4), bounds=[(1e-9, None)] * 4).fun + 1e-5
    found = learned.apply(table)
    assert_allclose(found.deviations[:, 0] ** 2, terms @ ours)
    assert_allclose(found.responses * found.deviations, table)
    assert found.log_likelihood == pytest.approx(
        stats.norm.logpdf(table, scale=found.deviations).mean()
    )


def test_a_pyramid_is_divided_as_its_pools_say(photographs):
    learned = fit_normalisation(steerable_pyramid(photographs[0], 2, 2), reach=1, spacing=3)
    pyramid = steerable_pyramid(photographs[1][:37, :301], 2, 2)
    (fine, coarse), pool = pyramid.bands, learned.pools[0]
    rows, columns = (
        np.arange(a) * b // a for a, b in zip(fine[0].shape, coarse[0].shape, strict=True)
    )
    variance = np.tensordot(pool.parents, coarse[:, rows][:, :, columns] ** 2, 1)
    for dy, dx in np.ndindex(3, 3):
        shifted = np.roll(fine, (3 - 3 * dy, 3 - 3 * dx), axis=(1, 2))
        variance += np.tensordot(pool.neighbours[:, :, dy, dx], shifted**2, 1)
    found = learned.apply(pyramid)
    assert pool.parents.any()
    assert_allclose(found.deviations.bands[0] ** 2, variance + pool.constant[:, None, None])
    assert_array_equal(found.responses.lowpass, pyramid.lowpass)


def test_normalisation_removes_the_dependence_of_another_photograph(photographs):
    pyramids = [steerable_pyramid(image, 2) for image in photographs]
    learned = fit_normalisation(pyramids[:3], samples=5000)
    before = pyramids[3].bands[0]
    after = learned.apply(pyramids[3]).responses.bands[0]
    assert dependence(before[0], before[2]) > 0.1
    assert dependence(after[0], after[2]) < 0.1 * dependence(before[0], before[2])


def test_overlapping_filters_stay_out_of_the_pool():
    pyramid = steerable_pyramid(noise(160, 160), 1)
    kept, greedy = (
        fit_normalisation(pyramid, samples=5000, **options).apply(pyramid).responses.bands[0]
        for options in ({}, {"overlap": 1})
    )
    assert dependence(kept[0], kept[1]) < 0.005
    assert dependence(greedy[0], greedy[1]) > 0.03


def test_memory_follows_a_changing_loudness():
    loudness = np.exp(2 * np.sin(np.arange(20_000) / 300))[:, None]
    table = noise(20_000, 1) * loudness
    learned = fit_normalisation(table, memory=[20, 5000])
    found = learned.apply(table)
    assert np.std(np.log(found.deviations / loudness)) < 0.2
    fading = [
        signal.lfilter([1], [1, -np.exp(-1 / 20)], x) for x in (table[:, 0] ** 2, np.ones(20_000))
    ]
    pool = learned.pools[0]
    expected = pool.constant[0] + pool.memory[0, 0, 0] * fading[0] / fading[1]
    assert_allclose(found.deviations[1:, 0] ** 2, expected[:-1], rtol=0.02)


def test_adapting_weights_follow_a_new_world_using_only_the_past():
    learned = fit_normalisation(planted(10_000, [2.0, 0.0], 0.3, seed=0))
    later = planted(40_000, [0.0, 4.0], 1.0, seed=1)
    found = learned.apply(later, half_life=500)
    pool = found.adapted.pools[0]
    assert_allclose(
        [*pool.neighbours[0, 1:, 0, 0], pool.constant[0]], [0, 4, 1], rtol=0.2, atol=0.2
    )
    assert found.log_likelihood > learned.apply(later).log_likelihood + 0.3
    changed = later.copy()
    changed[5000:] *= 9
    again = learned.apply(changed, half_life=500)
    assert_array_equal(again.deviations[:5000], found.deviations[:5000])


@pytest.mark.parametrize("half_life", [None, 1, 50])
def test_silence_stays_finite(half_life):
    table = shared_scale(6000, 3)
    table[1000:5000] = table[:, 2] = 0
    found = fit_normalisation(table, memory=4).apply(table, half_life=half_life)
    assert np.isfinite(found.responses).all()
    assert np.isfinite(found.log_likelihood)


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_do_not_matter(unit):
    table = shared_scale(2000, 4)
    plain, scaled = (
        fit_normalisation(each, memory=5).apply(each, half_life=200).responses
        for each in (table, table * unit * [1, 10, 100, 1000])
    )
    assert_allclose(scaled, plain, rtol=1e-3)


def test_threads_and_pickling_do_not_change_a_bit(photographs):
    def results(n_jobs):
        film = steerable_pyramid(np.stack(photographs[:3])[:, :64, :65], 2, 2, n_jobs=n_jobs)
        learned = fit_normalisation(film, memory=2, samples=2000, n_jobs=n_jobs)
        found = pickle.loads(pickle.dumps(learned)).apply(film, half_life=3, n_jobs=n_jobs)
        pyramid = steerable_pyramid(photographs[0], n_jobs=n_jobs)
        heard = gammatone_bank(noise(9000), 8000, 20, n_jobs=n_jobs).responses
        whole = pyramid.reconstruct(n_jobs=n_jobs)
        return [*parts(found.responses), found.log_likelihood, *parts(pyramid), whole, heard]

    for one, three in zip(results(1), results(3), strict=True):
        assert_array_equal(one, three)


def small_pyramid(**changes):
    return dataclasses.replace(steerable_pyramid(noise(16, 16)), **changes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: steerable_pyramid(noise(7, 40)), "at least 8 pixels"),
        (lambda: steerable_pyramid(noise(0, 40, 40)), "no frames"),
        (lambda: steerable_pyramid(noise(40, 40, 3)), "must be grey"),
        (lambda: steerable_pyramid(noise(40, 40), 4), "at most 3"),
        (lambda: steerable_pyramid(noise(40, 40), orientations=17), "from 1 to 16"),
        (lambda: steerable_pyramid(np.full((9, 9), np.nan)), "row 1, column 1 of the image"),
        (lambda: steerable_pyramid(np.broadcast_to(0.0, (10**5, 10**5))), "work in parts"),
        (lambda: small_pyramid(lowpass=noise(5, 4)).reconstruct(), "the lowpass has the shape"),
        (lambda: small_pyramid(lowpass=noise(5)).reconstruct(), "do not make a pyramid"),
        (lambda: small_pyramid().steer(0, np.inf), "must be finite"),
        (lambda: gammatone_bank([], 8000), "no samples"),
        (lambda: gammatone_bank(noise(9, 2), 8000), "average any channels"),
        (lambda: gammatone_bank([0, np.inf], 8000), "sample 2 of the sound"),
        (lambda: gammatone_bank([0], 0), "sample_rate"),
        (lambda: gammatone_bank([0], 8000, highest=4000), "below half the sample rate"),
        (lambda: gammatone_bank([0], 8000, lowest=900, highest=800), "above the highest"),
        (lambda: gammatone_bank([0], 8000, 3, frequencies=[90]), "takes the place of"),
        (lambda: bow_tie(noise(9), noise(9)), "at least 32"),
        (lambda: bow_tie(noise(90), noise(91)), "shape"),
        (lambda: bow_tie(noise(90), np.full(90, np.inf)), "response 1 is inf"),
        (lambda: fit_normalisation([]), "no responses"),
        (lambda: fit_normalisation(noise(90)), "must have the shape"),
        (lambda: fit_normalisation(noise(3, 2000)), "the most is 1024"),
        (lambda: fit_normalisation([noise(90, 2), noise(90, 3)]), "one bank"),
        (lambda: fit_normalisation(noise(90, 2), reach=1), "too far"),
        (lambda: fit_normalisation(small_pyramid(), memory=3), "no past"),
        (lambda: fit_normalisation(noise(90, 2)).apply(noise(90, 3)), "learned for"),
        (lambda: fit_normalisation(noise(90, 2)).apply(noise(9, 2), half_life=0), "half_life"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_command_on_an_image(command, photographs, tmp_path):
    image, other = photographs[3][:65, :80], photographs[2][:40, :40]
    for name, values in {"a.npy": image, "b.npy": other}.items():
        np.save(tmp_path / name, values)
    command("filter a.npy -o p.npy --scales 2")
    names = ["highpass", "scale1", "scale2", "lowpass"]
    for name, part in zip(names, parts(steerable_pyramid(image, 2)), strict=True):
        assert_array_equal(np.load(tmp_path / f"p-{name}.npy"), part)
    said = command("filter a.npy -o n.npy --normalise --learn-from b.npy --report r.html --json")
    found = fit_normalisation(steerable_pyramid(other)).apply(steerable_pyramid(image, 3))
    assert_array_equal(np.load(tmp_path / "n-scale1.npy"), found.responses.bands[0])
    assert json.loads(said)["log_likelihood"] == found.log_likelihood
    found.report(tmp_path / "python.html")
    for page in ("r.html", "python.html"):
        assert f"{json.loads(said)['pairs'][0]['bits_before']:.4f}" in (tmp_path / page).read_text()
    assert "one image" in command("filter a.npy --half-life 3", status=2)
    assert "is for sounds" in command("filter a.npy --channels 3", status=2)
    assert "need --normalise" in command("filter a.npy -o q.npy --reach 1", status=2)
    assert "already in use" in command("filter p-scale1.npy -o p.npy", status=2)


def test_command_on_a_sound(command, tmp_path):
    sound = np.int16(100 * shared_scale(4000, 1)[:, 0].clip(-300, 300))
    wavfile.write(tmp_path / "s.wav", 8000, sound)
    command("filter s.wav -o g.npy --channels 6")
    heard = gammatone_bank(sound, 8000, 6)
    assert_array_equal(np.load(tmp_path / "g.npy"), heard.responses)
    command(
        "filter s.wav -o n.npy --channels 6 --normalise --memory 9 --half-life 99 --report r.html"
    )
    found = fit_normalisation(heard, memory=9).apply(heard, half_life=99)
    assert_array_equal(np.load(tmp_path / "n.npy"), found.responses.responses)
    command("filter s.wav -o g.wav --channels 6")
    peak = np.abs(heard.responses).max()
    assert_allclose(wavfile.read(tmp_path / "g.wav")[1], 0.9 * heard.responses / peak, atol=1e-6)
    assert "is for images" in command("filter s.wav --scales 2", status=2)
    assert "half the sample rate" in command("filter s.wav --highest 5000", status=2)


def test_reproductions_say_what_they_left_out(command, photographs, tmp_path):
    (tmp_path / "scenes").mkdir()
    for index in (2, 3):
        barlow.write(tmp_path / f"scenes/{index}.png", np.uint8(photographs[index]))
    said = json.loads(command("reproduce bow-ties normalisation --data scenes --json"))
    assert all("Speech was left out" in each["method"] for each in said.values())
    bits = {row[1]: (float(row[2]), float(row[4])) for row in said["bow-ties"]["table"][1:]}
    assert bits["shifted by 2"][0] > bits["shifted by 8"][0] > bits["shifted by 32"][0]
    assert all(abs(in_noise) < 0.003 for _, in_noise in bits.values())
    assert float(said["normalisation"]["table"][1][4].rstrip("%")) > 80


def test_normalisation_carries_over_to_another_speaker(real_data):
    first, second = (
        gammatone_bank(barlow.read(path)[:100_000], 16_000, 16)
        for path in sorted((real_data / "audio").glob("speech_*.wav"))[:2]
    )
    after = fit_normalisation(first, samples=5000).apply(second).responses.responses
    before = dependence(*second.responses[:, 4:6].T)
    assert before > 0.2
    assert dependence(*after[:, 4:6].T) < 0.2 * before
