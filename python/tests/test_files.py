"""Data files and model files, whole and damaged."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import barlow

FIXTURE = Path(__file__).parent / "fixtures/rectified-net-format-1.safetensors"
TABLE = np.array([[1.5, -2.0], [np.nan, 4000.0], [0.25, 6.0]])


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,-2\n,4e3\n0.25,6\n",
        "1.5,-2\nNA,4000\n0.25,6",
        "\ufeffa,b\r\n1.5, -2\r\n\r\nNaN,4000\r\n,\r\n0.25,6\r\n",
        "a;b\n1,5;-2\n;4000\n0,25;6\n",
        'a,b\n"1,5",-2\n,4000\n"0,25",6\n',
        "a\tb\n1.5\t-2\n\t4000\n0.25\t6\n",
        "1.5 -2\nnan  4000\n0.25 6\n",
        "My results,\n\na,b\n1.5,-2\n,4000\n0.25,6\n",
        ",a,b\n0,1.5,-2\n1,,4000\n2,0.25,6\n",
        '"a","b"\n"x",1.5,-2\n"y",NA,4000\n"z",0.25,6\n',
        "id,a,b\n7,1.5,-2\n8,,4000\n9,0.25,6\n",
        "a,b,\n1.5,-2,\n,4000,\n0.25,6,\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(
        (text if encoding == "utf-8" else text.lstrip("\ufeff")).encode(encoding)
    )
    assert_array_equal(barlow.read(tmp_path / "t.csv"), TABLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3\n", "line 3 has 1 cells"),
        ("a,b\n1,x\n2,y\n", 'line 2, column "b" holds "x"'),
        ("a;b\n1,234;2\n", '"1,234", which is not a plain number'),
        ("0,1,2\n5,6,7\n", "--header"),
        ("400,450,500\n.1,.2,.3\n.2,.1,.4\n", "--header"),
        ("a\n1\n\n3\n", "blank lines"),
        ("1,2x,3\n5,6,7\n", "--header"),
    ],
)
def test_unclear_tables_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        barlow.read(tmp_path / "t.csv")


def test_an_empty_cell_in_a_table_of_one_column_is_a_missing_value(tmp_path):
    (tmp_path / "t.csv").write_text('a\n1\n""\n2\n')
    assert_array_equal(barlow.read(tmp_path / "t.csv"), [[1], [np.nan], [2]])


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "i8", ">i2", "u1", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_real_dtype(tmp_path, dtype, order):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", array)
    assert_array_equal(barlow.read(tmp_path / "a.npy"), array)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_images_keep_sixteen_bits(tmp_path, name):
    image = np.random.default_rng(0).integers(0, 65536, (5, 7), dtype=np.uint16)
    Image.fromarray(image).save(tmp_path / name)
    assert_array_equal(barlow.read(tmp_path / name), image)


def test_every_page_of_a_tiff_is_read(tmp_path):
    stack = np.random.default_rng(0).random((3, 4, 5), dtype=np.float32)
    first, *rest = map(Image.fromarray, stack)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    assert_array_equal(barlow.read(tmp_path / "a.tif"), stack)


def test_images_that_would_mislead_are_refused(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (64, 64), dtype=np.uint8)
    Image.fromarray(image).save(tmp_path / "a.jpg")
    Image.fromarray(image.astype(np.uint16)).save(tmp_path / "b.png")
    with pytest.raises(ValueError, match="not on one scale"):
        barlow.read(tmp_path)
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-900])
    with pytest.raises(ValueError, match="cut short"):
        barlow.read(tmp_path / "a.jpg")


def damaged(data, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        copy = bytearray(data)
        copy[rng.integers(len(copy))] = rng.choice([*b"019-(,", rng.integers(256)])
        yield bytes(copy)


@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.png", "a.tif", "a.jpg", "a.pgm"])
def test_damaged_data_files_never_panic(tmp_path, name):
    path, array = tmp_path / name, np.arange(40, dtype=np.uint8).reshape(8, 5)
    writers = {
        "a.npy": lambda: np.save(path, array),
        "a.csv": lambda: pd.DataFrame(array).add_prefix("c").to_csv(path),
    }
    writers.get(name, lambda: Image.fromarray(array).save(path))()
    whole, refused = path.read_bytes(), 0
    for data in [*damaged(whole, 500), *(whole[:length] for length in range(len(whole)))]:
        path.write_bytes(data)
        try:
            barlow.read(path)
        except ValueError as error:
            refused += name in str(error)
    assert refused > 50


@pytest.mark.parametrize("shape", [(10**12, 10**12), (10**9, 5), (2**63, 0, 4)])
def test_a_header_that_claims_too_much_is_refused(tmp_path, shape):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": shape}
        )
    with pytest.raises(ValueError, match=r"a\.npy"):
        barlow.read(tmp_path / "a.npy")


def test_the_format_one_fixture_opens_whole(tmp_path):
    net = barlow.load(FIXTURE)
    assert (net.hidden, net.units, net.patch, net.log) == ((5, 2), ("rectified", "probit"), 3, True)
    assert_allclose(net.components_, load_file(FIXTURE)["components"], atol=1e-12)
    net.save(tmp_path / "again.safetensors")
    for name, array in load_file(FIXTURE).items():
        assert_allclose(load_file(tmp_path / "again.safetensors")[name], array, atol=1e-12)


def test_damaged_model_files_never_panic_or_change_the_arrays(tmp_path):
    path, whole, original = tmp_path / "m.safetensors", FIXTURE.read_bytes(), barlow.load(FIXTURE)
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"empty|cut short"):
            barlow.load(path)
    for data in damaged(whole, 2000):
        path.write_bytes(data)
        with contextlib.suppress(ValueError):
            loaded = barlow.load(path)
            assert_array_equal(loaded.weights_[1], original.weights_[1])
            assert_array_equal(loaded.sample(2)[0].shape, (2, 9))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format 2.*upgrade"),
        ({"model": "other"}, 'no model called "other"'),
        ({"crc32": 1}, "checksum"),
        ({"options": {"hidden": [4, 2]}}, "cannot be used"),
    ],
)
def test_model_files_that_cannot_be_used_say_why(tmp_path, change, message):
    with safe_open(FIXTURE, "np") as file:
        header = json.loads(file.metadata()["barlow"]) | change
    save_file(load_file(FIXTURE), tmp_path / "m.safetensors", {"barlow": json.dumps(header)})
    with pytest.raises(ValueError, match=message):
        barlow.load(tmp_path / "m.safetensors")
