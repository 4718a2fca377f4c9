"""What Barlow writes, read back by other libraries."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence
from samples import picture, written
from scipy.io import loadmat, savemat, wavfile

import barlow

RNG = np.random.default_rng(0)
NAMES = ["=a", "größe", "c, d"]
FIT = "fit rectified-net --hidden 3 --max-iter 2 -o m.safetensors"


def test_tables_and_their_names_come_back(tmp_path):
    X = np.where(RNG.random((7, 3)) < 0.2, np.nan, RNG.normal(size=(7, 3)))
    for kind in ("npy", "npz", "mat", "csv", "tsv"):
        barlow.write(tmp_path / f"a.{kind}", pd.DataFrame(X, columns=NAMES))
        frame = barlow.read(tmp_path / f"a.{kind}", as_frame=True)
        assert_array_equal(frame, X)
        assert list(frame) == ([0, 1, 2] if kind == "npy" else NAMES)
    assert_array_equal(np.load(tmp_path / "a.npy"), X)
    for file in (np.load(tmp_path / "a.npz"), loadmat(tmp_path / "a.mat", squeeze_me=True)):
        assert_array_equal(file["data"], X)
        assert list(file["columns"]) == NAMES


@pytest.mark.parametrize("kind", ["png", "tif"])
@pytest.mark.parametrize(("dtype", "shape"), [("u1", (5, 7)), ("u2", (5, 7)), ("u1", (16, 17, 3))])
def test_images_keep_their_values(tmp_path, kind, dtype, shape):
    image, path = RNG.integers(0, np.iinfo(dtype).max, shape, dtype), tmp_path / f"a.{kind}"
    barlow.write(path, image)
    assert_array_equal(np.array(Image.open(path)), image, strict=True)
    assert_array_equal(barlow.read(path), image)


def test_what_an_image_cannot_hold_is_told(tmp_path):
    stack = RNG.normal(size=(4, 5, 7)).astype("f4")
    with pytest.warns(UserWarning, match="32-bit floating point"):
        barlow.write(tmp_path / "a.tif", stack)
    assert_array_equal(
        [np.array(page) for page in ImageSequence.Iterator(Image.open(tmp_path / "a.tif"))], stack
    )
    with pytest.warns(UserWarning, match="stretched values from"):
        barlow.write(tmp_path / "a.png", stack[0])
    before = (tmp_path / "a.png").read_bytes()
    assert np.corrcoef(np.ravel(Image.open(tmp_path / "a.png")), stack[0].ravel())[0, 1] > 1 - 1e-8
    with pytest.raises(ValueError, match="cannot hold NaN"):
        barlow.write(tmp_path / "a.png", stack[0] * np.nan)
    assert (tmp_path / "a.png").read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4"])
def test_sound_keeps_its_depth(tmp_path, dtype):
    sound = (RNG.random((50, 2)) * (1 if dtype == "f4" else np.iinfo(dtype).max)).astype(dtype)
    barlow.write(tmp_path / "a.wav", sound, sample_rate=22050)
    assert wavfile.read(tmp_path / "a.wav")[0] == 22050
    assert_array_equal(wavfile.read(tmp_path / "a.wav")[1], sound, strict=True)


def test_samples_are_drawn_and_played_in_the_datas_own_form(command, saved, tmp_path):
    saved("a.png", picture(RNG.integers(0, 256, (20, 20, 3), "u1"), "png"))
    command(f"{FIT} a.png --patch 4 --colour")
    for name in ("s.npy", "s.png", "s.tif"):
        command(f"sample m.safetensors -n 4 -o {name}")
    tiles = np.load(tmp_path / "s.npy").round().clip(0, 255).reshape(4, 4, 4, 3)
    assert_array_equal(tifffile.imread(tmp_path / "s.tif", key=range(4)), tiles)
    assert_array_equal(
        barlow.patches([np.array(Image.open(tmp_path / "s.png"))], 4), tiles.reshape(4, -1)
    )
    assert "needs --sample-rate" in command("sample m.safetensors -o s.wav", status=2)

    saved("a.wav", written(wavfile.write, 11025, RNG.integers(-999, 999, (99, 2), "i2")))
    command(f"{FIT} a.wav --window 8 --report r.html")
    command("sample m.safetensors -n 3 -o s.npy")
    command("sample m.safetensors -n 3 -o s.wav")
    rate, sound = wavfile.read(tmp_path / "s.wav")
    assert (rate, sound.dtype) == (11025, np.int16)
    assert_array_equal(sound, np.load(tmp_path / "s.npy").round().reshape(24, 2))


def test_a_stack_comes_back_whole_and_as_matlab_lays_it_out(command, saved, tmp_path):
    stack = RNG.normal(size=(7, 8, 5))
    stack[6, 7, 4] = np.nan
    saved("a.mat", written(savemat, {"X": stack}))
    command(f"{FIT} a.mat --patch 3 --window 2 --report r.html")
    assert json.loads(command("impute m.safetensors a.mat -o b.mat --json"))["shape"] == [7, 8, 5]
    filled = loadmat(tmp_path / "b.mat")["data"]
    assert np.isfinite(filled).all()
    assert_array_equal(filled.ravel()[:-1], stack.ravel()[:-1])


def test_filling_in_a_table_keeps_its_other_columns_as_text(command, saved, tmp_path):
    notes = ["=cmd()", "+a", "@b", " -c", "-5", "x;=1", *"abcd"]
    frame = pd.DataFrame(
        {
            "id": range(10),
            "x": RNG.random(10),
            "note": ["z", *notes[:-1]],
            "y": [np.nan, *RNG.random(9)],
        }
    )
    saved("a.csv", frame.to_csv(index=False))
    command(f"{FIT} a.csv --columns y,x")
    command("impute m.safetensors a.csv -o b.csv")
    header, *rows = csv.reader((tmp_path / "b.csv").read_text().splitlines())
    assert header == list(frame)
    assert [row[2] for row in rows[:7]] == ["z", "'=cmd()", "'+a", "'@b", "'-c", "-5", "x;=1"]
    assert '"x;=1"' in (tmp_path / "b.csv").read_text()
    assert [[float(row[0]), float(row[1])] for row in rows] == frame[
        ["id", "x"]
    ].to_numpy().tolist()
    assert np.isfinite(float(rows[0][3]))
    command("impute m.safetensors a.csv -o b.npy")
    assert_array_equal(np.load(tmp_path / "b.npy")[:, 0], frame["x"])


def test_an_output_cannot_replace_a_file_in_an_input_folder(command, saved):
    saved("a.png", picture(RNG.integers(0, 256, (9, 9), "u1"), "png"))
    command(f"{FIT} . --patch 3")
    assert "already in use" in command("impute m.safetensors . -o a.png", status=2)
